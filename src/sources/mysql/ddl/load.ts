import type { MysqlClient } from '../../../clients/mysql/client.js';
import { quoteMysqlName, quoteMysqlTable, quoteMysqlText } from '../../../clients/mysql/quote.js';
import { parseServerVersion } from '../../../clients/mysql/version.js';
import { isRowcastError, messageOf } from '../../../core/errors.js';
import { shortHash } from '../../../core/hash.js';
import type { Table, TableName } from '../../../core/table.js';
import { SYSTEM_DATABASES } from '../system-tables.js';
import { applyStatement } from './apply.js';
import { Catalog, type Database, type Entry, unknownEntry } from './catalog.js';
import { named } from './difference.js';
import { withExactText } from './exact-text.js';
import type { Session } from './session.js';
import { canonicalCharset } from './shape/collation.js';
import { readStatement } from './statement.js';
import { NotUnderstood } from './syntax.js';

const TABLES_PER_REQUEST = 100;

export interface LoadOptions {
  /** The other tables are listed as unknown. */
  readonly only?: (table: TableName) => boolean;
}

async function prepareSession(client: MysqlClient): Promise<Session> {
  const [[text, serverCollation, lowerCase]] = await client.select(
    'SELECT @@version, @@collation_server, @@lower_case_table_names',
  );
  const server = parseServerVersion(String(text));
  const { flavour, version } = server;
  const showsGeneratedKeys =
    flavour === 'mysql' && version >= 80030 ? ', show_gipk_in_create_table_and_information_schema = ON' : '';
  await client.query(`SET SESSION sql_mode = '', sql_quote_show_create = ON${showsGeneratedKeys}`);
  return {
    server,
    database: '',
    sqlMode: 0n,
    serverCollation: String(serverCollation),
    explicitTimestampDefaults: true,
    checksLabels: true,
    lowerCaseTableNames: Number(lowerCase),
  };
}

/** The server doesn't show which indexes it made for foreign keys, but it names them in a telling way. */
function likelyImplied({ indexes, foreignKeys }: Table): string[] {
  return foreignKeys.flatMap(({ name, columns }) => {
    const expected = /_ibfk_\d+$/.test(name) ? columns[0] : name;
    const index = indexes.find((candidate) => candidate.name === expected && candidate.kind === 'plain');
    return index?.parts.length === columns.length && index.parts.every(({ column }, at) => column === columns[at])
      ? [expected]
      : [];
  });
}

/** These are never shown: SHOW CREATE TABLE of a view crashes some builds of MySQL 5.7. */
const isRowless = (type: unknown): boolean => type === 'VIEW' || type === 'SEQUENCE';

const showSql = (table: TableName): string => `SHOW CREATE TABLE ${quoteMysqlTable(table)}`;

/** In one round trip. None when the server refuses any of them, or the connection takes one statement at a time. */
async function showAll(client: MysqlClient, tables: readonly TableName[]): Promise<string[]> {
  if (tables.length < 2) return [];
  try {
    const results = (await client.select(tables.map(showSql).join(';'))) as string[][][];
    return results.map(([[, sql]]) => sql);
  } catch (error) {
    if (isRowcastError(error, 'unreachable')) throw error;
    return [];
  }
}

/** The next value of a counter is all that sets shards apart. It stands in the last line. */
const COUNTER = / AUTO_INCREMENT=\d+(?=[^\n]*$)/;

type ReadShown = (table: TableName, sql: string) => Entry | undefined;

/** Reads what SHOW CREATE TABLE gave, once for all tables that differ only in their names. */
function shownReader(session: Session): ReadShown {
  const blank = Catalog.empty(session.lowerCaseTableNames !== 0);
  const forms = new Map<string, Entry>();
  return (table, sql) => {
    const opening = `CREATE TABLE ${quoteMysqlName(table.name)} (`;
    const digest = sql.startsWith(opening) && shortHash(sql.slice(opening.length).replace(COUNTER, ''), 32);
    const form = digest && forms.get(digest);
    if (form) return named(form, table);
    const statement = readStatement(sql, { ...session, database: table.database });
    const [entry] = statement.kind === 'ddl' ? applyStatement(blank, statement).catalog.entries.all().values() : [];
    // A foreign key's parent is shown without its database.
    if (digest && entry?.kind === 'table' && entry.table.foreignKeys.length === 0) forms.set(digest, entry);
    return entry;
  };
}

async function loadEntry(
  client: MysqlClient,
  table: TableName,
  session: Session,
  read: ReadShown,
  shown?: string,
): Promise<Entry> {
  let entry: Entry | undefined;
  try {
    entry = read(table, String(shown ?? (await client.select(showSql(table)))[0][1]));
    if (entry?.kind === 'table') {
      const exact = await withExactText(client, entry.table, session.server);
      if (exact === entry.table && exact.foreignKeys.length === 0) return entry;
      return { ...entry, table: exact, impliedIndexes: likelyImplied(exact) };
    }
    return entry ?? { kind: 'unknown', table, cause: 'SHOW CREATE TABLE gave no definition of it' };
  } catch (error) {
    if (!(error instanceof NotUnderstood || isRowcastError(error)) || isRowcastError(error, 'unreachable')) throw error;
    return unknownEntry(table, messageOf(error).replace(/\.$/, ''), entry);
  }
}

/** One table as it is now. Undefined for a view. It changes the session's `sql_mode`. */
export async function loadTable(client: MysqlClient, table: TableName): Promise<Table | undefined> {
  const session = await prepareSession(client);
  const [[type] = []] = await client.select(`SELECT TABLE_TYPE FROM information_schema.TABLES
    WHERE TABLE_SCHEMA = ${quoteMysqlText(table.database)} AND TABLE_NAME = ${quoteMysqlText(table.name)}`);
  if (isRowless(type)) return undefined;
  const entry = await loadEntry(client, table, session, shownReader(session));
  return entry.kind === 'table' ? entry.table : undefined;
}

/** Reads the present schema with no more than the SELECT grant. It changes the session's `sql_mode`. */
export async function loadCatalog(client: MysqlClient, { only }: LoadOptions = {}): Promise<Catalog> {
  const session = await prepareSession(client);
  const empty = Catalog.empty(session.lowerCaseTableNames !== 0, true);
  const system = `(${SYSTEM_DATABASES.map(quoteMysqlText)})`;
  const schemata = await client.select(
    `SELECT SCHEMA_NAME, DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME NOT IN ${system}`,
  );
  const databases = schemata.map(([name, collation]): [string, Database] => [
    empty.fold(String(name)),
    { collation: canonicalCharset(String(collation)), listed: true },
  ]);
  const listing = await client.select(
    `SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA NOT IN ${system} ORDER BY 1, 2`,
  );
  const entries = new Map<string, Entry>();
  const wanted: TableName[] = [];
  for (const [database, name, type] of listing as string[][]) {
    const table = { database, name };
    const cause = 'it was not captured when the schema was read';
    entries.set(empty.keyOf(table), isRowless(type) ? { kind: 'rowless', table } : { kind: 'unknown', table, cause });
    if (!isRowless(type) && (only?.(table) ?? true)) wanted.push(table);
  }
  const read = shownReader(session);
  for (let first = 0; first < wanted.length; first += TABLES_PER_REQUEST) {
    const tables = wanted.slice(first, first + TABLES_PER_REQUEST);
    const shown = await showAll(client, tables);
    for (const [at, table] of tables.entries()) {
      entries.set(empty.keyOf(table), await loadEntry(client, table, session, read, shown[at]));
    }
  }
  return empty.updated([...entries], databases);
}
