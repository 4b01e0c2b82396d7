import { sourceFor } from '../../config/connectors.js';
import { createLogger } from '../../config/logger.js';
import type { Change } from '../../core/change.js';
import { describeError } from '../../core/errors.js';
import { LONGEST_TIMER_MS } from '../../core/option-rules.js';
import type { EffectTarget, EffectWriter } from '../../core/target.js';
import { encodeJsonLines } from '../../formats/json-lines.js';
import type { EncoderOptions } from '../../formats/messages/format.js';
import { messageLines } from '../../formats/messages/lines.js';
import type { OutputFormat } from '../../formats/messages/names.js';
import { Slab } from '../../formats/messages/write/message-writer.js';
import { type DatasetFlags, datasetsFor, isReadWhole, refuseFileFlags } from '../datasets.js';
import { print } from '../output.js';
import { type RunningOptions, runUntilStopped } from '../run-until-stopped.js';
import { sourceOptions } from '../source-options.js';

interface TailOptions extends RunningOptions, DatasetFlags, Pick<EncoderOptions, 'schemas'> {
  readonly format: 'json' | OutputFormat;
  readonly backfill?: boolean;
}

/** What a pipe takes without waiting, so that its reader works while the next lines are made. */
const LINES_AT_ONCE = 150;
/** Long lines go fewer at a time, or a write would take megabytes. */
const BYTES_AT_ONCE = 256 * 1024;

interface Lines {
  accepts(change: Change): boolean;
  encode(changes: readonly Change[], slab: Slab): Uint8Array;
}

async function linesFor({ format, timeZone, schemas }: TailOptions): Promise<Lines> {
  // A stale mark is no change. The engine logs it.
  if (format === 'json') return { accepts: (change) => change.op !== 'stale', encode: encodeJsonLines };
  const encoder = (await import('../../formats/messages/encoders.js')).createEncoder(format, { timeZone, schemas });
  return { accepts: encoder.accepts, encode: (changes, slab) => messageLines(encoder, changes, slab) };
}

function standardOutput({ accepts, encode }: Lines, backfill: boolean): EffectTarget {
  let fitting = LINES_AT_ONCE;
  const slab = new Slab();
  const writer: EffectWriter = {
    accepts,
    async write(changes: readonly Change[]): Promise<void> {
      for (let at = 0; at < changes.length; ) {
        const some = changes.slice(at, at + fitting);
        const lines = encode(some, slab);
        at += some.length;
        fitting = Math.ceil((BYTES_AT_ONCE * some.length) / (lines.length + 1));
        await print(lines);
      }
    },
    close: async (): Promise<void> => {},
  };
  return {
    kind: 'effects',
    description: 'stdout',
    backfill,
    // A reader such as `less` may pause for hours, and a retry would print twice.
    delivery: { timeoutMs: LONGEST_TIMER_MS, batchSize: LINES_AT_ONCE },
    wants: (): boolean => true,
    open: async (): Promise<EffectWriter> => writer,
  };
}

/** Every row as an insert. */
async function tailWhole(location: string, options: TailOptions): Promise<void> {
  const stdout = standardOutput(await linesFor(options), true);
  for (const { source } of await datasetsFor(location, options)) {
    const pipeline = {
      source: { ...source, options: { ...source.options, send: 'all' as const } },
      targets: { stdout },
    };
    await runUntilStopped({ pipelines: { tail: pipeline } }, { ...options, state: ':memory:', once: true });
    if (process.exitCode) return;
  }
}

export async function tail(location: string, options: TailOptions): Promise<void> {
  if (isReadWhole(location, options)) return tailWhole(location, options);
  refuseFileFlags(options);
  const { format, inputFormat, backfill = false, logLevel, logFormat } = options;
  const logger = createLogger({ level: logLevel, format: logFormat });
  // Somebody who only looks at messages is served by their own spelling. Another format would pass it off as exact.
  const onGap = (gap: Error): void => logger.warn(`Shown as the message has it, since ${describeError(gap)}`);
  const reading = { ...sourceOptions(options), isAlone: true, ...(format === 'json' && { onGap }) };
  // From a binlog, the zone is only that of the output.
  if (inputFormat === undefined && format === 'canal') reading.timeZone = undefined;
  const pipeline = {
    source: sourceFor(location, reading),
    targets: { stdout: standardOutput(await linesFor(options), backfill) },
  };
  await runUntilStopped({ pipelines: { tail: pipeline } }, { ...options, state: ':memory:', needsSourceNow: true });
}
