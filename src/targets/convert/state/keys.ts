import { type Present, textOf } from '../../../clients/tables/value-text.js';
import { perTable, type Table } from '../../../core/table.js';
import type { StateWriter } from '../../../core/target.js';
import { type Row, unpackRow } from '../../../core/values.js';
import type { Respell } from '../routes.js';
import { keyIn } from './kept-rows.js';
import type { Memory } from './memory.js';

/** On a key that came from the memory, and not from the table of untouched rows, which is swept first. */
const REMEMBERED = '_rowcast_remembered';

export const hasKeyOf = (table: Table, key: string): boolean =>
  `${keyIn(key).map(([name]) => name)}` === `${table.key}`;

/**
 * Gives a row with the text in its key as the target stores it. The memory goes by that, so rows that are one there, as
 * '7' and '007' are in an integer, are one here too, and neither's delete takes the other along. It is not what is
 * written, since the same text may fill another column. Throws for a key that the target can't store.
 */
export function keysAsStored(writer: StateWriter): Respell | undefined {
  if (writer.ownKey === undefined) return undefined;
  const ownKeyOf = perTable((table) => writer.ownKey?.(table) ?? null);
  return (table: Table, row: Row): Row => {
    const ownKey = ownKeyOf(table);
    if (ownKey === null) return row;
    const stored = ownKey.of(row);
    let respelled = row;
    for (const [at, name] of ownKey.from.entries()) {
      const text = typeof row[name] === 'string' ? textOf(stored[ownKey.columns[at]] as Present) : row[name];
      if (text !== row[name]) respelled = { ...respelled, [name]: text };
    }
    return respelled;
  };
}

/** A key's column may have become a BIGINT since the key was remembered. */
function widened({ columns }: Table, key: Row): Row {
  for (const { name, type } of columns)
    if (type === 'bigint' && typeof key[name] === 'number') key[name] = BigInt(key[name]);
  return key;
}

/** For a sweep: a page of the source rows that the target has something of. `raw` has the untouched ones. */
export async function sourceKeys(
  memory: Memory,
  raw: StateWriter | null,
  table: Table,
  after: Row | null,
  limit: number,
): Promise<Row[]> {
  const isRemembered = after !== null && Object.hasOwn(after, REMEMBERED);
  const untouched = raw && !isRemembered ? await raw.keys(table, after, limit) : [];
  if (untouched.length >= limit) return untouched;
  const page = await memory.page(table, isRemembered ? (after[REMEMBERED] as string) : null, limit - untouched.length);
  // Rows under an older key go when the first row with the new one comes.
  if (!page.every(({ shape }) => hasKeyOf(table, shape.key))) return untouched;
  return [
    ...untouched,
    ...page.map(({ shape, cursor }) => ({ ...widened(table, unpackRow(keyIn(shape.key))), [REMEMBERED]: cursor })),
  ];
}
