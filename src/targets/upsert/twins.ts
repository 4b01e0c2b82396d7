import { type Change, isRowChange, type RowChange, rowChange } from '../../core/change.js';
import { isRowcastError } from '../../core/errors.js';
import type { Records } from '../../core/records.js';
import type { Snapshots } from '../../core/source.js';
import type { Table } from '../../core/table.js';
import type { TargetContext } from '../../core/target.js';
import { type Row, sameValue } from '../../core/values.js';
import { keyName, kindOf, Lists, tablePrefix } from './claim-store.js';
import type { Mapping } from './mapping.js';
import type { Mappings } from './mappings.js';
import { keyIn } from './steps.js';

const MOST_TWIN_BYTES = 8 * 1024 * 1024;

/**
 * Rows without a key can't be told apart, so only how often a key of the target was given is remembered: once, or
 * more. When a row leaves one of the latter, the source is asked whether another still has it.
 */
export class Twins {
  /** Tables that couldn't be asked, as after an ALTER that is yet to come. A copy puts their rows back. */
  readonly unread = new Set<Table>();
  private readonly arrivals: Lists<'once' | 'more'>;

  constructor(
    private readonly context: TargetContext & { readonly records: Records; readonly snapshots: Snapshots },
    private readonly mappings: Mappings,
  ) {
    this.arrivals = new Lists(context.records, context.pipeline, kindOf('twins', context.target));
  }

  /** The changes, with a row that stays in place of each one that would take its key away. */
  async spare(changes: readonly Change[]): Promise<readonly Change[]> {
    const keyless = changes.filter(({ table }) => table.key.length === 0);
    if (keyless.length === 0) return changes;
    const names = keyless.map((change) => (isRowChange(change) ? this.namesOf(change) : []));
    await this.arrivals.load(names.flat().filter((name) => name !== null));
    const replaced = new Map<Change, Change[]>();
    for (const [at, change] of keyless.entries()) {
      if (change.op === 'truncate') this.arrivals.empty(tablePrefix(change.table));
      const [from, to] = names[at];
      if (!isRowChange(change) || from === to) continue;
      if (to) this.arrivals.set(to, [this.arrivals.get(to).length === 0 ? 'once' : 'more']);
      if (!from) continue;
      const twin = this.arrivals.get(from)[0] === 'more' ? await this.twinOf(change) : undefined;
      if (twin === undefined) this.arrivals.set(from, []);
      else {
        const rows = change.after ? [twin, change.after] : [twin];
        replaced.set(
          change,
          rows.map((row) => rowChange(change.table, null, row, change.origin, change.index)),
        );
      }
    }
    return changes.flatMap((change) => replaced.get(change) ?? change);
  }

  /** Call once the target has committed. */
  async save(): Promise<void> {
    const writes = await this.arrivals.flush();
    if (writes.length > 0) await this.context.records.write(writes);
  }

  private namesOf({ table, before, after }: RowChange): (string | null)[] {
    const mapping = this.mappings.known(table) as Mapping;
    const prefix = tablePrefix(table);
    return [before, after].map((row) => {
      const key = row && keyIn(mapping, row);
      return key && prefix + keyName(mapping, key);
    });
  }

  private async twinOf({ table, before }: RowChange): Promise<Row | undefined> {
    const { keyFrom } = this.mappings.known(table) as Mapping;
    const values = keyFrom.map((name) => (before as Row)[name]);
    try {
      const found = await this.context.snapshots.match?.(table, keyFrom, [values], MOST_TWIN_BYTES);
      if (found) return found.groups[0].find((row) => keyFrom.every((name, at) => sameValue(row[name], values[at])));
    } catch (error) {
      if (!isRowcastError(error, 'rejected')) throw error;
    }
    this.unread.add(table);
    return undefined;
  }
}
