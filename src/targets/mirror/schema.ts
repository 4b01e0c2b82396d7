import { Checkpoint } from '../../clients/tables/checkpoint.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import { takeOver } from '../../clients/tables/takeover.js';
import type { StaleMark } from '../../core/change.js';
import { isRowcastError, RowcastError } from '../../core/errors.js';
import { qualifiedName, type Table, tableId } from '../../core/table.js';
import type { TargetContext, Write } from '../../core/target.js';
import { type Move, meeting, movesOf } from './moves.js';
import { Notices } from './notices.js';
import { Placement } from './placement.js';
import { Plan } from './plan.js';
import { keyFor, type Records, Registry, type SourceRecord } from './registry.js';
import type { Rules } from './rules.js';
import { widenedAll, withColumns } from './widening.js';
import type { Work } from './work.js';

function withDue(records: Records, isDue: (source: SourceRecord) => boolean): Records {
  const marked = ({ due: _, ...source }: SourceRecord, due: boolean): SourceRecord =>
    due ? { ...source, due } : source;
  return new Map(
    [...records].map(([key, record]) => {
      const changes = record.sources.some((source) => isDue(source) !== !!source.due);
      return [
        key,
        changes ? { ...record, sources: record.sources.map((source) => marked(source, isDue(source))) } : record,
      ];
    }),
  );
}

const layoutText = (records: Records): string =>
  JSON.stringify([...withDue(records, () => false)].sort(([left], [right]) => (left < right ? -1 : 1)));

const pendingText = (work: readonly Work[]): string | null => (work.length === 0 ? null : JSON.stringify(work));

/**
 * Keeps the target's tables in the shapes of the source's. MySQL commits DDL by itself, so a statement's checkpoint
 * and the work that it takes are committed first, and whoever claims next finishes what is left. No DDL is replayed.
 */
export class Schema {
  readonly checkpoint: Checkpoint;
  readonly notices: Notices;
  readonly placement: Placement;
  /** Some mirrored table may be marked as due in the registry, until `clearDue`. */
  hasDue = false;
  private readonly registry: Registry;
  private databaseInSource: string | null = null;

  constructor(
    private readonly store: TableStore,
    private readonly rules: Rules,
    private readonly context: TargetContext,
  ) {
    this.checkpoint = new Checkpoint(store, context);
    this.registry = new Registry(store, context);
    this.notices = new Notices(store, this.registry, context.logger);
    this.placement = new Placement(rules, store);
  }

  /** Call first. */
  async locate(): Promise<void> {
    const { snapshots, tables, tablesNow } = this.context;
    this.databaseInSource = snapshots && (await this.store.databaseIn(snapshots));
    if (this.databaseInSource !== null) this.refuseLoop((tables?.length ? tables : await tablesNow?.()) ?? []);
  }

  async claim(): Promise<string | null> {
    await takeOver(this.store.client, this.context);
    return this.store.exclusively(async () => {
      await this.registry.create();
      const { checkpoint, pending } = await (this.context.grouped ? this.checkpoint.join() : this.checkpoint.claim());
      this.placement.update(new Map(this.placement.records), await this.registry.load());
      await this.finish(JSON.parse(pending ?? '[]'), true);
      return checkpoint;
    });
  }

  /** Tables come only as a topic's messages show them, with no database to ask. */
  get goesByMessages(): boolean {
    const { grouped, looseShapes = false, snapshots } = this.context;
    return (grouped || looseShapes) && snapshots === null;
  }

  /** Makes tables ready that came with no DDL, and gives those that need a copy. `areAll` is for the start. */
  async meet(met: readonly Table[], areAll = false): Promise<Table[]> {
    const { placement } = this;
    const tables = this.goesByMessages ? widenedAll(met, (table) => placement.sourceOf(table)?.columns) : met;
    const listed = this.context.tables;
    if (listed && areAll) {
      const known = [...placement.records.values()].flatMap((record) => record.sources);
      this.rules.checkNames([...listed, ...tables], known);
    }
    const moves = tables.filter(({ columns }) => columns.length > 0).map(meeting);
    await this.carryOut(moves, tables, areAll, async (plan, after) => {
      // A table that is not mirrored for a while misses changes. A source that lists no tables has none to copy.
      const isDue = (id: string): boolean => listed !== null && (plan.copies.has(id) || !after.has(id));
      const records = withDue(plan.records, (source) => !!source.due || isDue(tableId(source)));
      return { records: this.goesByMessages ? withColumns(records, after) : records };
    });
    this.hasDue = true;
    return placement.due();
  }

