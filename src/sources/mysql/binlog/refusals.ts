import { RowcastError } from '../../../core/errors.js';
import { qualifiedName, type Table, type TableName } from '../../../core/table.js';
import type { Catalog } from '../ddl/catalog.js';
import { findCascades } from './cascades.js';
import { bodyOf, type EventView, INCIDENT, TYPE_AT } from './event-types.js';
import type { Query } from './query-event.js';
import type { Rules } from './rules.js';
import type { Transaction } from './transaction.js';

/** How to get past a transaction that Rowcast won't pass by itself. */
function skipRemedy({ position }: Transaction): string {
  return `To go on, add skip: ['${position}'] to the source's options, and copy what it changed with \`rowcast backfill\`.`;
}

export function isSkipped({ skip }: Rules, transaction: Transaction): boolean {
  return skip.has(transaction.position) || skip.has(transaction.id);
}

const EMPTYING = /^DELETE FROM `(?:[^`]|``)+`\.`(?:[^`]|``)+`$/;

/** MySQL 5.7 logs this way, whatever the format, that a MEMORY table lost its rows. */
function isEmptying(sql: string, table: TableName, catalog: Catalog): boolean {
  return EMPTYING.test(sql) && (catalog.engineOf(table) ?? 'memory') === 'memory';
}

/** The captured table that a statement empties. */
export function emptiedTable({ sql, statement }: Query, catalog: Catalog, rules: Rules): Table | undefined {
  const table = statement.kind === 'dml' && statement.tables?.length === 1 && catalog.table(statement.tables[0]);
  return table && isEmptying(sql, table, catalog) && rules.captures(table) ? table : undefined;
}

/** The server allows no triggers in its own database, and pt-table-checksum makes none on its table. */
function hasNoTriggers({ database, name }: TableName): boolean {
  return database === 'mysql' || (database === 'percona' && name === 'checksums');
}

/** Our grants don't show triggers, so a statement is suspect unless the log says that it opened no captured database. */
function isSuspect(written: TableName, { sql, openedDatabases }: Query, catalog: Catalog, rules: Rules): boolean {
  if (hasNoTriggers(written) || rules.withoutTriggers(written) || isEmptying(sql, written, catalog)) return false;
  if (openedDatabases === null) return true;
  const databases = [written.database, ...openedDatabases].map((database) => catalog.fold(database));
  const known = [...catalog.tables(), ...catalog.unknownTables().map(({ table }) => table)];
  return known.some((table) => databases.includes(catalog.fold(table.database)) && rules.captures(table));
}

/** Throws when a statement may have changed captured tables in a way that can't be followed. */
export function checkStatement(query: Query, transaction: Transaction, catalog: Catalog, rules: Rules): void {
  const { statement } = query;
  if (statement.kind === 'unreadable') {
    throw new RowcastError('fatal', `A statement can't be understood: ${statement.cause}.`, skipRemedy(transaction));
  }
  if (statement.kind !== 'dml') return;
  const reached = statement.tables?.find(
    // A view may stand for any table.
    (table) => rules.captures(table) || catalog.isRowless(table) || findCascades(catalog, table, rules.captures),
  );
  const remedy = `Run SET GLOBAL binlog_format = 'ROW' and reconnect the sessions that use another format. ${skipRemedy(transaction)}`;
  // The statement itself stays out of the message, since it holds users' data.
  if (statement.tables === null || reached) {
    const written = reached ? qualifiedName(reached) : 'any table';
    throw new RowcastError(
      'fatal',
      `A statement that may write to ${written} was logged as text, not as rows.`,
      remedy,
    );
  }
  const suspect = statement.tables.find((table) => isSuspect(table, query, catalog, rules));
  if (suspect === undefined) return;
  throw new RowcastError(
    'fatal',
    `A statement on ${qualifiedName(suspect)} was logged as text, and a trigger or function may have carried it to a captured table.`,
    `If none does, add withoutTriggers: ['${qualifiedName(suspect)}'] to the source's options (--without-triggers), or '${suspect.database}.*' for all of its database. Otherwise: ${remedy}`,
  );
}

export function unreadableEvent(event: EventView, transaction: Transaction): RowcastError {
  const type = event.buffer[event.start + TYPE_AT];
  const remedy = skipRemedy(transaction);
  if (type !== INCIDENT) {
    return new RowcastError(
      'fatal',
      `An event has the unknown type ${type}.`,
      `A newer Rowcast may read it. ${remedy}`,
    );
  }
  const said = bodyOf(event).toString('utf8', 3);
  return new RowcastError('fatal', `The server logged an incident, so changes may be missing: "${said}".`, remedy);
}
