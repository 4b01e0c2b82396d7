import { type ExistingTable, noSuchTable } from '../existing-table.js';
import { quoteStandardName as quote } from '../sql-client.js';
import { nameParts } from '../tables/names.js';
import type { SqliteClient } from './client.js';

/** Its key is the primary key, which SQLite lets be NULL unless it is declared not to be. */
export function findSqliteTable(client: SqliteClient, given: string): ExistingTable {
  const namesWith = (condition: string, values: string[] = []): string[] =>
    client
      .select(`SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ${condition}`, values)
      .flat() as string[];
  const wanted = nameParts(given).join('.');
  const name =
    namesWith('AND name = ?', [wanted])[0] ?? namesWith('').find((one) => one.toLowerCase() === wanted.toLowerCase());
  if (name === undefined) throw noSuchTable(client.description, given, namesWith(''));
  const columnsWith = (condition: string): string[] =>
    client.select(`SELECT name FROM pragma_table_xinfo(?) WHERE ${condition} ORDER BY pk`, [name]).flat() as string[];
  return {
    name,
    quoted: quote(name),
    key: columnsWith('pk'),
    notNull: columnsWith('"notnull"'),
    computed: columnsWith('hidden'),
  };
}
