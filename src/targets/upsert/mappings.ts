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

  /** Whether another row, of this table or of another, may have the same key in the target as one of its rows. */
  mayCollide(table: Table, mapping: Mapping): boolean {
    return mapping.ownKey !== null || this.beside(table).size > 1;
  }

  /** Gives the tables whose rows may collide from now on, and aren't known under their present names and keys. */
  follow({ previous, next }: Ddl): Table[] {
    const known = previous && this.tables.get(tableId(previous));
    const isClaiming = known && (this.beside(known).size > 1 || this.known(known)?.ownKey !== null);
    if (known) {
      this.beside(known).delete(tableId(known));
      this.tables.delete(tableId(known));
    }
    if (next === null || this.entryOf(next) === undefined) return [];
    const others = [...this.beside(next).values()];
    this.add(next);
    if (known && tableId(known) === tableId(next))
      return isClaiming && keyShape(known) !== keyShape(next) ? [next] : [];
    return [...(isClaiming || (known && others.length > 0) ? [next] : []), ...(others.length === 1 ? others : [])];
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
