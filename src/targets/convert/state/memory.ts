import { hash } from 'node:crypto';
import { RowcastError } from '../../../core/errors.js';
import { shortHash } from '../../../core/hash.js';
import { identityOf } from '../../../core/identity.js';
import { type Records, type RecordWrite, readJson } from '../../../core/records.js';
import { perTable, type Table, tableId } from '../../../core/table.js';
import type { Row } from '../../../core/values.js';
import { type Codec, type Listed, Shelf } from './shelf.js';

// Which source row made which converted rows. A convertor may be asked only what a row becomes now, so nothing else
// can tell what to take back when the row changes or goes. A row's record is lines of text, and no id, key or row
// has a line end or a tab in it. All of this is a stored format.

const VERSION = 1;
const LONGEST_PLAIN_KEY = 100;
/** They part a record, or have no spelling in UTF-8. */
const UNFIT = /[\t\n\p{Cs}]/u;

export interface Address {
  readonly pipeline: string;
  readonly target: string;
}

export interface Head {
  readonly version: number;
  /** Of the convertors that all rows have been through, or are on their way through. */
  readonly revision: string;
  /** The key of each model's table, by the table's id. */
  readonly keys: Readonly<Record<string, readonly string[]>>;
}

/** Keys and rows are as kept-rows.ts spells them. */
export class SourceRecord {
  constructor(
    readonly key: string,
    readonly outputIds: readonly string[],
  ) {}
}

/** A source row, and the row that it made. */
export class Owner {
  constructor(
    readonly id: string,
    readonly row: string,
  ) {}
}

/**
 * The target has the last owner's row, if the write went through and its table is still of that edition. With no owner,
 * it is being deleted.
 */
export class OutputRecord {
  constructor(
    readonly key: string,
    readonly owners: readonly Owner[],
    readonly write: string,
    readonly edition: string | undefined,
  ) {}
}

const SOURCES: Codec<SourceRecord> = {
  read(text: string): SourceRecord {
    const lines = text.split('\n');
    return new SourceRecord(lines[0], lines.slice(1));
  },
  write: ({ key, outputIds }: SourceRecord): string => `${key}\n${outputIds.join('\n')}`,
};

const OUTPUTS: Codec<OutputRecord> = {
  read(text: string): OutputRecord {
    const lines = text.split('\n');
    const owners: Owner[] = [];
    for (let at = 3; at < lines.length; at += 2) owners.push(new Owner(lines[at], lines[at + 1]));
    return new OutputRecord(lines[0], owners, lines[1], lines[2] === '' ? undefined : JSON.parse(lines[2]));
  },
  write({ key, write, edition, owners }: OutputRecord): string {
    let text = `${key}\n${write}\n${edition === undefined ? '' : JSON.stringify(edition)}`;
    for (const { id, row } of owners) text += `\n${id}\n${row}`;
    return text;
  },
};

/** Stands for the write of a row that the target refused. */
export const REFUSED = '!';

export const tagOf = (text: string): string => shortHash(text, 12, 'base64url');

const prefixOf = perTable((table) => tagOf(tableId(table)));

export function idOf(table: Table, row: Row): string {
  const identity = identityOf(table, row);
  const isPlain = typeof identity !== 'string' || (identity.length <= LONGEST_PLAIN_KEY && !UNFIT.test(identity));
  return prefixOf(table) + (isPlain ? `:${identity}` : `#${hash('sha256', identity, 'base64url')}`);
}

export function isIdIn(table: Table, id: string): boolean {
  return id.startsWith(prefixOf(table));
}

export class Memory {
  readonly sources: Shelf<SourceRecord>;
  readonly outputs: Shelf<OutputRecord>;
  private readonly pipeline: string;
  private readonly kinds: Readonly<Record<'head' | 'write', string>>;

  /** `isShared` says that other shards or consumers write to it too. */
  constructor(
    readonly records: Records,
    readonly address: Address,
    isShared = false,
  ) {
    this.pipeline = address.pipeline;
    // A job's shards have one memory, so that their number may change.
    const kind = (part: string): string => `converted-${part}:${tagOf(address.target.split('/')[0])}`;
    this.kinds = { head: kind('head'), write: kind('write') };
    this.sources = new Shelf(records, this.pipeline, kind('source'), SOURCES, isShared);
    this.outputs = new Shelf(records, this.pipeline, kind('output'), OUTPUTS, isShared);
  }

  async head(): Promise<Head | null> {
    const value = await this.records.get({ pipeline: this.pipeline, kind: this.kinds.head, name: 'head' });
    const head = value && readJson<Head>(value);
    if (head === null || head.version === VERSION) return head;
    throw new RowcastError('fatal', 'The state of a convertor was written by a newer Rowcast.', 'Upgrade this one.');
  }

  async saveHead(head: Omit<Head, 'version'>): Promise<void> {
    const value = JSON.stringify({ version: VERSION, ...head });
    await this.records.write([{ pipeline: this.pipeline, kind: this.kinds.head, name: 'head', value }]);
  }

  /** Writes that were begun, and may or may not have reached the target. */
  async unfinishedWrites(): Promise<Set<string>> {
    return new Set([REFUSED, ...(await this.records.list(this.pipeline, this.kinds.write)).map(({ name }) => name)]);
  }

  noteWrite(name: string, state: 'begun' | 'finished'): RecordWrite {
    return { pipeline: this.pipeline, kind: this.kinds.write, name, value: state === 'begun' ? '' : null };
  }

  /** Those of the converted rows that some source row makes. */
  async owned(ids: readonly string[]): Promise<string[]> {
    const { found } = await this.outputs.take(ids);
    return [...found].filter(([, { owners }]) => owners.length > 0).map(([id]) => id);
  }

  async hasOutputs(table: Table): Promise<boolean> {
    return (await this.outputs.page(prefixOf(table), null, 1)).length > 0;
  }

  /** A source table's rows. */
  page(table: Table, cursor: string | null, limit: number): Promise<Listed<SourceRecord>[]> {
    return this.sources.page(prefixOf(table), cursor, limit);
  }
}
