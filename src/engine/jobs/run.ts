import { Bell } from '../../core/bell.js';
import { describeError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import type { PipelineContext } from '../pipeline.js';
import { isOver, type RunReport, type RunStatus, type TargetReport } from '../run-report.js';
import { Attempt } from './attempt.js';
import type { HookContext, JobDefinition } from './definition.js';
import type { Delivery } from './delivery.js';
import { callHook } from './hooks.js';
import { checkParams } from './params.js';
import { RunJournal } from './run-journal.js';
import type { RunStore, StoredRun } from './run-store.js';
import type { Seats } from './seats.js';
import { summaryOf, withCounts } from './target-report.js';

/** A job's next run makes up for this one, so no outage is waited out for longer. */
const LONGEST_PATIENCE_MS = 120_000;
const MOST_ATTEMPTS = 3;
const SAVE_MS = 1000;

export interface RunContext extends PipelineContext {
  /** Shared by all jobs of the process. */
  readonly seats: Seats;
}

/** One run of a job, from wherever it stood when this process took it up. */
export class Run {
  /** The first of its failures. */
  failure: { readonly error: unknown } | null = null;
  attempt: Attempt | null = null;
  private readonly journal: RunJournal;
  private readonly logger: Logger;
  private readonly bell = new Bell();
  private readonly targets: Map<string, TargetReport>;
  private readonly cancelled = new Map<string, string>();
  private stoppers = new Map<string, AbortController>();
  private head: Omit<RunReport, 'targets'>;
  private paused: ReadonlySet<string> = new Set();
  private isStopping = false;

  constructor(
    private readonly job: JobDefinition,
    private readonly context: RunContext,
    private readonly store: RunStore,
    private readonly stored: StoredRun,
  ) {
    const { targets, ...head } = stored.report;
    this.head = { ...head, status: 'running' };
    this.targets = new Map(Object.entries(targets));
    this.journal = new RunJournal(store, stored);
    this.logger = this.journal.logger(context.logger);
  }

  get report(): RunReport {
    const { head, due } = this;
    const isQueued = this.isStopping || !this.context.seats.has(this.bell.ring);
    const statusOf = (isPaused: boolean): RunStatus => (isPaused ? 'paused' : isQueued ? 'queued' : 'running');
    const targets = [...this.targets].map(([name, report]) => [
      name,
      isOver(report) ? report : { ...this.counted(name), status: statusOf(this.paused.has(name)) },
    ]);
    const status = isOver(head) ? head.status : statusOf(due.length > 0 && due.every((name) => this.paused.has(name)));
    return { ...head, status, targets: Object.fromEntries(targets) };
  }

  /** Ends when the run does, or after `stop`. Rejects only when the state store fails. */
  async work(): Promise<void> {
    await this.journal.open();
    await this.heedOperator();
    const save = (): Promise<void> => this.journal.save(this.report);
    await save();
    // A report that is a little old does no harm.
    const timer = setInterval(() => save().catch(() => {}), SAVE_MS);
    try {
      await this.proceed();
    } catch (error) {
      for (const name of this.isStopping ? [] : this.due) this.end(name, { error });
    }
    if (this.due.length === 0) await this.conclude();
    else this.logger.info(`Run ${this.head.id} is interrupted, and goes on at the next start.`);
    clearInterval(timer);
    this.context.seats.leave(this.bell.ring);
    await save();
  }

  stop(): void {
    this.isStopping = true;
    for (const stopper of this.stoppers.values()) stopper.abort();
    this.bell.ring();
  }

  setPaused(targets: ReadonlySet<string>): void {
    this.paused = targets;
    for (const [name, delivery] of this.attempt?.deliveries ?? []) delivery.setPaused(targets.has(name));
    this.bell.ring();
  }

  async heedOperator(): Promise<void> {
    for (const [name, reason] of await this.store.cancelled(this.head.id)) {
      this.cancelled.set(name, reason);
      this.stoppers.get(name)?.abort();
    }
    this.bell.ring();
  }

  /** The targets that have not ended. */
  private get due(): string[] {
    return [...this.targets].filter(([, report]) => !isOver(report)).map(([name]) => name);
  }

  private get hookContext(): HookContext {
    const { pipeline, id: runId, params, shard, dryRun } = this.head;
    return { pipeline, runId, params, shard, dryRun, logger: this.logger };
  }

  private counted(name: string): TargetReport {
    const [report, delivery] = [this.targets.get(name) as TargetReport, this.attempt?.deliveries.get(name)];
    return delivery ? withCounts(report, delivery, this.attempt?.reading?.total ?? null) : report;
  }

  private async proceed(): Promise<void> {
    for (let attempts = 1; await this.awaitTurn(); attempts++) {
      if (attempts === 1) await this.begin();
      if (!(await this.awaitTurn())) return;
      const cause = await this.makeAttempt(attempts < MOST_ATTEMPTS);
      if (cause) this.logger.warn(`The read broke off, and begins again. ${describeError(cause.error)}`);
    }
  }

  /** Waits for a seat, and while every target is paused. False when there is nothing more to do here. */
  private async awaitTurn(): Promise<boolean> {
    const { seats } = this.context;
    for (;;) {
      for (const name of this.due) {
        if (this.cancelled.has(name) || !Object.hasOwn(this.job.targets, name)) this.end(name, 'cancelled');
      }
      if (this.isStopping || this.due.length === 0) return false;
      if (this.due.every((name) => this.paused.has(name))) seats.leave(this.bell.ring);
      else if (seats.take(this.bell.ring)) return true;
      await this.bell.wait();
    }
  }

  private async begin(): Promise<void> {
    const { job, head } = this;
    const { id, pipeline, shard, dryRun } = head;
    // A command may have queued it with no config to check it against.
    this.head = { ...head, params: checkParams(pipeline, job.params ?? {}, head.params) };
    const terms = [
      ...Object.entries(this.head.params).map(([name, value]) => `${name}=${value}`),
      ...(shard ? [`shard ${shard.index}/${shard.total}`] : []),
    ];
    const what = `${dryRun ? 'Dry run' : 'Run'} ${id}${terms.length > 0 ? ` (${terms.join(', ')})` : ''}`;
    this.logger.info(`${what} ${head.startedAtMs === null ? 'begins' : 'goes on'}.`);
    if (head.startedAtMs !== null) return;
    const startedAtMs = Date.now();
    await callHook(job.hooks, 'start', this.hookContext);
    this.head = { ...this.head, startedAtMs };
    for (const name of this.due) this.targets.set(name, { ...this.counted(name), startedAtMs });
    await this.journal.save(this.report);
  }

  /** Gives the cause when the read must begin again. */
  private async makeAttempt(mayRestart: boolean): Promise<{ readonly error: unknown } | null> {
    const { job, context, logger, hookContext } = this;
    this.stoppers = new Map(this.due.map((name) => [name, new AbortController()]));
    const attempt = new Attempt({
      ...{ job, hookContext, mayRestart, confirmDeletes: this.stored.confirmDeletes, targets: this.stoppers },
      context: { ...context, logger, patienceMs: Math.min(context.patienceMs, LONGEST_PATIENCE_MS) },
      isPaused: (name) => this.paused.has(name),
      stopped: (name) => void (this.cancelled.has(name) && this.end(name, 'cancelled')),
      ended: (name, delivery, failure) => this.end(name, failure ?? 'succeeded', delivery),
    });
    this.attempt = attempt;
    try {
      await attempt.run();
    } catch (error) {
      for (const [name, { signal }] of this.stoppers) if (!signal.aborted) this.end(name, { error });
    }
    for (const name of this.due) {
      this.targets.set(name, this.counted(name));
      attempt.deliveries.delete(name);
    }
    return attempt.reading?.interruption ?? null;
  }

  private end(name: string, outcome: 'succeeded' | 'cancelled' | { error: unknown }, delivery?: Delivery | null): void {
    const isFailure = typeof outcome === 'object';
    const notice = outcome === 'cancelled' ? this.cancelled.get(name) : delivery?.sender.notice;
    const message = isFailure ? describeError(outcome.error) : notice || null;
    const report = {
      ...this.counted(name),
      status: isFailure ? 'failed' : outcome,
      message,
      endedAtMs: Date.now(),
    } as const;
    this.targets.set(name, report);
    if (isFailure) this.failure ??= outcome;
    const parts = [summaryOf(report, this.head.dryRun), outcome === 'cancelled' && 'It was cancelled.', message];
    const level = isFailure ? 'error' : message === null ? 'info' : 'warn';
    this.logger.child({ target: name })[level](parts.filter(Boolean).join(' '));
  }

  private async conclude(): Promise<void> {
    const reports = [...this.targets];
    const has = (status: RunStatus): boolean => reports.some(([, report]) => report.status === status);
    const status = has('failed') ? 'failed' : has('cancelled') ? 'cancelled' : 'succeeded';
    const told = reports.filter(([, { message }]) => message !== null);
    const isCommon = told.length === reports.length && new Set(told.map(([, { message }]) => message)).size === 1;
    const message = isCommon ? told[0][1].message : told.map(([name, own]) => `${name}: ${own.message}`).join(' ');
    let ending: Partial<RunReport> = { status, message: message || null, endedAtMs: Date.now() };
    try {
      await callHook(this.job.hooks, 'end', { ...this.report, ...ending }, this.hookContext);
    } catch (error) {
      this.failure ??= { error };
      ending = { ...ending, status: 'failed', message: [message, describeError(error)].filter(Boolean).join(' ') };
      this.logger.error(describeError(error));
    }
    this.head = { ...this.head, ...ending };
    this.logger.info(`Run ${this.head.id} ${this.head.status === 'cancelled' ? 'was cancelled' : this.head.status}.`);
  }
}
