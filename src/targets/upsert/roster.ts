import { type Change, isRowChange } from '../../core/change.js';
import { changesKey, identityOf } from '../../core/identity.js';
import { type Records, type RecordWrite, readJson } from '../../core/records.js';
import { keyShape, type Table } from '../../core/table.js';
import type { TargetContext } from '../../core/target.js';
import { type PackedRow, packRow, pickColumns, type Row, unpackRow } from '../../core/values.js';
import { kindOf, short, tablePrefix } from './claim-store.js';
import type { Mapping } from './mapping.js';
import { losesRowsUnlogged, type Mappings } from './mappings.js';

/** This is a stored format. */
type Entry = readonly [stamp: string, sourceKey: PackedRow];

/** Numbers stay as they are, so that neighbouring rows are neighbours in the store. */
function nameOf(table: Table, row: Row): string {
  const identity = identityOf(table, row);
  return tablePrefix(table) + (typeof identity === 'string' ? short(identity) : identity);
}

/** An entry that was made under other keys, on either side, may stand for a row that the owner or the source still has. */
function stampOf(table: Table, { place, key, keyFrom }: Mapping): string {
  return short(place, `${key}`, `${keyFrom}`, keyShape(table)).slice(0, 8);
}

/** The source's keys of the rows that were written from tables with cascades. Only these are ours to sweep. */
export class Roster {
  private readonly kind: string;
  /** By prefix. A table that has entries stays listed when its cascade goes, or they would outlive their rows. */
  private readonly listed = new Map<string, boolean>();
  private leaving: RecordWrite[] = [];

  constructor(
    private readonly context: TargetContext & { readonly records: Records },
    private readonly mappings: Mappings,
  ) {
    this.kind = kindOf('written', context.target);
  }

  /**
   * Call before the target's commit, since a copied row that is written just before a crash may not come again.
   * Where a table `isCopied`, an update's row has its entry already.
   */
  async enter(changes: readonly Change[], isCopied: (table: Table) => boolean): Promise<void> {
    const { pipeline, records } = this.context;
    const values = new Map<string, string | null>();
    let [table, stamp, hasAll]: [Table?, string?, boolean?] = [];
    for (const change of changes) {
      if (change.op === 'truncate') {
        for (const name of values.keys()) if (name.startsWith(tablePrefix(change.table))) values.delete(name);
      }
      if (!isRowChange(change)) continue;
      if (change.table !== table) {
        table = change.table;
        const isListed = this.listed.get(tablePrefix(table)) || (await this.lists(table));
        stamp = isListed ? stampOf(table, this.mappings.known(table) as Mapping) : undefined;
        hasAll = isListed && isCopied(table);
      }
      if (stamp === undefined || (hasAll && change.op === 'update' && !changesKey(change))) continue;
      const { before, after } = change;
      if (after === null || changesKey(change)) values.set(nameOf(table, before as Row), null);
      if (after) values.set(nameOf(table, after), JSON.stringify([stamp, packRow(pickColumns(after, table.key))]));
    }
    const writes = Array.from(values, ([name, value]) => ({ pipeline, kind: this.kind, name, value }));
    const entering = writes.filter(({ value }) => value !== null);
    this.leaving = writes.filter(({ value }) => value === null);
    if (entering.length > 0) await records.write(entering);
  }

  /** Call once the target has committed. */
  async strikeOff(): Promise<void> {
    if (this.leaving.length > 0) await this.context.records.write(this.leaving.splice(0));
  }

  /** The table's keys may stand for other rows from now on. */
  async forget(table: Table): Promise<void> {
    const after = tablePrefix(table);
    if (this.listed.get(after) === false) return;
    await this.context.records.clear(this.context.pipeline, this.kind, { after, before: `${after}~` });
    this.listed.set(after, false);
  }

  async page(table: Table, after: Row | null, limit: number): Promise<Row[]> {
    const wanted = stampOf(table, await this.mappings.of(table));
    const keys: Row[] = [];
    for (let from = after ? nameOf(table, after) : tablePrefix(table); ; ) {
      const found = await this.list(table, from, limit);
      for (const { value } of found) {
        const [stamp, key] = readJson<Entry>(value);
        if (stamp === wanted) keys.push(unpackRow(key));
      }
      if (found.length < limit || keys.length >= limit) return keys.slice(0, limit);
      from = found[limit - 1].name;
    }
  }

  private async lists(table: Table): Promise<boolean> {
    const prefix = tablePrefix(table);
    const isListed =
      losesRowsUnlogged(table) || (this.listed.get(prefix) ?? (await this.list(table, prefix, 1)).length > 0);
    this.listed.set(prefix, isListed);
    return isListed;
  }

  private list(table: Table, after: string, limit: number): ReturnType<Records['list']> {
    return this.context.records.list(this.context.pipeline, this.kind, {
      after,
      before: `${tablePrefix(table)}~`,
      limit,
    });
  }
}
