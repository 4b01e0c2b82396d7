import type { MysqlClient } from '../../../clients/mysql/client.js';
import { quoteMysqlName, quoteMysqlTable } from '../../../clients/mysql/quote.js';
import type { ServerVersion } from '../../../clients/mysql/version.js';
import { isRowcastError } from '../../../core/errors.js';
import { withSharedParts } from '../../../core/shared-parts.js';
import type { Column, Table } from '../../../core/table.js';
import { mayBeMangled, tidyColumn } from './shape/column.js';
import { NotUnderstood } from './syntax.js';

const SEARCH_LIMIT_MS = 10_000;

function hexOf(column: Column, sql: string): string {
  return `HEX(${(column.charset ?? 'binary') === 'binary' ? `CONCAT(${sql})` : `CONVERT(${sql} USING utf8mb4)`})`;
}

async function firstValue(client: MysqlClient, sql: string): Promise<string | undefined> {
  try {
    const [[hex] = []] = await client.select(sql);
    return hex === null || hex === undefined ? undefined : String(hex);
  } catch (error) {
    if (isRowcastError(error, 'unreachable')) throw error;
    return undefined;
  }
}

const numberOf = ({ type }: Column, index: number): bigint =>
  type === 'enum' ? BigInt(index + 1) : 1n << BigInt(index);

/** A recursive query stores a label's number in a column of the same type, if its first part is written just so. */
function storingQuery(table: Table, column: Column, index: number, server: ServerVersion): string {
  const [from, name, number] = [quoteMysqlTable(table), quoteMysqlName(column.name), numberOf(column, index)];
  if (server.flavour === 'mariadb') {
    const blank = `SELECT 0, t.${name} FROM (SELECT 1) AS one LEFT JOIN ${from} AS t ON FALSE`;
    const steps = `${blank} UNION ALL SELECT 1, ${number} FROM steps WHERE step = 0`;
    return `WITH RECURSIVE steps (step, label) AS (${steps}) SELECT ${hexOf(column, 'label')} FROM steps WHERE step = 1`;
  }
  const steps = `SELECT NULL UNION SELECT ${name} FROM ${from} WHERE FALSE UNION SELECT ${number} FROM steps`;
  return `WITH RECURSIVE steps (label) AS (${steps}) SELECT ${hexOf(column, 'label')} FROM steps WHERE label IS NOT NULL`;
}

/** Looks for a row with the label. MySQL 5.7 has no recursive queries, and MariaDB's lose a SET's high bits. */
function searchingQuery(table: Table, column: Column, index: number, server: ServerVersion): string {
  const [from, name, number] = [quoteMysqlTable(table), quoteMysqlName(column.name), numberOf(column, index)];
  const select =
    server.flavour === 'mariadb'
      ? `SET STATEMENT max_statement_time = ${SEARCH_LIMIT_MS / 1000} FOR SELECT`
      : `SELECT /*+ MAX_EXECUTION_TIME(${SEARCH_LIMIT_MS}) */`;
  if (column.type === 'enum')
    return `${select} ${hexOf(column, name)} FROM ${from} WHERE ${name} + 0 = ${number} LIMIT 1`;
  // No label of a SET has a comma, so this one comes after as many commas as the value has lower bits.
  const place = `BIT_COUNT(${name} & (${number} - 1)) + 1`;
  const label = `SUBSTRING_INDEX(SUBSTRING_INDEX(${name}, ',', ${place}), ',', -1)`;
  return `${select} ${hexOf(column, label)} FROM ${from} WHERE ${name} & ${number} LIMIT 1`;
}

async function exactLabels(client: MysqlClient, table: Table, column: Column, server: ServerVersion): Promise<Column> {
  if (column.labels === undefined) return column;
  const labels = [...column.labels];
  for (const [index, label] of labels.entries()) {
    if (!mayBeMangled(column, label)) continue;
    const ask = async (query: typeof storingQuery): Promise<string | undefined> => {
      const text = Buffer.from((await firstValue(client, query(table, column, index, server))) ?? '', 'hex').toString();
      // A query that didn't keep the column's type gives the number back, or nothing.
      return /^\d*$/.test(text) ? undefined : text;
    };
    const exact = (await ask(storingQuery)) ?? (await ask(searchingQuery));
    if (exact === undefined) {
      throw new NotUnderstood(
        `the server shows label ${index + 1} of "${column.name}" as "${label}", where a ? may stand for an emoji, ` +
          'and no row was found to tell which (store the label in one row, and start again)',
      );
    }
    labels[index] = exact;
  }
  return { ...column, labels };
}

/** A default that can't be made sure of is left out: rows always bring their own values. */
async function exactDefault(client: MysqlClient, table: Table, column: Column): Promise<Column> {
  const { kind, value: shown = '' } = column.default ?? {};
  // MariaDB shows bytes raw, and a string with bytes that aren't UTF-8 was read as an expression.
  if (!(kind === 'text' || shown.startsWith("'")) || !mayBeMangled(column, shown)) return column;
  const value = hexOf(column, `DEFAULT(t.${quoteMysqlName(column.name)})`);
  const from = `(SELECT 1) AS one LEFT JOIN ${quoteMysqlTable(table)} AS t ON TRUE`;
  const hex = await firstValue(client, `SELECT ${value} FROM ${from} LIMIT 1`);
  if (hex === undefined) return { ...column, default: undefined };
  if (column.charset === undefined) return { ...column, default: { kind: 'bytes', value: hex.toLowerCase() } };
  return { ...column, default: { kind: 'text', value: Buffer.from(hex, 'hex').toString() } };
}

function isInDoubt(column: Column): boolean {
  return [column.default?.value ?? '', ...(column.labels ?? [])].some((text) => mayBeMangled(column, text));
}

/** Checks each `?` in the labels and defaults that SHOW CREATE TABLE gave against a value. */
export async function withExactText(client: MysqlClient, table: Table, server: ServerVersion): Promise<Table> {
  if (!table.columns.some(isInDoubt)) return table;
  const columns: Column[] = [];
  for (const shown of table.columns) {
    columns.push(tidyColumn(await exactDefault(client, table, await exactLabels(client, table, shown, server))));
  }
  return withSharedParts({ ...table, columns });
}
