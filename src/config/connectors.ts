import { bindPath, formatOfPath } from '../clients/files/paths.js';
import { isKafkaUrl } from '../clients/kafka/address.js';
import { isMysqlUrl } from '../clients/mysql/address.js';
import { REDIS_PORT } from '../clients/redis-address.js';
import { isRocketmqUrl } from '../clients/rocketmq/address.js';
import { isPostgresUrl, redactUrl } from '../clients/url.js';
import { RowcastError } from '../core/errors.js';
import { exactPattern } from '../core/patterns.js';
import type { Source } from '../core/source.js';
import type { TableName } from '../core/table.js';
import type { StateTarget } from '../core/target.js';
import { type BinlogOptions, binlog } from '../sources/mysql/source.js';
import type { MirrorOptions } from '../targets/mirror/mirror.js';
import type { BrokerSourceOptions, CommandSettings } from './broker-source.js';
import { kafkaSource } from './kafka.js';
import { fileOfMessages, type MessagesFileOptions } from './messages-file.js';
import { rocketmqSource } from './rocketmq.js';

// What a SOURCE or TARGET on the command line stands for.

export function isUrl(text: string): boolean {
  return /^[a-z][a-z0-9+.-]*:\/\/|^sqlite:/i.test(text);
}

export function isBrokerUrl(text: string): boolean {
  return isKafkaUrl(text) || isRocketmqUrl(text);
}

export type SourceOptions = Pick<BinlogOptions, 'from' | 'skip' | 'withoutTriggers'> &
  MessagesFileOptions &
  CommandSettings & { readonly group?: string };

export function sourceFor(location: string, given: SourceOptions): Source {
  const { onGap, isAlone, ownsGroup, from, skip, withoutTriggers, ...options } = given;
  const ofTopics = [
    { ...options, from: from as BrokerSourceOptions['from'] },
    { onGap, isAlone, ownsGroup },
  ] as const;
  if (isKafkaUrl(location)) return kafkaSource(location, ...ofTopics);
  if (isRocketmqUrl(location)) return rocketmqSource(location, ...ofTopics);
  if (isUrl(location) && !isMysqlUrl(location)) {
    throw new RowcastError(
      'config',
      `Rowcast can't read changes from ${redactUrl(location)}.`,
      "A source is mysql://user:password@host:port/database, kafka://host:port/topic, rocketmq://host:port/topic, postgres://…/database, sqlite:PATH or a file's path.",
    );
  }
  const { tables, exclude, ...ofMessages } = options;
  if (!isUrl(location) && options.format !== undefined) {
    if (from === undefined || from === 'earliest') return fileOfMessages(location, options, { onGap });
    throw new RowcastError('config', 'A file of messages is read from its start.', 'Leave --from out.');
  }
  if (Object.values(ofMessages).some((value) => value !== undefined)) {
    const remedy = isUrl(location)
      ? 'Leave out --key and their other flags: the server tells the keys and types.'
      : 'For a file of messages, name their format with --input-format.';
    throw new RowcastError('config', "Options for messages don't go with a binlog.", remedy);
  }
  return binlog(location, { tables, exclude, from, skip, withoutTriggers });
}

const REDIS = /^(redis|valkey)s?:\/\//i;
const SEARCH = /^(?:elasticsearch|opensearch)(\+https)?:\/\/((?:.*@)?[^/]*)\/?(.*)$/is;

/** What a URL with no port means. */
export function usualPortOf(url: string): number {
  const search = SEARCH.exec(url);
  if (search) return search[1] ? 443 : 9200;
  if (REDIS.test(url)) return REDIS_PORT;
  return isPostgresUrl(url) ? 5432 : 3306;
}

/** The database or index that a URL's path stands for, however it is spelled. */
export function usualPathOf(url: string, path: string): string {
  if (REDIS.test(url)) return String(Number(path));
  return SEARCH.test(url) ? path || '{table}' : path;
}

export function isFileTarget(location: string): boolean {
  return !isUrl(location) && formatOfPath(location) !== undefined;
}

/** Such a target takes one table, so a command makes one for each. */
export function takesOneTable(location: string): boolean {
  return isFileTarget(location) || REDIS.test(location) || SEARCH.test(location);
}

export type TargetOptions = Pick<MirrorOptions, 'backfill' | 'backfillRate' | 'takeOver'>;

export async function mirrorFor(location: string, options: TargetOptions): Promise<StateTarget> {
  const { mirror } = await import('../targets/mirror/mirror.js');
  return mirror(location, options);
}

/** `{table}` in a file's path or an index's name stands for the table's name. `keyOf` is called only where it must be. */
export async function tableTargetFor(
  location: string,
  table: TableName & { readonly isAlone: boolean; keyOf(): Promise<readonly string[]> },
  { takeOver, ...copying }: TargetOptions,
): Promise<StateTarget> {
  const from = exactPattern(table);
  if (isUrl(location) && (await table.keyOf()).length === 0) {
    const remedy = 'Give it a primary key, or leave it out with --exclude. For a file or a view, name one with --key.';
    throw new RowcastError('config', `${table.name} has no key.`, remedy);
  }
  if (REDIS.test(location)) {
    return (await import('../targets/cache/cache.js')).cache(location, { from, key: `${table.name}:{*}`, ...copying });
  }
  const [, tls, server, path] = SEARCH.exec(location) ?? [];
  const name = server === undefined ? location : usualPathOf(location, path);
  if (!table.isAlone && !name.includes('{table}')) {
    const remedy = 'Choose one with --tables, or put {table} in the name.';
    throw new RowcastError('config', `The source has several tables, and ${redactUrl(location)} holds one.`, remedy);
  }
  if (server === undefined) {
    const named = name.replaceAll('{table}', () => bindPath('{table}', { table: table.name }));
    return (await import('../targets/file/to-file.js')).toFile(named);
  }
  const index = name.replaceAll('{table}', () => table.name.toLowerCase());
  const { search } = await import('../targets/search/search.js');
  const port = /:\d+$/.test(server) ? '' : `:${usualPortOf(location)}`;
  return search(`http${tls ? 's' : ''}://${server}${port}`, { index, from, takeOver, ...copying });
}
