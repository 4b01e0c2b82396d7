import type { Bell } from '../../core/bell.js';
import type { Change } from '../../core/change.js';
import type { Append } from '../../core/target.js';
import type { Feed } from '../lane.js';
import { changesIn, gather, isStatement, joinLoads, type Load, loadOf, type Reach, reachOf } from './load.js';

/** Less than this, and a second connection saves next to nothing. */
const LEAST_BYTES = 256 * 1024;
const LEAST_CHUNK_ROWS = 100;
const CHUNKS_A_LOAD = 3;
/** Three loads are alive at once, and at this size their rows still die young, which halves the memory. */
const SMALL_LOAD = { bytes: 512 * 1024, chunkRows: 1000 };
/** Where a commit takes longer, as over a long line, loads grow in proportion. */
const QUICK_COMMIT_MS = 4;
/** The append before may be waiting for a lock of this one's, and the server can't see that this waits for it. */
const PATIENCE_MS = 2000;

export interface OverlapHost {
  readonly bell: Bell;
  readonly appendBytes: number | undefined;
  /** Null when the lane or its writer can't append now. */
  append(append: Append): Promise<boolean> | null;
  hasReachedEnd(): boolean;
  /** The lane has something else to do. */
  isNeeded(): boolean;
  /** All before this load is durable. */
  isNext(load: Load): void;
  landed(load: Load, reach: Reach): void;
}

/** An append under way. */
class Flight {
  readonly landed: Promise<boolean>;
  isOver = false;

  constructor(
    readonly load: Load,
    /** As `landed`, but it fails when nobody can know. */
    readonly outcome: Promise<boolean>,
    bell: Bell,
  ) {
    this.landed = outcome.catch(() => false);
    void this.landed.then(() => {
      this.isOver = true;
      bell.ring();
    });
  }
}

const isWholeInsert = ({ op, origin }: Change): boolean => op === 'insert' && origin.images === 'full';

function inTime(answer: Promise<boolean>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, PATIENCE_MS, false);
  });
  return Promise.race([answer, late]).finally(() => clearTimeout(timer));
}

/** The bytes may all be of changes that the target doesn't get. */
export function isLarge({ parts, bytes, chunks }: Load): boolean {
  return (parts.length > 0 && bytes >= LEAST_BYTES) || chunks.some((chunk) => chunk.length >= LEAST_CHUNK_ROWS);
}

/** Appends a feed's loads, each while the one before is still under way. */
export class Overlap {
  private quickestCommitMs: number | undefined;
  private readonly largestBytes: number;

  constructor(
    private readonly feed: Feed,
    private readonly host: OverlapHost,
  ) {
    this.largestBytes = feed.inbox.appetiteBytes;
  }

  /** Goes on for as long as loads are large and the target takes them. Gives what was gathered and not written. */
  async from(first: Load): Promise<Load> {
    let earlier: Flight | null = null;
    for (let load = first; ; load = await this.gatherBeside(earlier)) {
      const turn: Promise<boolean> = earlier?.landed ?? Promise.resolve(true);
      const flight: Flight | null = isLarge(load) ? this.launch(load, turn) : null;
      if (earlier !== null && !(await turn)) {
        await flight?.landed;
        await earlier.outcome;
        return this.end(joinLoads(earlier.load, load));
      }
      if (flight === null) return this.end(load);
      earlier = flight;
    }
  }

  private launch(load: Load, turn: Promise<boolean>): Flight | null {
    const { feed, host } = this;
    const changes = changesIn(load);
    if (!changes.every(isWholeInsert)) return null;
    const reach = reachOf(feed, !feed.copier.ledger.isEmpty);
    let sealedAtMs = 0;
    const seal = async (): Promise<string | null> => {
      if (!(await inTime(turn))) return null;
      sealedAtMs = performance.now();
      return reach.checkpoint;
    };
    const outcome = host.append({ changes, seal })?.then((isDone) => {
      if (!isDone) return false;
      this.quickestCommitMs = Math.min(performance.now() - sealedAtMs, this.quickestCommitMs ?? Infinity);
      host.landed(load, reach);
      return true;
    });
    if (outcome === undefined) return null;
    void turn.then((hasLanded) => hasLanded && host.isNext(load));
    return new Flight(load, outcome, host.bell);
  }

  /** A DDL statement stays behind, because the load may yet be joined to the flight's. */
  private async gatherBeside(flight: Flight): Promise<Load> {
    const { feed, host } = this;
    const growth = Math.max(1, (this.quickestCommitMs ?? 0) / QUICK_COMMIT_MS);
    const bytes = Math.min(Math.max(SMALL_LOAD.bytes * growth, host.appendBytes ?? 0), this.largestBytes);
    feed.inbox.appetiteBytes = bytes;
    feed.copier.limitChunks(Math.round(SMALL_LOAD.chunkRows * growth));
    const mustStop = (): boolean => isStatement(feed.inbox.next) || host.hasReachedEnd();
    let load = loadOf([]);
    while (!host.isNeeded()) {
      load = joinLoads(load, gather(feed, mustStop, bytes - load.bytes));
      if (flight.isOver || load.bytes >= bytes || load.chunks.length >= CHUNKS_A_LOAD) break;
      await host.bell.wait();
    }
    return load;
  }

  private end(rest: Load): Load {
    const { inbox, copier } = this.feed;
    inbox.appetiteBytes = this.largestBytes;
    inbox.onRoom();
    copier.limitChunks(Infinity);
    return rest;
  }
}
