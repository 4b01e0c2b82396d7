import { describeError, RowcastError } from '../../core/errors.js';
import type { StateStore } from '../../state/store.js';
import type { JobDefinition, JobOptions } from '../jobs/definition.js';
import { Job } from '../jobs/job.js';
import { RunStore } from '../jobs/run-store.js';
import type { Seats } from '../jobs/seats.js';
import type { RunRequest } from '../run-report.js';
import type { ScheduleStatus } from '../status.js';
import { type Charge, type ChargeOptions, refusePausedOnce, type Worker } from './charge.js';
import { type Schedule, Timetable } from './schedule.js';
import { Shards, shardLease } from './shards.js';

export interface ScheduledJob extends JobDefinition {
  readonly schedule?: Schedule;
}

export interface JobChargeOptions extends ChargeOptions {
  readonly state: StateStore;
  readonly patienceMs: number;
  readonly seats: Seats;
  /** A run to make at start. With `once` there always is one. */
  readonly run?: Partial<RunRequest>;
}

/** Nobody is there to give a scheduled run its parameters. */
export async function checkSchedule(schedule: Schedule, { params }: JobOptions): Promise<void> {
  await Timetable.of(schedule);
  const [needed] =
    Object.entries(params ?? {}).find(([, rule]) => typeof rule === 'string' || rule?.default === undefined) ?? [];
  if (needed === undefined) return;
  throw new RowcastError('config', `A scheduled run has no value for "${needed}".`, 'Give that parameter a default.');
}

export async function jobCharge(name: string, job: ScheduledJob, options: JobChargeOptions): Promise<Charge> {
  const { once, run, state, seats } = options;
  const shard = once && state.isShared && run?.shard?.total !== 1 ? run?.shard?.index : undefined;
  const timetable = job.schedule === undefined || once ? null : await Timetable.of(job.schedule);
  const targetNames = Object.keys(job.targets);
  let request: RunRequest | undefined = once || run ? { trigger: once ? 'once' : 'manual', ...run } : undefined;

  /** Runs never overlap: a time that comes during one is served after it. */
  async function startIfDue({ records }: StateStore, paused: ReadonlySet<string>): Promise<boolean> {
    if (!timetable?.isDue || paused.size === targetNames.length) return false;
    const runs = new RunStore(records, name);
    await runs.leaveBehind(paused);
    if ((await runs.active()).length > 0) return false;
    await runs.queue(job, { trigger: 'schedule', targets: targetNames.filter((target) => !paused.has(target)) });
    await timetable.markServed(records, name);
    return true;
  }

  return {
    kind: 'job',
    description: job.source.description,
    targets: job.targets,
    leaseName: shard === undefined ? name : shardLease(name, shard),
    shards: state.isShared && !once ? new Shards(name, job, options) : undefined,
    get schedule(): ScheduleStatus | null {
      return timetable?.status() ?? null;
    },
    /** Kept for a take-over, the run would come days later, with its parameters and its leave to delete. */
    async standBy(): Promise<void> {
      if (request === undefined) return;
      const [asked, logger] = [request, options.logger.child({ pipeline: name })];
      request = undefined;
      await new RunStore(state.records, name).queue(job, asked).then(
        ({ id }) => logger.info(`Run ${id} is queued for the owner.`),
        (error: unknown) => logger.error(`The run that was asked for is not made. ${describeError(error)}`),
      );
    },
    async prepare({ records }, paused): Promise<void> {
      if (once) refusePausedOnce(name, paused);
      await timetable?.load(records, name);
    },
    createWorker(context): Worker {
      const worker = new Job(name, job, { ...context, request, shard, seats });
      request = undefined;
      return worker;
    },
    startIfDue,
  };
}
