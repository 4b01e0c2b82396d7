import { randomUUID } from 'node:crypto';
import type { Ddl } from '../../core/change.js';
import { shortHash } from '../../core/hash.js';
import { type Identity, identityOf } from '../../core/identity.js';
import { keyShape, perTable, type Table, type TableName, tableId } from '../../core/table.js';
import { type Json, type PackedRow, packRow, pickColumns, type Row, unpackRow } from '../../core/values.js';
import { KnownTables } from './known-tables.js';

/** Past this many keys to read again, the whole table is copied instead, which keeps the checkpoint small. */
const MOST_REREADS = 50_000;

export interface CopyProgress {
  /** Part of each copied change's id. */
  readonly id: string;
  /** Keys that the source has not are still to be removed from the target. That comes first. */
  sweep: boolean;
  sweptTo: PackedRow | null;
  /** Where each unfinished key range goes on. Null until they are planned, and empty for a sweep by itself. */
  ranges: { cursor: Json }[] | null;
  /** Some of it has been handed to the target. */
  begun: boolean;
  /** The table went stale after that, so another pass follows this one. */
  again: { readonly sweep: boolean } | null;
  /** The sweep found the target empty, so no row that it holds is out of date. */
  isFresh?: boolean;
  /** A cascade may have missed a row that was out of date, so a sweep by itself follows this pass. */
  sweepAfter?: boolean;
  rows: number;
  estimatedRows: number | null;
}

export interface TableCopy extends CopyProgress {
  table: Table;
}

export interface Rereads {
  table: Table;
  readonly keys: Map<Identity, Row>;
}

/** Part of the checkpoint. Tables are named by `tableId`. */
export interface SavedLedger {
  /** The id of every table's first copy. */
  readonly seed: string;
  /** Its target has side effects. What one of the other kind was given under that name, this one wasn't. */
  readonly hasEffects?: true;
  /** Eight characters of a hash for each table that has had its first copy. Any other table still needs one. */
  readonly known: string;
  /** Later copies that have not begun, as such hashes under their id. A backfill can make thousands due at once. */
  readonly due?: Readonly<Record<string, string>>;
  readonly copies: readonly (readonly [table: string, progress: CopyProgress])[];
  readonly rereads: readonly (readonly [table: string, keys: readonly PackedRow[]])[];
  /** Tables with dead letters. Those are in the state store, which a checkpoint in the target may outlive. */
  readonly refused?: readonly string[];
}

export const idOf = perTable(tableId);
const hashOf = perTable((table) => shortHash(idOf(table), 8, 'base64url'));
const hashesIn = (text = ''): string[] => text.match(/.{8}/g) ?? [];

/** Whether a key that was noted before a statement still names the same row after it. */
export function keepsKeys({ previous, next }: Ddl): boolean {
  return previous !== null && next !== null && idOf(previous) === idOf(next) && keyShape(previous) === keyShape(next);
}

/** A target can work out a cascade through a table only once it has that table. */
function parentsFirst(tables: ReadonlyMap<string, Table>): Table[] {
  const seen = new Set<Table>();
  const ordered: Table[] = [];
  const visit = (table: Table | undefined): void => {
    if (table === undefined || seen.has(table)) return;
    seen.add(table);
    for (const { parent } of table.foreignKeys) visit(tables.get(tableId(parent)));
    ordered.push(table);
  };
  for (const table of tables.values()) visit(table);
  return ordered;
}

export interface LedgerOptions {
  readonly backfill: boolean;
  /** The target holds rows, which a copy must sweep. */
  readonly holdsState: boolean;
  /** False for a table that is never copied. */
  holds?(table: Table): boolean;
}

/** What one target is still owed: tables to copy and keys to read again. It is saved with the target's position. */
export class Ledger {
  /** The wanted tables, as they are at the target's position. */
  readonly tables: Map<string, Table>;
  readonly copies = new Map<string, TableCopy>();
  readonly rereads = new Map<string, Rereads>();
  /** Rises with every change. Serializing at each step would take time with the square of the tables. */
  revision = 0;
  private readonly seed: string;
  /** Shared by the copies that become due together. It changes whenever one ends, so no table has it twice. */
  private nextId: string = randomUUID();
  private readonly known = new KnownTables();
  private names: TableName[] | null = null;
  private refused: readonly string[] = [];
  private json: string | null = null;

