import { parseMysqlUrl } from '../../clients/mysql/address.js';
import { refusePooler } from '../../clients/pooler.js';
import { sqlDialectOf } from '../../clients/sql-url.js';
import { parseServiceUrl, redactUrl } from '../../clients/url.js';
import { RowcastError } from '../../core/errors.js';
import { parseTablePattern } from '../../core/patterns.js';
import type { TableName } from '../../core/table.js';
import type { StateTarget, StateWriter, TargetContext } from '../../core/target.js';
import { chosenColumns } from '../shared/column-choice.js';
import { fingerprintOf } from '../shared/options.js';
import type { Definition } from './definition.js';
import type { Destination } from './destination.js';
import { checkOptions, columnPairs, type UpsertOptions, type UpsertTable } from './options.js';

export type { UpsertOptions, UpsertTable } from './options.js';

type Opener = (url: string, context: TargetContext) => Promise<Destination>;

/** Checks the URL, and gives the loader of the code that connects to it. */
function openerOf(url: string): () => Promise<{ open: Opener }> {
  if (typeof url !== 'string') {
    throw new RowcastError('config', 'An upsert has no URL.', 'Give it one, and check that its variable is set.');
  }
  if (/^oracle:\/\//i.test(url) && parseServiceUrl(url, 0)) return () => import('./oracle.js');
  const dialect = sqlDialectOf(url);
  if (dialect === 'postgres') return () => import('./postgres.js');
  if (dialect === 'sqlite') return () => import('./sqlite.js');
  if (parseMysqlUrl(url).database !== '') return () => import('./mysql.js');
  throw new RowcastError('config', `${redactUrl(url)} names no database to write to.`, 'Add one after the last slash.');
}

/** Writes columns into tables that someone else owns, in MySQL, MariaDB, PostgreSQL, SQLite or Oracle. */
export function upsert(url: string, options: UpsertOptions = {}): StateTarget {
  const load = openerOf(url);
  checkOptions(options);
  const { tables, backfill = true, backfillRate, ...alone } = options;
  const entries = Object.entries(tables ?? { '*': alone }).map(([pattern, entry]) => ({
    pattern,
    matches: parseTablePattern(pattern).matches,
    entry: { deletes: alone.deletes, ...entry },
  }));
  const entryOf = (table: TableName): UpsertTable | undefined => entries.find(({ matches }) => matches(table))?.entry;
  const definition: Definition = {
    // Another user or other settings lead to the same tables.
    server: fingerprintOf(url.replace(/(?<=\/\/)[^/]*@|\?.*$/gs, '')),
    entries: entries.map(({ pattern, entry }) => [
      pattern,
      fingerprintOf([entry.table, entry.key, columnPairs(entry)?.sort()]),
    ]),
  };
  return {
    kind: 'state',
    description: `upsert into ${redactUrl(url)}`,
    backfill,
    backfillRate,
    borrows: true,
    place: fingerprintOf([definition.server, entries.map(({ entry }) => entry.table)]),
    revision: fingerprintOf(definition),
    takes: columnPairs(alone)?.map(([, incoming]) => incoming),
    chosenColumns: entries.flatMap(({ pattern, entry }) =>
      chosenColumns([pattern], { fields: columnPairs(entry)?.map(([, incoming]) => incoming) }),
    ),
    // A delete must then say more than the source's key.
    needsBefore: entries.some(({ entry }) => entry.key !== undefined),
    wants: (table: TableName): boolean => entryOf(table) !== undefined,
    async open(context: TargetContext): Promise<StateWriter> {
      const { UpsertWriter, checkIncoming } = await import('./writer.js');
      checkIncoming(options, context.tables ?? []);
      if (context.lease) await refusePooler(url);
      return new UpsertWriter(await (await load()).open(url, context), { entryOf, definition, backfill }, context);
    },
  };
}
