import { type Change, type RowChange, rowChange, type StaleMark } from '../../../core/change.js';
import { RowcastError } from '../../../core/errors.js';
import { type Table, type TableName, tableId } from '../../../core/table.js';
import type { OwnKey, Rejection, StateWriter, TargetContext, Write, WriteOutcome } from '../../../core/target.js';
import { turns } from '../../../core/turns.js';
import { pickColumns, type Row, unpackRow } from '../../../core/values.js';
import { partialRowError } from '../../shared/partial-rows.js';
import type { Maker } from '../routes.js';
import { Draft, type DraftSetting } from './draft.js';
import { Echoes } from './echoes.js';
import { keyIn } from './kept-rows.js';
import { hasKeyOf, keysAsStored, sourceKeys } from './keys.js';
import { type Head, isIdIn, Memory } from './memory.js';
import { sortChanges } from './notices.js';
import { neighboursOf, recordsOf, requireKey, type StateSetting } from './setting.js';
import { withMemory } from './snapshots.js';
import { convertSteps, guessEarlier, Step, stepsOf } from './steps.js';
import { sayKept, sayRevised, sayUnread } from './warnings.js';

const REMOVALS_AT_ONCE = 5000;

/** Two origins that make one key at one moment must not both find it free. */
const inTurn = turns();

interface Outcome {
  readonly stale: Table[];
  readonly reread: { table: Table; key: Row }[];
  readonly rejected: Map<RowChange, string>;
}

/** Converts changes for a target that holds state, and answers the engine in terms of the source's rows. */
export class ConvertingWriter implements StateWriter {
  /** A draft takes ten times the room of its rows, and scattered rows each bring their neighbours' records along. */
  readonly appetiteBytes = 256 * 1024;
  readonly claim: StateWriter['claim'];
  readonly finish: StateWriter['finish'];
  private readonly make: Maker;
  private readonly memory: Memory;
  private readonly metShapes = new WeakSet<Table>();
  /** For a write that the stream's position has no part in. */
  private checkpoint = '';
  /** To be saved once the engine has saved that a copy is due. */
  private newHead: Omit<Head, 'version'> | null = null;
  private writes = 0;
  private hasWarned = false;

  private constructor(
    private readonly inner: StateWriter,
    private readonly setting: StateSetting,
    private readonly drafting: DraftSetting,
    /** The wanted source tables, as they are at this place in the stream. */
    private readonly tables: Map<string, Table>,
    private readonly context: TargetContext,
  ) {
    const claim = inner.claim?.bind(inner);
    this.claim = claim && (() => claim().then((stored) => this.noteCheckpoint(stored)));
    this.finish = inner.finish?.bind(inner);
    this.memory = drafting.memory;
    this.make = setting.routes.maker(context, drafting.respell);
  }

  static async open(setting: StateSetting, context: TargetContext): Promise<ConvertingWriter> {
    const { routes, target, pair, concealed } = setting;
    for (const table of context.tables ?? []) if (routes.wants(table)) requireKey(table, setting);
    const memory = new Memory(recordsOf(context), context, context.grouped);
    const tables = new Map<string, Table>();
    const knowsTables = context.run !== undefined || context.snapshots !== null;
    const snapshots = context.snapshots && withMemory(context.snapshots, memory);
    const unfinishedWrites = await memory.unfinishedWrites();
    const inner = await target.open(routes.contextInside({ ...context, snapshots }));
    const drafting: DraftSetting = {
      isRead: (id) => !knowsTables || [...tables.values()].some((table) => isIdIn(table, id)),
      ...{ memory, tables: routes.tables, concealed, unfinishedWrites },
      neighbours: neighboursOf(setting, context),
      respell: keysAsStored(inner),
      // A copy mends the target. In a pair it would undo edits that are on their way back.
      isForced: ({ op, origin }) => pair === null && (op === 'insert' || origin.snapshot || context.grouped),
      params: () => (routes.readsParams ? context.run?.params : undefined),
      editionOf: (table) => (pair === null ? undefined : inner.editionOf?.(table)),
    };
    return new ConvertingWriter(inner, setting, drafting, tables, context);
  }