  constructor(
    tables: readonly Table[],
    stored: SavedLedger | null,
    private readonly options: LedgerOptions,
  ) {
    const saved = !stored?.hasEffects === options.holdsState ? stored : null;
    this.tables = new Map(tables.map((table) => [idOf(table), table]));
    this.seed = saved?.seed ?? randomUUID();
    const known = new Set(hashesIn(saved?.known));
    const due = new Map(Object.entries(saved?.due ?? {}).flatMap(([id, all]) => hashesIn(all).map((one) => [one, id])));
    const copies = new Map(saved?.copies);
    const rereads = new Map(saved?.rereads);
    for (const table of parentsFirst(this.tables)) {
      const progress = copies.get(idOf(table));
      if (progress) this.copies.set(idOf(table), { ...progress, table });
      else if (due.has(hashOf(table))) this.begin(table, true, due.get(hashOf(table)));
      else if (options.backfill && !known.has(hashOf(table))) this.begin(table, true, this.seed);
      this.remember(table);
      for (const key of rereads.get(idOf(table)) ?? []) this.addReread(table, unpackRow(key));
    }
  }

  get isEmpty(): boolean {
    return this.copies.size === 0 && this.rereads.size === 0;
  }

  /** The same array until DDL comes. */
  get tableNames(): readonly TableName[] {
    this.names ??= [...this.tables.values()];
    return this.names;
  }

  owes(id: string): boolean {
    return this.copies.has(id) || this.rereads.has(id);
  }

  isCurrent(copy: TableCopy): boolean {
    return this.copies.get(idOf(copy.table)) === copy;
  }

  /** Call after changing a copy's progress. */
  touch(): void {
    this.json = null;
    this.revision++;
  }

  /** Marks coalesce: a pass that is under way is finished, and then one more is made. */
  markStale(table: Table, sweep: boolean): void {
    const copy = this.copies.get(idOf(table));
    if (copy === undefined) this.begin(table, sweep);
    else if (copy.begun) copy.again = { sweep: sweep || (copy.again?.sweep ?? false) };
    else copy.sweep ||= sweep && this.options.holdsState;
    if (copy) copy.isFresh = false;
    this.touch();
  }

  /** A target finds a cascade's rows by the values that it holds, which a copy may have yet to bring up to date. */
  noteCascade(table: Table): void {
    const copy = this.copies.get(idOf(table));
    if (copy === undefined || !this.options.holdsState || table.key.length === 0) return;
    const isSweepAhead = copy.sweep && copy.sweptTo === null;
    if (copy.isFresh || copy.sweepAfter || isSweepAhead || copy.ranges?.length === 0) return;
    copy.sweepAfter = true;
    this.touch();
  }

  noteRefused(tableIds: readonly string[]): void {
    if (tableIds.join() === this.refused.join()) return;
    this.refused = tableIds;
    this.touch();
  }

  /** Lets the other tables go first. */
  defer(copy: TableCopy): void {
    if (!this.isCurrent(copy)) return;
    this.copies.delete(idOf(copy.table));
    this.copies.set(idOf(copy.table), copy);
  }

  finish(copy: TableCopy): void {
    this.endCopy(copy.table);
    if (copy.again) this.begin(copy.table, copy.again.sweep || !!copy.sweepAfter);
    else if (copy.sweepAfter) {
      const sweep = { sweep: true, sweptTo: null, sweepAfter: false, ranges: [], begun: true };
      this.copies.set(idOf(copy.table), { ...copy, ...sweep });
    }
    this.touch();
  }

  /** False when the whole table must be copied instead. */
  addReread(table: Table, row: Row): boolean {
    const id = idOf(table);
    const rereads = this.rereads.get(id) ?? { table, keys: new Map() };
    this.touch();
    if (table.key.length === 0 || rereads.keys.size >= MOST_REREADS) {
      this.rereads.delete(id);
      return false;
    }
    rereads.keys.set(identityOf(table, row), pickColumns(row, table.key));
    this.rereads.set(id, rereads);
    return true;
  }