  /** A DDL statement's write. */
  async follow({ changes, seal }: Write): Promise<void> {
    const moves = movesOf(changes, (table) => this.rules.wants(table));
    const marks = changes.filter((change): change is StaleMark => change.op === 'stale');
    const arrived = moves.flatMap(({ next }) => next ?? []);
    let copies: ReadonlySet<string> = new Set();
    await this.carryOut(moves, arrived, false, async (plan, after) => {
      copies = plan.copies;
      const isAbsorbed = ({ reason, table }: StaleMark): boolean =>
        reason === 'alter' && !copies.has(tableId(table)) && arrived.some((next) => tableId(next) === tableId(table));
      // A mark's own copy spares the sweep where no key can have changed. A filter may let rows go all the same.
      const isMarked = (table: Table): boolean =>
        marks.some((mark) => tableId(mark.table) === tableId(table)) &&
        this.placement.layoutOf(table)?.filtered === false;
      const stale = [...copies].flatMap((id) => after.get(id) ?? []).filter((table) => !isMarked(table));
      return { records: plan.records, checkpoint: await seal({ absorbed: marks.filter(isAbsorbed), stale }) };
    });
    this.hasDue = true;
    if (this.placement.due().every((table) => copies.has(tableId(table)))) return;
    // The checkpoint doesn't know of this copy. The engine learns of it when it opens the target again.
    throw new RowcastError('unreachable', 'A table had to be emptied to be altered.', 'It will be copied again.');
  }

  /** Call in a transaction whose checkpoint knows of the copies that `meet` gave. */
  async clearDue(): Promise<void> {
    if (!this.hasDue) return;
    const { placement } = this;
    const records = placement.recordsAt(placement.keysOf(placement.due()));
    const cleared = withDue(records, (source) => !!source.due && !placement.tables.has(tableId(source)));
    await this.registry.save(records, cleared);
    placement.update(records, cleared);
    this.hasDue = false;
  }

  /** A mirror in its own source would overwrite new rows with old ones, or mirror its own tables without end. */
  private refuseLoop(tables: readonly Table[]): void {
    const { dialect, client } = this.store;
    const own = this.databaseInSource && dialect.foldName(this.databaseInSource);
    const table = tables.find((each) => dialect.foldName(each.database) === own && this.rules.wants(each));
    if (table === undefined) return;
    throw new RowcastError(
      'config',
      `The mirror's database, ${client.description}, is also its source: ${qualifiedName(table)} is captured.`,
      'Mirror into another database, or exclude this one from the source.',
    );
  }

  /** Unless `isWhole`, it looks only at the records that the moves concern. */
  private carryOut(
    moves: readonly Move[],
    arrived: readonly Table[],
    isWhole: boolean,
    decide: (plan: Plan, tables: ReadonlyMap<string, Table>) => Promise<{ records: Records; checkpoint?: string }>,
  ): Promise<void> {
    const { store, registry, rules, placement } = this;
    const { grouped } = this.context;
    this.refuseLoop(arrived);
    const left = moves.flatMap(({ previous }) => previous ?? []);
    const keys = isWhole
      ? undefined
      : [...placement.keysOf([...left, ...arrived]), ...arrived.map((table) => keyFor(table, rules, store.dialect))];
    return store.exclusively(async () => {
      // A plan made of what another member has since changed would take that one's tables for a stranger's.
      if (grouped) await this.checkpoint.fenced(async () => {});
      const own = keys ? placement.recordsAt(keys) : placement.records;
      const before = new Map([...own, ...(await registry.loadShared(arrived, rules))]);
      const tables = placement.tablesAfter(before, left, arrived);
      const present = await store.tableNames(keys);
      const plan = await Plan.of(moves, { store, registry, rules, records: before, present, tables, grouped });
      const { work } = plan;
      const { records, ...sealed } = await decide(plan, tables);
      await this.checkpoint.fenced(async () => {
        await registry.save(before, records);
        await this.notices.ofPlan(plan, rules);
        if (grouped && layoutText(before) !== layoutText(records)) await this.checkpoint.moveFence();
        await this.checkpoint.save({ ...sealed, pending: pendingText(work) });
      });
      placement.update(before, records, left, arrived);
      await this.finish(work, false);
      await store.create(plan.creates);
    });
  }

  /** `resumed` says that the first step may have run, and that anything may have happened to the tables since. */
  private async finish(work: readonly Work[], resumed: boolean): Promise<void> {
    const { store, checkpoint } = this;
    for (let left = work; left.length > 0; ) {
      const [step, ...rest] = left;
      try {
        await checkpoint.fenced(async () => {
          const needless = resumed && (await this.isNeedless(step));
          for (const sql of needless ? [] : step.statements) await store.execute(sql);
          await checkpoint.save({ pending: pendingText(rest) });
        });
        left = rest;
      } catch (error) {
        if (!isRowcastError(error, 'rejected') || !step.fallback) throw error;
        left = [...step.fallback.map((each) => ({ ...each, table: step.table })), ...rest];
        await this.giveUpRows(step.table as string, left, error);
      }
    }
  }

  private async isNeedless({ doneIf, table }: Work): Promise<boolean> {
    const { store } = this;
    if (doneIf !== undefined && (await store.select(doneIf)).length > 0) return true;
    return table !== undefined && !(await store.has(table));
  }

  private async giveUpRows(table: string, work: readonly Work[], refusal: RowcastError): Promise<void> {
    const records = this.placement.recordsAt([this.store.dialect.foldName(table)]);
    const marked = withDue(records, () => true);
    this.context.logger.warn(
      `${table} can't be altered with its rows in it, so it is emptied and copied again. ${refusal.message}`,
    );
    await this.checkpoint.fenced(async () => {
      await this.registry.save(records, marked);
      await this.checkpoint.save({ pending: pendingText(work) });
    });
    this.placement.update(records, marked);
  }
}
