import type { Collection, Contents, ContentsContext, Entries } from '../../../core/contents.js';
import { describeError, RowcastError } from '../../../core/errors.js';
import { after, forEachAtMost } from '../../../core/eventually.js';
import type { ScanChunk, ScanPlan, Snapshots } from '../../../core/source.js';
import { qualifiedName, type Table, tableId } from '../../../core/table.js';
import { type Json, pickColumns, type Row, toJson } from '../../../core/values.js';
import { orElse } from '../routes.js';
import { idOf, type Memory } from './memory.js';
import { neighboursOf, type StateSetting } from './setting.js';
import { withModels } from './snapshots.js';

const NO_REPAIR = 'Converted rows are written only by their pipeline. Run "rowcast backfill" for the target.';

/** A source table's place among those that make a model's rows, and the source's own cursor. */
type Cursor = readonly [source: number, cursor: Json];

/** Reads a model's table by converting its sources' rows afresh. */
function converting(setting: StateSetting, context: ContentsContext, sourcesOf: (table: Table) => Table[]): Snapshots {
  const { snapshots } = context;
  const make = setting.routes.maker(context);
  const plan = async (table: Table): Promise<ScanPlan> => {
    const plans = await Promise.all(sourcesOf(table).map((source) => snapshots.plan(source)));
    return {
      ranges: plans.flatMap(({ ranges }, index) => ranges.map((cursor): Cursor => [index, cursor])),
      estimatedRows: plans.reduce((rows, { estimatedRows }) => rows + estimatedRows, 0),
    };
  };
  const scan: Snapshots['scan'] = async (table, cursor, limits): Promise<ScanChunk> => {
    const [index, own] = cursor as Cursor;
    const source = sourcesOf(table)[index];
    const { rows, bytes, next } = await snapshots.scan(source, own, limits);
    const converted: Row[] = [];
    await forEachAtMost(setting.concurrency, rows, (row) => {
      const refuse = (error: unknown): never => {
        const message = `${qualifiedName(source)} ${toJson(pickColumns(row, source.key))} can't be converted, so the target can't be verified.`;
        throw new RowcastError('fatal', message, describeError(error));
      };
      return after(
        orElse(() => make(source, row), refuse),
        (made) => {
          for (const each of made) if (tableId(each.table) === tableId(table)) converted.push(each.row);
        },
      );
    });
    return { rows: converted, bytes, next: next === null ? null : [index, next] };
  };
  const refusal = new RowcastError(
    'config',
    `Converted rows in ${setting.target.description} can't be verified: the source can't be asked for them by key.`,
    'Verify a mirror of the model. To convert all rows again, run "rowcast backfill".',
  );
  return withModels(snapshots, { plan, scan }, refusal);
}

function withoutNeighbours(held: Entries, table: Table, neighbours: readonly Memory[]): Entries {
  return {
    lookup: held.lookup?.bind(held),
    async *scan(): AsyncIterable<readonly Row[]> {
      for await (const rows of held.scan()) {
        const ids = rows.map((row) => idOf(table, row));
        const theirs = new Set((await Promise.all(neighbours.map((memory) => memory.owned(ids)))).flat());
        yield rows.filter((_, index) => !theirs.has(ids[index]));
      }
    },
  };
}

export async function convertedContents(setting: StateSetting, context: ContentsContext): Promise<Contents> {
  const { routes, target } = setting;
  routes.check(context);
  const sourcesOf = (table: Table): Table[] =>
    context.tables.filter((source) => routes.of(source).some(({ to }) => tableId(to.table) === tableId(table)));
  const neighbours = neighboursOf(setting, context);
  const snapshots = converting(setting, context, sourcesOf);
  const inner = await (target as Required<typeof target>).contents(routes.contextInside({ ...context, snapshots }));
  const fromSources = (collection: Collection): Collection => {
    const { tables, expected, held, key } = collection;
    const table = tables.find(({ converted }) => converted);
    if (table === undefined) return collection;
    const isShared = neighbours.length > 0 && `${key}` === `${table.key}`;
    return {
      ...collection,
      tables: tables.flatMap((each) => (each.converted ? sourcesOf(each) : each)),
      expected: { scan: (): AsyncIterable<readonly Row[]> => expected.scan() },
      held: isShared ? withoutNeighbours(held, table, neighbours) : held,
      ofRows: undefined,
      offLimits: NO_REPAIR,
    };
  };
  return {
    collections: async (): Promise<Collection[]> => (await inner.collections()).map(fromSources),
    checkpoint: inner.checkpoint?.bind(inner),
    locked: inner.locked?.bind(inner),
    close: (): Promise<void> => inner.close(),
  };
}
