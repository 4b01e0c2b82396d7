import type { Dialect, Rename } from '../../clients/tables/dialect.js';
import { randomToken } from '../../clients/tables/names.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import { RowcastError } from '../../core/errors.js';
import { qualifiedName, type Table, tableId } from '../../core/table.js';
import { adopt, checkUnused } from './adoption.js';
import { lineageAfter, type Move } from './moves.js';
import type { Records, Registry, SourceRecord, TableRecord } from './registry.js';
import {
  asideName,
  changesNothing,
  followsExactly,
  leavesRows,
  matchingByMove,
  matchingByName,
  mergesExactly,
  type Reshaping,
  reshape,
} from './reshape.js';
import type { Rules } from './rules.js';
import { fingerprint, isMerged, isOwnColumn, type Shape, Shaper, SOURCE_COLUMN, withSharedLists } from './shape.js';
import { altering, dropping, type Work } from './work.js';

interface Arrival {
  readonly move: Move;
  readonly table: Table;
  readonly source: SourceRecord;
  readonly merged: boolean;
  /** The table that its rows are in, if they can stay in it. */
  readonly home: TableRecord | undefined;
}

export interface Setting {
  readonly store: TableStore;
  readonly registry: Registry;
  readonly rules: Rules;
  /** At least those of the tables that the moves leave or go to. */
  readonly records: Records;
  /** Those of these tables that the target has. */
  readonly present: readonly string[];
  readonly grouped: boolean;
  /** By id, the wanted source tables that arrive or that the records name, as they are after the moves. */
  readonly tables: ReadonlyMap<string, Table>;
}

const sameTable = (left: { database: string; name: string }, right: typeof left): boolean =>
  left.database === right.database && left.name === right.name;

/** What the target must do to follow some moves. Making one changes nothing. */
export class Plan {
  /** As they will be. */
  readonly records: Map<string, TableRecord>;
  /** Ids of source tables whose rows the work doesn't leave right. */
  readonly copies = new Set<string>();
  /** Made after the work. One that a crash leaves missing is made, and copied, at the next start. */
  readonly creates: Shape[] = [];
  readonly reshaped: Reshaping[] = [];
  private readonly removals: Work[] = [];
  private readonly dropped: Shape[] = [];
  private readonly renames: Rename[] = [];
  private readonly alterations: Work[] = [];
  private readonly dialect: Dialect;
  private readonly shaper: Shaper;
  /** The target's tables by folded name. */
  private readonly present: ReadonlyMap<string, string>;

  private constructor(private readonly setting: Setting) {
    this.dialect = setting.store.dialect;
    this.shaper = new Shaper(setting.rules, this.dialect, setting.grouped);
    this.present = new Map(setting.present.map((name) => [this.dialect.foldName(name), name]));
    // A table that someone has dropped is made again.
    this.records = new Map([...setting.records].filter(([name]) => this.present.has(name)));
  }

  static async of(moves: readonly Move[], setting: Setting): Promise<Plan> {
    const plan = new Plan(setting);
    for (const [name, arrivals] of plan.depart(moves)) await plan.land(name, arrivals);
    plan.dropAbandoned();
    return plan;
  }

  get work(): Work[] {
    const drops = dropping(this.setting.store, this.dropped);
    return [...this.removals, ...drops, ...this.dialect.rename(this.renames), ...this.alterations];
  }

