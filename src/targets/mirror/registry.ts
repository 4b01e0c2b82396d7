import { createOwnTables, FORMAT, type Owner, readOwnRows } from '../../clients/tables/checkpoint.js';
import type { Dialect } from '../../clients/tables/dialect.js';
import { keyColumns, ownTable } from '../../clients/tables/sql-table.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import type { Column, Table, TableName } from '../../core/table.js';
import type { Row } from '../../core/values.js';
import { slicesOf } from '../shared/batches.js';
import type { Lineage, Rules } from './rules.js';
import { type Shape, withSharedLists } from './shape.js';

const TABLES = ownTable('tables', ['name'], ['pipeline', 'target', 'record']);
const SUBSTITUTIONS = ownTable('substitutions', ['table_name', 'column_name', 'kind'], ['detail', 'seen_at']);

/** As text, the records of thousands of tables take far more room than they do once they share their parts. */
const RECORDS_AT_ONCE = 500;

export interface SourceRecord extends Lineage {
  /** Tells one row filter from another. */
  readonly filter: string;
  /** It needs a copy, and no checkpoint says so yet. */
  readonly due?: true;
  /** Of a table that is known only by a topic's messages: every column that they have had. */
  readonly columns?: readonly Column[];
  /** Of a model's table, which belongs to all mirrors that write the model. */
  readonly converted?: true;
}

/** A table that a mirror owns. This is a stored format. */
export interface TableRecord {
  readonly shape: Shape;
  /** Empty for a table that was kept after the source dropped it. */
  readonly sources: readonly SourceRecord[];
  /** Columns that the target works out itself, in a table that someone else made. */
  readonly computed: readonly string[];
}

export interface Substitution {
  readonly table: string;
  /** Empty when it is about the table's name. */
  readonly column: string;
  readonly kind: 'name' | 'value';
  readonly detail: string;
}

/** Stands for the owner of a model's table. No pipeline can have its name. */
const ALL_WRITERS = { pipeline: '/', target: 'models' };

/** By the table's folded name. */
export type Records = ReadonlyMap<string, TableRecord>;

/** Where the options would have the table's record. */
export function keyFor({ database, name }: TableName, rules: Rules, dialect: Dialect): string {
  const wanted = rules.of({ database, name, formerNames: [], formerColumns: [] }).name;
  return dialect.foldName(dialect.fitName(wanted, 'table'));
}

function isSame(record: TableRecord, old: TableRecord | undefined): boolean {
  const text = ({ shape, sources, computed }: TableRecord): string =>
    JSON.stringify([record.shape === old?.shape || shape, sources, computed]);
  return old !== undefined && (record === old || text(record) === text(old));
}

/** Which mirror owns which table, and what it made of it. */
export class Registry {
  constructor(
    private readonly store: TableStore,
    private readonly owner: Owner,
  ) {}

  /** Call inside `exclusively`. */
  create(): Promise<void> {
    return createOwnTables(this.store, [TABLES, SUBSTITUTIONS]);
  }

  /** The records of those of the tables that are models', as whoever wrote them last has left them. */
  async loadShared(tables: readonly Table[], rules: Rules): Promise<Records> {
    const { dialect } = this.store;
    const names = tables.filter(({ converted }) => converted).map((table) => keyFor(table, rules, dialect));
    return new Map(
      names.length > 0 ? [...(await this.load(ALL_WRITERS))].filter(([name]) => names.includes(name)) : [],
    );
  }

  async load({ pipeline, target }: Owner = this.owner): Promise<Records> {
    const columns = TABLES.columns.filter(({ name }) => name === 'pipeline' || name === 'target');
    const where = this.store.equals(columns, { pipeline, target });
    const records = new Map<string, TableRecord>();
    let rows: Row[] = [];
    do {
      rows = await readOwnRows(this.store, TABLES, { where, after: rows.at(-1) ?? null, limit: RECORDS_AT_ONCE });
      for (const row of rows) {
        const record: TableRecord = JSON.parse(row.record as string);
        records.set(row.name as string, { ...record, shape: withSharedLists(record.shape) });
      }
    } while (rows.length === RECORDS_AT_ONCE);
    return records;
  }

  /** As `pipeline/target`, or null when no mirror owns the table. */
  async ownerOf(foldedName: string): Promise<string | null> {
    const [row] = await readOwnRows(this.store, TABLES, {
      where: this.store.equals(keyColumns(TABLES), { name: foldedName }),
    });
    if (row?.pipeline === ALL_WRITERS.pipeline) return 'of a model';
    return row ? `${row.pipeline}/${row.target}` : null;
  }

  async save(before: Records, after: Records): Promise<void> {
    const { store, owner } = this;
    const gone = [...before.keys()].filter((name) => !after.has(name)).map((name) => ({ name }));
    for (const where of store.matching(keyColumns(TABLES), gone)) await store.remove(TABLES, where);
    const changed = [...after].filter(([name, record]) => !isSame(record, before.get(name)));
    for (const some of slicesOf(changed, RECORDS_AT_ONCE)) {
      const rows = some.map(([name, record]) => {
        const { pipeline, target } = record.sources.some(({ converted }) => converted) ? ALL_WRITERS : owner;
        return { name, format: FORMAT, pipeline, target, record: JSON.stringify(record) };
      });
      await store.upsert(TABLES, rows);
    }
  }

  async note({ table, column, kind, detail }: Substitution, store: TableStore): Promise<void> {
    const seen = new Date().toISOString();
    await store.upsert(SUBSTITUTIONS, [
      { table_name: table, column_name: column, kind, format: FORMAT, detail, seen_at: seen },
    ]);
  }
}
