import { type Change, isRowChange } from '../../core/change.js';
import { RowcastError } from '../../core/errors.js';
import type { Snapshots } from '../../core/source.js';
import { qualifiedName, type Table, type TableName, tableId } from '../../core/table.js';
import type { StateTarget, StateWriter, WriteOutcome } from '../../core/target.js';
import type { Progress } from '../../state/store.js';
import { readCheckpoint, writeCheckpoint } from '../checkpoint.js';
import { type Feed, Lane, type LaneFigures, type PendingSave } from '../lane.js';
import { DirtyKeys } from './dirty-keys.js';
import { giveHeadStart } from './head-start.js';
import {
  changesIn,
  gather,
  LARGEST_WRITE_BYTES,
  type Load,
  loadOf,
  oldestTimeIn,
  type Reach,
  reachOf,
} from './load.js';
import { isLarge, Overlap } from './overlap.js';
import { oweAfterWrite, oweOvertaken } from './owing.js';

/** How often a position that moved with no changes is written. */
const IDLE_WRITE_MS = 2000;

const STALL = 'The target refused so many rows that it was stopped from taking more.';
const STALL_REMEDY = 'Mend the cause, then retry them with "rowcast dead-letters".';

function requireKey(target: StateTarget, table: Table): void {
  if (table.key.length > 0 || target.holds?.(table) === false) return;
  throw new RowcastError(
    'fatal',
    `${qualifiedName(table)} has no key, so a message that came twice would count twice.`,
    "Name its key in the source's options, or leave the table out.",
  );
}

/** The lane of a target that holds state. It folds what has come since the last write into the next one. */
export class StateLane extends Lane<StateTarget> {
  private dirty: DirtyKeys | null = null;
  /** The last checkpoint that the target made durable. */
  private durable: Progress['checkpoint'];
  private isSaved = true;
  private readonly settledRequests: number[] = [];
  private hasOperatorNews = false;
  /** The target has yet to commit a write in which no copy was unfinished. */
  private isOwing = false;
  private lastOwing = '';
  private writing: Promise<unknown> = Promise.resolve();
  private isSweepWaiting = false;
  private written!: Reach & { readonly atMs: number };
  private writingSinceMs: number | null = null;
  private position: string | null = null;
  private delivered = 0;
  private copied = 0;
  private retries = 0;

  pendingSave(): PendingSave | null {
    if (this.isSaved) return null;
    const checkpoint = this.durable;
    const settledRequests = [...this.settledRequests];
    return {
      progress: { ...this.context.address, checkpoint, settledRequests },
      saved: () => {
        this.isSaved = checkpoint === this.durable;
        this.settledRequests.splice(0, settledRequests.length);
      },
    };
  }

  protected async heedOperator(): Promise<void> {
    this.hasOperatorNews = true;
    this.bell.ring();
  }

  protected figures(): LaneFigures {
    const { position, delivered, copied, retries, dirty } = this;
    return {
      ...{ position, delivered, copied, retries, unhandled: {}, outage: null },
      deadLetters: dirty?.count ?? 0,
      oldestTimeMs: this.writingSinceMs,
      isOwing: this.isOwing,
      stall: dirty?.isFull ? `${STALL} ${STALL_REMEDY}` : null,
    };
  }

  protected async work(): Promise<void> {
    try {
      await this.reconnection.retry(() => this.connectAndFollow(), this.stopping.signal);
    } finally {
      await this.context.save();
    }
  }

  /** Whether a failed write committed can't be known, so each connection starts from the target's own checkpoint. */
  private async connectAndFollow(): Promise<void> {
    const writer = await this.target.open(await this.targetContext());
    try {
      await this.follow(writer, await this.resume(writer));
    } catch (error) {
      this.retries++;
      throw error;
    } finally {
      await this.closeFeed();
      await writer.close();
    }
  }

