import { spellName } from '../../clients/broker.js';
import { smallPositive } from '../../core/digits.js';
import { RowcastError } from '../../core/errors.js';
import { type Identity, identityOf } from '../../core/identity.js';
import { matchAny } from '../../core/patterns.js';
import { qualifiedName, type Table, type TableName } from '../../core/table.js';
import type { Row } from '../../core/values.js';

/** Where changes go. */
export interface Routing {
  /** Asked once for a table shape. None drops its changes. */
  topics(table: Table): readonly string[];
  /** Asked once for a table shape and topic. The row is the new one, or the old one of a delete. */
  partitioner(table: Table, topic: string, partitions: number): (row: Row) => number;
  /** For DDL, truncates and stale marks. */
  statementPartitions(topic: string, partitions: number): readonly number[];
  /** Whether an update that changes the key is sent as a delete and an insert. */
  readonly splitsKeyChanges: boolean;
  /** Whether messages have the key that their format gives them. */
  readonly keyed: boolean;
}

/** A name in which `{database}` and `{table}` are filled in; such names by table pattern; or a function. */
export type TopicRule = string | Readonly<Record<string, string>> | ((table: TableName) => string);

const FNV_PRIME = 0x01000193;
const digits = new Uint8Array(10);

/** FNV-1a over its text's UTF-16 units, then mixed so that neighbouring keys spread. Changing it would reorder keys in topics. */
export function hashOf(key: Identity): number {
  let hash = 0x811c9dc5 | 0;
  // Making a number's text would take longer than all the rest.
  const whole = typeof key === 'bigint' ? smallPositive(key) : typeof key === 'number' && key === (key | 0) ? key : 0;
  if (whole > 0) {
    let count = 0;
    for (let rest = whole | 0; rest > 0; rest = (rest / 10) | 0) digits[count++] = 0x30 + (rest % 10);
    while (count > 0) hash = Math.imul(hash ^ digits[--count], FNV_PRIME);
  } else {
    const text = `${key}`;
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), FNV_PRIME);
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return (hash ^ (hash >>> 13)) >>> 1;
}

function topicsBy(rule: TopicRule): (table: TableName) => string | undefined {
  if (typeof rule === 'function') return ({ database, name }) => rule({ database, name });
  const rules = Object.entries(typeof rule === 'string' ? { '*': rule } : rule).map(([pattern, template]) => ({
    matches: matchAny([pattern]),
    template,
  }));
  return (table) =>
    rules
      .find(({ matches }) => matches(table))
      ?.template.replace(/\{(database|table)\}/g, (_, part) =>
        spellName(part === 'table' ? table.name : table.database),
      );
}

/** Each row goes by its key. A table without one keeps to one partition, so that its rows stay in order. */
export function routingByKey(rule: TopicRule): Routing {
  const topicOf = topicsBy(rule);
  return {
    topics(table) {
      const topic = topicOf(table);
      if (typeof topic === 'string' && topic !== '') return [topic];
      const remedy = "Add a rule for it or for '*', or leave the table out with `exclude`.";
      throw new RowcastError('config', `publish(): "topic" names none for ${qualifiedName(table)}.`, remedy);
    },
    partitioner(table, _topic, partitions) {
      const fixed = hashOf(qualifiedName(table)) % partitions;
      if (partitions === 1 || table.key.length === 0) return () => fixed;
      return (row) => hashOf(identityOf(table, row)) % partitions;
    },
    statementPartitions: () => [0],
    splitsKeyChanges: true,
    keyed: true,
  };
}
