import type { RowChange } from '../../core/change.js';
import { isRowcastError } from '../../core/errors.js';
import { changesKey } from '../../core/identity.js';
import type { Records } from '../../core/records.js';
import type { Snapshots } from '../../core/source.js';
import type { Table } from '../../core/table.js';
import type { Rejection, TargetContext } from '../../core/target.js';
import { type PackedRow, packRow, type Row, unpackRow } from '../../core/values.js';
import { type Claimant, claimantOf, keyName, kindOf, Lists, tablePrefix } from './claim-store.js';
import type { Mapping } from './mapping.js';
import type { Mappings } from './mappings.js';
import { addDelete, addPut, keyIn, type Step, step } from './steps.js';

/** A key of the target, with its name in the store. */
type NamedKey = readonly [name: string, key: PackedRow];

/** A change, with the source's row and the target's key on either side of it. */
interface Claim {
  readonly change: RowChange;
  readonly mapping: Mapping;
  readonly was: Claimant;
  readonly is: Claimant;
  readonly before: NamedKey | null;
  readonly after: NamedKey | null;
}

function namedKey(mapping: Mapping, row: Row | null): NamedKey | null {
  const key = row && keyIn(mapping, row);
  return key && [keyName(mapping, key), packRow(key)];
}

/**
 * For one write of a stream in which several rows of the source may give one key of the target. The first to come holds
 * the key, and the others are refused until it leaves. Both sides are remembered: a change need not say which key its
 * row has in the target, since its image may be partial, or the change before it may have been refused.
 */
export class Claims {
  /** Rows that have come to hold a key, and must be read again to be written. */
  readonly heirs: { table: Table; key: Row }[] = [];
  /** The keys that each row holds, waits for, or has left behind in the target. */
  private readonly keys: Lists<NamedKey>;
  /** The rows that have each key. The first holds it. */
  private readonly rows: Lists<Claimant>;
  private readonly claims = new Map<RowChange, Claim>();
  private readonly waiting = new Map<string, Claim>();
  private readonly freed: Claim[] = [];

  constructor(
    private readonly context: TargetContext & { readonly records: Records },
    private readonly mappings: Mappings,
    /** A row that isn't remembered is not in the target. */
    private readonly knowsAll: boolean,
  ) {
    const { records, pipeline, target } = context;
    this.keys = new Lists(records, pipeline, kindOf('keys', target));
    this.rows = new Lists(records, pipeline, kindOf('rows', target));
  }

  get refused(): Rejection[] {
    return Array.from(this.waiting.values(), ({ change, mapping }) => ({
      change,
      error: `Another row of the source has the same ${mapping.key.join(' and ')} in ${mapping.place}, and only that counts. This one is written when one of them changes it or goes.`,
    }));
  }

  /** Reads all that `addSteps` needs for these changes. */
  async load(changes: readonly (readonly [RowChange, Mapping])[]): Promise<void> {
    for (const [change, mapping] of changes) {
      const is = claimantOf(change.table, mapping, change.after ?? change.before);
      const was = changesKey(change) ? claimantOf(change.table, mapping, change.before) : is;
      const [before, after] = [namedKey(mapping, change.before), namedKey(mapping, change.after)];
      this.claims.set(change, { change, mapping, was, is, before, after });
    }
    const claims = [...this.claims.values()];
    const changing = new Set(claims.flatMap(({ was, is }) => [was[0], is[0]]));
    await this.keys.load(changing);
    const touched = claims.flatMap(({ was, is, before, after }) => [
      before,
      after,
      ...this.keys.get(was[0]),
      ...this.keys.get(is[0]),
    ]);
    const names = new Set(touched.flatMap((key) => key?.[0] ?? []));
    await this.rows.load(names);
    if (this.context.snapshots?.match) await this.dropVanished(names, changing);
    // A copied row that is written just before a crash may not come again, and its delete must still find it.
    for (const { change, is, after } of claims) {
      if (change.origin.snapshot && after && this.keys.get(is[0]).length === 0) this.note(is, [after]);
    }
    await this.save();
  }

  has(change: RowChange): boolean {
    return this.claims.has(change);
  }

  /** A change of this write that was refused, and whose key has become free. Its steps are to be added next. */
  takeFreed(): RowChange | undefined {
    const claim = this.freed.shift();
    if (claim) this.claims.set(claim.change, { ...claim, was: claim.is });
    return claim?.change;
  }

  /** As `addSteps` for other changes. */
  addSteps(steps: Step[], change: RowChange): boolean {
    const claim = this.claims.get(change) as Claim;
    const { mapping, was, is, after } = claim;
    this.waiting.delete(was[0]);
    const had = was === is ? this.keysOf(claim) : this.rename(claim);
    if (change.op === 'delete') {
      // It throws for a key that is left out. A row that was read again in vain has a logged delete too.
      if (had.length === 0 && !this.knowsAll && !change.origin.snapshot) addDelete(steps, change, mapping);
      this.note(was, []);
      for (const key of had) this.leave(steps, claim, key, null);
      return true;
    }
    if (after === null) {
      const isUnfit = mapping.keyFrom.every((name) => change.after[name] !== undefined);
      if (isUnfit)
        this.note(
          is,
          had.filter((key) => this.withdraw(is, key)),
        );
      return addPut(steps, change, mapping);
    }

    const [name] = after;
    const rivals = this.rows.get(name);
    if (!rivals.some(([other]) => other === is[0])) this.rows.set(name, [...rivals, is]);
    const others = had.filter(([other]) => other !== name);
    // The row that it takes over may have another's values in the columns that the change leaves out.
    const isNewThere = others.length > 0 || rivals[0]?.[0] !== is[0];
    const mustRead = isNewThere && change.origin.images !== 'full' && this.context.snapshots !== null;
    if (this.rows.get(name)[0][0] !== is[0]) {
      if (!mustRead) this.waiting.set(is[0], claim);
      this.note(is, [...others.filter((key) => this.withdraw(is, key)), after]);
      return !mustRead;
    }
    this.note(is, [after]);
    for (const key of others) this.leave(steps, claim, key, rivals.length === 0 ? after : null);
    return addPut(steps, change, mapping) && !mustRead;
  }

