import { familyOf } from '../../clients/tables/column-types.js';
import { HeldRows } from '../../clients/tables/held-rows.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import { type Collection, type Difference, type Entries, entriesOf } from '../../core/contents.js';
import type { Snapshots } from '../../core/source.js';
import type { Row } from '../../core/values.js';
import type { Layout } from './layout.js';
import type { MirrorColumn } from './shape.js';
import { TableRows } from './table-rows.js';

const MOST_COPIES_AT_ONCE = 1000;

export type Rows = Pick<Collection, 'key' | 'fields' | 'concealed' | 'expected' | 'held' | 'ofRows' | 'mend'>;

export const NO_ENTRIES: Entries = { async *scan(): AsyncIterable<Row[]> {}, lookup: async () => [] };

/** Turns source rows into what reading them back from the target should give. */
export function expectation(store: TableStore, layout: Layout): (rows: readonly Row[]) => readonly Row[] {
  const written = new Set(layout.target.columns.map(({ field }) => field));
  const omitted = layout.table.columns.filter(({ name }) => !written.has(name));
  // Every other stand-in reads back as the value that it stands for.
  const dates = layout.values
    .filter((column) => familyOf(column) === 'date')
    .map((column) => ({ field: column.field, text: store.codec(column).text }));
  const expect = (source: Row): Row => {
    let row = layout.project(source);
    for (const { field, text } of dates) {
      const value = row[field] ?? null;
      if (value !== null && text(value) === null) row = { ...row, [field]: null };
    }
    if (omitted.length === 0) return row;
    // Entries may pass through a file.
    row = { ...row };
    for (const { name } of omitted) row[name] = null;
    return row;
  };
  return (rows) => (layout.filtered ? rows.filter((row) => layout.passes(row)) : rows).map(expect);
}

async function mendKeyed(rows: TableRows, differences: readonly Difference[]): Promise<void> {
  // Deletes go first: under the target's collation, an extra row's key may be a missing one's.
  await rows.deleteKeys(differences.flatMap(({ kind, held }) => (kind === 'extra' ? [held] : [])));
  const wanted = differences.flatMap(({ expected }) => (expected ? [expected] : []));
  await rows.makeWay(wanted);
  await rows.upsert(wanted);
}

async function mendKeyless(rows: TableRows, differences: readonly Difference[]): Promise<void> {
  let missing: Row[] = [];
  for (const { expected, held, count } of differences) {
    if (held) await rows.deleteEqual(held, count);
    for (let copies = 0; expected && copies < count; copies++) {
      if (missing.push(expected) < MOST_COPIES_AT_ONCE) continue;
      await rows.insert(missing);
      missing = [];
    }
  }
  await rows.insert(missing);
}

export function sourceColumns({ table, values }: Layout): MirrorColumn[] {
  return values.filter(({ field }) => table.columns.some(({ name }) => name === field));
}

export function heldRows(store: TableStore, layout: Layout): HeldRows {
  return new HeldRows(store, layout.target, sourceColumns(layout), layout.scope(store));
}

/** One source table's rows on both sides, under the source's names for its columns. */
export function mirroredRows(store: TableStore, snapshots: Snapshots, layout: Layout): Rows {
  const { table } = layout;
  const columns = sourceColumns(layout);
  const held = heldRows(store, layout);
  const rows = new TableRows(store, layout);
  const isKeyed = table.key.length > 0;
  const ofRows = expectation(store, layout);
  return {
    key: table.key,
    fields: columns.map(({ field }) => field),
    concealed: columns.filter(({ mask }) => mask).map(({ field }) => field),
    ofRows,
    expected: entriesOf(snapshots, table, ofRows, (entries) => entries),
    held: {
      async *scan(): AsyncIterable<Row[]> {
        for await (const page of held.scan()) yield layout.inSourceTypes(page);
      },
      lookup: isKeyed ? async (entries) => layout.inSourceTypes(await held.lookup(layout.key, entries)) : undefined,
    },
    mend: (differences) => (isKeyed ? mendKeyed : mendKeyless)(rows, differences),
  };
}
