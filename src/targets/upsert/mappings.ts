import type { Ddl } from '../../core/change.js';
import { keyShape, type Table, type TableName, tableId } from '../../core/table.js';
import type { Destination } from './destination.js';
import { Mapping } from './mapping.js';
import type { UpsertTable } from './options.js';

/** Whether a cascade may delete its rows, or change their keys. */
export function losesRowsUnlogged({ key, foreignKeys }: Table): boolean {
  return (
    key.length > 0 &&
    foreignKeys.some(
      ({ columns, onDelete, onUpdate }) =>
        onDelete === 'cascade' || (onUpdate === 'cascade' && columns.some((name) => key.includes(name))),
    )
  );
}

/** The incoming tables as the stream has them now, and where each is written. */
export class Mappings {
  private readonly mappings = new WeakMap<Table, Mapping>();
  /** By the name of the target's table, and by id. */
  private readonly places = new Map<string, Map<string, Table>>();
  private readonly tables = new Map<string, Table>();

  constructor(
    private readonly destination: Destination,
    private readonly entryOf: (table: TableName) => UpsertTable | undefined,
  ) {}

  /** The target's tables that several incoming ones are written to. */
  get sharedPlaces(): string[] {
    return [...this.places].flatMap(([name, { size }]) => (size > 1 ? name : [])).sort();
  }

  known(table: Table): Mapping | undefined {
    return this.mappings.get(table);
  }

  tableOf(id: string): Table | undefined {
    return this.tables.get(id);
  }

  async of(table: Table): Promise<Mapping> {
    const known = this.mappings.get(table);
    if (known) return known;
    const entry = this.entryOf(table) as UpsertTable;
    const mapping = new Mapping(table, await this.destination.describe(this.placeOf(table)), entry);
    this.mappings.set(table, mapping);
    this.add(table);
    return mapping;
  }

  placeOf(table: Table): string {
    return this.entryOf(table)?.table ?? table.name;
  }

  /** Whether its rows may share a key in the target with others, or a sweep's delete wouldn't tell that key. */
  needsClaims(table: Table): boolean {
    if (table.key.length === 0) return false;
    const mapping = this.known(table);
    if (this.beside(table).size > 1 || mapping?.ownKey) return true;
    return losesRowsUnlogged(table) && !!mapping?.keyFrom.some((name) => !table.key.includes(name));
  }

  /** Gives the tables whose rows must be remembered from now on, and aren't under their present names and keys. */
  follow({ previous, next }: Ddl): Table[] {
    const known = previous && this.tables.get(tableId(previous));
    const hadClaims = !!known && this.needsClaims(known);
    if (known) {
      this.beside(known).delete(tableId(known));
      this.tables.delete(tableId(known));
    }
    if (next === null || this.entryOf(next) === undefined) return [];
    const isSame = known && tableId(known) === tableId(next);
    const joined = !isSame && this.beside(next).size === 1 ? [...this.beside(next).values()] : [];
    this.add(next);
    const isRekeyed = !isSame || keyShape(known) !== keyShape(next);
    const lacksClaims = hadClaims ? isRekeyed : this.needsClaims(next);
    const lacksRoster = losesRowsUnlogged(next) && (isRekeyed || !losesRowsUnlogged(known));
    return known && (lacksClaims || lacksRoster) ? [next, ...joined] : joined;
  }

  private add(table: Table): void {
    this.beside(table).set(tableId(table), table);
    this.tables.set(tableId(table), table);
  }

  private beside(table: Table): Map<string, Table> {
    const name = this.placeOf(table);
    if (!this.places.has(name)) this.places.set(name, new Map());
    return this.places.get(name) as Map<string, Table>;
  }
}
