import type { FoundColumn, FoundTable } from '../../clients/tables/dialect.js';
import { HeldRows } from '../../clients/tables/held-rows.js';
import { randomToken } from '../../clients/tables/names.js';
import { keyColumns } from '../../clients/tables/sql-table.js';
import { ALL_ROWS, type TableStore } from '../../clients/tables/table-store.js';
import type { Collection, ContentsContext } from '../../core/contents.js';
import { qualifiedName, type Table, tableId } from '../../core/table.js';
import { columnIn, hasKey } from './adoption.js';
import { Layout } from './layout.js';
import { mirroredRows, NO_ENTRIES, type Rows } from './mirrored-rows.js';
import type { Records, SourceRecord, TableRecord } from './registry.js';
import type { Rules } from './rules.js';
import {
  DELETED_COLUMN,
  fingerprint,
  isMerged,
  isOwnColumn,
  type MirrorColumn,
  type Shape,
  Shaper,
  SOURCE_COLUMN,
  withOnly,
} from './shape.js';

const NOT_OWNED = "Rowcast didn't make it. To write to it all the same, add --take-over.";
const NOT_MADE = 'The mirror has never made it. Run the pipeline, or add --take-over to create it now.';
const OUT_OF_DATE = "The mirror has yet to follow a change of the table's shape or options. Run its pipeline.";
const NOT_A_MIRROR = 'Drop the table, and repair again or start the pipeline: either makes it anew.';

const UNCOMPARED: Rows = { key: [], fields: [], expected: NO_ENTRIES, held: NO_ENTRIES, mend: async () => {} };

/** What one source table should look like in the target. */
export interface Wanted {
  readonly table: Table;
  readonly source: SourceRecord;
  readonly shape: Shape;
  /** Undefined when the mirror has no record of the table. */
  readonly record: TableRecord | undefined;
  /** The record was made for this very shape, under these very options. */
  readonly isRecorded: boolean;
}

/** Holds the target's tables up against what the source's tables and the options call for. */
export class Inspection {
  private readonly homes = new Map<string, { record: TableRecord; source: SourceRecord }>();
  private readonly shaper: Shaper;

  constructor(
    private readonly store: TableStore,
    private readonly rules: Rules,
    private readonly context: ContentsContext,
    records: Records,
  ) {
    this.shaper = new Shaper(rules, store.dialect);
    for (const record of records.values()) {
      for (const source of record.sources) this.homes.set(tableId(source), { record, source });
    }
  }

  wanted(table: Table): Wanted {
    const { rules, store, shaper } = this;
    const home = this.homes.get(tableId(table));
    const lineage = home?.source ?? { database: table.database, name: table.name, formerNames: [], formerColumns: [] };
    const { name: wantedName, merged, filters } = rules.of(lineage);
    const name = store.dialect.fitName(wantedName, 'table');
    const source = { ...lineage, filter: fingerprint(...filters) };
    const record = home?.record.shape.name === name && isMerged(home.record.shape) === merged ? home.record : undefined;
    const single = shaper.single(table, source);
    const parts = merged ? shaper.merged(name, [single]) : single;
    const columns: MirrorColumn[] = [...parts.columns, ...(rules.keep.rows ? [DELETED_COLUMN] : [])];
    const recorded = record?.shape.columns ?? [];
    const isAlike = (column: MirrorColumn): boolean =>
      recorded.some((old) => old.name === column.name && !old.kept && (merged || old.mask === column.mask));
    const isRecorded =
      record !== undefined &&
      home?.source.filter === source.filter &&
      columns.every(isAlike) &&
      recorded.every(
        (old) => old.kept || (merged && !isOwnColumn(old)) || columns.some(({ name }) => name === old.name),
      );
    const shape = isRecorded ? record.shape : { name, id: randomToken(), columns, indexes: parts.indexes };
    return { table, source, shape, record, isRecorded };
  }

