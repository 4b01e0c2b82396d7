import type { Change, RowChange } from '../../../core/change.js';
import { compile } from '../../../core/compile.js';
import type { Column } from '../../../core/table.js';
import type { Row, Value } from '../../../core/values.js';
import { Fragment } from '../../json-writer.js';
import { MessageWriter } from './message-writer.js';

const COMMA = 0x2c;
const OPEN = 0x7b;
const CLOSE = 0x7d;

export const NULL = new Fragment('null');

/** Every encoder writes here, and takes its message out before it returns. */
export const out = new MessageWriter();

/** Writes a value that isn't NULL. */
export type ValueWriter = (value: never) => void;

/** An untyped column may hold a number among its strings. */
export const writeText = (value: Value): void => out.string(typeof value === 'string' ? value : `${value}`);
export const writeNumber = (value: number): void => out.number(value);
export const writeBigint = (value: Value): void => (typeof value === 'bigint' ? out.bigint(value) : writeText(value));
export const writeBase64 = (value: Uint8Array): void => out.base64(value);

/** Code for the values that each of these writers spells as Rowcast's JSON does, which is the quickest way. */
const USUAL_VALUES = new Map<ValueWriter, string>([
  [writeText, " || typeof value === 'string'"],
  [writeNumber, " || typeof value === 'number'"],
  [writeBigint, " || typeof value === 'bigint'"],
]);

/** Writes some of a table's columns as a JSON object. */
export class RowWriter {
  /** For a row that has them all. */
  readonly whole: (row: Row) => void;
  private readonly labels: readonly Fragment[];
  private readonly writers: readonly ValueWriter[];

  constructor(
    readonly columns: readonly Column[],
    writerOf: (column: Column) => ValueWriter,
  ) {
    const label = ({ name }: Column, lead: string): Fragment => new Fragment(`${lead}${JSON.stringify(name)}:`);
    this.labels = columns.map((column) => label(column, ''));
    this.writers = columns.map(writerOf);
    const steps = columns.map(
      ({ name }, index) => `value = row[${JSON.stringify(name)}] ?? null;
        if (value === null${USUAL_VALUES.get(this.writers[index]) ?? ''}) out0.member(label${index}, value);
        else { out0.fragment(label${index}); write${index}(value); }`,
    );
    this.whole = compile(
      {
        out: [out],
        write: this.writers,
        label: columns.map((one, index) => label(one, index ? ',' : '')),
      },
      `function writeRow(row) { let value; out0.byte(${OPEN}); ${steps.join('\n')} out0.byte(${CLOSE}); }`,
    );
  }

  /** The columns that the row has and, with `chosen`, that are marked there. */
  some(row: Row, chosen?: (index: number) => boolean): void {
    const { columns, labels, writers } = this;
    out.byte(OPEN);
    const start = out.length;
    for (let index = 0; index < columns.length; index++) {
      const { name } = columns[index];
      if ((chosen && !chosen(index)) || !Object.hasOwn(row, name)) continue;
      if (out.length > start) out.byte(COMMA);
      out.fragment(labels[index]);
      const value: Value = row[name];
      if (value === null) out.fragment(NULL);
      else writers[index](value as never);
    }
    out.byte(CLOSE);
  }

  image(row: Row | null, { op, origin }: Change): void {
    if (row === null) out.fragment(NULL);
    // A copy deletes a row by its key alone.
    else if (origin.images === 'full' && !(origin.snapshot && op === 'delete')) this.whole(row);
    else this.some(row);
  }
}

export const keyRow = (change: RowChange): Row => (change.op === 'delete' ? change.before : change.after);

/** Calls `write` for the picked rows of a run, with commas between. */
export function writeEach(
  run: readonly Change[],
  rows: readonly number[] | undefined,
  write: (change: RowChange, at: number) => void,
): void {
  const count = (rows ?? run).length;
  for (let index = 0; index < count; index++) {
    const at = rows === undefined ? index : rows[index];
    if (index > 0) out.byte(COMMA);
    write(run[at] as RowChange, at);
  }
}

/** Remembers the last number as text, for one that many messages in a row share. */
export function repeatedNumber(text: (value: number) => string = String): (value: number) => void {
  let last = Number.NaN;
  let lastText = NULL;
  return (value) => {
    if (value !== last) [last, lastText] = [value, new Fragment(text(value))];
    out.fragment(lastText);
  };
}
