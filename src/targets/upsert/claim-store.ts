import { identityOf } from '../../core/identity.js';
import { type Records, type RecordWrite, readJson, recordName } from '../../core/records.js';
import { perTable, type Table, tableId } from '../../core/table.js';
import { type PackedRow, packRow, pickColumns, type Row } from '../../core/values.js';
import type { Mapping } from './mapping.js';

/** A row of the source. This is a stored format. */
export type Claimant = readonly [name: string, tableId: string, key: PackedRow];

/** What a stream remembers of its rows. */
export const KINDS = ['keys', 'rows', 'twins', 'written'] as const;

export const kindOf = (kind: (typeof KINDS)[number], target: string): string => `upsert-${kind}:${recordName(target)}`;

/** Stored lists by name, as one write reads and changes them. */
export class Lists<Item> {
  private readonly lists = new Map<string, readonly Item[]>();
  private readonly changed = new Set<string>();
  private readonly emptied: string[] = [];

  constructor(
    private readonly records: Records,
    private readonly pipeline: string,
    private readonly kind: string,
  ) {}

  async load(names: Iterable<string>): Promise<void> {
    for (const { name, value } of await this.records.getMany(this.pipeline, this.kind, [...new Set(names)])) {
      this.lists.set(name, readJson<Item[]>(value));
    }
  }

  get(name: string): readonly Item[] {
    return this.lists.get(name) ?? [];
  }

  set(name: string, list: readonly Item[]): void {
    if (JSON.stringify(list) === JSON.stringify(this.get(name))) return;
    this.lists.set(name, list);
    this.changed.add(name);
  }

  /** Empties all whose names begin so. */
  empty(prefix: string): void {
    for (const name of this.lists.keys()) if (name.startsWith(prefix)) this.lists.delete(name);
    this.emptied.push(prefix);
  }

  /** Removes what was emptied, and gives the writes for the rest. */
  async flush(): Promise<RecordWrite[]> {
    const { pipeline, kind } = this;
    for (const after of this.emptied.splice(0))
      await this.records.clear(pipeline, kind, { after, before: `${after}~` });
    const changed = [...this.changed];
    this.changed.clear();
    return changed.map((name) => {
      const list = this.get(name);
      return { pipeline, kind, name, value: list.length === 0 ? null : JSON.stringify(list) };
    });
  }
}

/** 132 bits of a hash. */
export const short = (...parts: string[]): string => recordName(...parts).slice(0, 22);

const prefixes = new WeakMap<Mapping, string>();

export const tablePrefix = perTable((table) => short(tableId(table)).slice(0, 8));

/** Names that were made under other keys, on either side, mean nothing now. */
function rowsPrefix(table: Table, mapping: Mapping): string {
  const known =
    prefixes.get(mapping) ?? tablePrefix(table) + short(mapping.place, `${mapping.key}`, `${table.key}`).slice(0, 8);
  prefixes.set(mapping, known);
  return known;
}

export function claimantOf(table: Table, mapping: Mapping, row: Row): Claimant {
  const name = rowsPrefix(table, mapping) + short(`${identityOf(table, row)}`);
  return [name, tableId(table), packRow(pickColumns(row, table.key))];
}

export function keyName(mapping: Mapping, key: Row): string {
  return short(mapping.place, `${mapping.key}`, `${mapping.identityOf(key)}`);
}
