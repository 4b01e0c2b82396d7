import { findOracleTable, type OracleField, oracleColumns, oracleField } from '../../clients/oracle/catalog.js';
import { OracleClient, type OracleValue } from '../../clients/oracle/client.js';
import { quoteStandardName as quote } from '../../clients/sql-client.js';
import { familyOf } from '../../clients/tables/column-types.js';
import { parseServerUrl } from '../../clients/url.js';
import { type Database, endOnAbort, type Keyset, type Values } from './database.js';

const bind = (value: unknown, values: Values): string =>
  `:${values.push(typeof value === 'boolean' ? Number(value) : value)}`;

/** Oracle has no `>` for rows. The first term by itself lets it start in the index. */
function after(key: readonly OracleField[], place: readonly string[], values: Values): string {
  const [{ column, compared }, ...others] = key;
  const term = (operator: string): string => `q.${quote(column.name)} ${operator} ${compared(bind(place[0], values))}`;
  if (others.length === 0) return term('>');
  return `${term('>=')} AND (${term('>')} OR ${after(others, place.slice(1), values)})`;
}

export async function connect(url: string, signal: AbortSignal): Promise<Database<OracleField>> {
  const client = await OracleClient.connect(url);
  return {
    name: parseServerUrl(url).user.toUpperCase(),
    bind,
    find: (name) => findOracleTable(client, name),
    fields: async (from, values) => (await oracleColumns(client, from, values as OracleValue[])).map(oracleField),
    stream: (sql, values) => client.stream(sql, values as OracleValue[]),
    keyset(_, key): Keyset | null {
      const isExactAsText = ({ column }: OracleField): boolean =>
        /^(integer|decimal|date)$/.test(familyOf(column)) || /char$/.test(column.type);
      if (!key.every(isExactAsText)) return null;
      return {
        places: key.map(({ selected }) => selected),
        ending: (limit) =>
          `ORDER BY ${key.map(({ column }) => `q.${quote(column.name)}`)} FETCH FIRST ${limit} ROWS ONLY`,
        after: (place, values) => after(key, place, values),
        select: (selected, rest, values) => client.select(`SELECT ${selected} ${rest}`, values as OracleValue[]),
      };
    },
    close: endOnAbort(signal, () => client.close({ interrupts: signal.aborted })),
  };
}
