import { hostname } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Records, type RecordWrite, readJson } from '../../core/records.js';
import type { TableName } from '../../core/table.js';
import type { TargetAddress } from '../../state/store.js';
import type { PipelineStatus, SupervisedStatus, TargetStatus } from '../status.js';
import type { Charge } from './charge.js';
import { differingIn, type Orders, pausedAmong } from './orders.js';

// An owner leaves its status in the state store, for commands and for the processes that stand by.

export const THIS_PROCESS = `${hostname()}:${process.pid}`;

const KIND = 'status';
const TABLES = 'tables';
/** A status that has not changed is still written this often, to show that its owner lives. */
const HEARTBEAT_MS = 4000;
const SILENCE_MS = 3 * HEARTBEAT_MS;

function mapTargets(
  { targets }: SupervisedStatus,
  change: (target: TargetStatus, name: string) => Partial<TargetStatus>,
): Record<string, TargetStatus> {
  return Object.fromEntries(
    Object.entries(targets).map(([name, target]) => [name, { ...target, ...change(target, name) }]),
  );
}

/** A target that has not begun, as while its source is away, can still be seen, paused and resumed. */
export function withEveryTarget(status: PipelineStatus, targets: Charge['targets'], lagMs: number): PipelineStatus {
  const isOver = status.state === 'failed' || status.state === 'stopped';
  const unbegun = ({ description, kind }: Charge['targets'][string]): TargetStatus => ({
    ...{ description, kind, position: null, lagMs, copies: [], exact: false, unhandled: {} },
    ...{ delivered: 0, copied: 0, retries: 0, deadLetters: 0, bufferedBytes: 0 },
    state: isOver ? status.state : 'starting',
    error: isOver ? status.error : null,
  });
  const all = Object.entries(targets).map(([name, target]) => [
    name,
    Object.hasOwn(status.targets, name) ? status.targets[name] : unbegun(target),
  ]);
  return { ...status, targets: Object.fromEntries(all) };
}

/** Orders count from the moment that they are stored, whether or not an owner has seen them. */
export function withOrders(status: SupervisedStatus, orders: Orders): SupervisedStatus {
  const names = Object.keys(status.targets);
  const paused = pausedAmong(orders, names);
  const unpaused = status.owner === null ? 'stopped' : 'running';
  const stateOf = <State extends string>(state: State, isPaused: boolean): State | 'paused' | typeof unpaused =>
    isPaused && state !== 'failed' ? 'paused' : state === 'paused' ? unpaused : state;
  return {
    ...status,
    state: stateOf(status.state, orders.paused === 'all' || (paused.length > 0 && paused.length === names.length)),
    targets: mapTargets(status, ({ state }, name) => ({
      state: stateOf(state, paused.includes(name)),
      differing: differingIn(orders, name),
    })),
  };
}

/** What a dead owner last said must not pass for the present. */
export function aged(status: SupervisedStatus): SupervisedStatus {
  if (status.owner === null || Date.now() - status.reportedAtMs < SILENCE_MS) return status;
  const since = new Date(status.reportedAtMs).toISOString();
  return {
    ...status,
    state: 'stopped',
    owner: null,
    error: `Its process (${status.owner}) has not reported since ${since}. See whether it still runs.`,
    targets: mapTargets(status, ({ state }) => ({ state: state === 'failed' ? state : 'stopped' })),
  };
}

export async function readReport(records: Records, pipeline: string): Promise<SupervisedStatus | null> {
  const stored = await records.get({ pipeline, kind: KIND, name: KIND });
  return stored && readJson(stored);
}

export function reportedPipelines(records: Records): Promise<string[]> {
  return records.pipelines(KIND);
}

/** A process that runs the pipeline puts it back within seconds. */
export function forgetReport(records: Records, pipeline: string): Promise<void> {
  return records.clear(pipeline, KIND);
}

/** What a backfill of the target could copy, when it last ran. Null when it never has. */
export async function readCopyableTables(records: Records, address: TargetAddress): Promise<TableName[] | null> {
  const stored = await records.get({ pipeline: address.pipeline, kind: TABLES, name: address.target });
  return stored && readJson(stored);
}

const gathered = new WeakMap<Records, { readonly entries: RecordWrite[]; readonly written: Promise<unknown> }>();

/** All pipelines report on the same tick, and they may be thousands, so they share a commit. */
function writeTogether(records: Records, entry: RecordWrite): Promise<unknown> {
  let batch = gathered.get(records);
  if (batch === undefined) {
    const entries: RecordWrite[] = [];
    const written = nextTurn().then(() => {
      gathered.delete(records);
      return records.write(entries);
    });
    batch = { entries, written };
    gathered.set(records, batch);
  }
  batch.entries.push(entry);
  return batch.written;
}

export class Reporter {
  private last = { text: '', atMs: 0 };
  private readonly lastTables = new Map<string, readonly TableName[]>();

  constructor(private readonly pipeline: string) {}

  async report(records: Records, status: SupervisedStatus): Promise<void> {
    const text = JSON.stringify({ ...status, reportedAtMs: 0 });
    if (text === this.last.text && status.reportedAtMs - this.last.atMs < HEARTBEAT_MS) return;
    await writeTogether(records, { pipeline: this.pipeline, kind: KIND, name: KIND, value: JSON.stringify(status) });
    this.last = { text, atMs: status.reportedAtMs };
  }

  /** They may be thousands, and seldom change, so they are no part of the status. */
  async reportTables(records: Records, byTarget: Readonly<Record<string, readonly TableName[]>>): Promise<void> {
    for (const [target, tables] of Object.entries(byTarget)) {
      const last = this.lastTables.get(target);
      if (tables === last || (tables.length === 0 && last?.length === 0)) continue;
      const value = JSON.stringify(tables, ['database', 'name']);
      await records.write([{ pipeline: this.pipeline, kind: TABLES, name: target, value }]);
      this.lastTables.set(target, tables);
    }
  }
}
