import { isUtf8 } from 'node:buffer';
import { collationById } from '../../../clients/mysql/charsets/collations.js';
import { textDecoder } from '../../../clients/mysql/charsets/text.js';
import type { ServerVersion } from '../../../clients/mysql/version.js';
import { looksServerWritten } from '../ddl/server-written.js';
import type { Session } from '../ddl/session.js';
import { readStatement, type Statement } from '../ddl/statement.js';
import { damaged } from './errors.js';
import { inflateMariadb } from './event-runs.js';
import {
  bodyOf,
  type EventView,
  EXECUTE_LOAD_QUERY,
  HEADER_BYTES,
  hasBytesAt,
  MARIADB_COMPRESSED_QUERY,
  TYPE_AT,
} from './event-types.js';

const FIXED_BYTES = 13;
const LOAD_FIXED_BYTES = 26;
const MARIADB_EXPLICIT_TIMESTAMP_DEFAULTS = 1 << 24;
const MARIADB_ALTER_STARTED_OR_UNDONE = 0x02 | 0x08;

const TOO_MANY_TO_LIST = 254;

const FLAGS = 0;
const SQL_MODE = 1;
const CHARSETS = 4;
const OPENED_DATABASES = 12;
const EXPLICIT_TIMESTAMP_DEFAULTS = 16;
const UTF8MB4_COLLATION = 18;
const MARIADB_GTID_FLAGS = 130;

/** The size of each status variable that has a fixed one. */
const VARIABLE_BYTES = new Map(
  Object.entries({
    0: 4,
    1: 8,
    3: 4,
    4: 6,
    7: 2,
    8: 2,
    9: 8,
    10: 4,
    13: 3,
    16: 1,
    17: 8,
    18: 2,
    19: 1,
    20: 1,
    128: 3,
    129: 8,
  }).map(([code, size]) => [Number(code), size]),
);

export const BEGIN = Buffer.from('BEGIN');

export interface Query {
  readonly sql: string;
  readonly statement: Statement;
  /** Of the tables that it opened, also in triggers and functions. Null on MariaDB, and where MySQL gave up listing. */
  readonly openedDatabases: readonly string[] | null;
}

/** Whether a plain query event holds exactly `text`. It allocates nothing, since BEGIN starts every transaction. */
export function queryIs({ buffer, start, end }: EventView, text: Buffer): boolean {
  const body = start + HEADER_BYTES;
  const sqlAt = body + FIXED_BYTES + (buffer[body + 11] | (buffer[body + 12] << 8)) + buffer[body + 8] + 1;
  return end - sqlAt === text.length && hasBytesAt(buffer, sqlAt, text);
}

/** Where each variable's value starts. They carry no sizes, so reading ends at the first that isn't known. */
function findVariables(status: Buffer): Map<number, number> {
  const found = new Map<number, number>();
  for (let at = 0; at < status.length; ) {
    const code = status[at++];
    found.set(code, at);
    const size = VARIABLE_BYTES.get(code);
    if (size !== undefined) at += size;
    // The time zone and the catalog.
    else if (code === 5 || code === 6) at += 1 + status[at];
    // The invoker's user and host.
    else if (code === 11) at += 2 + status[at] + status[at + 1 + status[at]];
    else if (code === OPENED_DATABASES) {
      for (let names = status[at++] % TOO_MANY_TO_LIST; names > 0; names--)
        at = status.indexOf(0, at) + 1 || status.length;
    } else break;
  }
  return found;
}

export function readQuery(event: EventView, server: ServerVersion, lowerCaseTableNames: number): Query {
  const type = event.buffer[event.start + TYPE_AT];
  const body = bodyOf(event);
  const statusAt = type === EXECUTE_LOAD_QUERY ? LOAD_FIXED_BYTES : FIXED_BYTES;
  const databaseAt = statusAt + body.readUInt16LE(11);
  const sqlAt = databaseAt + body[8] + 1;
  if (sqlAt > body.length) throw damaged('a query event is too short');
  const status = body.subarray(statusAt, databaseAt);
  const variables = findVariables(status);
  const read = <Value>(code: number, reader: (at: number) => Value): Value | undefined => {
    const at = variables.get(code);
    return at === undefined ? undefined : reader(at);
  };
  const collationAt = (at: number): ReturnType<typeof collationById> =>
    collationById(status.readUInt16LE(at), server.flavour);

  const clientCharset = read(CHARSETS, collationAt)?.charset ?? 'utf8mb4';
  const session: Session = {
    server,
    database: body.toString('utf8', databaseAt, sqlAt - 1),
    sqlMode: read(SQL_MODE, (at) => status.readBigUInt64LE(at)) ?? 0n,
    serverCollation: read(CHARSETS, (at) => collationAt(at + 4))?.name ?? 'utf8mb4_general_ci',
    utf8mb4Collation: read(UTF8MB4_COLLATION, collationAt)?.name,
    explicitTimestampDefaults:
      server.flavour === 'mariadb'
        ? read(FLAGS, (at) => (status.readUInt32LE(at) & MARIADB_EXPLICIT_TIMESTAMP_DEFAULTS) !== 0)
        : read(EXPLICIT_TIMESTAMP_DEFAULTS, (at) => status[at] !== 0),
    lowerCaseTableNames,
    clientCharset,
  };
  const text = type === MARIADB_COMPRESSED_QUERY ? inflateMariadb(body.subarray(sqlAt)) : body.subarray(sqlAt);
  // The server writes some statements itself, in UTF-8, and still labels them with the client's character set.
  const rewritten = !clientCharset.startsWith('utf8') && isUtf8(text) && looksServerWritten(text.toString(), session);
  const charset = rewritten ? 'utf8mb4' : clientCharset;
  const sql = textDecoder(charset)(text, 0, text.length);
  // With binlog_alter_two_phase an ALTER is also logged when it starts and when it fails. Only its commit counts.
  const withoutEffect = read(MARIADB_GTID_FLAGS, (at) => (status[at] & MARIADB_ALTER_STARTED_OR_UNDONE) !== 0);
  const opened = read(OPENED_DATABASES, (at) =>
    status.toString('utf8', at + 1).split('\0', status[at] % TOO_MANY_TO_LIST),
  );
  return {
    sql,
    openedDatabases: opened?.length ? opened : null,
    statement: withoutEffect ? { kind: 'other' } : readStatement(sql, { ...session, clientCharset: charset }),
  };
}
