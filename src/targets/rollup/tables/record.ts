import { createOwnTables, FORMAT, type Owner, readOwnRows } from '../../../clients/tables/checkpoint.js';
import { columnNamed, keyColumns, ownTable } from '../../../clients/tables/sql-table.js';
import type { TableStore } from '../../../clients/tables/table-store.js';
import type { Table, TableName } from '../../../core/table.js';
import type { Holder } from '../definition/holders.js';

/** The last time that a table was emptied, in a broker's messages. */
export interface Cut {
  readonly stamp: string;
  readonly isDropped: boolean;
}

/** A table that feeds the report, or once did. */
export interface SourceRecord {
  readonly id: number;
  /** The shape that its shares' keys were made in. Only its key's columns are listed. */
  table: Table;
  /** Another table has its name now. */
  isReplaced?: true;
  /** The columns that its shares depend on. */
  reads: string[];
  cut?: Cut;
}

/** All that is known of one report. This is a stored format. */
export interface ReportRecord {
  readonly fingerprint: string;
  /** The table of shares, which is new with each definition. */
  readonly shares: string;
  /** The table that is being written: the report itself, or one that will replace it. */
  writing: string;
  /** The types of its columns. */
  holders: (Holder | null)[];
  /** The columns of the table that readers see, as JSON. Null until there is one. */
  shown: string | null;
  /** Whether the existing rows have been counted. `asked` means that the checkpoint knows to copy them. */
  copy: 'due' | 'asked' | 'done';
  /** Nothing may be written until `writing` has been renamed to the report. */
  isSwapping: boolean;
  readonly sources: SourceRecord[];
}

export interface Entry {
  readonly owner: string;
  readonly record: ReportRecord;
  /** Its owner has gone on with another table, so changes have passed it by. */
  readonly isLapsed: boolean;
}

export const ROLLUPS = ownTable('rollups', ['report'], ['owner', 'record', 'lapsed']);

export const ownerName = ({ pipeline, target }: Owner): string => `${pipeline}/${target}`;

export function sourceNamed(record: ReportRecord, { database, name }: TableName): SourceRecord | undefined {
  return record.sources.find(
    ({ table, isReplaced }) => table.name === name && table.database === database && !isReplaced,
  );
}

export function keyShapeOf({ database, name, key, columns }: Table): Table {
  const keyed = key.flatMap((part) => columns.filter((column) => column.name === part));
  return { database, name, key, columns: keyed, indexes: [], foreignKeys: [] };
}

export function addSource(record: ReportRecord, table: Table): SourceRecord {
  const source = { id: record.sources.length + 1, table: keyShapeOf(table), reads: [] };
  record.sources.push(source);
  return source;
}

/** A report's row in the table of rollups. Every process locks it before it writes to the report. */
export class RecordRow {
  private readonly where: string;
  private readonly report: string;

  constructor(
    private readonly store: TableStore,
    table: string,
  ) {
    this.report = store.dialect.foldName(table);
    this.where = store.equals(keyColumns(ROLLUPS), { report: this.report });
  }

  /** Call inside `exclusively`. */
  create(): Promise<void> {
    return createOwnTables(this.store, [ROLLUPS]);
  }

  async read(locking = ''): Promise<Entry | null> {
    const [row] = await readOwnRows(this.store, ROLLUPS, { where: this.where + locking });
    if (row === undefined) return null;
    return { owner: row.owner as string, record: JSON.parse(row.record as string), isLapsed: row.lapsed !== null };
  }

  /** Call first in a transaction, so that its reads see what the last writer left. */
  lock(): Promise<Entry | null> {
    return this.read(this.store.locking);
  }

  save(owner: string, record: ReportRecord): Promise<void> {
    return this.store.upsert(ROLLUPS, [{ report: this.report, format: FORMAT, owner, record: JSON.stringify(record) }]);
  }

  /** Marks the owner's other reports. It locks no row but theirs. */
  async lapseOthers(owner: string): Promise<void> {
    const { store } = this;
    for (const row of await store.read(ROLLUPS, [columnNamed(ROLLUPS, 'report'), columnNamed(ROLLUPS, 'owner')])) {
      if (row.owner !== owner || row.report === this.report) continue;
      const where = store.equals(keyColumns(ROLLUPS), row);
      await store.update(ROLLUPS, [columnNamed(ROLLUPS, 'lapsed')], { lapsed: 'yes' }, where);
    }
  }
}
