import { compile } from '../../../core/compile.js';
import { shortHash } from '../../../core/hash.js';
import { perTable, type Table } from '../../../core/table.js';
import { type PackedRow, packValue, type Row, unpackValue, type Value } from '../../../core/values.js';

// How the memory keeps a key and a converted row: as one line of JSON, or a row only as a digest of that. This is a
// stored format.

const DIGEST = '#';

/** What JSON may write otherwise than as it is. */
const SPECIAL = /[^ !#-[\]-\ud7ff]/;

/** As `JSON.stringify(packValue(value))`, in half the time. */
function cellText(value: Value): string {
  if (typeof value === 'string' && !SPECIAL.test(value)) return `"${value}"`;
  if (typeof value === 'bigint') return `{"bigint":"${value}"}`;
  return value === null || Number.isFinite(value) ? `${value}` : JSON.stringify(packValue(value));
}

const cellOf = (name: string): string => `cell0(row[${JSON.stringify(name)}] ?? null)`;

/** A row's text is kept until the write ends. Joining makes it one flat string, where adding would leave a tree. */
const rowSpeller = perTable(({ columns }) => {
  const parts = columns.map(
    ({ name }, at) => `${JSON.stringify(`${at === 0 ? '{' : ','}${JSON.stringify(name)}:`)}, ${cellOf(name)}`,
  );
  return compile<(row: Row) => string>({ cell: [cellText] }, `(row) => [${parts}, '}'].join('')`);
});

const keySpeller = perTable(({ key }) => {
  const parts = key.map(
    (name, at) => `${JSON.stringify(`${at === 0 ? '[' : '],'}[${JSON.stringify(name)},`)} + ${cellOf(name)}`,
  );
  return compile<(row: Row) => string>({ cell: [cellText] }, `(row) => ${parts.join(' + ')} + ']]'`);
});

export const textOf = (table: Table, row: Row): string => rowSpeller(table)(row);

export const keyTextOf = (table: Table, row: Row): string => keySpeller(table)(row);

export const keyIn = (text: string): PackedRow => JSON.parse(text);

const isDigest = (text: string): boolean => text.startsWith(DIGEST);

/** It tells whether a row has changed, and gives none of its values back. */
export const digestOf = (text: string): string =>
  isDigest(text) ? text : `${DIGEST}${shortHash(text, 22, 'base64url')}`;

/** Null for a digest. */
export function rowIn(text: string): Row | null {
  if (isDigest(text)) return null;
  const row = JSON.parse(text);
  for (const name in row) row[name] = unpackValue(row[name]);
  return row;
}