  /** The table's keys may stand for other rows from now on. */
  forget(table: Table): void {
    this.keys.empty(tablePrefix(table));
    if (!this.context.snapshots?.match) this.rows.empty('');
  }

  /** Call once the target has committed. After a crash before it, the same changes meet the same claims. */
  async save(): Promise<void> {
    const writes = [...(await this.keys.flush()), ...(await this.rows.flush())];
    if (writes.length > 0) await this.context.records.write(writes);
  }

  private note([name]: Claimant, keys: readonly NamedKey[]): void {
    this.keys.set(name, keys);
  }

  private keysOf({ was, before, after }: Claim): readonly NamedKey[] {
    const known = this.keys.get(was[0]);
    // In a group, another process may have had the row meanwhile.
    const isTrusted = this.context.grouped ? known.some(([name]) => name === (before ?? after)?.[0]) : known.length > 0;
    return isTrusted ? known : before ? [before] : [];
  }

  /** Gives the row's keys, and those of any row that had its new name and vanished unlogged. */
  private rename(claim: Claim): readonly NamedKey[] {
    const { was, is } = claim;
    const own = this.keysOf(claim);
    const left = this.context.grouped ? [] : this.keys.get(is[0]);
    const had = [...own, ...left.filter(([name]) => !own.some(([other]) => other === name))];
    for (const [name] of had) {
      this.rows.set(
        name,
        this.rows.get(name).map((row) => (row[0] === was[0] ? is : row)),
      );
    }
    this.note(was, []);
    this.note(is, had);
    return had;
  }

  /** The target's row moves or goes, unless another row has its key too. */
  private leave(steps: Step[], { change, mapping, is }: Claim, key: NamedKey, to: NamedKey | null): void {
    if (!this.withdraw(is, key)) return;
    if (to) steps.push(step('move', change, mapping, unpackRow(to[1]), unpackRow(key[1])));
    else if (mapping.deletes) steps.push(step('delete', change, mapping, unpackRow(key[1])));
  }

  /** True when no row has the key any more. Otherwise the first of them is written. */
  private withdraw([own]: Claimant, [name]: NamedKey): boolean {
    const rest = this.rows.get(name).filter(([other]) => other !== own);
    this.rows.set(name, rest);
    if (rest.length === 0) return true;
    const [heir, id, key] = rest[0];
    const [atHand, table] = [this.waiting.get(heir), this.mappings.tableOf(id)];
    if (atHand?.after?.[0] === name) this.freed.push(atHand);
    else if (table) this.heirs.push({ table, key: unpackRow(key) });
    return false;
  }

  /** Rows may go unlogged, as in a cascade, so the source is asked about those that stand in another's way. */
  private async dropVanished(names: ReadonlySet<string>, changing: ReadonlySet<string>): Promise<void> {
    const byTable = new Map<string, [name: string, row: Claimant][]>();
    for (const name of names) {
      for (const row of this.rows.get(name).filter(([own]) => !changing.has(own))) {
        if (byTable.get(row[1])?.push([name, row]) === undefined) byTable.set(row[1], [[name, row]]);
      }
    }
    for (const [id, asked] of byTable) {
      const now = await this.keysNow(
        this.mappings.tableOf(id),
        asked.map(([, [, , key]]) => unpackRow(key)),
      );
      for (const [at, [name, row]] of asked.entries()) {
        if (now[at] === `${row[0]} ${name}`) continue;
        this.rows.set(
          name,
          this.rows.get(name).filter((other) => other !== row),
        );
      }
    }
  }

  /** For each key that the table still has, the names of its row and of the key that this gives. */
  private async keysNow(table: Table | undefined, keys: readonly Row[]): Promise<(string | undefined)[]> {
    if (table === undefined || table.key.length === 0) return [];
    const mapping = await this.mappings.of(table);
    const columns = table.columns.filter(({ name }) => table.key.includes(name) || mapping.keyFrom.includes(name));
    const values = keys.map((key) => table.key.map((name) => key[name] ?? null));
    const snapshots = this.context.snapshots as Required<Snapshots>;
    const found = await snapshots.match({ ...table, columns }, table.key, values, Infinity).catch((error) => {
      if (!isRowcastError(error, 'rejected')) throw error;
    });
    return (found?.groups ?? []).map(
      ([row]) => row && `${claimantOf(table, mapping, row)[0]} ${namedKey(mapping, row)?.[0]}`,
    );
  }
}
