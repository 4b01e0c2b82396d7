import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import type { StateStore } from '../../state/store.js';
import { Bookkeeper } from '../bookkeeper.js';
import type { JobDefinition } from '../jobs/definition.js';
import { Job } from '../jobs/job.js';
import { RunStore } from '../jobs/run-store.js';
import type { Seats } from '../jobs/seats.js';

const RETRY_MS = 1000;

export const shardLease = (pipeline: string, index: number): string => `${pipeline}/shard-${index}`;

interface ShardContext {
  readonly seats: Seats;
  readonly state: StateStore;
  readonly logger: Logger;
  readonly patienceMs: number;
}

/**
 * With shared state, each shard of a job has a lease of its own. The process that queued a run asks for it first, and
 * the others wait behind it, so that one of them finishes the run if that process dies.
 */
export class Shards {
  private readonly stopping = new AbortController();
  private readonly attended = new Map<number, Promise<void>>();
  private readonly jobs = new Set<Job>();
  private paused: ReadonlySet<string> = new Set();

  constructor(
    private readonly name: string,
    private readonly definition: JobDefinition,
    private readonly context: ShardContext,
  ) {}

  async heed(paused: ReadonlySet<string>): Promise<void> {
    this.paused = paused;
    for (const job of this.jobs) {
      job.setPaused(paused);
      await job.heedOperator();
    }
    for (const index of await this.owed()) {
      if (!this.attended.has(index)) this.attended.set(index, this.attend(index));
    }
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    for (const job of this.jobs) job.stop();
    await Promise.all(this.attended.values());
  }

  private async owed(): Promise<number[]> {
    if (this.stopping.signal.aborted) return [];
    const runs = await new RunStore(this.context.state.records, this.name).active();
    return runs.flatMap(({ shard }) => shard?.index ?? []);
  }

  private async attend(index: number): Promise<void> {
    const { signal } = this.stopping;
    for (let isOwed = true; isOwed && !signal.aborted; ) {
      try {
        await this.runShard(index);
        isOwed = (await this.owed()).includes(index);
      } catch (error) {
        if (!signal.aborted) this.context.logger.warn(`Shard ${index} waits. ${describeError(error)}`);
      }
      // Nobody tells of the run again, so it is tried until it has ended.
      if (isOwed) await sleep(RETRY_MS, null, { signal }).catch(() => {});
    }
    this.attended.delete(index);
  }

  private async runShard(shard: number): Promise<void> {
    const { state, logger, patienceMs, seats } = this.context;
    const { signal } = this.stopping;
    const lease = await state.lease(shardLease(this.name, shard), { signal, logger });
    const bookkeeper = new Bookkeeper(lease.state, logger, lease.lost);
    // A run's failure is in its report and in the log.
    const unheard = (): void => {};
    const context = { state: lease.state, lease, bookkeeper, logger, patienceMs, failed: unheard, seen: unheard };
    const job = new Job(this.name, this.definition, { ...context, once: true, shard, seats });
    lease.lost.addEventListener('abort', () => job.stop());
    this.jobs.add(job);
    job.setPaused(this.paused);
    if (!signal.aborted) await job.run();
    this.jobs.delete(job);
    await bookkeeper.close();
    await lease.release();
  }
}
