import { Bell } from '../core/bell.js';
import type { Version } from '../core/change.js';
import { describeError, RowcastError } from '../core/errors.js';
import type { Tenure } from '../core/lease.js';
import type { Logger } from '../core/logger.js';
import { matchAny } from '../core/patterns.js';
import type { OpenSource, Position, Retention } from '../core/source.js';
import type { Table, TableName } from '../core/table.js';
import type { StateWriter, Target, TargetContext } from '../core/target.js';
import type { Progress, StateStore, TargetAddress } from '../state/store.js';
import type { Checkpoint } from './checkpoint.js';
import { Copier } from './copy/copier.js';
import { idOf, Ledger } from './copy/ledger.js';
import { EndMark } from './end-mark.js';
import { Inbox } from './inbox.js';
import type { LogEnds } from './log-ends.js';
import type { Privacy } from './privacy.js';
import type { Readers } from './readers.js';
import type { Shares } from './shares.js';
import type { TargetStatus } from './status.js';
import type { UnreadableMessages } from './unreadable.js';
import { Reconnection } from './waiting.js';

/** What a pipeline gives each of its lanes. */
export interface LaneContext {
  readonly address: TargetAddress;
  readonly source: OpenSource;
  readonly readers: Readers;
  readonly state: StateStore;
  readonly logger: Logger;
  readonly patienceMs: number;
  /** For a run that must end: the source's head when it began. */
  readonly endAt: Version | null;
  readonly mustEnd: boolean;
  readonly grouped: boolean;
  readonly lease?: Tenure;
  readonly unreadable: UnreadableMessages;
  /** For a grouped source. */
  readonly shares?: Shares;
  readonly privacy: Privacy;
  readonly logEnds?: LogEnds;
  /** Where new targets begin. */
  startPosition(): Promise<Position>;
  tablesNow(): Promise<readonly Table[] | null>;
  /** Saves what `pendingSave` has, now or shortly. */
  save(): Promise<void>;
  saveSoon(): void;
}

export interface PendingSave {
  readonly progress: Progress;
  saved(letterIds: readonly number[]): void;
}

/** A lane's hold on the stream, from one checkpoint on. */
export interface Feed {
  readonly inbox: Inbox;
  readonly copier: Copier;
  /** Past the last batch that was taken. */
  position: Position;
  version: Version | null;
  /** Backfill requests that are in the ledger, and in no checkpoint yet. */
  readonly requests: number[];
}

export type LaneFigures = Pick<
  TargetStatus,
  'position' | 'delivered' | 'copied' | 'retries' | 'deadLetters' | 'unhandled'
> & {
  readonly oldestTimeMs: number | null;
  /** Copied rows that the ledger counts as delivered are still on their way. */
  readonly isOwing?: boolean;
  readonly outage: string | null;
  readonly stall: string | null;
};

/** One target's run: its own position, buffer and copies. */
export abstract class Lane<Kind extends Target = Target> {
  /** Resolves once the target has its position, is being waited for, or has ended. */
  readonly started: Promise<void>;
  retention: Retention | null = null;
  protected readonly bell = new Bell();
  protected readonly stopping = new AbortController();
  protected readonly reconnection: Reconnection;
  protected feed: Feed | null = null;
  protected isPaused = false;
  private markStarted!: () => void;
  private phase: 'starting' | 'running' | 'stopped' | 'failed' = 'starting';
  private error: string | null = null;
  private operatorStamp = 0;
  private readonly endMark: EndMark;
  /** The last position that the source was told of, and whether it took it. */
  protected acknowledged: { position?: Position; isTaken: Promise<boolean> } = { isTaken: Promise.resolve(true) };
  private readonly seenRequests = new Set<number>();

  constructor(
    protected readonly target: Kind,
    protected readonly context: LaneContext,
  ) {
    this.started = new Promise((resolve) => {
      this.markStarted = resolve;
    });
    this.reconnection = new Reconnection(context.logger, context.patienceMs, this.markStarted);
    this.endMark = new EndMark(context.source, context.endAt, this.bell.ring);
  }

