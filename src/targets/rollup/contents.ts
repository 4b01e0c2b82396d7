import { Checkpoint } from '../../clients/tables/checkpoint.js';
import { HeldRows } from '../../clients/tables/held-rows.js';
import { openTableStore } from '../../clients/tables/open.js';
import { ALL_ROWS, type TableStore } from '../../clients/tables/table-store.js';
import type { Change, Origin } from '../../core/change.js';
import {
  type Collection,
  type Contents,
  type ContentsContext,
  type Difference,
  entriesOf,
} from '../../core/contents.js';
import { isRowcastError, messageOf, RowcastError } from '../../core/errors.js';
import { qualifiedName, type Table } from '../../core/table.js';
import { pickColumns, type Row } from '../../core/values.js';
import { Applier } from './apply.js';
import type { Definition } from './definition/definition.js';
import type { Reader, Share } from './definition/reader.js';
import { openExisting, shareAsRow } from './existing.js';
import { Pass, readersFor, type Setting } from './pass.js';
import { addCopies, keylessHeld } from './rows.js';
import { ownerName, sourceNamed } from './tables/record.js';
import { GROUP, type Report } from './tables/report.js';
import { type Held, PAGE_ROWS, Shares } from './tables/shares.js';
import type { Books, Structure } from './tables/structure.js';

/** Sets a share's fields apart from the key's. */
const ADDS = 'adds ';
/** The row's own group values, where a collation gives its group other ones. */
const SPELLED = '_rowcast_spelling';
/** Carried along for a repair, and not compared. */
const [SHARE_GROUP, SHARE_AMOUNTS] = ['_rowcast_group', '_rowcast_amounts'];
const REPAIR: Origin = {
  ...{ id: 'repair', position: 'repair', timeMs: 0, version: null },
  ...{ snapshot: true, images: 'full', cascades: false },
};

/** For verifying: each source table against its shares, and then the report against what the shares add up to. */
export class RollupContents implements Contents {
  private readonly setting: Setting;
  private readonly tables: readonly Table[];
  /** Inside `locked`. */
  private pass!: Pass;

  private constructor(
    private readonly store: TableStore,
    /** Adds up shares while `store` reads the report. */
    private readonly second: TableStore,
    private readonly structure: Structure,
    private readonly definition: Definition,
    private readonly context: ContentsContext,
  ) {
    const readers = readersFor(definition);
    this.setting = { definition, readers, grouped: context.grouped, canReread: true, isRepair: true };
    this.tables = context.tables.filter((table) => definition.wants(table));
  }

  static async open(url: string, definition: Definition, context: ContentsContext): Promise<RollupContents> {
    await definition.learnCollations(context.tables, context.snapshots);
    const { store, structure } = await openExisting(url, definition, context);
    const second = await openTableStore(url).catch((error: unknown) => {
      store.close();
      throw error;
    });
    return new RollupContents(store, second, structure, definition, context);
  }

  async checkpoint(): Promise<string | null> {
    return (await new Checkpoint(this.store, this.context).read()).checkpoint;
  }

  locked(work: () => Promise<void>): Promise<void> {
    const { store, structure } = this;
    return store.transaction(async () => {
      const record = await structure.lock();
      if (record.isSwapping) throw new RowcastError('unreachable', 'The report is being replaced.', 'Wait for that.');
      this.pass = new Pass(this.setting, structure.booksOf(record));
      await work();
      await structure.row.save(ownerName(this.context), record);
    });
  }

  async collections(): Promise<Collection[]> {
    const { structure } = this;
    const books = structure.booksOf(structure.check(await structure.row.read()));
    const fault = await structure.faultOf(books);
    const report = this.reportCollection(books, fault);
    const shares = this.tables.map((table) => this.sharesCollection(books, table));
    // Mending a share writes to the report, so that has to be there first.
    return fault === null ? [...shares, report] : [report, ...shares];
  }

  async close(): Promise<void> {
    this.store.close();
    this.second.close();
  }

  private sharesCollection({ record, shares }: Books, table: Table): Collection {
    const { definition, context } = this;
    const reader = this.setting.readers(table);
    if (isRowcastError(reader)) throw reader;
    const { keys } = reader;
    const id = sourceNamed(record, table)?.id ?? 0;
    const entryOf = (key: Row, share: Share): Row => ({
      ...key,
      ...shareAsRow(definition, share, ADDS),
      [ADDS + SPELLED]: share.amounts.split(',').slice(definition.measureNames.length).join(),
      [SHARE_GROUP]: share.group,
      [SHARE_AMOUNTS]: share.amounts,
    });
    const compared = [...definition.groupNames, ...definition.measureNames, ...(reader.foldings ? [SPELLED] : [])];
    const expected = (row: Row): Row[] => {
      const share = shareOrFailure(reader, row);
      return share.group === null ? [] : [entryOf(pickColumns(row, table.key), share)];
    };
    async function* scan(): AsyncIterable<Row[]> {
      for await (const page of shares.ofSource(id, 'live')) {
        let entries: Row[] = [];
        for (const held of page.filter(isCounted)) {
          const entry = entryOf(keys?.rowOf(held.key) ?? {}, held);
          for (let copy = 0; copy < held.copies; copy++) {
            if (entries.push(entry) < PAGE_ROWS) continue;
            yield entries;
            entries = [];
          }
        }
        yield entries;
      }
    }
    const lookup = async (entries: readonly Row[]): Promise<Row[]> =>
      (
        await shares.lookup(
          id,
          entries.map((entry) => keys?.of(entry) ?? ''),
        )
      )
        .filter(isCounted)
        .map((held) => entryOf(keys?.rowOf(held.key) ?? {}, held));
    const ofRows = (rows: readonly Row[]): Row[] => rows.flatMap(expected);
    return {
      name: `${qualifiedName(table)} in ${definition.table}`,
      tables: [table],
      key: table.key,
      fields: [...table.key, ...compared.map((name) => ADDS + name)],
      ofRows,
      expected: entriesOf(context.snapshots, table, ofRows, (entries) => entries),
      held: keys ? { scan, lookup } : { scan },
      mend: (differences) => (keys ? this.countAgain(reader, differences) : this.mendCopies(table, differences)),
    };
  }

