import { compile } from '../../../core/compile.js';
import { type Json, packValue, type Row, toBuffer, unpackValue, type Value } from '../../../core/values.js';

// The rows of a segment, column by column, or one Chinese character would make all of them slow. A line of JSON lists
// the columns, and their bytes follow it. This is a stored format.

/**
 * - `text`: the values as they are, with one mark between them and another for NULL.
 * - `long`: bigints of eight bytes, the lowest of which stands for NULL.
 * - `json`: any values, packed. It is the slowest.
 */
type Spelling = 'text' | 'long' | 'json';
type Listed = readonly [name: string, spelling: Spelling, bytes: number];

const BETWEEN = '\x1f';
const NULL_TEXT = '\0';
const NULL_LONG = -(2n ** 63n);

/** Null unless all are text that can't be taken for a mark, and that UTF-8 can spell. */
function asText(values: readonly Value[]): Buffer | null {
  const texts = new Array<string>(values.length);
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    if (value !== null && (typeof value !== 'string' || value === NULL_TEXT)) return null;
    texts[at] = value ?? NULL_TEXT;
  }
  const text = texts.join(BETWEEN);
  let parts = 1;
  for (let at = text.indexOf(BETWEEN); at >= 0; at = text.indexOf(BETWEEN, at + 1)) parts++;
  return parts === values.length && text.isWellFormed() ? Buffer.from(text) : null;
}

function asLongs(values: readonly Value[]): Buffer | null {
  const longs = new BigInt64Array(values.length);
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    if (value === null) longs[at] = NULL_LONG;
    else if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value && value !== NULL_LONG) longs[at] = value;
    else return null;
  }
  return Buffer.from(longs.buffer);
}

function spell(values: readonly Value[]): [Spelling, Buffer] {
  const text = asText(values);
  if (text !== null) return ['text', text];
  const longs = asLongs(values);
  return longs === null ? ['json', Buffer.from(JSON.stringify(values.map(packValue)))] : ['long', longs];
}

export function columnsEncoder(names: readonly string[]): (rows: readonly Row[]) => Buffer {
  const lists = names.map((name) => `rows.map((row) => row[${JSON.stringify(name)}] ?? null)`);
  const columnsOf = compile<(rows: readonly Row[]) => Value[][]>({}, `(rows) => [${lists}]`);
  return (rows) => {
    const columns = columnsOf(rows).map(spell);
    const list = columns.map(([spelling, bytes], at): Listed => [names[at], spelling, bytes.length]);
    return Buffer.concat([Buffer.from(`${JSON.stringify(list)}\n`), ...columns.map(([, bytes]) => bytes)]);
  };
}

/** Mostly few are needed, and a part of one decoded string would keep all of that in memory. */
function textReader(bytes: Buffer): (index: number) => Value {
  const mark = BETWEEN.charCodeAt(0);
  const marks = [-1];
  for (let at = 0; at < bytes.length; at++) if (bytes[at] === mark) marks.push(at);
  const ends = new Int32Array(marks.concat(bytes.length));
  return (index) => {
    const text = bytes.toString('utf8', ends[index] + 1, ends[index + 1]);
    return text === NULL_TEXT ? null : text;
  };
}

function readerOf(spelling: Spelling, bytes: Buffer): (index: number) => Value {
  if (spelling === 'text') return textReader(bytes);
  if (spelling === 'long') {
    const longs = new BigInt64Array(new Uint8Array(bytes).buffer);
    return (index) => (longs[index] === NULL_LONG ? null : longs[index]);
  }
  const values: Json[] = JSON.parse(bytes.toString());
  return (index) => unpackValue(values[index]);
}

export function decodeColumns(stored: Uint8Array): Map<string, (index: number) => Value> {
  const bytes = toBuffer(stored);
  let end = bytes.indexOf('\n') + 1;
  const list: Listed[] = JSON.parse(bytes.toString('utf8', 0, end));
  return new Map(
    list.map(([name, spelling, length]) => {
      end += length;
      return [name, readerOf(spelling, bytes.subarray(end - length, end))];
    }),
  );
}
