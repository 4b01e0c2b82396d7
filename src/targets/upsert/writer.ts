import { type Change, isRowChange, type RowChange } from '../../core/change.js';
import { isRowcastError, messageOf, RowcastError } from '../../core/errors.js';
import { identityOf } from '../../core/identity.js';
import { type RecordWrite, readJson, recordName } from '../../core/records.js';
import { qualifiedName, type Table, type TableName, tableId } from '../../core/table.js';
import type { OwnKey, Rejection, StateWriter, TargetContext, Write } from '../../core/target.js';
import type { Row } from '../../core/values.js';
import { tableProblems } from '../shared/column-choice.js';
import { applySteps } from './apply.js';
import { Claims } from './claims.js';
import type { Destination } from './destination.js';
import { Misfit } from './fit.js';
import type { Mapping } from './mapping.js';
import { Mappings } from './mappings.js';
import type { UpsertOptions, UpsertTable } from './options.js';
import { addSteps, type Step } from './steps.js';
import { Twins } from './twins.js';

const STATE_VERSION = 1;
const INCOMPLETE = 'The source gave only some columns of this row, and has no way to read the others.';

export interface UpsertSetting {
  entryOf(table: TableName): UpsertTable | undefined;
  readonly revision: string;
  readonly backfill: boolean;
}

/** What a write leaves undone. */
interface Leftovers {
  readonly refused: Map<Step, string>;
  readonly incomplete: RowChange[];
}

export function checkIncoming({ table, tables }: UpsertOptions, incoming: readonly Table[]): void {
  const problems =
    incoming.length === 0 ? [] : Object.keys(tables ?? {}).flatMap((pattern) => tableProblems(pattern, {}, incoming));
  if (problems.length > 0) throw new RowcastError('config', `upsert: ${problems.join(' ')}`, 'Correct its options.');
  if (table === undefined || incoming.length < 2) return;
  const remedy = `Say which with tables: { '${qualifiedName(incoming[0])}': { table: '${table}' } }.`;
  throw new RowcastError(
    'config',
    `upsert: The source has ${incoming.length} tables, and all would land in ${table}.`,
    remedy,
  );
}

/** Near the middle, and where possible not between the rows that one change of the source was made into. */
function middleOf(steps: readonly Step[]): number {
  const middle = steps.length >> 1;
  const isBetween = (at: number): boolean =>
    at > 0 &&
    at < steps.length &&
    (steps[at].change.origin !== steps[at - 1].change.origin || steps[at].change.index !== steps[at - 1].change.index);
  for (let away = 0; away <= middle; away++) {
    if (isBetween(middle + away)) return middle + away;
    if (isBetween(middle - away)) return middle - away;
  }
  return middle;
}

/** Each row's last change, and the changes that no later whole image of their row has replaced. */
function outcomesOf(changes: readonly Change[]): { last: Set<Change>; standing: Set<Change> } {
  const byRow = new Map<string, RowChange[]>();
  for (const change of changes.filter(isRowChange)) {
    const idOf = (row: Row): string => `${tableId(change.table)}${identityOf(change.table, row)}`;
    const was = idOf(change.before ?? change.after);
    const story = (change.op === 'update' && change.origin.images !== 'full' && byRow.get(was)) || [];
    story.push(change);
    byRow.delete(was);
    byRow.set(idOf(change.after ?? change.before), story);
  }
  const lists = [...byRow.values()];
  return { last: new Set(lists.map((list) => list[list.length - 1])), standing: new Set(lists.flat()) };
}

/** Keeps nothing of its own in the target, so the engine holds the checkpoint, and writing a change twice is harmless. */
export class UpsertWriter implements StateWriter {
  private readonly mappings: Mappings;
  /** The definition that is stored once the copies that it calls for are in the checkpoint. */
  private newDefinition: RecordWrite | null = null;
  private writes = 0;

  constructor(
    private readonly destination: Destination,
    private readonly setting: UpsertSetting,
    private readonly context: TargetContext,
  ) {
    this.mappings = new Mappings(destination, setting.entryOf);
  }

  /** In a stream, all rows are copied again when they are to be written in another way. A job sees to that itself. */
  async prepare(tables: readonly Table[]): Promise<{ table: Table }[]> {
    const wanted = tables.filter((table) => this.setting.entryOf(table));
    for (const table of wanted) await this.mappings.of(table);
    const { run, records, pipeline, target } = this.context;
    if (run || !records) return [];
    const address = { pipeline, kind: 'upsert', name: recordName(target) };
    const value = JSON.stringify({
      version: STATE_VERSION,
      revision: this.setting.revision,
      shared: this.mappings.sharedPlaces,
    });
    const stored = await records.get(address).then((bytes) => bytes && readJson<{ version: number }>(bytes));
    if (stored && stored.version !== STATE_VERSION) {
      throw new RowcastError('fatal', 'The state of an upsert was written by a newer Rowcast.', 'Upgrade this one.');
    }
    // With none stored, the position may be that of another kind of target under this name.
    if (JSON.stringify(stored) !== value) this.newDefinition = { ...address, value };
    return this.newDefinition ? wanted.map((table) => ({ table })) : [];
  }

