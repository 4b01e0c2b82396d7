import { type Change, isRowChange, type RowChange, type Version } from '../../core/change.js';
import { isRowcastError } from '../../core/errors.js';
import type { Batch } from '../../core/source.js';
import type { Table } from '../../core/table.js';
import { turns } from '../../core/turns.js';
import { weightOf } from '../inbox.js';
import { idOf } from './ledger.js';

/** A window that would hold more, as when one huge transaction falls in it, is given up and read again. */
const LARGEST_WINDOW_BYTES = 16 * 1024 * 1024;

/** One table's changes that a read of it may or may not have seen. */
interface Window {
  readonly tableId: string;
  /** The read sees every change below this. */
  low: Version | null;
  changes: RowChange[];
  bytes: number;
  /** The version of the last stale mark. */
  staleAt: Version | null;
  spoiled: boolean;
}

interface Waiting {
  readonly mark: Version | null;
  readonly take: () => readonly Change[];
  readonly resolve: () => void;
}

export interface Marks {
  /** Null lets a read into the stream at once. */
  head(): Promise<Version | null>;
  visibleHead(): Promise<Version>;
  isSameLog?(left: Version, right: Version): boolean;
}

/**
 * A topic has no marks in common with its database. A read then goes in at once, under all changes that came while it
 * ran. It may be ahead of the stream, whose later changes bring each row to its last state all the same.
 */
export const NO_MARKS: Marks = { head: async () => null, visibleHead: async () => '' };

const versionOf = (change: Change): Version => change.origin.version ?? '';

/**
 * Places reads of a table in the stream of its changes. A read happens at some moment between a low and a high mark.
 * Once the stream has passed the high mark, what was read plus the changes since the low mark is the table's state at
 * that very place in the stream.
 */
export class Handover {
  private version: Version | null = null;
  private readonly windows = new Set<Window>();
  private waiting: Waiting[] = [];
  /** Holds until the stream brings more changes, so that copying an idle source asks once. */
  private lowMark: Promise<Version> | null = null;
  private nextHead: Promise<Version | null> | null = null;
  private readonly inTurn = turns();
  private closed = false;

  constructor(
    private readonly marks: Marks,
    private readonly onWaiting: () => void,
  ) {}

  get hasReady(): boolean {
    return this.waiting.some((entry) => this.isPassed(entry));
  }

  /** `changes` are the wanted ones of `batch`. */
  observe(changes: readonly Change[], batch: Batch): void {
    this.version = batch.version;
    if (changes.length === 0) return;
    this.lowMark = null;
    for (const window of this.windows) this.record(window, changes, weightOf(batch));
  }

  spoil(table: Table): void {
    for (const window of this.windows) if (window.tableId === idOf(table)) this.giveUp(window);
  }

  /** The changes that belong at the present place in the stream. */
  takeReady(): (readonly Change[])[] {
    if (this.waiting.length === 0) return [];
    const ready = this.waiting.filter((entry) => this.isPassed(entry));
    this.waiting = this.waiting.filter((entry) => !ready.includes(entry));
    return ready.map(({ take, resolve }) => {
      resolve();
      return take();
    });
  }

  /**
   * Runs `read`, and then `emit` at the high mark. False when the window was spoiled, by DDL for one, so that `emit`
   * was not called.
   */
  async between<Result>(
    table: Table,
    read: () => Promise<Result>,
    emit: (result: Result, window: readonly RowChange[]) => readonly Change[],
  ): Promise<boolean> {
    const window: Window = { tableId: idOf(table), low: null, changes: [], bytes: 0, staleAt: null, spoiled: false };
    this.windows.add(window);
    try {
      const low = await this.provenLowMark();
      window.low = low;
      // A read fails when DDL that the stream hasn't brought yet changed the table. The window will tell.
      const [outcome] = await Promise.allSettled([read()]);
      if (outcome.status === 'rejected' && isRowcastError(outcome.reason, 'unreachable')) throw outcome.reason;
      let isSound = false;
      await this.at(await this.highMark(), () => {
        // After a failover the stream is past the mark at once, and may never bring all that the read saw.
        if (this.marks.isSameLog?.(low, this.version ?? low) === false) {
          this.giveUp(window);
          this.lowMark = null;
        }
        isSound = !window.spoiled && (window.staleAt === null || window.staleAt < low);
        if (!isSound || outcome.status === 'rejected') return [];
        return emit(
          outcome.value,
          window.changes.filter((change) => versionOf(change) >= low),
        );
      });
      if (isSound && outcome.status === 'rejected') throw outcome.reason;
      return isSound;
    } finally {
      this.windows.delete(window);
    }
  }

  /** Calls `take` once the stream has passed `mark`, unless this is closed first. */
  at(mark: Version | null, take: () => readonly Change[]): Promise<void> {
    if (this.closed) return Promise.resolve();
    return new Promise((resolve) => {
      this.waiting.push({ mark, take, resolve });
      this.onWaiting();
    });
  }

  close(): void {
    this.closed = true;
    for (const { resolve } of this.waiting.splice(0)) resolve();
  }

  private provenLowMark(): Promise<Version> {
    this.lowMark ??= this.marks.visibleHead().catch((error: unknown) => {
      this.lowMark = null;
      throw error;
    });
    return this.lowMark;
  }

  /** Reads that end while the source is being asked share the question after that one. */
  private highMark(): Promise<Version | null> {
    this.nextHead ??= this.inTurn(() => {
      this.nextHead = null;
      return this.marks.head();
    });
    return this.nextHead;
  }

  private isPassed({ mark }: Waiting): boolean {
    return mark === null || (this.version !== null && this.version >= mark);
  }

  private record(window: Window, changes: readonly Change[], bytes: number): void {
    const had = window.changes.length;
    for (const change of changes) {
      if (window.spoiled) return;
      if (change.op === 'ddl' && change.previous && idOf(change.previous) === window.tableId) this.giveUp(window);
      if (idOf(change.table) !== window.tableId) continue;
      if (change.op === 'stale') window.staleAt = versionOf(change);
      else if (!isRowChange(change)) this.giveUp(window);
      else if (window.low === null || versionOf(change) >= window.low) window.changes.push(change);
    }
    if (window.changes.length > had) window.bytes += bytes;
    if (window.bytes > LARGEST_WINDOW_BYTES) this.giveUp(window);
  }

  private giveUp(window: Window): void {
    window.spoiled = true;
    window.changes = [];
  }
}