  private async resume(writer: StateWriter): Promise<Feed> {
    const { state, address, logger, source, grouped } = this.context;
    const stored =
      writer.claim && !grouped ? await writer.claim() : (this.durable?.text ?? (await state.loadCheckpoint(address)));
    const isNew = stored === null || (await state.isForgotten(address));
    const checkpoint = isNew ? null : readCheckpoint(stored);
    const feed = await this.openFeed(checkpoint, async (table, after, limit) => {
      // The write under way may hold the very rows, or the rename, that this sweep is for.
      this.isSweepWaiting = true;
      await this.writing;
      return writer.keys(table, after, limit);
    });
    const { copier, inbox } = feed;
    inbox.appetiteBytes = writer.appetiteBytes ?? LARGEST_WRITE_BYTES;
    if (grouped) for (const table of copier.ledger.tables.values()) requireKey(this.target, table);
    for (const { table } of await writer.prepare([...copier.ledger.tables.values()])) {
      if (this.target.backfill && source.snapshots) copier.recopy(table, true);
    }
    const shares = source.snapshots ? undefined : this.context.shares;
    if (shares) shares.holder = { takeUp: () => void this.heedOperator(), letGo: () => this.letGo() };
    this.dirty = new DirtyKeys(state, address, logger, shares);
    const again = await this.readOperatorNews(feed);
    await this.recopyLostLetters(feed, checkpoint?.copies.refused ?? []);
    await this.write(writer, feed, loadOf(again));
    await this.context.save();
    this.startFeed(feed);
    return feed;
  }

  private async letGo(): Promise<void> {
    await this.heedOperator();
    await this.writing;
    await this.dirty?.settle();
  }

  /** Rows that were refused under another state file are found again by a copy. Discarded letters stay discarded. */
  private async recopyLostLetters({ copier }: Feed, refused: readonly string[]): Promise<void> {
    const { state, address, source } = this.context;
    if (refused.length === 0 || source.snapshots === undefined) return;
    const own = await state.loadCheckpoint(address);
    const remembered = own === null ? [] : (readCheckpoint(own).copies.refused ?? []);
    for (const id of refused) {
      const table = copier.ledger.tables.get(id);
      if (table && !remembered.includes(id) && !this.dirty?.has(id)) copier.recopy(table, true);
    }
  }

  private async readOperatorNews(feed: Feed): Promise<Change[]> {
    this.hasOperatorNews = false;
    // Discarded letters may leave the target exact, which it learns from a write.
    this.isOwing = true;
    await this.takeRequests(feed);
    return (this.dirty as DirtyKeys).load(feed.copier, this.context.source.snapshots !== undefined);
  }

  private async follow(writer: StateWriter, feed: Feed): Promise<void> {
    const { signal } = this.stopping;
    const dirty = this.dirty as DirtyKeys;
    // A broker may hand out no more until it has heard of the last.
    const idleWriteMs = this.context.grouped ? 0 : IDLE_WRITE_MS;
    const overlap = this.overlapOf(writer, feed);
    for (;;) {
      while (this.isPaused && !signal.aborted) await this.bell.wait();
      const again = this.hasOperatorNews ? await this.readOperatorNews(feed) : [];
      const isWanted = !signal.aborted && !dirty.isFull && again.length === 0 && !this.hasOperatorNews;
      const load = isWanted ? gather(feed, () => this.hasReachedEnd(feed), writer.appetiteBytes) : loadOf(again);
      const { written } = this;
      const isMoved = feed.position !== written.position || feed.copier.ledger.revision !== written.revision;
      const isNewlyExact = this.isOwing && feed.copier.ledger.isEmpty;
      const hasWork = load.parts.length > 0 || feed.requests.length > 0 || isNewlyExact;
      const isEnding = signal.aborted || feed.inbox.end !== null || this.hasReachedEnd(feed);
      const idleForMs = Date.now() - written.atMs;
      if (hasWork || (isMoved && (isEnding || idleForMs >= idleWriteMs))) {
        await (writer.append && isLarge(load)
          ? this.writeOverlapping(writer, feed, overlap, load)
          : this.write(writer, feed, load));
        feed.copier.advance();
        continue;
      }
      feed.inbox.release(load.bytes);
      feed.copier.advance();
      if (load.bytes > 0) continue;
      if (signal.aborted || this.isExhausted(feed)) return;
      if (dirty.isFull && this.context.mustEnd) throw new RowcastError('fatal', STALL, STALL_REMEDY);
      if (!this.hasOperatorNews) await (isMoved ? this.bell.waitAtMost(idleWriteMs - idleForMs) : this.bell.wait());
    }
  }