  async write({ changes: given, seal }: Write): Promise<void> {
    const { mappings, context } = this;
    if (++this.writes === 2 && this.newDefinition) await context.records?.write([this.newDefinition]);
    const claims = await this.claimsOf(given);
    const { run, records, snapshots } = context;
    const twins = !run && records && snapshots?.match && new Twins({ ...context, records, snapshots }, mappings);
    const changes = twins ? await twins.spare(given) : given;
    const rejected: Rejection[] = [];
    const stale: Table[] = twins ? [...twins.unread] : [];
    const left: Leftovers = { refused: new Map(), incomplete: [] };
    const steps: Step[] = [];
    const add = (change: RowChange): void => {
      try {
        const isWhole = claims?.has(change)
          ? claims.addSteps(steps, change)
          : addSteps(steps, change, mappings.known(change.table) as Mapping, run !== undefined);
        if (!isWhole) left.incomplete.push(change);
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        rejected.push({ change, error: error.message });
      }
    };
    for (const change of changes) {
      if (!isRowChange(change)) stale.push(...this.passOver(change, claims));
      else for (let next: RowChange | undefined = change; next; next = claims?.takeFreed()) add(next);
    }
    await this.commit(steps, left);
    await claims?.save();
    if (twins) await twins.save();
    rejected.push(...(claims?.refused ?? []));
    const canRead = snapshots !== null;
    if (!canRead) for (const change of left.incomplete) rejected.push({ change, error: INCOMPLETE });
    const incomplete = left.incomplete.map(({ table, after }) => ({ table, key: after as Row }));
    const isClean = rejected.length + left.refused.size === 0;
    await seal({
      ...(canRead && { reread: [...incomplete, ...(claims?.heirs ?? [])] }),
      ...(canRead && this.setting.backfill && claims && { stale }),
      rejected: isClean ? [] : await this.settle(changes, rejected, left),
    });
  }

  /** Only rows that are known to have come from the source are ours to sweep. */
  async keys(table: Table, after: Row | null, limit: number): Promise<Row[]> {
    return (await this.newClaims()?.written(table, after, limit)) ?? [];
  }

  ownKey(table: Table): OwnKey | null {
    return this.mappings.known(table)?.ownKey ?? null;
  }

  async close(): Promise<void> {
    await this.destination.close();
  }

  /**
   * Null in a job, which keeps a record of its own, and in a group without an origin, where nothing would tell which
   * claims other processes have outdated.
   */
  private newClaims(): Claims | null {
    const { run, records, grouped, snapshots } = this.context;
    if (!records || run || (grouped && !snapshots)) return null;
    return new Claims({ ...this.context, records }, this.mappings, this.setting.backfill && !grouped && !!snapshots);
  }

  /** Maps the changes' tables, and reads the claims of those that need any. */
  private async claimsOf(changes: readonly Change[]): Promise<Claims | null> {
    const { mappings } = this;
    const claims = this.newClaims();
    const claiming: [RowChange, Mapping][] = [];
    let [table, mapping]: [Table?, Mapping?] = [];
    for (const change of changes) {
      if (!isRowChange(change)) continue;
      if (change.table !== table) {
        table = change.table;
        mapping = mappings.known(table) ?? (await mappings.of(table));
        if (claims === null || !mappings.needsClaims(table)) mapping = undefined;
      }
      if (mapping) claiming.push([change, mapping]);
    }
    if (claiming.length > 0) await claims?.load(claiming);
    return claims;
  }

  /** Gives the tables whose rows must be met again for their claims to be known. */
  private passOver(change: Exclude<Change, RowChange>, claims: Claims | null): Table[] {
    const { op, table, origin } = change;
    const isEmptied = op === 'truncate' || (op === 'ddl' ? change.next === null : change.reason === 'rows');
    if (isEmptied) claims?.forget(table);
    if (isEmptied && !origin.snapshot) {
      const what = { truncate: 'was truncated', ddl: 'is gone', stale: 'may have lost rows unlogged' }[op];
      this.context.logger.warn(`${qualifiedName(table)} ${what}. An upsert never empties a table, so its rows stay.`);
    }
    return op === 'ddl' ? this.mappings.follow(change) : [];
  }

  /** One transaction. After a refusal it is halved, which finds the rows to blame and falls back to the source's order. */
  private async commit(steps: readonly Step[], left: Leftovers): Promise<void> {
    if (steps.length === 0) return;
    try {
      let unknown: Step[] = [];
      await this.destination.transaction(async () => {
        unknown = await applySteps(steps);
        // Oracle's connections aren't ended by the next owner of the pipeline.
        await this.context.lease?.check();
      });
      for (const { change } of unknown) left.incomplete.push(change);
    } catch (error) {
      if (!isRowcastError(error, 'rejected')) throw error;
      if (steps.length === 1) return void left.refused.set(steps[0], messageOf(error));
      const middle = middleOf(steps);
      await this.commit(steps.slice(0, middle), left);
      await this.commit(steps.slice(middle), left);
    }
  }

  /** Gives the refusals that no later change made good. A row may only have come before one that it depends on. */
  private async settle(
    changes: readonly Change[],
    misfits: readonly Rejection[],
    left: Leftovers,
  ): Promise<Rejection[]> {
    const { standing, last } = outcomesOf(changes);
    const { refused } = left;
    for (const step of refused.keys()) if (step.kind !== 'move' && !standing.has(step.change)) refused.delete(step);
    // By now another row may have the key that a move or a delete names.
    const mayRepeat = ({ kind, change }: Step): boolean => kind === 'put' && last.has(change);
    for (let before = changes.length; refused.size < before; ) {
      before = refused.size;
      for (const step of [...refused.keys()].filter(mayRepeat).reverse()) {
        refused.delete(step);
        await this.commit([step], left);
      }
    }
    const errors = new Map<RowChange, string>([...refused].map(([{ change }, error]) => [change, error]));
    for (const { change, error } of misfits) if (standing.has(change)) errors.set(change, error);
    return [...errors].map(([change, error]) => ({ change, error }));
  }
}
