import type { ExistingTable } from '../../clients/existing-table.js';
import type { Field } from '../../clients/fields.js';
import type { OpenDataset } from '../../core/dataset.js';
import type { Param } from './sql-text.js';

/** The values of a statement's placeholders, in order. */
export type Values = unknown[];

export type FoundTable = ExistingTable & Pick<OpenDataset, 'confirmWhole'>;

/** How to walk a table by its key, in the server's own order. The table's alias is `q`. */
export interface Keyset {
  /** Expressions whose values, as text, tell a row's place exactly. */
  readonly places: readonly string[];
  /** The statement's end, from ORDER BY on. */
  ending(limit: number): string;
  after(place: readonly string[], values: Values): string;
  /** `rest` is the statement from FROM on. */
  select(selected: readonly string[], rest: string, values: Values): Promise<unknown[][]>;
}

/** One connection to a database that speaks standard SQL and gives rows as arrays. It never writes. */
export interface Database<Own extends Field = Field> {
  /** For a table that is named without a schema. */
  readonly name: string;
  /** Gives the value's placeholder and adds it to `values`, or gives its literal. */
  bind(value: Param, values: Values): string;
  find(name: string): Promise<FoundTable>;
  /** Of a table, or of a SELECT in parentheses. */
  fields(from: string, values: Values): Promise<Own[]>;
  /** One statement's rows, from one snapshot. It throws unless all of them came. */
  stream(sql: string, values: Values, fields: readonly Own[]): AsyncIterable<unknown[][]>;
  /** Null when this key can't be walked. */
  keyset?(table: ExistingTable, key: readonly Own[], fields: readonly Own[]): Keyset | null;
  close(): void | Promise<void>;
}

/** An abort ends what the connection is doing. */
export type Connect<Own extends Field = Field> = (url: string, signal: AbortSignal) => Promise<Database<Own>>;

/** Has `end` called on an abort, and gives the function to call when the connection is no longer needed. */
export function endOnAbort(signal: AbortSignal, end: () => void | Promise<void>): () => void | Promise<void> {
  signal.addEventListener('abort', end);
  return () => {
    signal.removeEventListener('abort', end);
    return end();
  };
}
