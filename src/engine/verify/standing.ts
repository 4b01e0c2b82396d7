import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Change, Version } from '../../core/change.js';
import type { Logger } from '../../core/logger.js';
import type { OpenSource, Snapshots } from '../../core/source.js';
import type { Table } from '../../core/table.js';
import { type Checkpoint, readCheckpoint } from '../checkpoint.js';
import { idOf, Ledger } from '../copy/ledger.js';
import { type Happening, LogWatch } from './log-watch.js';

const POLL_MS = 20;
/** With no position to go by, this long is allowed for a change to arrive. */
const GUESSED_LAG_MS = 250;

/** Where a target stands with some tables. */
export interface Mark {
  /** A new read of the source sees every change below this. */
  readonly head: Version;
  /** `current`: the target has all those changes too, as far as can be told. */
  readonly state: 'current' | 'behind' | 'copying';
}

export interface StandingOptions {
  readonly source: OpenSource & { readonly snapshots: Snapshots };
  /** Null for a consumer group, whose position can't be compared with the database's. */
  readonly loadCheckpoint: (() => Promise<string | null>) | null;
  readonly tables: readonly Table[];
  readonly backfill: boolean;
  /** How long a target that is moving gets to catch up. */
  readonly waitMs: number;
  /** How long one that is not gets to move, and how long a copy is waited for. */
  readonly stallMs: number;
  readonly logger: Logger;
  readonly signal: AbortSignal;
}

/** Follows a target's position and the source's log, to tell a wrong row from one that is on its way. */
export class Standing {
  private saved: { readonly text: string; readonly checkpoint: Checkpoint } | null = null;
  private watch: LogWatch | null = null;
  /** It is behind and has stood still. It isn't waited for again until it moves. */
  private isStopped = false;
  /** A head that was waited for in vain. Neither the target nor the watch is waited for again until it is past that. */
  private missed: Version = '';
  private readonly owedSinceMs = new Map<string, number>();

  private constructor(private readonly options: StandingOptions) {}

  static async open(options: StandingOptions): Promise<Standing> {
    const standing = new Standing(options);
    await standing.load();
    return standing;
  }

  /** What people should know about the target as a whole. */
  get notes(): string[] {
    const { stallMs, waitMs } = this.options;
    const how = this.isStopped
      ? `didn't move in ${stallMs / 1000} s: its pipeline is stopped or stalled`
      : `didn't catch up in ${waitMs / 1000} s`;
    return [
      ...(this.saved ? [] : ['The target has no position in the log, so how far behind it is could not be told.']),
      ...(this.isStopped || this.version < this.missed ? [`The target is behind its source, and ${how}.`] : []),
      ...(this.watch?.failure ? [`The log can't be read from the target's position. ${this.watch.failure}`] : []),
    ];
  }

  /** Waits until the target has all that the source has logged so far for these tables, or until it plainly won't. */
  async catchUp(tables: readonly Table[]): Promise<Mark> {
    const { source, waitMs, stallMs, signal, logger } = this.options;
    const head = await source.snapshots.visibleHead();
    const beganMs = Date.now();
    let movedMs = beganMs;
    for (let isTold = false; ; await sleep(POLL_MS, undefined, { signal })) {
      if (await this.load()) movedMs = Date.now();
      const { saved, watch } = this;
      if (saved === null || watch === null) return { head, state: 'current' };
      const { version } = this;
      const isPending = watch.saw('change', tables, version);
      const hasAll = version >= head || (watch.version >= head && !isPending);
      const owedForMs = this.owedForMs(tables);
      if (hasAll && owedForMs === null) return { head, state: 'current' };
      if (owedForMs !== null && owedForMs >= Math.min(stallMs, waitMs)) return { head, state: 'copying' };
      if (!hasAll) {
        const isBehind = isPending || watch.failure !== null;
        this.isStopped ||= isBehind && Date.now() - movedMs >= stallMs;
        if (Date.now() - beganMs >= waitMs) this.missed = head;
        const isLate = version < this.missed && (isBehind || watch.version < this.missed);
        if (isLate || (isBehind && this.isStopped)) return { head, state: owedForMs === null ? 'behind' : 'copying' };
      }
      if (!isTold && Date.now() - beganMs > 1000) {
        logger.info('Waiting for the target to catch up.');
        isTold = true;
      }
    }
  }

