import { RowcastError } from '../../../core/errors.js';
import { type ForeignKey, qualifiedName, type Table, type TableName, tableId } from '../../../core/table.js';
import { readDifference, writeDifference } from './difference.js';
import { FrozenMap, type Updates } from './frozen-map.js';
import type { Definition } from './shape/definition.js';

/** What is known about one name. This is a stored format. */
export type Entry =
  | ({ readonly kind: 'table' } & Definition)
  /** Its last known foreign keys are kept, because a cascade may pass through it to a table that is known. */
  | {
      readonly kind: 'unknown';
      readonly table: TableName;
      readonly cause: string;
      readonly foreignKeys?: readonly ForeignKey[];
    }
  /** A view or a MariaDB sequence. */
  | { readonly kind: 'rowless'; readonly table: TableName };

/** A table that has foreign keys, whether or not its shape is known. */
export type Referrer = Pick<Table, 'database' | 'name' | 'foreignKeys'>;

export function referrerOf(entry: Entry | undefined): Referrer | undefined {
  if (entry?.kind === 'table') return entry.table;
  return entry?.kind === 'unknown' && entry.foreignKeys
    ? { ...entry.table, foreignKeys: entry.foreignKeys }
    : undefined;
}

export function unknownEntry({ database, name }: TableName, cause: string, before?: Entry): Entry {
  return { kind: 'unknown', table: { database, name }, cause, foreignKeys: referrerOf(before)?.foreignKeys };
}

export interface Database {
  readonly collation: string;
  /** The catalog has an entry for each of its tables. */
  readonly listed: boolean;
}

export interface Settings {
  readonly foldsCase: boolean;
  /** It began as a reading of the server, so a database that it lacks doesn't exist. */
  readonly complete: boolean;
}

const HIDDEN_PERIOD_COLUMNS = 2;

const fold = (name: string, { foldsCase }: Settings): string => (foldsCase ? name.toLowerCase() : name);
const keyOf = (name: TableName, settings: Settings): string => fold(tableId(name), settings);

export function unknownTableError(table: TableName, cause: string): RowcastError {
  return new RowcastError(
    'fatal',
    `The columns of ${qualifiedName(table)} are not known: ${cause}.`,
    'Exclude the table, or start afresh from the present with `rowcast reset`, which reads the schema again.',
  );
}

/** The schema of a server at one moment. It never changes, and shares untouched tables with the catalogs made from it. */
export class Catalog {
  private constructor(
    readonly settings: Settings,
    readonly entries = new FrozenMap<Entry>(),
    private readonly databases = new FrozenMap<Database>(),
    /** By a parent's key, and then in the order of their own. */
    private readonly children = new FrozenMap<ReadonlyMap<string, Referrer>>(),
  ) {}

  /** `foldsCase` is for a server whose lower_case_table_names isn't 0. */
  static empty(foldsCase = false, complete = false): Catalog {
    return new Catalog({ foldsCase, complete });
  }

  /** From a whole catalog and the differences after it, oldest first. */
  static restore(bodies: readonly string[]): Catalog {
    const steps = bodies.map((body) => readDifference(body, keyOf));
    return Catalog.empty(steps[0].foldsCase, steps[0].complete).updated(
      steps.flatMap(({ tables }) => tables),
      steps.flatMap(({ databases }) => databases),
    );
  }

  /** What `restore` needs to get here from `older`, or from nothing. */
  differenceFrom(older: Catalog | null): string {
    const tables = this.entries.updatesSince(older?.entries);
    const databases = this.databases.updatesSince(older?.databases);
    return writeDifference({ ...this.settings, tables, databases });
  }

  keyOf(name: TableName): string {
    return keyOf(name, this.settings);
  }

  fold(name: string): string {
    return fold(name, this.settings);
  }

  database(name: string): Database | undefined {
    return this.databases.get(this.fold(name));
  }

  table(name: TableName): Table | undefined {
    return this.definition(name)?.table;
  }

  tables(): Table[] {
    return [...this.entries.all().values()].flatMap((entry) => (entry.kind === 'table' ? [entry.table] : []));
  }

  /** The tables that exist, and whose shape is not known. */
  unknownTables(): { readonly table: TableName; readonly cause: string }[] {
    return [...this.entries.all().values()].filter((entry) => entry.kind === 'unknown');
  }

  whyUnknown(name: TableName): string | undefined {
    const entry = this.entries.get(this.keyOf(name));
    return entry?.kind === 'unknown' ? entry.cause : undefined;
  }

  /** A view, or a MariaDB sequence, whose steps are logged as rows. */
  isRowless(name: TableName): boolean {
    return this.entries.get(this.keyOf(name))?.kind === 'rowless';
  }

  /** The tables that have a foreign key to this one, or had when they became unknown. */
  childrenOf(name: TableName): readonly Referrer[] {
    return [...(this.children.get(this.keyOf(name))?.values() ?? [])];
  }

  engineOf(name: TableName): string | undefined {
    return this.definition(name)?.engine;
  }

  /** How many columns of the server's own may follow the table's in a row event. Recent MySQL logs none. */
  hiddenColumns(name: TableName): number {
    const definition = this.definition(name);
    return (definition?.indexColumns ?? 0) + (definition?.versioning?.rowEnd === null ? HIDDEN_PERIOD_COLUMNS : 0);
  }

  /** In a system-versioned table, the place in a row event of the column that tells history from current rows. */
  rowEnd(name: TableName): number | undefined {
    const definition = this.definition(name);
    if (definition?.versioning === undefined) return undefined;
    const { table, versioning } = definition;
    if (versioning.rowEnd === null) return table.columns.length + 1;
    return table.columns.findIndex((column) => column.name === versioning.rowEnd);
  }

  forget(table: TableName, cause: string): Catalog {
    const key = this.keyOf(table);
    return this.updated([[key, unknownEntry(table, cause, this.entries.get(key))]]);
  }

  /** Takes over what another catalog knows about a name, also that there is no such table. */
  adopt(name: TableName, from: Catalog): Catalog {
    return this.updated([[this.keyOf(name), from.entries.get(from.keyOf(name)) ?? null]]);
  }

  updated(tables: Updates<Entry>, databases: Updates<Database> = []): Catalog {
    const entries = this.entries.updated(tables);
    const families = new Map<string, Map<string, Referrer>>();
    const familyOf = ({ parent }: ForeignKey): Map<string, Referrer> => {
      const key = this.keyOf(parent);
      if (!families.has(key)) families.set(key, new Map(this.children.get(key)));
      return families.get(key) as Map<string, Referrer>;
    };
    for (const [key] of tables) {
      for (const foreignKey of referrerOf(this.entries.get(key))?.foreignKeys ?? []) familyOf(foreignKey).delete(key);
      const child = referrerOf(entries.get(key));
      if (child) for (const foreignKey of child.foreignKeys) familyOf(foreignKey).set(key, child);
    }
    // The order ends up in the ids of changes, so it must not depend on how the catalog came about.
    const sorted = [...families].map(
      ([key, family]) => [key, new Map([...family].sort(([left], [right]) => (left < right ? -1 : 1)))] as const,
    );
    return new Catalog(this.settings, entries, this.databases.updated(databases), this.children.updated(sorted));
  }

  private definition(name: TableName): Definition | undefined {
    const entry = this.entries.get(this.keyOf(name));
    return entry?.kind === 'table' ? entry : undefined;
  }
}
