import { RowcastError } from '../../core/errors.js';
import type { Batch, OpenSource, Position, ReadOptions, SourceContext } from '../../core/source.js';
import { readBatches } from './binlog/batches.js';
import { lostPosition } from './binlog/errors.js';
import { FIRST_OFFSET } from './binlog/event-types.js';
import { FileEvents } from './binlog/file-events.js';
import { GtidTracker } from './binlog/gtid-tracker.js';
import { type Mark, packPosition, unpackPosition } from './binlog/position.js';
import type { Rules } from './binlog/rules.js';
import { scanEvents } from './binlog/scan.js';
import { SchemaHistory } from './binlog/schema-history.js';
import { Catalog } from './ddl/catalog.js';
import type { Settings } from './options.js';
import { searchFor } from './start.js';

const SERVER = { identity: 'file', epoch: 0 };

/** One binlog file. It has no history but its own, so reading always begins at the top, to meet all of its DDL. */
export async function openFile(path: string, settings: Settings, context: SourceContext): Promise<OpenSource> {
  const first = await FileEvents.open(path);
  const { file } = first;
  const { created } = await scanEvents(first, { gtids: new GtidTracker(null), until: { file, offset: FIRST_OFFSET } });
  const { flavour } = first.writer;
  const { captures, withoutTriggers, skip, start } = settings;
  const rules: Rules = { context, captures, withoutTriggers, skip, lowerCaseTableNames: 0, withoutHistory: 'numbered' };

  async function findMark(): Promise<Mark | null> {
    if (start === null || start.kind === 'earliest') return null;
    if (start.kind === 'coordinates' && start.file !== file) {
      throw new RowcastError('config', `Can't start in ${start.file} while reading ${file}.`, `Write ${file}:OFFSET.`);
    }
    const search = searchFor(start, flavour);
    const { offset } = await scanEvents(await FileEvents.open(path), { gtids: new GtidTracker(null), ...search });
    return { file, offset, gtids: null, transaction: null, ordinal: 0, schemaSteps: 0 };
  }

  return {
    async start(): Promise<Position> {
      const mark = await findMark();
      const { id } = await SchemaHistory.begin(context.schemas, Catalog.empty());
      const restart = {
        server: SERVER.identity,
        epoch: 0,
        file,
        created,
        offset: FIRST_OFFSET,
        gtids: null,
        byGtid: false,
      };
      return packPosition({ restart, mark, schema: id });
    },
    tablesAt: async () => null,
    async *read(position: Position, { signal }: ReadOptions): AsyncGenerator<Batch> {
      let from = unpackPosition(position);
      if (from.restart.server !== SERVER.identity || from.restart.file !== file) {
        throw lostPosition(`The saved position is in ${from.restart.file} of another source, not in ${path}.`);
      }
      let schema = await SchemaHistory.load(context.schemas, from.schema, from.mark?.schemaSteps);
      if (schema === null) {
        schema = await SchemaHistory.begin(context.schemas, Catalog.empty());
        const { offset } = from.restart;
        const mark = { file, offset, gtids: null, transaction: null, ordinal: 0, ...from.mark, schemaSteps: 0 };
        from = { restart: { ...from.restart, offset: FIRST_OFFSET, gtids: null }, mark, schema: schema.id };
      }
      const events = await FileEvents.open(path);
      yield* readBatches({ events, from, schema, rules, flavour, server: SERVER, end: null }, signal);
    },
    close: async () => {},
  };
}
