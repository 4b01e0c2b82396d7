import { openTableStore, SideStore } from '../../clients/tables/open.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import type { Change } from '../../core/change.js';
import { isRowcastError } from '../../core/errors.js';
import { keyShape, type Table, tableId } from '../../core/table.js';
import type { Append, StateWriter, TargetContext, Write } from '../../core/target.js';
import { turns } from '../../core/turns.js';
import type { Row } from '../../core/values.js';
import { Appender } from './appender.js';
import { applyChanges } from './apply.js';
import { Holdovers, type IsCopying } from './holdovers.js';
import type { Layout } from './layout.js';
import { Pass } from './pass.js';
import type { Rules } from './rules.js';
import { Schema } from './schema.js';

/** After a refusal, a table's inserts are written as upserts for this many writes, and nothing is appended. */
const WARY_WRITES = 20;
/** A table with more rows than this is emptied by TRUNCATE, and not row by row. */
const MOST_ROWS_DELETED = 10_000;
/** Two appends at once must not fill PostgreSQL's lock table. */
const MOST_TABLES_APPENDED = 100;

/** What one pass over a write's changes finds. */
function survey(changes: readonly Change[]): { tables: Set<Table>; truncated: Set<Table>; hasDdl: boolean } {
  const found = { tables: new Set<Table>(), truncated: new Set<Table>(), hasDdl: false };
  let last: Table | undefined;
  for (const { op, table } of changes) {
    if (op === 'ddl') found.hasDdl = true;
    else if (op === 'truncate') found.truncated.add(table);
    if (table !== last) found.tables.add(table);
    last = table;
  }
  return found;
}

export class MirrorWriter implements StateWriter {
  private readonly schema: Schema;
  private readonly side: SideStore;
  private readonly holdovers: Holdovers;
  /** Null where two writes can't be under way at once. */
  private readonly appender: Appender | null;
  /** Reading keys and changing tables take turns. */
  private readonly inTurn = turns();
  private readonly waryUntil = new WeakMap<Layout, number>();
  private metShapes = new WeakSet<Table>();
  private writes = 0;
  private appendsFrom = 0;
  private isClosed = false;

  private constructor(
    url: string,
    private readonly store: TableStore,
    rules: Rules,
    private readonly context: TargetContext,
  ) {
    this.schema = new Schema(store, rules, context);
    this.side = new SideStore(url);
    this.holdovers = new Holdovers(store, url, context.run);
    const isAlone = !context.grouped && store.client.dialect !== 'sqlite';
    this.appender = isAlone ? new Appender(url, store, this.schema, context) : null;
  }

  static async open(url: string, rules: Rules, context: TargetContext): Promise<MirrorWriter> {
    Holdovers.refuseResumed(context.run);
    const writer = new MirrorWriter(url, await openTableStore(url, { create: true }), rules, context);
    await writer.locate().catch(async (error: unknown) => {
      await writer.close();
      throw error;
    });
    return writer;
  }

  claim(): Promise<string | null> {
    return this.schema.claim();
  }

  async prepare(tables: readonly Table[]): Promise<{ table: Table }[]> {
    if (this.context.grouped) await this.claim();
    return (await this.schema.meet(tables, true)).map((table) => ({ table }));
  }

  async write(write: Write): Promise<void> {
    // The second connection may be what failed, and is of no use for a while.
    if (this.writes < this.appendsFrom) this.appender?.close();
    const { tables, truncated, hasDdl } = survey(write.changes);
    if (hasDdl) {
      this.metShapes = new WeakSet();
      this.holdovers.forgetAltered(write.changes);
      return this.inTurn(() => this.schema.follow(write));
    }
    this.writes++;
    const stale = await this.meetStrangers(tables);
    for (const table of truncated) await this.truncateAhead(table, write.changes);
    const [changes, miscounted] = await this.holdovers.sift(write, truncated, this.schema.placement);
    let sealed = false;
    const seal: Write['seal'] = (outcome) => {
      sealed = true;
      return write.seal({ ...outcome, stale: [...stale, ...miscounted, ...(outcome.stale ?? [])] });
    };
    try {
      await this.commit({ ...write, changes, seal }, false);
    } catch (error) {
      if (sealed || !isRowcastError(error, 'rejected')) throw error;
      for (const table of tables) {
        const layout = this.schema.placement.layoutOf(table);
        if (layout) this.waryUntil.set(layout, this.writes + WARY_WRITES);
      }
      this.appendsFrom = this.writes + WARY_WRITES;
      await this.commit({ ...write, changes, seal }, true);
    }
    this.holdovers.forgetFinished(this.copyingIn(write));
  }