  private overlapOf(writer: StateWriter, feed: Feed): Overlap {
    const { grouped, lease } = this.context;
    return new Overlap(feed, {
      bell: this.bell,
      appendBytes: writer.appendBytes,
      append: ({ changes, seal }) => {
        if (grouped || this.dirty?.count !== 0 || feed.requests.length > 0) return null;
        // Only a write can tell the target that it has become exact.
        if (this.isOwing && feed.copier.ledger.isEmpty) return null;
        return writer.append?.({ changes, seal: () => seal().finally(() => lease?.check()) }) ?? null;
      },
      hasReachedEnd: () => this.hasReachedEnd(feed),
      isNeeded: () => this.stopping.signal.aborted || this.isPaused || this.hasOperatorNews || this.isSweepWaiting,
      isNext: (load) => {
        this.writingSinceMs = oldestTimeIn(load);
      },
      landed: (load, reach) => {
        this.noteWritten(feed, load, reach);
        this.acknowledge(reach.position);
      },
    });
  }

  private writeOverlapping(writer: StateWriter, feed: Feed, overlap: Overlap, first: Load): Promise<void> {
    this.isSweepWaiting = false;
    const writing = overlap
      .from(first)
      .then((rest) => (rest.parts.length > 0 ? this.write(writer, feed, rest) : feed.inbox.release(rest.bytes)));
    this.writing = writing.catch(() => {});
    return writing;
  }

  private async write(writer: StateWriter, feed: Feed, load: Load): Promise<void> {
    const { copier, position, version } = feed;
    const { chunks } = load;
    const dirty = this.dirty as DirtyKeys;
    const changes = changesIn(load);
    const { grouped, lease, save, source, logger } = this.context;
    if (grouped) for (const change of changes) if (isRowChange(change)) requireKey(this.target, change.table);
    giveHeadStart(feed, changes.length);
    const requests = feed.requests.splice(0);
    // The ledger already counts this write's chunks, which the target has yet to apply.
    const owed = new Set(chunks.map((chunk) => tableId(chunk[0].table)));
    const isExact = (table: TableName): boolean => {
      const id = tableId(table);
      return !copier.ledger.owes(id) && !dirty.has(id) && !owed.has(id);
    };
    const isCopying = (table: TableName): boolean => copier.ledger.copies.has(tableId(table));
    const leavesOwing = owed.size > 0 || !copier.ledger.isEmpty;
    this.isOwing ||= leavesOwing;
    dirty.observe(changes, copier);
    const seal = async (outcome: WriteOutcome): Promise<string> => {
      oweAfterWrite(copier, changes, outcome, logger);
      if (outcome.rejected?.length) await dirty.add(outcome.rejected, this.context.privacy);
      copier.ledger.noteRefused(dirty.tableIds);
      return writeCheckpoint(position, version, copier.ledger.serialize());
    };
    this.writingSinceMs = oldestTimeIn(load);
    // A sweep that begins while the lease is being checked must wait for this write too.
    const writing = Promise.resolve(lease?.check()).then(() =>
      writer.write({ changes, isExact, isCopying, isRefused: dirty.hasRow, seal }),
    );
    this.writing = writing.catch(() => {});
    await writing;
    if (grouped) for (const chunk of chunks) await oweOvertaken(copier, source.snapshots as Snapshots, chunk);
    const copies = copier.ledger.serialize();
    this.settledRequests.push(...requests);
    this.noteWritten(feed, load, reachOf(feed, leavesOwing));
    await dirty.settle();
    // What these messages left owing must be durable before the broker forgets them.
    const owing = grouped ? copies + JSON.stringify(position.mark) : '';
    if (owing !== this.lastOwing) await save();
    this.lastOwing = owing;
    this.acknowledge(position);
  }

  private noteWritten({ copier, inbox }: Feed, { parts, chunks, bytes }: Load, reach: Reach): void {
    const streamed = parts.filter((part) => !chunks.includes(part));
    this.written = { ...reach, atMs: Date.now() };
    this.writingSinceMs = null;
    this.durable = { text: reach.checkpoint, schema: reach.position.schema };
    this.isSaved = false;
    this.isOwing = reach.leavesOwing || !copier.ledger.isEmpty;
    for (const part of streamed) this.delivered += part.length;
    for (const chunk of chunks) for (const { op } of chunk) if (op === 'insert') this.copied++;
    this.position = streamed.at(-1)?.at(-1)?.origin.position ?? this.position;
    inbox.release(bytes);
  }
}
