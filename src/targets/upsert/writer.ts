import { type Change, isRowChange, type RowChange } from '../../core/change.js';
import { isRowcastError, messageOf, RowcastError } from '../../core/errors.js';
import { identityOf } from '../../core/identity.js';
import { qualifiedName, type Table, type TableName, tableId } from '../../core/table.js';
import type { OwnKey, Rejection, StateWriter, TargetContext, Write } from '../../core/target.js';
import type { Row } from '../../core/values.js';
import { keepsKeys } from '../../engine/copy/ledger.js';
import { tableProblems } from '../shared/column-choice.js';
import { applySteps } from './apply.js';
import { Claims } from './claims.js';
import { type Definition, KeptDefinition } from './definition.js';
import type { Destination } from './destination.js';
import { Misfit } from './fit.js';
import type { Mapping } from './mapping.js';
import { Mappings } from './mappings.js';
import type { UpsertOptions, UpsertTable } from './options.js';
import { Roster } from './roster.js';
import { addSteps, type Step } from './steps.js';
import { Twins } from './twins.js';

const INCOMPLETE = 'The source gave only some columns of this row, and has no way to read the others.';

export interface UpsertSetting {
  entryOf(table: TableName): UpsertTable | undefined;
  readonly definition: Definition;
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
  /** Null in a job, which keeps a record of its own. */
  private readonly definition: KeptDefinition | null;
  /** Null in a group too, where another process may have been given a row's delete. */
  private readonly roster: Roster | null;
  private writes = 0;

  constructor(
    private readonly destination: Destination,
    private readonly setting: UpsertSetting,
    private readonly context: TargetContext,
  ) {
    this.mappings = new Mappings(destination, setting.entryOf);
    const { run, records, grouped, snapshots } = context;
    const stream = records && !run ? { ...context, records } : null;
    this.definition = stream && new KeptDefinition(stream, setting.definition, this.mappings);
    this.roster = stream && snapshots && !grouped ? new Roster(stream, this.mappings) : null;
  }

  /** In a stream, a table is copied again when its rows are to be written in another way. A job sees to that itself. */
  async prepare(tables: readonly Table[]): Promise<{ table: Table }[]> {
    const wanted = tables.filter((table) => this.setting.entryOf(table));
    for (const table of wanted) await this.mappings.of(table);
    return ((await this.definition?.outdated(wanted)) ?? []).map((table) => ({ table }));
  }

  async write({ changes: given, isExact, seal }: Write): Promise<void> {
    const { mappings, context, roster } = this;
    if (++this.writes === 2) await this.definition?.save();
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
      if (!isRowChange(change)) stale.push(...(await this.passOver(change, claims)));
      else for (let next: RowChange | undefined = change; next; next = claims?.takeFreed()) add(next);
    }
    await roster?.enter(changes, (table) => this.setting.backfill && isExact(table));
    await this.commit(steps, left);
    await claims?.save();
    await roster?.strikeOff();
    if (changes[0]?.op === 'ddl') await this.definition?.save();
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

  async keys(table: Table, after: Row | null, limit: number): Promise<Row[]> {
    return (await this.roster?.page(table, after, limit)) ?? [];
  }

  ownKey(table: Table): OwnKey | null {
    return this.mappings.known(table)?.ownKey ?? null;
  }

  async close(): Promise<void> {
    await this.destination.close();
  }

  /**
   * Maps the changes' tables, and reads the claims of those that need any. Null in a job, and in a group without an
   * origin, where nothing would tell which claims other processes have outdated.
   */
  private async claimsOf(changes: readonly Change[]): Promise<Claims | null> {
    const { mappings, context } = this;
    const { run, records, grouped, snapshots } = context;
    const knowsAll = this.setting.backfill && !grouped && !!snapshots;
    const canClaim = records && !run && (snapshots || !grouped);
    const claims = canClaim ? new Claims({ ...context, records }, mappings, knowsAll) : null;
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

  /** Gives the tables whose rows must be met again to be remembered. */
  private async passOver(change: Exclude<Change, RowChange>, claims: Claims | null): Promise<Table[]> {
    const { op, table, origin } = change;
    const isEmptied = op === 'truncate' || (op === 'ddl' ? change.next === null : change.reason === 'rows');
    if (isEmptied) claims?.forget(table);
    if (op === 'ddl' ? !keepsKeys(change) : isEmptied)
      await this.roster?.forget((op === 'ddl' && change.previous) || table);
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