  append(append: Append): Promise<boolean> | null {
    const { appender, schema } = this;
    if (appender === null || this.writes < this.appendsFrom || !this.holdovers.isEmpty || schema.hasDue) return null;
    const { tables } = survey(append.changes);
    if (tables.size > MOST_TABLES_APPENDED || this.strangersAmong(tables).length > 0) return null;
    // A row that is filtered out is deleted, and that must see the rows of the append before.
    if ([...tables].some((table) => schema.placement.layoutOf(table)?.filtered)) return null;
    return appender.append(append).then((isDone) => {
      if (!isDone) this.appendsFrom = this.writes + WARY_WRITES;
      return isDone;
    });
  }

  async finish(): Promise<void> {
    const { holdovers, schema } = this;
    if (!holdovers.isEmpty) await schema.checkpoint.fenced(() => holdovers.removeLeftovers(() => false));
  }

  keys(table: Table, after: Row | null, limit: number): Promise<Row[]> {
    return this.inTurn(async () => {
      const layout = this.schema.placement.layoutOf(table);
      // DDL or a lost connection has overtaken the sweep that asks, and the engine has begun another.
      if (this.isClosed || layout === undefined || keyShape(layout.table) !== keyShape(table)) return [];
      return this.side.use((store) => layout.read(store, layout.key, after, limit));
    });
  }

  editionOf(table: Table): string | undefined {
    return this.schema.placement.layoutOf(table)?.target.id;
  }

  async isEmpty(table: Table): Promise<boolean> {
    return table.key.length > 0 && (await this.keys(table, null, 1)).length === 0;
  }

  async close(): Promise<void> {
    this.store.close();
    this.appender?.close();
    this.isClosed = true;
    await Promise.all([this.side.close(), this.holdovers.close()]);
  }

  private async locate(): Promise<void> {
    await this.schema.locate();
    await this.appender?.locate();
  }

  /** A file's tables first appear with their rows, and a foreign key changes when its parent is renamed. */
  private strangersAmong(tables: ReadonlySet<Table>): Table[] {
    const { schema, metShapes } = this;
    if (schema.goesByMessages) return [...tables].filter((table) => table.columns.length > 0 && !metShapes.has(table));
    const strangers = new Map<string, Table>();
    for (const table of tables) {
      const known = strangers.get(tableId(table)) ?? schema.placement.tables.get(tableId(table));
      const isNews = known === undefined || (known !== table && table.columns.length > 0);
      if (isNews) strangers.set(tableId(table), table);
    }
    return [...strangers.values()];
  }

  /** Gives those that need a copy. */
  private async meetStrangers(tables: ReadonlySet<Table>): Promise<Table[]> {
    const { schema, metShapes } = this;
    const strangers = this.strangersAmong(tables);
    const due = strangers.length === 0 ? [] : await this.inTurn(() => schema.meet(strangers));
    if (!schema.goesByMessages) return due;
    for (const table of strangers) metShapes.add(table);
    return [];
  }

  /** TRUNCATE can't be part of a MySQL transaction. It may go ahead, since a replay would empty the table again. */
  private async truncateAhead(table: Table, changes: readonly Change[]): Promise<void> {
    const { store, schema } = this;
    const layout = schema.placement.layoutOf(table);
    if (!layout || layout.merged || layout.keepsRows || schema.placement.links.from(table).length > 0) return;
    if (changes.some((change) => change.op === 'truncate' && change.origin.snapshot)) return;
    const beyond = await store.select(
      `SELECT 1 FROM ${store.quote(layout.target)} LIMIT 1 OFFSET ${MOST_ROWS_DELETED}`,
    );
    if (beyond.length === 0) return;
    const statements = store.dialect.truncate(layout.target.name).flatMap((step) => step.statements);
    await store.exclusively(() =>
      schema.checkpoint.fenced(async () => {
        for (const sql of statements) await store.execute(sql);
      }),
    );
  }

  /** A job's copy lasts until `finish`. */
  private copyingIn({ isCopying }: Write): IsCopying {
    return (table) => this.context.run !== undefined || !!isCopying?.(table);
  }

  private commit(write: Write, careful: boolean): Promise<void> {
    const { changes, isExact, seal } = write;
    const { store, schema } = this;
    const pass = new Pass(store, careful, isExact, (layout) => (this.waryUntil.get(layout) ?? 0) >= this.writes);
    return schema.checkpoint.fenced(async () => {
      await applyChanges(changes, schema.placement, pass);
      await this.holdovers.removeLeftovers(this.copyingIn(write));
      await schema.notices.ofRows(store);
      await schema.clearDue();
      await schema.checkpoint.save({ checkpoint: await seal(pass) });
    });
  }
}
