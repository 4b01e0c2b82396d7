import type { Broker } from '../../clients/broker.js';
import { parseMysqlUrl } from '../../clients/mysql/address.js';
import type { Logger } from '../../core/logger.js';
import type { OpenSource, Source } from '../../core/source.js';
import type { EffectTarget } from '../../core/target.js';
import { LiveSource } from '../../sources/mysql/live-source.js';
import { checkOptions, type Settings } from '../../sources/mysql/options.js';
import { publishTo } from '../../targets/publish/publish.js';
import { filteringEncoder } from './encoder.js';
import type { CanalFolder, Destination } from './folder.js';
import { type Beginning, savedBeginning } from './start.js';
import { statementChanges } from './statements.js';

export interface ReadingOptions {
  /** Takes the place of meta.dat and of the position in instance.properties. */
  readonly from?: string;
  readonly skip?: readonly string[];
  readonly withoutTriggers?: readonly string[];
}

/** More rows than the engine ever holds, so that no rows event is cut into two messages. */
const WHOLE_EVENTS = 2 ** 24;

export const pipelineName = ({ name }: Destination): string => `canal-${name}`;

export function canalSource(destination: Destination, { from, skip, withoutTriggers }: ReadingOptions): Source {
  const { name, url, filters, usesGtids, metaFile, configured } = destination;
  const usual = checkOptions({ from, skip, withoutTriggers }, '');
  const settings: Settings = {
    ...usual,
    captures: (table) => usual.captures(table) && filters.passes(table),
    imitation: {
      countsGtids: usesGtids,
      statementChanges: (sql, statement, origin) => statementChanges(filters, sql, statement, origin),
    },
  };
  const beginning = (logger: Logger): Beginning => {
    if (usual.start !== null) return { start: usual.start, description: `from ${from}, as --from says` };
    return (metaFile && savedBeginning(metaFile, name, usesGtids, logger)) || configured;
  };
  return {
    description: parseMysqlUrl(url).description,
    async open(context): Promise<OpenSource> {
      const source = await LiveSource.open(url, settings, context);
      return {
        // The engine asks only while it has no position, so from then on meta.dat is not even read.
        start() {
          const { start, description } = beginning(context.logger);
          context.logger.info(`Starting ${description}.`);
          return source.start(start);
        },
        tablesAt: (position) => source.tablesAt(position),
        head: () => source.head(),
        isSameLog: source.isSameLog,
        positionAt: (point) => source.positionAt(point),
        retention: (position) => source.retention(position),
        read: (position, options) => source.read(position, options),
        close: () => source.close(),
      };
    },
  };
}

export function canalTarget(
  { filters, routing }: Destination,
  { timeZone }: CanalFolder,
  broker: Broker,
): EffectTarget {
  const encoder = async (): Promise<ReturnType<typeof filteringEncoder>> => filteringEncoder(filters, timeZone.name);
  return publishTo(broker, { routing, encoder, delivery: { batchSize: WHOLE_EVENTS } });
}