  /** Takes every table out of its place first, since names may swap. Gives where they go, by target name. */
  private depart(moves: readonly Move[]): Map<string, Arrival[]> {
    const { rules } = this.setting;
    const homes = new Map(
      [...this.setting.records].flatMap(([key, { sources }]) =>
        sources.map((source) => [tableId(source), { key, source }]),
      ),
    );
    const leaving = new Set(moves.flatMap(({ previous }) => (previous ? tableId(previous) : [])));
    const landings = new Map<string, Arrival[]>();
    const gone = new Set<SourceRecord>();
    for (const move of moves) {
      const { previous, next } = move;
      // A new table may find rows of a namesake, which was not mirrored when it went.
      const held = previous ?? (next && !leaving.has(tableId(next)) ? next : null);
      const { key = '', source: before } = (held && homes.get(tableId(held))) ?? {};
      const home = this.records.get(key);
      let stays = false;
      if (next !== null) {
        const lineage = lineageAfter(move, next, before, rules);
        const { name: wanted, merged, filters } = rules.of(lineage);
        // V8 would give each object that begins with a spread a hidden class of its own.
        const source = Object.assign(
          lineage,
          { filter: fingerprint(...filters) },
          next.converted && { converted: next.converted },
        );
        const name = this.dialect.fitName(wanted, 'table');
        if (next.converted && merged) throw unmergeable(next);
        if (home && before)
          stays = isMerged(home.shape) ? merged && name === home.shape.name && sameTable(before, next) : !merged;
        const lost = stays ? previous === null || before?.due || before?.filter !== source.filter : previous !== null;
        if (lost || move.unseen || (filters.length > 0 && !leavesRows(move))) this.copies.add(tableId(next));
        const arrival = {
          move: previous ? move : { ...move, columnSources: null },
          table: next,
          source,
          merged,
          home: stays ? home : undefined,
        };
        if (!landings.get(name)?.push(arrival)) landings.set(name, [arrival]);
      }
      if (!home || !before) continue;
      gone.add(before);
      this.leave(key, home.shape, before, stays);
    }
    for (const [key, record] of this.records) {
      const sources = record.sources.filter((source) => !gone.has(source));
      if (sources.length < record.sources.length) this.records.set(key, { ...record, sources });
    }
    return landings;
  }

  private leave(key: string, shape: Shape, source: SourceRecord, withRows: boolean): void {
    const { store, rules } = this.setting;
    if (withRows && !isMerged(shape)) this.records.delete(key);
    if (withRows || rules.keep.tables) return;
    if (isMerged(shape)) {
      const own = store.equals([SOURCE_COLUMN], { [SOURCE_COLUMN.field]: qualifiedName(source) });
      this.removals.push({ table: shape.name, statements: [`DELETE FROM ${store.quote(shape)} WHERE ${own}`] });
    } else this.drop(key, shape);
  }

  private drop(key: string, shape: Shape): void {
    this.records.delete(key);
    this.dropped.push(shape);
  }

  /** A merged table goes with its last shard. */
  private dropAbandoned(): void {
    for (const [key, { shape, sources }] of this.setting.rules.keep.tables ? [] : this.records) {
      if (sources.length === 0 && this.setting.records.get(key)?.sources.length) this.drop(key, shape);
    }
  }

  private async land(name: string, arrivals: readonly Arrival[]): Promise<void> {
    const { rules, store, tables } = this.setting;
    const key = this.dialect.foldName(name);
    const [{ merged, move, table, source, home }] = arrivals;
    if (arrivals.length > 1 && !arrivals.every((arrival) => arrival.merged))
      throw clash(name, arrivals[0].table, arrivals[1].table);
    const occupant = this.records.get(key);
    let base = merged ? (occupant && isMerged(occupant.shape) ? occupant : undefined) : home;
    const adopts = !(merged && base) && (await this.vacate(name, table, base !== undefined));
    const others = merged ? (base?.sources ?? []) : [];
    const sources = [...others, ...arrivals.map((arrival) => arrival.source)]
      .map((each) => ({ id: tableId(each), each }))
      .sort((left, right) => (left.id < right.id ? -1 : 1))
      .map(({ each }) => each);

    const shards = sources.flatMap((each) => tables.get(tableId(each)) ?? []);
    const parts = merged ? this.mergedParts(name, sources, base) : this.shaper.single(table, source);
    const wanted: Shape = { name, id: base?.shape.id ?? randomToken(), ...parts };
    if (adopts || base === undefined) {
      const { to } = reshape({ ...wanted, columns: [] }, wanted, matchingByName([]), rules.keep, this.dialect);
      const fresh = withSharedLists(to);
      if (!adopts) {
        this.creates.push(fresh);
        this.records.set(key, { shape: fresh, sources, computed: [] });
        return;
      }
      base = { ...(await adopt(store, fresh)), sources: [] };
    }

    const matching = merged || adopts ? matchingByName(shards) : matchingByMove(move);
    const reshaping = reshape(base.shape, wanted, matching, rules.keep, this.dialect);
    const copy = (each: Table | SourceRecord): unknown => this.copies.add(tableId(each));
    if (adopts || !(merged ? mergesExactly(reshaping, this.dialect) : followsExactly(reshaping, move, this.dialect)))
      sources.forEach(copy);
    for (const arrival of merged ? arrivals : []) {
      const gainsColumns = arrival.move.columnSources === null && reshaping.sources.includes(null);
      if (arrival.home ? !leavesRows(arrival.move) || gainsColumns : rules.keep.tables) copy(arrival.table);
    }
    if (base.shape.name !== name) this.renames.push([base.shape.name, name]);
    const isSame = changesNothing(reshaping);
    if (!isSame) {
      this.reshaped.push(reshaping);
      this.alterations.push(...(await altering(store, reshaping, base.shape.name, rules.keep)));
    }
    const computed = reshaping.to.columns.filter((_, at) => base.computed.includes(reshaping.sources[at] ?? ''));
    const shape = isSame && base.shape.name === name ? base.shape : withSharedLists(reshaping.to);
    this.records.set(key, { shape, sources, computed: computed.map((column) => column.name) });
  }

