import { isUtf8 } from 'node:buffer';
import { parse } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import type { ExistingTable } from '../../clients/existing-table.js';
import { BOOLEAN, type ColumnShape, type Field, LONG_TEXT } from '../../clients/fields.js';
import { quoteStandardName as quote } from '../../clients/sql-client.js';
import { findSqliteTable } from '../../clients/sqlite/catalog.js';
import { bindable, type SqliteClient, type SqliteValue, sqlitePath } from '../../clients/sqlite/client.js';
import { affinityOf } from '../../clients/tables/found-types.js';
import { shortestDecimal } from '../../core/decimal-text.js';
import type { Column } from '../../core/table.js';
import type { Value } from '../../core/values.js';
import type { Database, Keyset, Values } from './database.js';
import { borrow } from './sqlite-pool.js';

// SQLite keeps any value in any column. One that the column's type can't stand for makes its row a bad one.

type Cell = bigint | number | string | Uint8Array;

function declaredShape(type: string): ColumnShape | null {
  switch (affinityOf(type)) {
    case 'integer':
      return { type: 'bigint' };
    case 'real':
      return { type: 'double' };
    case 'text':
      return LONG_TEXT;
    case 'none':
      return /BLOB/i.test(type) ? { type: 'longblob' } : null;
    default: {
      if (/^BOOL/i.test(type)) return BOOLEAN;
      if (!/^(DEC|NUM)/i.test(type)) return LONG_TEXT;
      // The declared digits bind nobody, so they only say how many to show at least.
      const scale = /,\s*(\d+)/.exec(type)?.[1];
      return scale === undefined ? { type: 'decimal' } : { type: 'decimal', scale: Number(scale) };
    }
  }
}

/** From the storage classes that a column without a type holds. */
function foundShape(classes: string): ColumnShape {
  if (classes.includes('text')) return LONG_TEXT;
  if (classes.includes('blob')) return { type: 'longblob' };
  if (classes.includes('real')) return { type: 'double' };
  return classes.includes('integer') ? { type: 'bigint' } : LONG_TEXT;
}

function readerOf({ name, type, scale }: Column, encoding: string): (cell: Cell) => Value {
  const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
  const misfit = (wanted: string): never => {
    throw new Error(`Its column ${name} holds something other than ${wanted}.`);
  };
  switch (type) {
    case 'bigint':
      return (cell) => (typeof cell === 'bigint' ? cell : misfit('a whole number'));
    case 'tinyint':
      return (cell) => (cell === 0n || cell === 1n ? Number(cell) : misfit('0 or 1'));
    case 'double':
      return (cell) =>
        typeof cell === 'number' || (typeof cell === 'bigint' && BigInt(Number(cell)) === cell)
          ? Number(cell)
          : misfit('a double');
    case 'decimal':
      return (cell) => (typeof cell === 'object' ? null : shortestDecimal(`${cell}`, scale)) ?? misfit('a number');
    case 'longblob':
      return (cell) => (typeof cell === 'object' ? new Uint8Array(cell) : misfit('bytes'));
    default:
      return (cell) => {
        try {
          return typeof cell === 'object' ? decoder.decode(cell) : `${cell}`;
        } catch {
          return misfit('valid text');
        }
      };
  }
}

/** The driver ends a text at its first NUL, and can't take one that is malformed. It is slow with bytes, though. */
function comesAsBytes({ name, type }: Column): string {
  const cell = quote(name);
  const isText = `typeof(${cell}) = 'text'`;
  if (type !== LONG_TEXT.type) return isText;
  return `${isText} AND (length(${cell}) <> length(CAST(${cell} AS BLOB)) OR ${cell} GLOB '*[^\x01-\x7f]*')`;
}

const encodingOf = (client: SqliteClient): string => client.select('PRAGMA encoding')[0][0] as string;

function fieldsOf(client: SqliteClient, from: string, values: SqliteValue[]): Field[] {
  const described = client.resultColumns(`SELECT * FROM ${from}`);
  const shapes = described.map(({ type }) => declaredShape(type ?? ''));
  const surveys = described.map(({ name }, at) =>
    shapes[at] ? 'NULL' : `group_concat(DISTINCT typeof(${quote(name)}))`,
  );
  const [classes] = shapes.includes(null) ? client.select(`SELECT ${surveys} FROM ${from}`, values) : [[]];
  const encoding = encodingOf(client);
  return described.map(({ name }, at): Field => {
    const column = { name, nullable: true, ...(shapes[at] ?? foundShape(String(classes[at]))) };
    const selected = `iif(${comesAsBytes(column)}, CAST(${quote(name)} AS BLOB), ${quote(name)})`;
    return { column, selected, read: readerOf(column, encoding) };
  });
}

