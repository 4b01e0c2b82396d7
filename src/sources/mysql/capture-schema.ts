import { RowcastError } from '../../core/errors.js';
import type { TableMatcher } from '../../core/patterns.js';
import { type TableName, tableId } from '../../core/table.js';
import { parseGtidSet } from './binlog/gtid-set.js';
import { GtidTracker } from './binlog/gtid-tracker.js';
import type { Coordinates } from './binlog/position.js';
import type { Query } from './binlog/query-event.js';
import { scanEvents } from './binlog/scan.js';
import type { Catalog, Database, Entry } from './ddl/catalog.js';
import { loadCatalog } from './ddl/load.js';
import type { Server } from './server.js';
import type { Spot } from './start.js';

const MOST_ROUNDS = 100;
/** After this many, a table that isn't captured and still changes is no reason to wait. */
const PATIENT_ROUNDS = 5;
const SHORT_STRETCH_BYTES = 16 * 1024 * 1024;
/** No character set has this name, so a table with a column that inherits it becomes unknown. */
const LOST_COLLATION = 'default of the database at that time';

/** What the DDL in a stretch of the log touched. */
class Touched {
  readonly tables = new Map<string, TableName>();
  /** Those that only a CREATE TABLE IF NOT EXISTS touched: it either did nothing, or made them as they are now. */
  readonly onlyEnsured = new Set<string>();
  /** For each database that was created, altered or dropped, what happened to it first. */
  readonly databases = new Map<string, 'created' | 'ensured' | 'changed'>();
  readonly dropped = new Set<string>();
  unreadable = false;

  get isEmpty(): boolean {
    return this.tables.size + this.databases.size === 0 && !this.unreadable;
  }

  add({ statement }: Query): void {
    if (statement.kind === 'unreadable') this.unreadable = true;
    if (statement.kind !== 'ddl' || statement.actions.every((action) => action.type === 'truncate')) return;
    const ensures = statement.actions.every((action) => 'ifTaken' in action && action.ifTaken === 'keep');
    for (const table of statement.tables) {
      if (!ensures) this.onlyEnsured.delete(tableId(table));
      else if (!this.tables.has(tableId(table))) this.onlyEnsured.add(tableId(table));
      this.tables.set(tableId(table), table);
    }
    for (const action of statement.actions) {
      if (!('database' in action)) continue;
      const { database } = action;
      if (action.type !== 'create database' || action.ifTaken === 'replace') {
        if (this.databases.get(database) !== 'created') this.databases.set(database, 'changed');
      } else if (!this.databases.has(database)) this.databases.set(database, ensures ? 'ensured' : 'created');
    }
    for (const database of statement.droppedDatabases) this.dropped.add(database);
  }
}

/** Finds the DDL between `from` and `until`. */
async function scanDdl(
  server: Server,
  from: Coordinates | string,
  until: Coordinates,
  gtids = new GtidTracker(null),
): Promise<{ touched: Touched; spot: Spot }> {
  const touched = new Touched();
  const statements = { lowerCaseTableNames: server.lowerCaseTableNames, visit: (query: Query) => touched.add(query) };
  const stop = await scanEvents(await server.scan(from), { gtids, until, statements });
  return { touched, spot: { ...stop, gtids: gtids.text, byGtid: false } };
}

/** Whether a short stretch of log shows that the schema is still that of a place in it. */
export async function isUnchangedSince(server: Server, from: Coordinates): Promise<boolean> {
  const until = await server.end();
  const distance = until.offset - from.offset;
  if (until.file !== from.file || distance < 0 || distance > SHORT_STRETCH_BYTES) return false;
  return distance === 0 || (await scanDdl(server, from, until)).touched.isEmpty;
}

/** Loads the live schema, then finds the DDL between `from` and a point that lies after the loading. */
async function loadAndScan(
  server: Server,
  from: Coordinates | string,
  gtids: GtidTracker,
  only?: TableMatcher,
): Promise<{ loaded: Catalog; touched: Touched; spot: Spot }> {
  const loaded = await loadCatalog(server.client, { only });
  return { loaded, ...(await scanDdl(server, from, await server.end(), gtids)) };
}

/**
 * The schema at the present end of the log, with no lock. Tables that DDL touched while they were being read are read
 * again. `settle` waits until all that has been logged is visible.
 */
export async function schemaNow(
  server: Server,
  captures: TableMatcher,
  settle: () => Promise<unknown>,
): Promise<{ catalog: Catalog; spot: Spot }> {
  let from = await server.end();
  let catalog: Catalog | null = null;
  let doubtful = new Map<string, TableName>();
  for (let round = 1; round <= MOST_ROUNDS; round++) {
    await settle();
    // These are all the GTIDs before `from` and some after it. The scan adds the rest.
    const logged = await server.gtids();
    const gtids = new GtidTracker(logged === null ? null : parseGtidSet(logged, server.version.flavour));
    const only = catalog === null ? undefined : (table: TableName): boolean => doubtful.has(tableId(table));
    const { loaded, touched, spot } = await loadAndScan(server, from, gtids, only);
    from = spot;
    if (touched.unreadable || touched.databases.size > 0) {
      [catalog, doubtful] = [null, new Map()];
      continue;
    }
    catalog ??= loaded;
    for (const table of doubtful.values()) catalog = catalog.adopt(table, loaded);
    doubtful = touched.tables;
    if (doubtful.size === 0 || (round >= PATIENT_ROUNDS && ![...doubtful.values()].some(captures))) {
      for (const table of doubtful.values())
        catalog = catalog.forget(table, 'it kept changing while the schema was read');
      return { catalog, spot };
    }
  }
  throw new RowcastError(
    'unreachable',
    'The schema keeps changing while it is read.',
    'Wait for the migration to end.',
  );
}

/**
 * The schema at a place in the past: the live one, less every table that DDL has touched since. Where there was no DDL,
 * `holdsAt` is a later place that has the same schema.
 */
export async function schemaSince(
  server: Server,
  from: Coordinates | string,
): Promise<{ catalog: Catalog; holdsAt?: Spot }> {
  const { loaded, touched, spot } = await loadAndScan(server, from, new GtidTracker(null));
  if (touched.isEmpty) return { catalog: loaded, holdsAt: spot };
  const cause = 'DDL changed it after the place where reading starts, so its present columns may not be those of then';
  const earlier = new Map<string, Entry | null>();
  for (const table of [...loaded.tables(), ...touched.tables.values()]) {
    const { database, name } = table;
    const altered = touched.tables.has(tableId(table)) && !touched.onlyEnsured.has(tableId(table));
    if (touched.databases.get(database) === 'created') earlier.set(loaded.keyOf(table), null);
    else if (altered || touched.unreadable || touched.dropped.has(database)) {
      earlier.set(loaded.keyOf(table), { kind: 'unknown', table: { database, name }, cause });
    }
  }
  const databases = new Map<string, Database | null>();
  for (const [name, first] of touched.databases) {
    if (first === 'created') databases.set(loaded.fold(name), null);
    else if (first === 'changed') {
      databases.set(loaded.fold(name), { collation: LOST_COLLATION, listed: !touched.dropped.has(name) });
    }
  }
  return { catalog: loaded.updated([...earlier], [...databases]) };
}
