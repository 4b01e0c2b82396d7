import { setFlagsFromString } from 'node:v8';
import type { Config, LogFormat, LogLevel } from '../config/config.js';
import { createLogger } from '../config/logger.js';
import { type StartOptions, start } from '../config/start.js';
import { RowcastError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { isOver } from '../engine/run-report.js';
import type { Status, SupervisedStatus } from '../engine/status.js';
import { countOf, tell } from './output.js';
import { ProgressDisplay } from './progress.js';
import { onStopSignal } from './signals.js';
import { time } from './table.js';

const MEMORY_FLAGS = [
  // After one busy moment V8 may put all later rows straight into the old generation, which costs tens of megabytes.
  '--no-allocation-site-pretenuring',
  // Otherwise the heap grows to four times what is alive before it is collected.
  '--heap-growing-percent=100',
];

export interface RunningOptions {
  readonly once?: boolean;
  readonly listen?: string;
  readonly logLevel: LogLevel;
  readonly logFormat: LogFormat;
}

/** A process on standby shows what the owner does, and must not log that as its own work. */
function ownPart({ pipelines }: Status): Status {
  return { pipelines: Object.fromEntries(Object.entries(pipelines).filter(([, { standby }]) => !standby)) };
}

function describeStart(name: string, pipeline: SupervisedStatus, config: Config): string | null {
  const { kind, source, state, targets, schedule, lastRun } = pipeline;
  // These have been logged with their causes.
  if (state === 'waiting' || state === 'failed') return null;
  if (state === 'paused') return `It is paused. To go on: rowcast resume ${name}`;
  if (kind === 'stream') return `Reading ${source} for ${Object.keys(targets).join(', ')}.`;
  if (schedule?.nextAtMs)
    return `The next run is at ${time(schedule.nextAtMs)} (${schedule.cron}, ${schedule.timeZone}).`;
  if (lastRun && !isOver(lastRun)) return null;
  if (config.xxlJob) return 'It waits for XXL-JOB to start a run.';
  return `It has no schedule, and waits for "rowcast start ${name}" or the API. To run it and exit, use --once.`;
}

function reportStart(status: Status, config: Config, once: boolean | undefined, logger: Logger): void {
  for (const [pipeline, each] of Object.entries(status.pipelines)) {
    // A run tells of its own start.
    const line = once && each.kind === 'job' ? null : describeStart(pipeline, each, config);
    if (line !== null) logger.child({ pipeline }).info(line);
  }
}

function reportOutcome(status: Status, logger: Logger): void {
  for (const [pipeline, { kind, targets }] of Object.entries(status.pipelines)) {
    for (const [target, { delivered, copied, deadLetters }] of Object.entries(targets)) {
      const targetLogger = logger.child({ pipeline, target });
      // A job tells of each run as it ends.
      if (kind === 'stream') {
        targetLogger.info(`Delivered ${countOf(delivered, 'change')} and copied ${countOf(copied, 'row')}.`);
      }
      if (deadLetters > 0) {
        targetLogger.warn(`It holds ${countOf(deadLetters, 'dead letter')}. To see why: rowcast dead-letters`);
      }
    }
  }
}

/** Runs a config to its end or to a signal, and shows the progress of its copies. */
export async function runUntilStopped(
  config: Config,
  options: RunningOptions & Pick<StartOptions, 'state' | 'directory' | 'run'> & { readonly needsSourceNow?: boolean },
): Promise<void> {
  const { logLevel: level, logFormat: format } = options;
  const display = new ProgressDisplay(process.stderr.isTTY && format === 'text' && level !== 'silent');
  const logger = createLogger({ level, format, write: (line: string): void => display.log(line) });
  const stopping = new AbortController();
  const starting = start(config, { ...options, logger, signal: stopping.signal });

  onStopSignal((exitCode) => {
    // A script must not take an interrupted --once for one that caught up.
    if (options.once) process.exitCode = exitCode;
    logger.info('Stopping once the calls under way have finished. A second signal stops at once.');
    stopping.abort();
  });

  const running = await starting.catch((error: unknown) =>
    error === stopping.signal.reason ? null : Promise.reject(error),
  );
  if (running === null) return;
  const status = (): Status => ownPart(running.status());
  // These hold for the whole process, so the library leaves them to its application. Any sooner, they would slow
  // the loading of Node's own modules, whose compiled code fits only the default flags.
  for (const flag of MEMORY_FLAGS) setFlagsFromString(flag);
  const pipelines = Object.values(running.status().pipelines);
  // Somebody is waiting for the result, and a source that never answered is more likely a typo than an outage.
  if ((options.once || options.needsSourceNow) && pipelines.every(({ state }) => state === 'waiting')) {
    await running.stop();
    throw new RowcastError('unreachable', 'Nothing was read.', pipelines.map(({ error }) => error).join(' '));
  }
  reportStart(status(), config, options.once, logger);
  // The link holds the token, so it is no line of the log. A log in JSON is read by machines, and names the token's file.
  if (running.server?.link && format === 'text') tell(`\nOpen the console: ${running.server.link}\n`);
  // Only streams have copies to show, and jobs may be thousands.
  if (pipelines.some(({ kind }) => kind === 'stream')) display.watch(status, logger);
  await running.done.finally(() => display.close());
  reportOutcome(status(), logger);
}
