import { RowcastError } from '../../core/errors.js';
import {
  ANY_NAMES,
  ANYTHING,
  checkOptions as checkRules,
  isText,
  NAMES,
  type Rules,
  wholeNumber,
} from '../../core/option-rules.js';
import { matchAny, parseTablePattern, type TableMatcher } from '../../core/patterns.js';
import { isOwnTable, OWN_PREFIX } from '../../core/table.js';
import { MariadbGtidSet, MysqlGtidSet } from './binlog/gtid-set.js';
import type { Coordinates } from './binlog/position.js';
import type { Imitation } from './binlog/rules.js';
import type { EventStart } from './event-start.js';
import { isSystemTable } from './system-tables.js';

export interface BinlogOptions {
  /** Patterns of the tables to capture, such as `shop.*` or `order_db_*.t_order_*`. Default: all. */
  readonly tables?: readonly string[];
  /** Patterns of tables to leave out. */
  readonly exclude?: readonly string[];
  /** Patterns of uncaptured tables whose writes may be logged as statements, since no trigger or function carries them on. */
  readonly withoutTriggers?: readonly string[];
  /** Where a target with no position starts: `now`, `earliest`, `FILE:OFFSET`, a GTID set or a time. */
  readonly from?: string | Date;
  /** The id to read under. Reads that run at once take the ids after it. Default: a random one for each read. */
  readonly serverId?: number;
  /** How often an idle server shows that it is there. After six silent periods the read starts again. Default 5,000. */
  readonly heartbeatMs?: number;
  /** Transactions, as `FILE:OFFSET` or GTID, whose unreadable statements and events have been dealt with by hand. */
  readonly skip?: readonly string[];
}

export type Start =
  | { readonly kind: 'now' | 'earliest' }
  | ({ readonly kind: 'coordinates' } & Coordinates)
  | EventStart
  | { readonly kind: 'gtids'; readonly gtids: string }
  | { readonly kind: 'time'; readonly timeMs: number };

export interface Settings {
  readonly tables: readonly string[];
  readonly exclude: readonly string[];
  readonly captures: TableMatcher;
  readonly withoutTriggers: TableMatcher;
  readonly start: Start | null;
  readonly serverId: number | null;
  readonly heartbeatMs: number;
  readonly skip: ReadonlySet<string>;
  readonly imitation?: Imitation;
}

const RULES: Rules<BinlogOptions> = {
  tables: NAMES,
  exclude: ANY_NAMES,
  withoutTriggers: ANY_NAMES,
  from: ANYTHING,
  serverId: wholeNumber(1, 2 ** 32 - 1024),
  heartbeatMs: wholeNumber(10, 3_600_000),
  skip: [
    (value) => Array.isArray(value) && value.every((place) => isText(place) && /^\S.*[:-]\d+$/.test(place)),
    'a list of transactions, each FILE:OFFSET as the error gave it, or a GTID',
  ],
};
const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

function refuse(message: string, remedy: string): never {
  throw new RowcastError('config', `binlog(): ${message}`, remedy);
}

/** A time with no zone is in UTC. NaN when it is no time. */
function parseTime(text: string): number {
  const [, date, time = '00:00', zone = 'Z'] = TIME.exec(text) ?? [];
  // Date.parse would turn 30 February into a day in March.
  if (date === undefined || new Date(date).getUTCDate() !== Number(date.slice(-2))) return Number.NaN;
  return Date.parse(`${date}T${time}${zone.toUpperCase()}`);
}

export function parseStart(from: string | Date): Start {
  const text = String(from).trim();
  const timeMs = from instanceof Date ? from.getTime() : parseTime(text);
  if (!Number.isNaN(timeMs)) return { kind: 'time', timeMs };
  if (text === 'now' || text === 'earliest') return { kind: text };
  const gtids = (MysqlGtidSet.parse(text) ?? MariadbGtidSet.parse(text))?.toString();
  // A date that doesn't exist would pass for one of MariaDB's.
  if (gtids && !TIME.test(text)) return { kind: 'gtids', gtids };
  const [, file, offset] = /^(.*\..*):(\d{1,15})$/.exec(text) ?? [];
  if (file !== undefined) return { kind: 'coordinates', file, offset: Number(offset) };
  return refuse(
    `can't start from "${text}".`,
    'Give now, earliest, FILE:OFFSET (binlog.000042:157), a GTID set, or a time (2026-05-01T08:00:00Z).',
  );
}

function matcher(urlDatabase: string | null, tables: readonly string[], excludes: TableMatcher): TableMatcher {
  const database = urlDatabase ?? '';
  const included = (tables.length > 0 ? tables : ['*']).map((text) => ({ text, ...parseTablePattern(text) }));
  const outside = included.find((pattern) => database !== '' && !pattern.matchesDatabase(database));
  if (outside) {
    refuse(
      `"${outside.text}" lies outside ${database}, the database in the URL.`,
      'Correct the pattern, or take the database out of the URL to capture several.',
    );
  }
  return (table) => {
    if (database !== '' && table.database !== database) return false;
    const system = database === '' && isSystemTable(table, urlDatabase === null);
    // These are captured only when they are asked for by name.
    const asked = ({ text }: { text: string }): boolean =>
      (!system || text.startsWith(`${table.database}.`)) && (!isOwnTable(table) || text.includes(OWN_PREFIX));
    return included.some((pattern) => pattern.matches(table) && asked(pattern)) && !excludes(table);
  };
}

/** `database` is the URL's: empty when it names none, and null for a file. */
export function checkOptions(options: BinlogOptions, database: string | null): Settings {
  checkRules('binlog', options, RULES);
  const { tables = [], exclude = [], from, serverId = null, heartbeatMs = 5000, skip } = options;
  return {
    tables,
    exclude,
    captures: matcher(database, tables, matchAny(exclude)),
    withoutTriggers: matchAny(options.withoutTriggers ?? []),
    start: from === undefined ? null : parseStart(from),
    serverId,
    heartbeatMs,
    skip: new Set(skip),
  };
}