  /** `found` is null when the target has no such table. */
  collection(wanted: Wanted, found: FoundTable | null): Collection {
    const { store, context } = this;
    const { table, shape, record } = wanted;
    const name = isMerged(shape) || shape.name !== table.name ? `${qualifiedName(table)} → ${shape.name}` : null;
    const common = { name: name ?? qualifiedName(table), tables: [table] };
    const unowned = context.takeOver ? undefined : found ? NOT_OWNED : NOT_MADE;
    const offLimits = record === undefined ? unowned : wanted.isRecorded ? undefined : OUT_OF_DATE;
    if (found === null) {
      return {
        ...{ ...common, ...this.rows(wanted, shape, []), held: NO_ENTRIES, offLimits },
        faults: [`The target has no table ${shape.name}.`],
        rebuild: () => store.exclusively(() => store.create([shape])),
      };
    }

    const inTable = ({ name }: MirrorColumn): FoundColumn | undefined => columnIn(store, found, name);
    const absent = shape.columns.filter((column) => !inTable(column));
    const faults = absent.map((column) => `${shape.name} has no column ${column.name}.`);
    const key = keyColumns(shape).map((column) => column.name);
    const isKeyed = hasKey(store, found, key);
    if (!isKeyed && key.length > 0) faults.push(`The primary key of ${shape.name} is not (${key.join(', ')}).`);
    if (record && !wanted.isRecorded && faults.length === 0) {
      faults.push(`${shape.name} was made for other columns or other options.`);
    }
    // Without these columns there is no telling which rows are which.
    if (absent.some((column) => column.inKey || isOwnColumn(column))) {
      return { ...common, ...UNCOMPARED, faults, offLimits: offLimits ?? NOT_A_MIRROR };
    }
    const present = withOnly(shape, shape.columns.filter(inTable));
    const computed = present.columns.filter((column) => inTable(column)?.computed).map((column) => column.name);
    // A table that is not the mirror's is held to the mirror's own terms before anything is written to it.
    const isFit = isKeyed && (record !== undefined || (found.transactional && !store.dialect.keyProblem(shape, found)));
    return {
      ...{ ...common, ...this.rows(wanted, present, computed), faults },
      offLimits: offLimits ?? (isFit ? undefined : NOT_A_MIRROR),
      rebuild: () => this.addColumns(present, shape, found),
    };
  }

  /** Tables that the mirror still follows, and that the source no longer has. */
  leftovers(): Collection[] {
    const { rules, context } = this;
    const live = new Set(context.tables.map(tableId));
    const databases = new Set(context.tables.map(({ database }) => database));
    return [...this.homes].flatMap(([id, { record, source }]) => {
      const { database, name, due } = source;
      if (live.has(id) || due || rules.keep.tables || !rules.wants(source) || !databases.has(database)) return [];
      return {
        ...{ ...UNCOMPARED, name: qualifiedName(source), offLimits: OUT_OF_DATE },
        tables: [{ database, name, columns: [], key: [], indexes: [], foreignKeys: [] }],
        faults: [`The target has ${record.shape.name}, and the source has no such table.`],
      };
    });
  }

  /** The rows of a merged table that name none of its shards. */
  strays({ shape, sources }: TableRecord, tables: readonly Table[]): Collection {
    const { store } = this;
    const { field } = SOURCE_COLUMN;
    const labels = sources.map((source) => `(${store.equals([SOURCE_COLUMN], { [field]: qualifiedName(source) })})`);
    const scope = this.rules.keep.rows ? store.equals([DELETED_COLUMN], {}) : ALL_ROWS;
    const held = new HeldRows(store, shape, [SOURCE_COLUMN], `${scope} AND NOT (${labels.join(' OR ')})`);
    return {
      ...{ name: `other shards → ${shape.name}`, tables, key: [], fields: [field], expected: NO_ENTRIES },
      held: { scan: () => held.scan() },
      async mend(differences): Promise<void> {
        for (const { held: row } of differences) await store.remove(shape, store.equals([SOURCE_COLUMN], row ?? {}));
      },
    };
  }

  private rows({ table, source }: Wanted, shape: Shape, computed: readonly string[]): Rows {
    const layout = new Layout(table, source, { shape, computed, sources: [source] }, this.shaper, this.store);
    return mirroredRows(this.store, this.context.snapshots, layout);
  }

  private addColumns(from: Shape, to: Shape, found: FoundTable): Promise<void> {
    const { store } = this;
    const sources = to.columns.map((column) => (from.columns.includes(column) ? column.name : null));
    const steps = store.dialect.alter({ from, to, sources }, found);
    // A unique index can't be made while its new column has one value in every row.
    const isUnique = to.indexes.some((index) => index.kind === 'unique' && !from.indexes.includes(index));
    // Without a key every row would be looked for and deleted by itself.
    const isEmptied = (isUnique || keyColumns(to).length === 0) && !isMerged(to);
    const scope = this.rules.keep.rows ? store.equals([DELETED_COLUMN], {}) : ALL_ROWS;
    return store.exclusively(() =>
      store.transaction(async () => {
        if (isEmptied) await store.remove(from, scope);
        for (const sql of steps.flatMap((step) => step.statements)) await store.execute(sql);
      }),
    );
  }
}
