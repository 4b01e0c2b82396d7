import type { TableStore } from '../../clients/tables/table-store.js';
import { perTable, type Table, type TableName, tableId } from '../../core/table.js';
import { Links } from './cascades.js';
import { Layout } from './layout.js';
import type { Records, SourceRecord, TableRecord } from './registry.js';
import type { Rules } from './rules.js';
import { Shaper } from './shape.js';

/** Where every mirrored table lies in the target. A change to it costs no more among many tables than among few. */
export class Placement {
  links!: Links;
  /** By the table's name, whatever its shape. Undefined when the target has no table for it. */
  layoutOf!: (table: Table) => Layout | undefined;
  /** The wanted source tables, by id. */
  readonly tables = new Map<string, Table>();
  readonly records = new Map<string, TableRecord>();
  private readonly homes = new Map<string, { readonly key: string; readonly source: SourceRecord }>();
  /** Each is made on first use, and stays for as long as it is right, with the code that was made for it. */
  private readonly layouts = new Map<string, Layout>();
  /** The ids of the sources that are marked as due. */
  private readonly dueIds = new Set<string>();
  private readonly shaper: Shaper;

  constructor(
    rules: Rules,
    private readonly store: TableStore,
  ) {
    this.shaper = new Shaper(rules, store.dialect);
    this.forgetLookups();
  }

  sourceOf(table: TableName): SourceRecord | undefined {
    return this.homes.get(tableId(table))?.source;
  }

  /** The folded names of the target's tables that these are in. */
  keysOf(tables: readonly TableName[]): string[] {
    return [...new Set(tables.flatMap((table) => this.homes.get(tableId(table))?.key ?? []))];
  }

  recordsAt(keys: readonly string[]): Records {
    return new Map(keys.flatMap((key) => (this.records.has(key) ? [[key, this.records.get(key) as TableRecord]] : [])));
  }

  /** By id, the tables that arrive, and those of `records` that don't leave. */
  tablesAfter(records: Records, left: readonly Table[], arrived: readonly Table[]): Map<string, Table> {
    const tables = new Map<string, Table>();
    for (const id of [...records.values()].flatMap(({ sources }) => sources.map(tableId))) {
      if (this.tables.has(id)) tables.set(id, this.tables.get(id) as Table);
    }
    for (const table of left) tables.delete(tableId(table));
    for (const table of arrived) tables.set(tableId(table), table);
    return tables;
  }

  /** Mirrored tables whose need of a copy is recorded only in the registry. */
  due(): Table[] {
    return [...this.dueIds].flatMap((id) => this.tables.get(id) ?? []);
  }

  /** Puts `after` in place of `before`, and `arrived` in place of `left`. Other records and tables stay. */
  update(before: Records, after: Records, left: readonly Table[] = [], arrived: readonly Table[] = []): void {
    const { tables, records, homes, layouts, dueIds } = this;
    for (const table of left) tables.delete(tableId(table));
    for (const table of arrived) tables.set(tableId(table), table);
    const touched = [...before.keys()].flatMap((key) => records.get(key)?.sources.map(tableId) ?? []);
    for (const id of touched) {
      homes.delete(id);
      dueIds.delete(id);
    }
    for (const key of before.keys()) records.delete(key);
    for (const [key, record] of after) {
      records.set(key, record);
      for (const source of record.sources) {
        const id = tableId(source);
        homes.set(id, { key, source });
        if (source.due) dueIds.add(id);
        else dueIds.delete(id);
      }
    }
    for (const id of touched) {
      const layout = layouts.get(id);
      const shape = records.get(homes.get(id)?.key ?? '')?.shape;
      if (layout && (layout.table !== tables.get(id) || layout.shape !== shape)) layouts.delete(id);
    }
    this.forgetLookups();
  }

  private forgetLookups(): void {
    this.layoutOf = perTable(this.layoutNamed);
    this.links = new Links(this.tables, this.layoutNamed);
  }

  private readonly layoutNamed = (name: TableName): Layout | undefined => {
    const id = tableId(name);
    const [table, home] = [this.tables.get(id), this.homes.get(id)];
    if (table === undefined || home === undefined) return undefined;
    const layout =
      this.layouts.get(id) ??
      new Layout(table, home.source, this.records.get(home.key) as TableRecord, this.shaper, this.store);
    this.layouts.set(id, layout);
    return layout;
  };
}