  private mergedParts(
    name: string,
    sources: readonly SourceRecord[],
    base: TableRecord | undefined,
  ): Pick<Shape, 'columns' | 'indexes'> {
    const { shaper } = this;
    const shards = sources.flatMap((source) => {
      const table = this.setting.tables.get(tableId(source));
      return table ? [shaper.single(table, source)] : [];
    });
    // The rows of a shard that is no longer mirrored keep their columns.
    const idle = base && (shards.length < sources.length || this.setting.rules.keep.tables) ? base.shape.columns : [];
    const columns = idle.filter(
      (column) =>
        !isOwnColumn(column) &&
        !column.kept &&
        !shards.some((shard) =>
          shard.columns.some((other) => other.name === column.name && other.mask !== column.mask),
        ),
    );
    return shaper.merged(name, [...new Set(shards), { columns, indexes: shards[0].indexes }]);
  }

  /** Makes a name free for `table`. True when there is a table under it that can be used as it is. */
  private async vacate(name: string, table: Table, bringsOwn: boolean): Promise<boolean> {
    const { store, registry, rules, records, tables } = this.setting;
    const key = this.dialect.foldName(name);
    const occupant = this.records.get(key);
    const [rival] = occupant?.sources ?? [];
    if (rival && (!rules.options.takeOver || occupant?.sources.some((source) => tables.has(tableId(source)))))
      throw clash(name, rival, table);
    const found = this.present.get(key);
    // One of the mirror's own that has no record left is being dropped or renamed.
    if (found === undefined || (!occupant && records.has(key))) return false;
    if (!occupant && !rules.options.takeOver) await checkUnused(store, registry, found);
    if (!bringsOwn && (!occupant || rival)) return true;
    if (occupant && !rival && !rules.keep.tables && records.get(key)?.sources.length) this.drop(key, occupant.shape);
    else {
      const aside = asideName(name, 'table', this.dialect);
      this.renames.push([found, aside]);
      if (occupant)
        this.records.set(this.dialect.foldName(aside), {
          ...occupant,
          sources: [],
          shape: { ...occupant.shape, name: aside },
        });
    }
    return false;
  }
}

function clash(name: string, first: Table | SourceRecord, second: Table): RowcastError {
  return new RowcastError(
    'config',
    `${qualifiedName(first)} and ${qualifiedName(second)} would both be mirrored into ${name}.`,
    'Give one of them another "name", exclude it, or set "merge" for both.',
  );
}

function unmergeable({ name }: Table): RowcastError {
  return new RowcastError(
    'config',
    `The model ${name} can't be merged with other tables.`,
    'Convert them all into it.',
  );
}