  async prepare(tables: readonly Table[]): Promise<{ table: Table }[]> {
    const { memory } = this;
    const { routes } = this.setting;
    for (const table of tables) this.tables.set(tableId(table), table);
    const head = await memory.head();
    const rekeyed = routes.tables.find((table) => `${head?.keys[tableId(table)] ?? table.key}` !== `${table.key}`);
    if (rekeyed) {
      throw new RowcastError(
        'config',
        `The key of the model ${rekeyed.name} has changed, so the rows that were written under the old one can't be found.`,
        'Change it back, or give the target another name and the model an empty table.',
      );
    }
    const needed = await this.inner.prepare(routes.inside(tables));
    const due = needed.flatMap(({ table }) => this.sourcesOf(table));
    // Another origin may have been the one to find a table gone, and make it anew.
    const revision = [this.setting.revision, ...routes.tables.map((table) => this.inner.editionOf?.(table))].join();
    if (head?.revision !== revision) {
      const keys = { ...head?.keys, ...Object.fromEntries(routes.tables.map((table) => [tableId(table), table.key])) };
      await memory.saveHead({ revision: head?.revision ?? '', keys });
      this.newHead = { revision, keys };
      if (head?.revision && !this.context.run) sayRevised(this.setting, this.context);
    }
    return (this.newHead ? tables : [...new Set(due)]).map((table) => ({ table }));
  }

  async write(write: Write): Promise<void> {
    const { routes, concurrency } = this.setting;
    const { run, snapshots } = this.context;
    if (++this.writes === 2 && this.newHead) await this.memory.saveHead(this.newHead);
    const { rows, emptied, stale, harmless } = sortChanges(write.changes, routes);
    const outcome: Outcome = { stale: snapshots ? stale : [], reread: [], rejected: new Map() };
    if (!snapshots) for (const table of stale) sayUnread(table, this.context);
    this.followTables(write.changes);
    for (const { table, cause } of emptied) await this.removeAll(table, cause, write, outcome);
    for (const change of rows) if (!this.metShapes.has(change.table)) await this.meet(change, write, outcome);

    if (rows.length > 0) await run?.beforeConvert?.(rows);
    const steps = stepsOf(rows, routes);
    await convertSteps(steps, this.make, concurrency);
    const draft = await this.draft(steps, outcome);
    if (rows.length > 0) await run?.afterConvert?.(draft.changes);
    const changes = [...write.changes.flatMap((change) => routes.raw(change) ?? []), ...draft.changes];
    await this.commit(draft, changes, write, outcome, (inside) => {
      const isAbsorbed = (mark: StaleMark): boolean => !routes.passes(mark.table) || !!inside.absorbed?.includes(mark);
      const rejected = Array.from(outcome.rejected, ([change, error]): Rejection => ({ change, error }));
      return write.seal({ ...outcome, rejected, absorbed: [...harmless].filter(isAbsorbed) });
    });
  }

  async keys(table: Table, after: Row | null, limit: number): Promise<Row[]> {
    if (this.setting.target.borrows) return [];
    return sourceKeys(this.memory, this.setting.routes.passes(table) ? this.inner : null, table, after, limit);
  }

  /** In a pair, rows that someone has deleted are an edit on its way back. */
  async isEmpty(table: Table): Promise<boolean> {
    const { routes, pair } = this.setting;
    if (pair !== null) return false;
    if (routes.passes(table) && (await this.inner.isEmpty?.(table))) return true;
    for (const { to } of routes.of(table)) {
      if ((await this.inner.isEmpty?.(to.table)) && (await this.memory.hasOutputs(to.table))) return true;
    }
    return false;
  }

  ownKey(table: Table): OwnKey | null {
    const key = this.setting.routes.passes(table) && this.inner.ownKey?.(table);
    return key ? { ...key, needsDeletes: true } : null;
  }

  close(): Promise<void> {
    return this.inner.close();
  }

  private noteCheckpoint(stored: string | null): string | null {
    this.checkpoint = stored ?? '';
    return stored;
  }

  private sourcesOf(table: TableName): Table[] {
    const { routes } = this.setting;
    const makes = (source: Table): boolean => routes.of(source).some(({ to }) => tableId(to.table) === tableId(table));
    return [...this.tables.values()].filter((source) => tableId(source) === tableId(table) || makes(source));
  }

  private followTables(changes: readonly Change[]): void {
    const statement = changes[0]?.op === 'ddl' ? changes.filter((change) => change.op === 'ddl') : [];
    for (const { previous } of statement) if (previous) this.tables.delete(tableId(previous));
    for (const { next } of statement) if (next && this.setting.routes.wants(next)) this.tables.set(tableId(next), next);
  }

  private async meet(change: RowChange, write: Write, outcome: Outcome): Promise<void> {
    const { table } = change;
    requireKey(table, this.setting);
    this.tables.set(tableId(table), table);
    const [first] = await this.memory.page(table, null, 1);
    if (first && !hasKeyOf(table, first.shape.key)) await this.removeAll(table, change, write, outcome);
    this.metShapes.add(table);
  }

