import type { Ddl } from '../../core/change.js';
import { keyShape, type Table, type TableName, tableId } from '../../core/table.js';
import type { Destination } from './destination.js';
import { Mapping } from './mapping.js';
import type { UpsertTable } from './options.js';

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
    const mapping = new Mapping(table, await this.destination.describe(entry.table ?? table.name), entry);
    this.mappings.set(table, mapping);
    this.add(table);
    return mapping;
  }

  /** Whether its rows may share a key in the target with others, or go from the source without being logged. */
  needsClaims(table: Table): boolean {
    const cascades = table.foreignKeys.some(
      ({ columns, onDelete, onUpdate }) =>
        onDelete === 'cascade' || (onUpdate === 'cascade' && columns.some((name) => table.key.includes(name))),
    );
    return table.key.length > 0 && (cascades || this.beside(table).size > 1 || !!this.known(table)?.ownKey);
  }

  /** Gives the tables that need claims from now on, and have none under their present names and keys. */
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
    const lacksClaims = hadClaims ? !isSame || keyShape(known) !== keyShape(next) : known && this.needsClaims(next);
    return lacksClaims ? [next, ...joined] : joined;
  }

  private add(table: Table): void {
    this.beside(table).set(tableId(table), table);
    this.tables.set(tableId(table), table);
  }

  private beside(table: Table): Map<string, Table> {
    const name = this.entryOf(table)?.table ?? table.name;
    if (!this.places.has(name)) this.places.set(name, new Map());
    return this.places.get(name) as Map<string, Table>;
  }
}
