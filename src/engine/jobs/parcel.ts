import { deserialize, serialize } from 'node:v8';
import { type Change, type Origin, rowChange } from '../../core/change.js';
import type { Table } from '../../core/table.js';
import { type Json, pickColumns, type Row } from '../../core/values.js';
import { FLAGS, GONE, PRINT_WORDS, QUIET, UPDATED } from './sent/prints.js';

/** Counted for each row, because narrow rows take far more room as objects than in the source. */
const ROW_BYTES = 64;
const LEAST_SHARE = 1 / 4;

/** Rows on their way to one target. It is plain data, so that it can wait on disk. */
export interface Parcel {
  readonly rows: readonly Row[];
  readonly bytes: number;
  /** Each row's print, whose flags say what is sent of it. Without them, every row is an insert. */
  readonly prints?: Int32Array;
  /** The updated rows as they were, where whole rows are kept. */
  readonly befores?: readonly (Row | null)[];
  /** Set when it is in the log already, and is being sent again. */
  readonly segment?: number;
  /** Where the read goes on before it and after it. */
  readonly from?: Json;
  readonly next?: Json;
  readonly truncates?: true;
}

export function weightOf({ bytes, rows }: Parcel): number {
  return bytes + ROW_BYTES * (rows.length + 1);
}

export function* slicesOf(parcel: Parcel, size: number): Iterable<Parcel> {
  const { rows, bytes, prints, befores, from, next, segment } = parcel;
  if (rows.length <= size || segment !== undefined) return yield parcel;
  for (let start = 0; start < rows.length; start += size) {
    const end = Math.min(start + size, rows.length);
    yield {
      rows: rows.slice(start, end),
      bytes: Math.ceil((bytes * (end - start)) / rows.length),
      prints: prints?.subarray(start * PRINT_WORDS, end * PRINT_WORDS),
      befores: befores?.slice(start, end),
      next: end === rows.length ? next : from,
    };
  }
}

export function changesOf({ rows, prints, befores, truncates }: Parcel, table: Table, origin: Origin): Change[] {
  const changes: Change[] = truncates ? [{ op: 'truncate', table, origin, index: -1 }] : [];
  for (let index = 0; index < rows.length; index++) {
    const flags = prints === undefined ? 0 : prints[index * PRINT_WORDS + FLAGS];
    const row = rows[index];
    if (flags & QUIET) continue;
    if (flags & GONE) changes.push(rowChange(table, row, null, origin, index));
    else if (flags & UPDATED) {
      const before = befores?.[index] ?? pickColumns(row, table.key);
      changes.push(rowChange(table, before, row, origin, index));
    } else changes.push(rowChange(table, null, row, origin, index));
  }
  return changes;
}

/** Gathers rows with their prints. */
export class Packer {
  readonly rows: Row[] = [];
  private prints = new Int32Array(0);

  constructor(private readonly mostRows: number) {}

  add(row: Row, print: Int32Array, flags: number): void {
    if (this.rows.length === 0) this.prints = new Int32Array(this.mostRows * PRINT_WORDS);
    const { prints } = this;
    const at = this.rows.length * PRINT_WORDS;
    for (let word = 0; word < FLAGS; word++) prints[at + word] = print[word];
    prints[at + FLAGS] = flags;
    this.rows.push(row);
  }

  /**
   * `mostBytes` is the size of `mostRows` rows. A row's text may be a view of its whole page, so a small share of a page
   * is copied, or it would take far more room than it counts for.
   */
  parcel(mostBytes: number): Parcel {
    const { rows, prints, mostRows } = this;
    return {
      rows: rows.length < LEAST_SHARE * mostRows ? deserialize(serialize(rows)) : rows,
      bytes: Math.ceil((mostBytes * rows.length) / mostRows),
      prints: rows.length === mostRows ? prints : prints.slice(0, rows.length * PRINT_WORDS),
    };
  }
}
