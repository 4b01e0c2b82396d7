import { isMissingFile } from '../../clients/sql-url.js';
import { sqlitePath } from '../../clients/sqlite/client.js';
import { Checkpoint, type Owner } from '../../clients/tables/checkpoint.js';
import { openTableStore } from '../../clients/tables/open.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import type { Collection, Contents, ContentsContext } from '../../core/contents.js';
import { RowcastError } from '../../core/errors.js';
import type { Table } from '../../core/table.js';
import { Inspection } from './inspection.js';
import { Registry, type TableRecord } from './registry.js';
import type { Rules } from './rules.js';
import { isMerged, SOURCE_COLUMN } from './shape.js';

const OWN_TABLES = ['_rowcast_checkpoints', '_rowcast_tables'];

/** A mirror's tables, for verifying. It never claims them, so a running pipeline goes on. */
export class MirrorContents implements Contents {
  private readonly tables: readonly Table[];
  /** Whose checkpoint and records hold for the tables. Null where no mirror has ever written. */
  private owner: Owner | null = null;
  private stored: Checkpoint | null = null;

  private constructor(
    private readonly store: TableStore,
    private readonly rules: Rules,
    private readonly context: ContentsContext,
  ) {
    this.tables = context.tables.filter((table) => rules.wants(table));
  }

  static async open(url: string, rules: Rules, context: ContentsContext): Promise<MirrorContents> {
    if (isMissingFile(url)) {
      throw new RowcastError(
        'config',
        `There is no file ${sqlitePath(url)}.`,
        'Check the path, or run the mirror first.',
      );
    }
    const contents = new MirrorContents(await openTableStore(url), rules, context);
    try {
      const names = await contents.store.tableNames();
      if (OWN_TABLES.every((name) => names.includes(name))) contents.owner = await contents.findOwner();
      contents.stored = contents.owner && new Checkpoint(contents.store, contents.owner);
      return contents;
    } catch (error) {
      await contents.close();
      throw error;
    }
  }

  async checkpoint(): Promise<string | null> {
    return this.stored && (await this.stored.read()).checkpoint;
  }

  locked(work: () => Promise<void>): Promise<void> {
    return this.stored?.locked(work) ?? this.store.transaction(work);
  }

  /** DDL that a pipeline has begun is waited for. */
  collections(): Promise<Collection[]> {
    const { store, rules, owner, stored } = this;
    return store.exclusively(async () => {
      if (stored && (await stored.read()).pending !== null) {
        throw new RowcastError(
          'fatal',
          `The mirror in ${store.client.description} is in the middle of altering a table.`,
          'Let its pipeline finish that, and verify again.',
        );
      }
      const registry = owner && new Registry(store, owner);
      const records = new Map(
        registry ? [...(await registry.load()), ...(await registry.loadShared(this.tables, rules))] : [],
      );
      // A misspelt mask would have the clear values printed.
      rules.checkNames(
        this.context.tables,
        [...records.values()].flatMap((record) => record.sources),
      );
      const inspection = new Inspection(store, rules, this.context, records);
      const present = new Set((await store.tableNames()).map((name) => store.dialect.foldName(name)));
      const collections: Collection[] = [];
      const shards = new Map<TableRecord, Table[]>();
      for (const table of this.tables) {
        const wanted = inspection.wanted(table);
        const { shape, record } = wanted;
        const found = present.has(store.dialect.foldName(shape.name)) ? await store.describe(shape.name) : null;
        collections.push(inspection.collection(wanted, found));
        // A dropped shard's rows are there by right where tables are kept.
        const isLabelled = found?.columns.some(({ name }) => name === SOURCE_COLUMN.name) && !rules.keep.tables;
        if (record && isMerged(shape) && isLabelled && !shards.get(record)?.push(table)) shards.set(record, [table]);
      }
      return [
        ...collections,
        ...inspection.leftovers(),
        ...[...shards].map(([record, tables]) => inspection.strays(record, tables)),
      ];
    });
  }

  async close(): Promise<void> {
    this.store.close();
  }

  /**
   * The tables may be another mirror's, as when a config made them and URLs name them. That mirror stands in for this one
   * if it keeps them just as this one would. Otherwise a comparison would show what it hides, and a repair would write it.
   */
  private async findOwner(): Promise<Owner> {
    const { store, rules, context } = this;
    const own = `${context.pipeline}/${context.target}`;
    const registry = new Registry(store, context);
    const records = await registry.load();
    const inspection = new Inspection(store, rules, context, records);
    const owners = new Map<string, Table[]>();
    for (const table of this.tables.filter(({ converted }) => !converted)) {
      const key = store.dialect.foldName(inspection.wanted(table).shape.name);
      const name = records.has(key) ? own : await registry.ownerOf(key);
      if (name !== null && !owners.get(name)?.push(table)) owners.set(name, [table]);
    }
    const [name, tables] = [...owners].find(([other]) => other !== own) ?? [];
    if (name === undefined || tables === undefined) return context;
    const [pipeline, target] = name.split('/');
    const theirs = new Inspection(store, rules, context, await new Registry(store, { pipeline, target }).load());
    if (owners.size === 1 && tables.every((table) => theirs.wanted(table).isRecorded)) return { pipeline, target };
    throw new RowcastError(
      'config',
      `The table ${inspection.wanted(tables[0]).shape.name} in ${store.client.description} belongs to the mirror ${name}.`,
      'Verify that mirror by its name, with its config, or leave its tables out.',
    );
  }
}
