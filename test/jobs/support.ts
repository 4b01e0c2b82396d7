import { onTestFinished } from 'vitest';
import { createLogger } from '../../src/config/logger.js';
import type { Change } from '../../src/core/change.js';
import type { Dataset, DatasetOptions, DatasetRead, Page, Params } from '../../src/core/dataset.js';
import type { Column, Table } from '../../src/core/table.js';
import type { EffectTarget } from '../../src/core/target.js';
import type { Row } from '../../src/core/values.js';
import { Bookkeeper } from '../../src/engine/bookkeeper.js';
import type { JobDefinition } from '../../src/engine/jobs/definition.js';
import { Job, type JobContext } from '../../src/engine/jobs/job.js';
import { RunStore } from '../../src/engine/jobs/run-store.js';
import { Seats } from '../../src/engine/jobs/seats.js';
import type { RunReport, RunRequest } from '../../src/engine/run-report.js';
import { openStateStore } from '../../src/state/open.js';
import type { StateStore } from '../../src/state/store.js';

export const logger = createLogger({ level: process.env.ROWCAST_TEST_LOG ? 'debug' : 'silent' });

export const COLUMNS: Column[] = [
  { name: 'id', type: 'int', nullable: false },
  { name: 'name', type: 'varchar', length: 100, nullable: true },
  { name: 'score', type: 'int', nullable: true },
];

export const people = (count: number, first = 1): Row[] =>
  Array.from({ length: count }, (_, at) => ({ id: first + at, name: `person ${first + at}`, score: 0 }));

/** A finite source whose rows a test edits between runs. */
export class Rows implements Dataset {
  readonly kind = 'dataset';
  readonly description = 'rows in memory';
  columns = COLUMNS;
  isWhole = true;
  pageSize = 10;
  rowBytes = 50;
  canResume = true;
  readonly reads: DatasetRead[] = [];
  /** Called with the offset of each page, before it is given. */
  onPage: (offset: number) => Pick<Page, 'bad'> | undefined | Promise<undefined> = () => undefined;
  select = (rows: Row[], _params: Params): Row[] => rows;

  constructor(
    public rows: Row[],
    public options: DatasetOptions = { key: ['id'] },
  ) {}

  set(id: number, values: Row): void {
    this.rows = this.rows.map((row) => (row.id === id ? { ...row, ...values } : row));
  }

  remove(...ids: number[]): void {
    this.rows = this.rows.filter((row) => !ids.includes(row.id as number));
  }

  open: Dataset['open'] = async ({ params }) => {
    const { columns, options, isWhole } = this;
    const table: Table = {
      database: 'app',
      name: 'people',
      columns,
      key: options.key ?? [],
      indexes: [],
      foreignKeys: [],
    };
    const rows = this.select(this.rows, params);
    return {
      table,
      isWhole,
      estimate: async () => rows.length,
      read: (read) => this.pages(rows, read),
      close: async () => {},
    };
  };

  private async *pages(rows: Row[], read: DatasetRead): AsyncIterable<Page> {
    this.reads.push(read);
    for (let at = Number(read.from); at < rows.length; at += this.pageSize) {
      const extra = await this.onPage(at);
      const page = rows.slice(at, at + this.pageSize);
      const bytes = this.rowBytes * page.length;
      yield { rows: page, bytes, next: this.canResume ? at + page.length : null, ...extra };
    }
  }
}

/** A target with side effects that keeps what it was given. */
export class Listener implements EffectTarget {
  readonly kind = 'effects';
  readonly description = 'listener';
  readonly backfill = false;
  readonly delivery = { attempts: 1, retryDelayMs: 1 };
  readonly changes: Change[] = [];
  /** The rows that follow from all the changes so far, by id. */
  readonly held = new Map<unknown, Row>();
  onWrite: (changes: readonly Change[]) => unknown = () => {};

  wants = (): boolean => true;

  open: EffectTarget['open'] = async () => ({
    accepts: () => true,
    write: async (changes) => {
      await this.onWrite(changes);
      for (const change of changes) {
        this.changes.push(change);
        if (change.op === 'delete') this.held.delete(change.before.id);
        else if ('after' in change) this.held.set(change.after.id, change.after);
      }
    },
    close: async () => {},
  });

  get rows(): Row[] {
    return [...this.held.values()].sort((left, right) => Number(left.id) - Number(right.id));
  }

  /** What has come since the last call, as in `update 3`. */
  take(): string[] {
    return this.changes
      .splice(0)
      .map((change) => `${change.op} ${'after' in change && (change.after ?? change.before).id}`);
  }
}

export interface Started {
  readonly job: Job;
  readonly failures: unknown[];
  readonly done: Promise<void>;
}

/** One state store, on which jobs are started and stopped as processes would be. */
export class Executor {
  readonly runs: RunStore;

  private constructor(readonly state: StateStore) {
    this.runs = new RunStore(state.records, 'job');
  }

  static async open(place = ':memory:'): Promise<Executor> {
    const state = await openStateStore(place, { exclusive: true });
    onTestFinished(() => state.close());
    return new Executor(state);
  }

  start(definition: JobDefinition, context: Partial<JobContext> = {}, paused: string[] = []): Started {
    const { state } = this;
    const bookkeeper = new Bookkeeper(state, logger);
    const failures: unknown[] = [];
    const common = { state, bookkeeper, logger, once: true, patienceMs: 500, seen: () => {}, seats: new Seats() };
    const job = new Job('job', definition, { ...common, failed: (error) => failures.push(error), ...context });
    job.setPaused(new Set(paused));
    const done = job.run().then(() => bookkeeper.close());
    onTestFinished(() => {
      job.stop();
      return done;
    });
    return { job, failures, done };
  }

  async run(definition: JobDefinition, request: Partial<RunRequest> = {}): Promise<RunReport> {
    const { job, done, failures } = this.start(definition, { request: { trigger: 'once', ...request } });
    await done;
    const report = job.status().lastRun;
    if (!report || (report.status === 'succeeded' && failures.length > 0)) throw failures[0];
    return report;
  }
}
