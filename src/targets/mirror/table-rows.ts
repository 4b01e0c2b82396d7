import { keyColumns, type SqlColumn } from '../../clients/tables/sql-table.js';
import { ALL_ROWS, type TableStore } from '../../clients/tables/table-store.js';
import type { Row } from '../../core/values.js';
import type { Layout } from './layout.js';
import { DELETED_COLUMN } from './shape.js';

/** The statements that change one source table's rows in the target. Rows are those that `project` gave. */
export class TableRows {
  private readonly scope: string;

  constructor(
    private readonly store: TableStore,
    readonly layout: Layout,
  ) {
    this.scope = layout.scope(store);
  }

  insert(rows: readonly Row[]): Promise<void> {
    const { store, layout } = this;
    return store.noting(layout.target, () => store.insert(layout.target, rows));
  }

  upsert(rows: readonly Row[]): Promise<void> {
    const { store, layout } = this;
    return store.noting(layout.target, () => store.upsert(layout.target, rows));
  }

  /**
   * Deletes other rows that have these rows' unique values. The source can't hold both, so those rows are out of
   * date, and their present state is on its way: later in this write, or in a copy.
   */
  async makeWay(rows: readonly Row[]): Promise<void> {
    const { store, layout } = this;
    for (const unique of layout.uniques) {
      const clashes = rows
        .filter((row) =>
          unique.every(
            (column) => row[column.field] !== null && store.codec(column).text(row[column.field] ?? '') !== null,
          ),
        )
        .map(
          (row) => `${store.equals(unique, row, true)} AND NOT (${store.equals(keyColumns(layout.target), row, true)})`,
        );
      for (const where of store.anyOf(clashes)) await store.remove(layout.target, where);
    }
  }

  async deleteKeys(keys: readonly Row[]): Promise<void> {
    const { store, layout } = this;
    for (const where of store.matching(layout.key, keys)) {
      await (layout.keepsRows ? this.delete(where) : store.discard(layout.target, this.within(where)));
    }
  }

  /** In a table without a key: up to `count` rows that are equal to this one. Gives how many there were. */
  deleteEqual(row: Row, count: number): Promise<number> {
    return this.delete(this.store.equals(this.layout.values, row), count);
  }

  delete(condition: string, count?: number): Promise<number> {
    const { store, layout } = this;
    const where =
      count === undefined
        ? this.within(condition)
        : store.dialect.limited(layout.target, this.within(condition), count);
    if (!layout.keepsRows) return store.remove(layout.target, where);
    return store.update(layout.target, [DELETED_COLUMN], { [DELETED_COLUMN.field]: new Date().toISOString() }, where);
  }

  /** `beforeCopy` says that the rows weren't deleted in the source, and are about to come again. */
  async empty(beforeCopy: boolean): Promise<void> {
    await (beforeCopy ? this.store.remove(this.layout.target, this.scope) : this.delete(ALL_ROWS));
  }

  update(columns: readonly SqlColumn[], row: Row, condition: string): Promise<number> {
    const { store, layout } = this;
    return store.noting(layout.target, () => store.update(layout.target, columns, row, this.within(condition)));
  }

  async select(columns: readonly SqlColumn[], condition: string, limit: number): Promise<Row[]> {
    const rows = await this.store.read(this.layout.target, columns, { where: this.within(condition), limit });
    return this.layout.inSourceTypes(rows);
  }

  private within(condition: string): string {
    return this.scope === ALL_ROWS ? condition : `${this.scope} AND ${condition}`;
  }
}
