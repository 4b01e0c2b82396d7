import { createHmac } from 'node:crypto';
import { columnsOf, keyColumns, type SqlColumn, type SqlTable } from '../../clients/tables/sql-table.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import { type Present, textOf, valueFromText } from '../../clients/tables/value-text.js';
import { messageOf, RowcastError } from '../../core/errors.js';
import { shared } from '../../core/shared-parts.js';
import { qualifiedName, type Table } from '../../core/table.js';
import type { Row, Value } from '../../core/values.js';
import { withoutValues } from '../../engine/privacy.js';
import type { Mask } from './options.js';
import type { SourceRecord, TableRecord } from './registry.js';
import {
  DELETED_COLUMN,
  isMerged,
  isOwnColumn,
  type MirrorColumn,
  type Shape,
  type Shaper,
  SOURCE_COLUMN,
} from './shape.js';

/** The field of a column that other shards have and this one has not. No source can have such a name. */
const NO_FIELD = '';
const NONE: readonly never[] = [];
const NO_LABEL: Row = {};

/** There is a layout for each of thousands of tables, and a list that was filtered has room to spare. */
const trimmed = <Item>(list: readonly Item[]): readonly Item[] => (list.length === 0 ? NONE : list.slice());

function masking(mask: Mask, secret = ''): (value: Present) => Value {
  if (mask === 'hash') return (value) => createHmac('sha256', secret).update(textOf(value)).digest('hex');
  return (value: Present): Value => {
    try {
      const result = mask(value);
      if (result === null || typeof result === 'string') return result;
      throw new TypeError(`it returned ${typeof result}, not text or null`);
    } catch (error) {
      throw new RowcastError(
        'rejected',
        `A mask failed: ${withoutValues(messageOf(error), [value])}.`,
        'Correct the mask.',
      );
    }
  };
}

/** Where one source table's rows lie in the target, and what they look like there. */
export class Layout {
  readonly shape: Shape;
  /** The columns that are written, each with its field in a row that `project` gave. */
  readonly target: SqlTable;
  /** Those of them that hold the source's key. */
  readonly key: readonly SqlColumn[];
  /** Those that hold the source's values. */
  readonly values: readonly SqlColumn[];
  /** Sets of columns that the target keeps unique, besides the key. */
  readonly uniques: readonly (readonly SqlColumn[])[];
  readonly keepsRows: boolean;
  readonly filtered: boolean;
  readonly merged: boolean;
  /** Whether `project` gives back the row itself. */
  readonly isPlain: boolean;
  private readonly filters: readonly ((row: Row) => boolean)[];
  private readonly masks: readonly (readonly [field: string, mask: (value: Present) => Value])[];
  private readonly label: Row;

  constructor(
    readonly table: Table,
    source: SourceRecord,
    { shape, computed }: TableRecord,
    shaper: Shaper,
    store: TableStore,
  ) {
    this.shape = shape;
    const { rules } = shaper;
    const own = rules.of(source);
    const fields = new Map(shaper.single(table, source).columns.map(({ name, field }) => [name, field]));
    const written = shape.columns.filter(({ name, kept }) => !kept && !computed.includes(name));
    const fieldOf = (column: SqlColumn): string =>
      isOwnColumn(column) ? column.field : (fields.get(column.name) ?? NO_FIELD);
    const isWhole =
      written.length === shape.columns.length && written.every((column) => column.field === fieldOf(column));
    const columns = isWhole ? shape.columns : shared(written.map((column) => ({ ...column, field: fieldOf(column) })));
    this.target = isWhole ? shape : { ...shape, columns };
    this.key = trimmed(keyColumns(this.target).filter((column) => !isOwnColumn(column)));
    this.values = columns.some(isOwnColumn) ? columns.filter((column) => !isOwnColumn(column)) : columns;
    const uniques = store.dialect
      .indexesOf(shape)
      .filter(({ kind }) => kind === 'unique')
      .map((index) => columnsOf(this.target, index))
      .filter((unique) => unique.every(Boolean));
    this.uniques = trimmed(uniques);
    this.keepsRows = !!rules.keep.rows;
    this.merged = isMerged(shape);
    this.label = this.merged ? { [SOURCE_COLUMN.field]: qualifiedName(table) } : NO_LABEL;
    this.filters = trimmed(own.filters);
    this.filtered = own.filters.length > 0;
    const masks = [...fields.values()].flatMap((field) => {
      const mask = own.mask(field);
      return mask ? [[field, masking(mask, rules.options.secret)] as const] : [];
    });
    this.masks = trimmed(masks);
    this.isPlain = !this.merged && this.masks.length === 0;
  }

  /** Whether the target should hold this whole source row. The user's filter may throw. */
  passes(row: Row): boolean {
    try {
      for (const filter of this.filters) {
        const answer: unknown = filter(row);
        if (answer instanceof Promise) throw new TypeError('"where" must answer at once, and it returned a promise.');
        if (!answer) return false;
      }
      return true;
    } catch (error) {
      const hidden = Object.keys(row).flatMap((name) => (this.plainColumn(name) ? [] : [row[name]]));
      throw hidden.length === 0 ? error : new Error(withoutValues(messageOf(error), hidden));
    }
  }

  /** What the target should hold for a source row, which may be partial. A mask that fails rejects the row. */
  project(row: Row): Row {
    if (this.isPlain) return row;
    const projected = { ...row, ...this.label };
    for (const [field, mask] of this.masks) {
      if (Object.hasOwn(row, field) && row[field] !== null) projected[field] = mask(row[field]);
    }
    return projected;
  }

  /** The target's column that holds a source column's values as they are, if there is one. */
  plainColumn(name: string): SqlColumn | undefined {
    const column: MirrorColumn | undefined = this.values.find(({ field }) => field === name);
    return column?.mask ? undefined : column;
  }

  /** A condition for this table's rows: not other shards', and not those that are kept after being deleted. */
  scope(store: TableStore): string {
    const columns = [...(this.merged ? [SOURCE_COLUMN] : []), ...(this.keepsRows ? [DELETED_COLUMN] : [])];
    return store.equals(columns, this.label);
  }

  /** A page of this table's rows in the target's key order, with these columns. `after` is a key of the source. */
  async read(store: TableStore, columns: readonly SqlColumn[], after: Row | null, limit: number): Promise<Row[]> {
    const page = { where: this.scope(store), after: after && { ...after, ...this.label }, limit };
    return this.inSourceTypes(await store.read(this.target, columns, page));
  }

  /** A merged column may be wider than this shard's. */
  inSourceTypes(rows: Row[]): Row[] {
    for (const column of this.merged ? this.table.columns : []) {
      if ((this.plainColumn(column.name)?.type ?? column.type) === column.type) continue;
      for (const row of rows) {
        const value = row[column.name] ?? null;
        if (value !== null) row[column.name] = valueFromText(column, textOf(value));
      }
    }
    return rows;
  }
}