  /** Ends when the work is done or after `stop`, with all progress saved. */
  async run(): Promise<void> {
    try {
      await this.work();
      this.phase = 'stopped';
    } catch (error) {
      const wasStopped = this.stopping.signal.aborted && error === this.stopping.signal.reason;
      this.phase = wasStopped ? 'stopped' : 'failed';
      if (wasStopped) return;
      this.error = describeError(error);
      throw error;
    } finally {
      // After the caller has seen a failure, so that one at start fails the start.
      setImmediate(this.markStarted);
    }
  }

  stop(): void {
    this.stopping.abort();
    this.bell.ring();
  }

  get feedPosition(): Position | null {
    return this.feed?.position ?? null;
  }

  /** Those that a backfill could copy. Null until the lane has started. */
  get copyableTables(): readonly TableName[] | null {
    if (this.feed === null) return null;
    return this.context.source.snapshots ? this.feed.copier.ledger.tableNames : [];
  }

  /** A paused lane keeps its place and its buffer, so that its lag stays true. Calls under way finish. */
  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.bell.ring();
  }

  status(): TargetStatus {
    const { oldestTimeMs, isOwing, outage, stall, ...figures } = this.figures();
    const { feed, phase } = this;
    figures.deadLetters += this.context.unreadable.count + (this.context.shares?.unheld ?? 0);
    const waitingFor = this.reconnection.error ?? outage;
    const isOver = phase === 'stopped' || phase === 'failed';
    const trouble = waitingFor !== null ? 'waiting' : stall !== null ? 'stalled' : null;
    const oldest = oldestTimeMs ?? feed?.inbox.oldestTimeMs;
    return {
      description: this.target.description,
      kind: this.target.kind,
      state: isOver ? phase : this.isPaused ? 'paused' : (trouble ?? phase),
      error: isOver ? this.error : (waitingFor ?? stall),
      ...figures,
      lagMs: Math.max(oldest === undefined ? 0 : Date.now() - oldest, this.context.logEnds?.unreadMs(feed?.inbox) ?? 0),
      bufferedBytes: feed?.inbox.bytes ?? 0,
      copies: feed?.copier.status() ?? [],
      retention: this.retention,
      exact: feed?.copier.ledger.isEmpty === true && !isOwing && figures.deadLetters === 0,
    };
  }

  /** Null when there is nothing new. Calls don't overlap with a save. */
  abstract pendingSave(): PendingSave | null;

  /** Calls don't overlap with a save. */
  async heedStamp(operatorStamp: number): Promise<void> {
    if (this.phase !== 'running' || operatorStamp === this.operatorStamp) return;
    await this.context.unreadable.recount();
    await this.heedOperator();
    await this.context.shares?.recount();
    this.operatorStamp = operatorStamp;
  }

  /** Takes up an operator's retries, discards and backfill requests. */
  protected abstract heedOperator(): Promise<void>;

  protected abstract work(): Promise<void>;

  protected abstract figures(): LaneFigures;

  /** A config may be newer than its position, so its names are checked against the tables of now as well. */
  protected async targetContext(position?: Position): Promise<TargetContext> {
    const { address, logger, source, tablesNow } = this.context;
    const then = position && (await source.tablesAt(position));
    const now = this.target.namesNoTable && source.snapshots && source.tablesNow ? [] : await tablesNow();
    const byName = new Map([...(then ?? []), ...(now ?? [])].map((table) => [idOf(table), table]));
    const tables = then || now ? [...byName.values()] : null;
    return {
      ...{ ...address, logger, tables, grouped: this.context.grouped, looseShapes: source.looseShapes },
      tablesNow: source.tablesNow?.bind(source),
      snapshots: source.snapshots ?? null,
      lease: this.context.lease,
      records: this.context.state.records,
    };
  }

  protected async openFeed(checkpoint: Checkpoint | null, targetKeys: StateWriter['keys'] | null): Promise<Feed> {
    const { source, logger, grouped, unreadable } = this.context;
    const { target } = this;
    if (target.backfill && source.head && !source.snapshots) {
      throw new RowcastError(
        'config',
        `${target.description} needs the rows that already exist, and its source can't read them.`,
        'Give the source an origin (--origin) to read them from, or give the target backfill: false (--no-backfill).',
      );
    }
    await unreadable.recount();
    await this.context.shares?.recount();
    const resumed = grouped ? null : checkpoint;
    const first = resumed?.position ?? (await this.context.startPosition());
    const position = grouped && checkpoint ? { ...first, mark: checkpoint.position.mark } : first;
    const tables = ((await source.tablesAt(position)) ?? []).filter((table) => target.wants(table));
    // A finite source's own changes are all the rows that it has.
    const backfill = target.backfill && source.snapshots !== undefined;
    const holds = target.kind === 'state' ? target.holds?.bind(target) : undefined;
    const ledger = new Ledger(tables, checkpoint?.copies ?? null, { backfill, holdsState: targetKeys !== null, holds });
    this.seenRequests.clear();
    this.acknowledged = { position, isTaken: Promise.resolve(true) };
    this.feed = {
      inbox: new Inbox(position, this.bell.ring, resumed?.version),
      copier: new Copier({ source, target, ledger, targetKeys, grouped, logger, wake: this.bell.ring }),
      position,
      version: resumed?.version ?? null,
      requests: [],
    };
    return this.feed;
  }

  protected startFeed(feed: Feed): void {
    this.context.readers.attach(feed.inbox);
    feed.copier.advance();
    this.phase = 'running';
    this.reconnection.succeeded();
    this.markStarted();
  }

  /** A group's consumer stays a member until its last acknowledgement is through. */
  protected async closeFeed(): Promise<void> {
    const { readers, grouped } = this.context;
    if (this.feed === null) return;
    this.feed.copier.close();
    await this.acknowledged.isTaken;
    readers.detach(this.feed.inbox);
    if (grouped) await readers.settled();
  }

  protected acknowledge(position: Position): void {
    const { source, logger } = this.context;
    if (source.acknowledge && position !== this.acknowledged.position) {
      const isTaken = source.acknowledge(position).then(
        () => true,
        (error: unknown) => {
          logger.debug(`Some messages will come again. ${describeError(error)}`);
          return false;
        },
      );
      this.acknowledged = { position, isTaken };
    }
  }

  protected async takeRequests(feed: Feed): Promise<void> {
    const { state, address, logger, source } = this.context;
    for (const { id, tables: patterns } of await state.listBackfillRequests(address)) {
      if (this.seenRequests.has(id)) continue;
      this.seenRequests.add(id);
      feed.requests.push(id);
      const matches = matchAny(patterns.length > 0 ? patterns : ['*']);
      const tables = source.snapshots ? [...feed.copier.ledger.tables.values()].filter(matches) : [];
      if (tables.length === 0) logger.warn(`A backfill was asked for ${patterns.join(', ')}, and no table fits.`);
      for (const table of tables) feed.copier.recopy(table, true);
    }
  }

  /** A run that must end has all that it came for. */
  protected hasReachedEnd(feed: Feed): boolean {
    return this.endMark.isPassedBy(feed.version) && feed.copier.ledger.isEmpty;
  }

  /** Whether there is nothing more to take from the feed. Throws what keeps the lane from getting there. */
  protected isExhausted(feed: Feed): boolean {
    const { inbox, copier } = feed;
    if (this.hasReachedEnd(feed)) return true;
    if (this.endMark.isPassedBy(feed.version) && copier.hopeless !== null) throw copier.hopeless;
    if (inbox.end === null || inbox.next !== undefined) return false;
    if ('error' in inbox.end) throw inbox.end.error;
    return true;
  }
}
