import { findPostgresTable, type PostgresField, postgresFields } from '../../clients/postgres/catalog.js';
import { PostgresClient } from '../../clients/postgres/client.js';
import { quoteStandardName as quote } from '../../clients/sql-client.js';
import { parseServerUrl } from '../../clients/url.js';
import { type Database, endOnAbort, type Keyset, type Values } from './database.js';

/** A cursor is read to its end, and waits for as long as the slowest target needs. */
const SESSION = `SET default_transaction_read_only = on; SET cursor_tuple_fraction = 1; SET statement_timeout = 0;
  SET idle_in_transaction_session_timeout = 0`;

const bind = (value: unknown, values: Values): string => `$${values.push(value)}`;

export async function connect(url: string, signal: AbortSignal): Promise<Database<PostgresField>> {
  const client = await PostgresClient.connect(url);
  await client.query(SESSION).catch((error: unknown) => {
    client.destroy();
    throw error;
  });
  return {
    name: parseServerUrl(url).database,
    bind,
    find: (name) => findPostgresTable(client, name),
    fields: (from, values) => postgresFields(client, from, values),
    stream: (sql, values) => client.stream(sql, values),
    keyset(_, key): Keyset {
      const names = key.map(({ column }) => `q.${quote(column.name)}`);
      return {
        // Every type reads its own text back, and the server compares under the column's collation.
        places: key.map(({ column }) => `${quote(column.name)}::text`),
        ending: (limit) => `ORDER BY ${names} LIMIT ${limit}`,
        after: (place, values) => `(${names}) > (${place.map((text) => bind(text, values))})`,
        select: (selected, rest, values) => client.select(`SELECT ${selected} ${rest}`, values),
      };
    },
    close: endOnAbort(signal, () => client.destroy()),
  };
}
