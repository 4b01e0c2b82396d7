import type { Bell } from '../../core/bell.js';
import { joinLoads, type Load, loadOf } from './load.js';

/** Less than this, and a second connection saves next to nothing. */
const LEAST_BYTES = 256 * 1024;
const LEAST_CHUNK_ROWS = 100;
/** A load that could still grow waits until it has this much, or the one before it has landed. */
const ENOUGH_BYTES = 1024 * 1024;
const ENOUGH_CHUNKS = 3;
/** The append before may be waiting for a lock of this one's, and the server can't see that this waits for it. */
const PATIENCE_MS = 2000;

export interface OverlapHost {
  readonly bell: Bell;
  /**
   * Null when the load can't be appended. `earlier` says whether the append before it landed, and `mayCommit` says the
   * same, or no when that takes too long.
   */
  append(load: Load, earlier: Promise<boolean>, mayCommit: () => Promise<boolean>): Promise<boolean> | null;
  /** What has come since, short of a DDL statement. Null when the lane has something else to do. */
  gather(): Load | null;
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

async function inTime(answer: Promise<boolean>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, PATIENCE_MS, false);
  });
  return Promise.race([answer, late]).finally(() => clearTimeout(timer));
}

export function isLarge({ bytes, chunks }: Load): boolean {
  return bytes >= LEAST_BYTES || chunks.some((chunk) => chunk.length >= LEAST_CHUNK_ROWS);
}

async function gatherBeside(flight: Flight, host: OverlapHost): Promise<Load> {
  let load = loadOf([]);
  for (let more = host.gather(); more !== null; more = host.gather()) {
    load = joinLoads(load, more);
    if (flight.isOver || load.bytes >= ENOUGH_BYTES || load.chunks.length >= ENOUGH_CHUNKS) break;
    await host.bell.wait();
  }
  return load;
}

/**
 * Appends one load after another, each while the one before is still under way, for as long as they are large and the
 * target takes them. Gives all that was gathered and has not been written.
 */
export async function overlap(first: Load, host: OverlapHost): Promise<Load> {
  let earlier: Flight | null = null;
  for (let load = first; ; load = await gatherBeside(earlier, host)) {
    const turn: Promise<boolean> = earlier?.landed ?? Promise.resolve(true);
    const outcome: Promise<boolean> | null = isLarge(load) ? host.append(load, turn, () => inTime(turn)) : null;
    const flight: Flight | null = outcome && new Flight(load, outcome, host.bell);
    if (earlier !== null && !(await turn)) {
      await flight?.landed;
      await earlier.outcome;
      return joinLoads(earlier.load, load);
    }
    if (flight === null) return load;
    earlier = flight;
  }
}