  /** Gives changes that are on their way some time, where their arrival can't be seen. */
  async pause(): Promise<void> {
    await sleep(this.saved ? POLL_MS : GUESSED_LAG_MS, undefined, { signal: this.options.signal });
  }

  /** Whether it is certain that the tables have not changed from `head` until now. */
  async isQuiet(tables: readonly Table[], head: Version): Promise<boolean> {
    if (this.options.loadCheckpoint === null) return false;
    return (await this.happened('change', tables, head)) === false;
  }

  /** Whether this happened to the tables from a version until now. Null when the log doesn't tell. */
  async happened(happening: Happening, tables: readonly Table[], since: Version): Promise<boolean | null> {
    const head = await this.options.source.snapshots.visibleHead();
    return head === since ? false : this.watchUntil(head, (watch) => watch.saw(happening, tables, since));
  }

  /** Runs `work`, and has `listener` hear of all changes from its start until its end, as far as the log can be read. */
  async listening<Result>(
    listener: (changes: readonly Change[]) => void,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const { watch } = this;
    if (watch === null) return work();
    watch.listener = listener;
    try {
      const result = await work();
      await this.watchUntil(await this.options.source.snapshots.visibleHead(), () => false);
      return result;
    } finally {
      watch.listener = null;
    }
  }

  /** Whether the changes that the target has yet to get leave these tables right, if they meet newer rows. */
  async canReplayOver(tables: readonly Table[]): Promise<boolean> {
    return (await this.happened('relative', tables, this.version)) === false;
  }

  async close(): Promise<void> {
    await this.watch?.close();
  }

  private get version(): Version {
    return this.saved?.checkpoint.version ?? '';
  }

  /** True as soon as `isSeen` is, false when the log has been read up to `head`, and null when it can't be. */
  private async watchUntil(head: Version, isSeen: (watch: LogWatch) => boolean): Promise<boolean | null> {
    const { watch, options } = this;
    for (const deadlineMs = Date.now() + options.waitMs; watch !== null; await watch.bell.waitAtMost(POLL_MS)) {
      options.signal.throwIfAborted();
      if (isSeen(watch)) return true;
      if (watch.version >= head) return false;
      if (Date.now() > deadlineMs) this.missed = head;
      if (watch.failure !== null || watch.version < this.missed) break;
    }
    return null;
  }

  /** True when the checkpoint has moved. */
  private async load(): Promise<boolean> {
    const { loadCheckpoint, source, tables, backfill } = this.options;
    const text = (await loadCheckpoint?.()) ?? null;
    if (text === null || text === this.saved?.text) return false;
    const checkpoint = readCheckpoint(text);
    // This is asked for each table, so it must not go through all tables every time.
    if (!isDeepStrictEqual(checkpoint.copies, this.saved?.checkpoint.copies)) {
      const ledger = new Ledger(tables, checkpoint.copies, { backfill, holdsState: true });
      for (const id of tables.map(idOf)) {
        if (!ledger.owes(id)) this.owedSinceMs.delete(id);
        else if (!this.owedSinceMs.has(id)) this.owedSinceMs.set(id, Date.now());
      }
    }
    this.saved = { text, checkpoint };
    this.isStopped = false;
    if (this.watch === null) {
      // After a failover, this puts the source's versions above the checkpoint's. If it fails, so will the watch.
      await source.tablesAt(checkpoint.position).catch(() => {});
      this.watch = new LogWatch(source, checkpoint.position);
    }
    return true;
  }

  /** How long one of the tables has been waiting for a copy. Null when none is. */
  private owedForMs(tables: readonly Table[]): number | null {
    const times = tables.flatMap((table) => this.owedSinceMs.get(idOf(table)) ?? []);
    return times.length === 0 ? null : Date.now() - Math.min(...times);
  }
}
