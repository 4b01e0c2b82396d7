import { type Change, type Ddl, isRowChange, type StaleMark, type Version } from '../../core/change.js';
import { describeError, isRowcastError, RowcastError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import type { Batch, OpenSource } from '../../core/source.js';
import { perTable, qualifiedName, type Table } from '../../core/table.js';
import type { StateWriter, Target } from '../../core/target.js';
import type { Row } from '../../core/values.js';
import { Pace } from '../pace.js';
import type { CopyStatus } from '../status.js';
import { backoffMs } from '../waiting.js';
import type { CopyContext } from './context.js';
import { copyOrigin } from './copied-changes.js';
import { Handover, NO_MARKS } from './handover.js';
import { copyChunk, planRanges, rereadKeys, shareOf, sweepPage } from './keyed.js';
import { KeylessCopy } from './keyless.js';
import { idOf, type Ledger, type Rereads, type TableCopy } from './ledger.js';
import { needsReread } from './overlay.js';

const STEPS_AT_ONCE = 3;
/** A run that must end gives up on a table after this many failures in a row. */
const FAILURES_TO_GIVE_UP = 3;
/** A table whose reads are discarded this often in a row makes way for the others. */
const SPOILED_TO_DEFER = 10;

type Work = TableCopy | Rereads;

interface Failure {
  readonly error: unknown;
  readonly count: number;
  readonly retryAtMs: number;
}

export interface CopierOptions {
  readonly source: OpenSource;
  readonly target: Target;
  readonly ledger: Ledger;
  readonly targetKeys: StateWriter['keys'] | null;
  readonly grouped: boolean;
  readonly logger: Logger;
  /** Something is ready to take, or a copy failed. */
  wake(): void;
}

/** Pays off a target's ledger: reads tables beside the stream, and merges what it read into the stream. */
export class Copier {
  readonly ledger: Ledger;
  /** It starts no step for a moment. Call `advance` afterwards. */
  isResting = false;
  private readonly context: CopyContext | null = null;
  private readonly wants = perTable((table) => this.options.target.wants(table));
  private readonly closing = new AbortController();
  /** The copies, ranges and re-reads that have a step under way. */
  private readonly busy = new Set<object>();
  /** How many steps those count as. */
  private steps = 0;
  private readonly keyless = new Map<string, KeylessCopy>();
  /** Tables without a key whose last scan was undone by a stale mark. */
  private readonly interrupted = new Set<string>();
  private readonly spoiledSteps = new WeakMap<Work, number>();
  private readonly failures = new WeakMap<Work, Failure>();
  private version: Version | null = null;

  constructor(private readonly options: CopierOptions) {
    const { source, target, ledger, targetKeys, grouped, wake } = options;
    this.ledger = ledger;
    const { snapshots } = source;
    if (snapshots === undefined || source.head === undefined) return;
    const marks = grouped
      ? NO_MARKS
      : {
          head: source.head.bind(source),
          visibleHead: snapshots.visibleHead.bind(snapshots),
          isSameLog: source.isSameLog?.bind(source),
        };
    this.context = {
      ledger,
      snapshots,
      marks,
      targetKeys,
      handover: new Handover(marks, wake),
      pace: new Pace(target.backfillRate, this.closing.signal),
      origin: () => copyOrigin(grouped ? null : this.version),
    };
  }

  get hasReady(): boolean {
    return this.context?.handover.hasReady ?? false;
  }

  /** While true, take only what is ready, and no batch. */
  get holdsStream(): boolean {
    return this.keyless.size > 0 && [...this.keyless.values()].some((run) => run.holdsStream);
  }

  /** Why the work that is left can't be done, once all of it keeps failing. */
  get hopeless(): unknown {
    if (this.ledger.isEmpty) return null;
    let error: unknown = null;
    for (const work of this.allWork()) {
      const failure = this.failures.get(work);
      if (failure === undefined || failure.count < FAILURES_TO_GIVE_UP) return null;
      if (isRowcastError(failure.error, 'unreachable')) return null;
      error = failure.error;
    }
    return error;
  }

  /** Call for every batch, in order. Gives the changes that the target gets of it. */
  observe(batch: Batch): readonly Change[] {
    const changes = this.wanted(batch.changes);
    this.version = batch.version;
    this.context?.handover.observe(changes, batch);
    if (changes.length === 0) return changes;
    if (!isRowChange(changes[0])) {
      const statement = changes.filter((change): change is Ddl => change.op === 'ddl');
      if (statement.length > 0) this.ledger.followDdl(statement, this.wants);
    }
    return this.ledger.isEmpty ? changes : this.followWhileOwing(changes);
  }

  /** The copied changes that belong after the batches observed so far. The ledger counts them as delivered. */
  takeReady(): (readonly Change[])[] {
    return this.context?.handover.takeReady() ?? [];
  }

  limitChunks(rows: number): void {
    if (this.context) this.context.pace.chunkRows = rows;
  }

  recopy(table: Table, sweep: boolean): void {
    this.needSnapshots(table).handover.spoil(table);
    this.ledger.markStale(table, sweep);
  }

  reread(table: Table, key: Row): void {
    this.needSnapshots(table);
    if (!this.ledger.addReread(table, key)) this.recopy(table, true);
  }

  /** Starts what steps can be started. Call after anything that may have added to the ledger. */
  advance(): void {
    const { context } = this;
    if (context === null || this.isResting || this.ledger.isEmpty || this.closing.signal.aborted) return;
    for (const work of this.allWork()) {
      if (this.steps >= STEPS_AT_ONCE) return;
      if ((this.failures.get(work)?.retryAtMs ?? 0) > Date.now()) continue;
      if (!('keys' in work)) this.advanceCopy(context, work);
      else if (this.mayReread) this.start(work, work, () => rereadKeys(context, work));
    }
  }

  status(): CopyStatus[] {
    return Array.from(this.ledger.copies.values(), (copy) => {
      const failure = this.failures.get(copy);
      const isSweeping = copy.sweep && copy.table.key.length > 0;
      const isActive = copy.begun || copy.ranges !== null || this.busy.has(copy);
      return {
        table: qualifiedName(copy.table),
        phase: isActive ? (isSweeping ? 'sweeping' : 'copying') : 'waiting',
        rows: copy.rows,
        estimatedRows: copy.estimatedRows,
        error: failure ? describeError(failure.error) : null,
      };
    });
  }

  close(): void {
    this.closing.abort();
    this.context?.handover.close();
  }

  private wanted(changes: readonly Change[]): readonly Change[] {
    const { wants } = this;
    const isWanted = (change: Change): boolean =>
      wants(change.table) || (change.op === 'ddl' && change.previous !== null && wants(change.previous));
    let last: Table | undefined;
    for (const { table } of changes) {
      if (table !== last && !wants(table)) return changes.filter(isWanted);
      last = table;
    }
    return changes;
  }

  private followWhileOwing(changes: readonly Change[]): Change[] {
    const { ledger } = this;
    const passed: Change[] = [];
    for (const change of changes) {
      const { table } = change;
      const id = idOf(table);
      const run = this.keyless.get(id);
      const keyless = run !== undefined && ledger.isCurrent(run.copy) ? run : null;
      if (change.op === 'truncate') ledger.clear(table);
      else if (change.op === 'stale') this.followMark(change, keyless);
      else if (isRowChange(change) && ledger.owes(id) && needsReread(change)) this.reread(table, change.after as Row);
      if (keyless !== null && isRowChange(change)) keyless.filter(change, passed);
      else passed.push(change);
    }
    return passed;
  }

  private followMark({ table, reason }: StaleMark, keyless: KeylessCopy | null): void {
    if (reason === 'cascade') this.ledger.noteCascade(table);
    if (!keyless?.isPartway) return;
    // What the mark did to rows that the scan has yet to deliver can't be known.
    this.ledger.markStale(table, true);
    this.interrupted.add(idOf(table));
  }

  /** Re-reads may never run out, so they leave a step to the copies. */
  private get mayReread(): boolean {
    return this.ledger.copies.size === 0 || [...this.busy].filter((part) => 'keys' in part).length < STEPS_AT_ONCE - 1;
  }

  private *allWork(): Iterable<Work> {
    yield* this.ledger.rereads.values();
    yield* this.ledger.copies.values();
  }

  private advanceCopy(context: CopyContext, copy: TableCopy): void {
    const { targetKeys } = context;
    if (copy.table.key.length === 0) this.start(copy, copy, () => this.copyKeyless(context, copy));
    else if (copy.sweep && targetKeys) this.start(copy, copy, () => sweepPage(context, copy, targetKeys));
    else if (copy.ranges === null) this.start(copy, copy, () => planRanges(context, copy));
    else
      for (const range of copy.ranges) this.start(copy, range, (countAs) => copyChunk(context, copy, range, countAs));
  }

  private async copyKeyless(context: CopyContext, copy: TableCopy): Promise<boolean> {
    const id = idOf(copy.table);
    const run = new KeylessCopy(context, copy, this.interrupted.has(id));
    this.keyless.set(id, run);
    try {
      const wasSound = await run.run();
      if (wasSound && !this.ledger.owes(id)) this.interrupted.delete(id);
      return wasSound;
    } finally {
      if (this.keyless.get(id) === run) this.keyless.delete(id);
    }
  }

  private start(work: Work, part: object, step: (countAs: (share: number) => void) => Promise<boolean>): void {
    if (this.busy.has(part) || this.steps >= STEPS_AT_ONCE) return;
    let share = 'keys' in work ? 1 : shareOf(work);
    this.steps += share;
    this.busy.add(part);
    const countAs = (found: number): void => {
      this.steps += found - share;
      share = found;
      this.advance();
    };
    step(countAs)
      .then(
        (wasSound) => this.succeed(work, wasSound),
        (error: unknown) => this.fail(work, error),
      )
      .then(() => {
        this.busy.delete(part);
        this.steps -= share;
        this.advance();
        this.options.wake();
      });
  }

  private succeed(work: Work, wasSound: boolean): void {
    this.failures.delete(work);
    this.context?.pace.adjust(wasSound);
    const spoiled = wasSound ? 0 : (this.spoiledSteps.get(work) ?? 0) + 1;
    this.spoiledSteps.set(work, spoiled);
    if (spoiled >= SPOILED_TO_DEFER && !('keys' in work)) this.ledger.defer(work);
  }

  private fail(work: Work, error: unknown): void {
    if (this.closing.signal.aborted) return;
    const count = (this.failures.get(work)?.count ?? 0) + 1;
    const delayMs = backoffMs(250, count);
    this.failures.set(work, { error, count, retryAtMs: Date.now() + delayMs });
    this.options.logger.warn(`Can't copy ${qualifiedName(work.table)} yet. ${describeError(error)}`);
    setTimeout(() => this.advance(), delayMs + 5).unref();
  }

  private needSnapshots(table: Table): CopyContext {
    if (this.context !== null) return this.context;
    throw new RowcastError(
      'fatal',
      `${qualifiedName(table)} must be read again, because the log doesn't spell out its rows, and this source can't do that.`,
      'Read from the server itself.',
    );
  }
}
