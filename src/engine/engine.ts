import { describeError, isRowcastError, RowcastError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import type { StateStore } from '../state/store.js';
import type { Controls } from './controls.js';
import { type Definition, IS_OPTIONAL, isJob } from './definition.js';
import { Seats } from './jobs/seats.js';
import { RunFailure, type RunReport, type RunRequest } from './run-report.js';
import { controlsOf, runStoreOf } from './store-controls.js';
import { type Charge, streamCharge } from './supervision/charge.js';
import { Supervisor } from './supervision/supervisor.js';
import { Watch } from './supervision/watch.js';

const PATIENCE_OF_ONE_RUN_MS = 120_000;

export interface EngineOptions {
  readonly pipelines: Readonly<Record<string, Definition>>;
  /** The caller closes it. */
  readonly state: StateStore;
  readonly logger: Logger;
  /** Catch up to each stream's present end, finish the copies, run each job, and stop. */
  readonly once?: boolean;
  /** Each job makes this run at start. Streams know nothing of it, so leave them out of a dry run. */
  readonly run?: Partial<RunRequest>;
  /** Of all jobs together. */
  readonly runsAtOnce?: number;
  /** Goes on when everything has failed, so that an operator can see why and start it again. */
  readonly staysUp?: boolean;
  /** How long an outage is waited out. For ever, or two minutes with `once`. */
  readonly patienceMs?: number;
}

export interface Engine extends Controls {
  /** Lets what is under way finish, and saves every position. It doesn't reject. */
  stop(): Promise<void>;
  /** Settles once every target has ended, and rejects with the first failure that was not started again. */
  readonly done: Promise<void>;
}

/** Mistakes in a config are reported together. */
function startFailure(failures: readonly unknown[]): unknown {
  const mistakes = failures.filter((error) => isRowcastError(error, 'config'));
  if (mistakes.length < 2) return mistakes[0] ?? failures[0];
  return new RowcastError('config', mistakes.map(describeError).join('\n'), '\nCorrect these, and start again.');
}

async function chargesOf(
  { pipelines, once = false, state, logger, run, runsAtOnce }: EngineOptions,
  patienceMs: number,
): Promise<[string, Charge][]> {
  const charges: [string, Charge][] = [];
  const seats = new Seats(runsAtOnce);
  for (const [name, definition] of Object.entries(pipelines)) {
    if (isJob(definition)) {
      const { jobCharge } = await import('./supervision/job-charge.js');
      charges.push([name, await jobCharge(name, definition, { once, state, logger, patienceMs, run, seats })]);
    } else charges.push([name, streamCharge(name, definition, { once, logger })]);
  }
  return charges;
}

/** Resolves once each target has its position, or is being waited for. A failure before that stops them all. */
export async function startEngine(options: EngineOptions): Promise<Engine> {
  const { state, logger, once = false } = options;
  const { patienceMs = once ? PATIENCE_OF_ONE_RUN_MS : Number.POSITIVE_INFINITY } = options;
  const staysUp = options.staysUp && !once;
  let hasStarted = false;
  const startFailures: unknown[] = [];
  const failed = (name: string, error: unknown, where: Logger): void => {
    const mayFail = options.pipelines[name][IS_OPTIONAL] || (staysUp && !isRowcastError(error, 'config'));
    // A run logs its own failure.
    if (error instanceof RunFailure) return;
    if (hasStarted || mayFail) where.error(`Stopped. ${describeError(error)}`);
    else startFailures.push(error);
  };
  let isStopping = false;
  const stopAll = (): void => {
    isStopping = true;
    for (const supervisor of all) supervisor.stop();
  };
  const rested = (): void => {
    if (!staysUp && !isStopping && all.every(({ isResting }) => isResting)) stopAll();
  };
  const context = { state, logger, once, patienceMs, failed, rested };
  const supervisors = new Map(
    (await chargesOf(options, patienceMs)).map(([name, charge]) => [name, new Supervisor(name, charge, context)]),
  );
  const all = [...supervisors.values()];
  const watch = new Watch(state, all, logger);
  const ended = Promise.all(all.map((supervisor) => supervisor.run())).then(() => watch.close());
  const stop = (): Promise<void> => {
    stopAll();
    return ended;
  };

  await Promise.all(all.map(({ started }) => started));
  if (startFailures.length > 0) {
    await stop();
    throw startFailure(startFailures);
  }
  hasStarted = true;
  const done = ended.then(() => {
    const failures = all.flatMap((supervisor) => supervisor.failures);
    if (failures.length > 0) throw failures[0];
  });
  // The failure is in the log and in status, so a caller that doesn't wait must not be brought down by it.
  done.catch(() => {});

  const controls = controlsOf(state, {
    status: () => ({ pipelines: Object.fromEntries([...supervisors].map(([name, each]) => [name, each.status()])) }),
    heed: async (pipeline) => supervisors.get(pipeline)?.heed(),
    watch(pipeline, listener): () => void {
      const watchers = supervisors.get(pipeline)?.watchers;
      watchers?.add(listener);
      return () => watchers?.delete(listener);
    },
    queue: async (pipeline, request): Promise<RunReport> =>
      (await runStoreOf(state, pipeline)).queue(options.pipelines[pipeline], request),
  });
  return { ...controls, stop, done };
}