  /** Applies the rows as a copy would, which knows what a deletion means. */
  private async countAgain({ table, keys }: Reader, differences: readonly Difference[]): Promise<void> {
    const wanted = differences.map(({ expected, held }) => pickColumns((expected ?? held) as Row, table.key));
    const { rows } = await this.context.snapshots.lookup(table, wanted);
    const found = new Set(rows.map((row) => keys?.of(row)));
    const common = { table, origin: REPAIR, index: 0 };
    await new Applier(this.pass).apply([
      ...wanted
        .filter((key) => !found.has(keys?.of(key)))
        .map((before): Change => ({ op: 'delete', before, after: null, ...common })),
      ...rows.map((after): Change => ({ op: 'insert', before: null, after, ...common })),
    ]);
    const [rejection] = this.pass.rejected.values();
    if (rejection) throw new RowcastError('rejected', rejection.error, 'Mend the row or the function.');
  }

  private async mendCopies(table: Table, differences: readonly Difference[]): Promise<void> {
    const { id } = await new Applier(this.pass).sourceOf(table);
    const tally = this.pass.newTally();
    const counts = differences.flatMap(({ expected, held: entry, count }) => {
      const { [SHARE_GROUP]: group, [SHARE_AMOUNTS]: amounts } = (expected ?? entry) as Record<string, string>;
      if (group === FAILED) throw new RowcastError('rejected', amounts, 'Mend the row or the function.');
      const held = keylessHeld(id, { group, amounts, inputs: null }) as Held;
      return [{ slot: tally.slot(id, held.key), held, times: expected ? count : -count }];
    });
    await tally.load();
    for (const { slot, held, times } of counts) addCopies(slot, held, times);
    await tally.flush();
  }

  private reportCollection({ record, report }: Books, fault: string | null): Collection {
    const { store, second } = this;
    const shares = new Shares(second, record.shares);
    const { columns } = report.table;
    const held = new HeldRows(store, report.table, columns, ALL_ROWS);
    const keysOf = (entries: readonly Row[]): string[] => entries.map((entry) => entry[GROUP.field] as string);
    const recount = async (entries: readonly Row[]): Promise<Row[]> => {
      const rows: Row[] = [];
      for await (const page of asStored(store, report, shares, keysOf(entries))) rows.push(...page);
      return rows;
    };
    return {
      name: this.definition.table,
      tables: this.tables,
      key: [GROUP.field],
      fields: columns.map(({ field }) => field),
      expected: { scan: () => asStored(store, report, shares, 'all'), lookup: recount },
      held: fault
        ? { async *scan() {} }
        : { scan: () => held.scan(), lookup: (entries) => held.lookup([GROUP], entries) },
      holdStill: (work) => store.transaction(() => this.structure.lock().then(work)),
      faults: fault ? [fault] : [],
      rebuild: async () => void (await this.structure.settle([])),
      mend: async (differences) => {
        const { report: current } = this.pass.books;
        await current.remove(keysOf(differences.flatMap(({ expected, held: row }) => (expected ? [] : [row as Row]))));
        await current.replace(differences.flatMap(({ expected }) => (expected ? [expected] : [])));
      },
    };
  }
}

/** The group of a row that a function fails on. No key is spelled so. */
const FAILED = '(a function fails)';

const isCounted = ({ group, archived }: Held): boolean => group !== null && !archived;

function shareOrFailure(reader: Reader, row: Row): Share {
  try {
    return reader.shareOf(row);
  } catch (error) {
    if (isRowcastError(error)) throw error;
    return { group: FAILED, amounts: messageOf(error), inputs: null };
  }
}

/** The report's rows as they read back: PostgreSQL has NULL for a date that no calendar has. */
async function* asStored(
  store: TableStore,
  report: Report,
  shares: Shares,
  groups: readonly string[] | 'all',
): AsyncIterable<Row[]> {
  const dates = report.table.columns.filter(({ type }) => /^date|^timestamp/.test(type));
  for await (const rows of report.recount(shares, groups)) {
    for (const column of dates) {
      const { text } = store.codec(column);
      for (const row of rows)
        if (row[column.field] !== null && text(row[column.field] as string) === null) row[column.field] = null;
    }
    yield rows;
  }
}