  /** A model's table may have other origins' rows, so it is never emptied as a whole. A borrowed one keeps all. */
  private async removeAll(table: Table, { origin }: Change, write: Write, outcome: Outcome): Promise<void> {
    const kind = this.setting.target.borrows ? 'forget' : 'remove';
    for (let last: string | null = null; ; ) {
      const page = await this.memory.page(table, last, REMOVALS_AT_ONCE);
      if (page.length === 0) return;
      if (kind === 'forget' && last === null) sayKept(table, this.setting, this.context);
      const steps = page.map(({ id, shape }, index) => {
        const key = unpackRow(keyIn(shape.key));
        return new Step(rowChange(table, key, null, origin, index), kind, key, id);
      });
      const draft = await this.draft(steps, outcome);
      await this.commit(draft, draft.changes, write, outcome, async () => this.checkpoint);
      last = page[page.length - 1].cursor;
    }
  }

  private async draft(steps: readonly Step[], outcome: Outcome): Promise<Draft> {
    const { setting, context, memory } = this;
    const { routes, pair, concurrency, target } = setting;
    const ids = steps.map(({ id }) => id);
    const remembered = await memory.sources.take(ids);
    // Without a copy first, or with other consumers at work, rows were converted that this memory never saw.
    if (!context.run && (context.grouped || !context.snapshots || !target.backfill)) {
      await guessEarlier(
        steps.filter(({ id }) => context.grouped || !remembered.found.has(id)),
        routes,
        this.make,
        concurrency,
      );
    }
    const echoes = pair === null ? null : new Echoes(memory.records, pair, routes, context.run !== undefined);
    let draft = new Draft(this.drafting, remembered, echoes);
    while (!(await inTurn(() => draft.begin(steps)))) {
      draft = new Draft(this.drafting, await memory.sources.take(ids), echoes);
    }
    const isTroubled = draft.refusals.size > 0 || steps.some(({ error, kind }) => error !== null || kind === 'partial');
    // Only a row's last step counts: a later change supersedes a failure.
    for (const step of isTroubled ? new Map(steps.map((each) => [each.id, each])).values() : []) {
      const error = step.error ?? draft.refusals.get(step);
      if (error !== undefined) outcome.rejected.set(step.change, error);
      else if (step.kind === 'partial') this.readAgain(step, outcome);
    }
    if (draft.owed.size > 0) await this.convertAgain(draft.owed, outcome);
    if (draft.contested && !this.hasWarned) {
      this.hasWarned = true;
      context.logger.warn(
        `Several rows make one key of ${draft.contested.name}. It has the row that was converted last.`,
      );
    }
    return draft;
  }

  private async convertAgain(sourceIds: ReadonlySet<string>, { reread }: Outcome): Promise<void> {
    const { memory, context } = this;
    if (context.snapshots !== null) {
      for (const [id, { key }] of (await memory.sources.take([...sourceIds])).found) {
        const table = [...this.tables.values()].find((each) => isIdIn(each, id));
        if (table) reread.push({ table, key: unpackRow(keyIn(key)) });
      }
      return;
    }
    this.newHead = null;
    await memory.saveHead({ ...((await memory.head()) as Head), revision: '' });
    const until = context.run ? 'the next run' : 'it changes';
    context.logger.warn(
      `Several rows made one key, and the last has left it. The other's row is missing until ${until}.`,
    );
  }

  private readAgain({ change: { table }, row }: Step, { reread }: Outcome): void {
    if (this.context.snapshots === null) throw partialRowError(table);
    reread.push({ table, key: pickColumns(row, table.key) });
  }

  private async commit(
    draft: Draft,
    changes: readonly Change[],
    write: Write,
    outcome: Outcome,
    seal: Write['seal'],
  ): Promise<void> {
    await this.inner.write({
      changes,
      isExact: (table) => this.sourcesOf(table).every(write.isExact),
      isRefused: (table, key) => !table.converted && write.isRefused(table, key),
      seal: async (inside) => {
        this.translate(inside, draft, outcome);
        this.checkpoint = await seal(inside);
        return this.checkpoint;
      },
    });
    await draft.finish();
  }

  /** What the target says of converted rows is told to the engine of the rows that made them. */
  private translate({ stale = [], reread = [], rejected = [] }: WriteOutcome, draft: Draft, outcome: Outcome): void {
    for (const table of stale) outcome.stale.push(...(table.converted ? this.sourcesOf(table) : [table]));
    for (const { table, key } of reread) {
      const step = table.converted && draft.doubt(table, key);
      if (step) this.readAgain(step, outcome);
      else if (!table.converted) outcome.reread.push({ table, key });
    }
    for (const { change, error } of rejected) {
      const cause = change.table.converted ? draft.doubt(change.table, change.after ?? change.before)?.change : change;
      if (cause) outcome.rejected.set(cause, error);
    }
  }
}