/** A REAL comes as it is, and any other value with a letter for its storage class. */
const placeSql = (name: string): string => `CASE typeof(${name}) WHEN 'integer' THEN 'i' || ${name}
  WHEN 'text' THEN 't' || hex(${name}) WHEN 'blob' THEN 'b' || hex(${name}) ELSE ${name} END`;

function bindPlace(place: string, values: Values): string {
  const [mark, rest] = [place[0], place.slice(1)];
  if (mark === 't') return `(CAST(x'${Buffer.from(rest, 'hex').toString('hex')}' AS TEXT) || '')`;
  values.push(mark === 'i' ? BigInt(rest) : mark === 'b' ? Buffer.from(rest, 'hex') : Number(place));
  return '?';
}

/**
 * Testing each cell in SQL takes as long as reading it. So a page's text is tested here first, a column at a time, and a
 * column in which nothing would trouble the driver is read as it is.
 */
function pageReader(client: SqliteClient, fields: readonly Field[]): Keyset['select'] {
  const texts = encodingOf(client) === 'UTF-8' ? fields.filter(({ column }) => column.type === LONG_TEXT.type) : [];
  const names = texts.map(({ column }) => quote(column.name));
  // A subquery would rename a column that is called "true".
  const numbered = names.map((name, at) => `${name} AS c${at}`);
  const wholes = names.map((_, at) => `CAST(group_concat(c${at}) AS BLOB)`);
  const soundIn = (rest: string, values: SqliteValue[]): Map<string, string> => {
    const [found] = client.select(
      `SELECT ${wholes} FROM (SELECT ${numbered} ${rest})`,
      values,
    ) as (ArrayBuffer | null)[][];
    const isSound = (bytes: ArrayBuffer | null): boolean =>
      !bytes || (isUtf8(bytes) && !Buffer.from(bytes).includes(0));
    return new Map(texts.flatMap(({ selected }, at) => (isSound(found[at]) ? [[selected, names[at]]] : [])));
  };
  return async (selected, rest, values) => {
    // The driver blocks, so targets get a turn between pages.
    await turn();
    return client.atOneMoment(() => {
      const sound = texts.length > 0 ? soundIn(rest, values as SqliteValue[]) : null;
      return client.select(`SELECT ${selected.map((one) => sound?.get(one) ?? one)} ${rest}`, values as SqliteValue[]);
    });
  };
}

function keysetOf(client: SqliteClient, { name, quoted, key }: ExistingTable, fields: readonly Field[]): Keyset | null {
  const names = key.map((column) => `q.${quote(column)}`);
  // No comparison finds a row with NULL in its key.
  const nulls = names.map((one) => `${one} IS NULL`).join(' OR ');
  if (client.select(`SELECT 1 FROM ${quoted} q WHERE ${nulls} LIMIT 1`).length > 0) return null;
  const collations = client.select(
    "SELECT coll FROM pragma_index_list(?) list, pragma_index_xinfo(list.name) part WHERE origin = 'pk' AND part.key",
    [name],
  );
  const collated = (term: string, at: number): string =>
    collations[at] ? `${term} COLLATE ${quote(String(collations[at][0]))}` : term;
  return {
    places: names.map(placeSql),
    ending: (limit) => `ORDER BY ${names.map(collated)} LIMIT ${limit}`,
    after: (place, values) => `(${names}) > (${place.map((one) => bindPlace(one, values)).map(collated)})`,
    select: pageReader(client, fields),
  };
}

export async function connect(url: string): Promise<Database> {
  const { client, giveBack } = await borrow(url);
  return {
    name: parse(sqlitePath(url)).name,
    bind: (value, values) => `?${values.push(bindable(value))}`,
    find: async (name) => findSqliteTable(client, name),
    fields: async (from, values) => fieldsOf(client, from, values as SqliteValue[]),
    stream: (sql, values) => client.stream(sql, values as SqliteValue[]),
    keyset: (table, _, fields) => keysetOf(client, table, fields),
    close: giveBack,
  };
}