  /** A key that was noted again since it was read stays, and its table waits behind the others. */
  settleRereads(table: Table, read: readonly (readonly [Identity, Row])[]): void {
    const rereads = this.rereads.get(idOf(table));
    if (rereads === undefined) return;
    for (const [identity, key] of read) if (rereads.keys.get(identity) === key) rereads.keys.delete(identity);
    this.rereads.delete(idOf(table));
    if (rereads.keys.size > 0) this.rereads.set(idOf(table), rereads);
    this.touch();
  }

  /** Nothing is owed for a table that was emptied or dropped. */
  clear(table: Table): void {
    this.endCopy(table);
    this.rereads.delete(idOf(table));
    this.touch();
  }

  /** Takes all of one statement's changes at once, because names may swap. */
  followDdl(statement: readonly Ddl[], wants: (table: Table) => boolean): void {
    const owed = statement.map(({ previous }) => previous !== null && this.owes(idOf(previous)));
    for (const ddl of statement) {
      if (ddl.previous === null) continue;
      this.tables.delete(idOf(ddl.previous));
      const stays = ddl.next !== null && idOf(ddl.next) === idOf(ddl.previous);
      if (!stays) this.known.delete(hashOf(ddl.previous));
      if (!keepsKeys(ddl) || ddl.previous.key.length === 0) this.clear(ddl.previous);
    }
    statement.forEach(({ previous, next }, index) => {
      if (next === null || !wants(next)) return;
      this.tables.set(idOf(next), next);
      for (const entry of [this.copies.get(idOf(next)), this.rereads.get(idOf(next))]) if (entry) entry.table = next;
      const cameFromOutside = previous !== null && !wants(previous) && this.options.holdsState;
      if (cameFromOutside || (owed[index] && !this.owes(idOf(next)))) this.begin(next, true);
      this.remember(next);
    });
    this.names = null;
    this.touch();
  }

  /** A `SavedLedger`. What is long and changes least comes first, and the copy that begins next is the last one due. */
  serialize(): string {
    if (this.json !== null) return this.json;
    const due: Record<string, string> = {};
    const copies: [string, CopyProgress][] = [];
    for (const copy of this.copies.values()) {
      if (copy.id === this.seed && !copy.begun) continue;
      if (copy.begun || copy.sweep !== this.options.holdsState) {
        const { table, ...progress } = copy;
        copies.push([idOf(table), progress]);
      } else due[copy.id] = hashOf(copy.table) + (due[copy.id] ?? '');
    }
    const saved: Omit<SavedLedger, 'known'> = {
      seed: this.seed,
      ...(!this.options.holdsState && { hasEffects: true }),
      ...(Object.keys(due).length > 0 && { due }),
      copies,
      rereads: [...this.rereads].map(([id, { keys }]) => [id, Array.from(keys.values(), packRow)]),
      ...(this.refused.length > 0 && { refused: this.refused }),
    };
    // The hashes need no escapes.
    this.json = `{"known":"${this.known.text}",${JSON.stringify(saved).slice(1)}`;
    return this.json;
  }

  private endCopy(table: Table): void {
    if (this.copies.delete(idOf(table))) this.nextId = randomUUID();
    this.remember(table);
  }

  /** Counts a table as known, unless it still waits for its first copy. */
  private remember(table: Table): void {
    const id = idOf(table);
    if (!this.options.backfill || !this.tables.has(id)) return;
    const copy = this.copies.get(id);
    if (copy?.id !== this.seed || copy.begun) this.known.add(hashOf(table));
  }

  private begin(table: Table, sweep: boolean, id: string = this.nextId): void {
    if (this.options.holds?.(table) === false) return;
    this.copies.set(idOf(table), {
      table,
      id,
      sweep: sweep && this.options.holdsState,
      sweptTo: null,
      ranges: null,
      begun: false,
      again: null,
      rows: 0,
      estimatedRows: null,
    });
  }
}
