import type { Change } from '../../core/change.js';
import type { Batch, Position } from '../../core/source.js';
import type { Table } from '../../core/table.js';
import { writeCheckpoint } from '../checkpoint.js';
import { weightOf } from '../inbox.js';
import type { Feed } from '../lane.js';

/** Half an inbox, so that the reader fills the other half during the write. */
export const LARGEST_WRITE_BYTES = 4 * 1024 * 1024;
/** PostgreSQL holds a lock on each until the commit, and by default has room for about 12,000 in all. */
const MOST_TABLES = 4000;

export const isStatement = (batch: Batch | undefined): boolean => batch?.changes[0]?.op === 'ddl';

/** What one write is made of. */
export interface Load {
  readonly parts: (readonly Change[])[];
  /** The parts that are copied rows. */
  readonly chunks: (readonly Change[])[];
  bytes: number;
}

/** How far a write takes the target. */
export interface Reach {
  readonly position: Position;
  readonly checkpoint: string;
  /** The ledger's. */
  readonly revision: number;
  readonly leavesOwing: boolean;
}

export function reachOf({ position, version, copier: { ledger } }: Feed, leavesOwing: boolean): Reach {
  const checkpoint = writeCheckpoint(position, version, ledger.serialize());
  return { position, checkpoint, revision: ledger.revision, leavesOwing };
}

export function loadOf(changes: readonly Change[]): Load {
  return { parts: changes.length > 0 ? [changes] : [], chunks: [], bytes: 0 };
}

export function joinLoads(first: Load, second: Load): Load {
  return {
    parts: [...first.parts, ...second.parts],
    chunks: [...first.chunks, ...second.chunks],
    bytes: first.bytes + second.bytes,
  };
}

export function changesIn({ parts }: Load): Change[] {
  return ([] as Change[]).concat(...parts);
}

/** When the first change that came by the stream was made. */
export function oldestTimeIn({ parts, chunks }: Load): number | null {
  return parts.find((part) => !chunks.includes(part))?.[0].origin.timeMs ?? null;
}

/** Takes all that waits in a feed, as far as it may share one write. */
export function gather(feed: Feed, mustStop: () => boolean, bytes = LARGEST_WRITE_BYTES): Load {
  const { inbox, copier } = feed;
  const load = loadOf([]);
  const tables = new Set<Table>();
  for (;;) {
    // Right after each batch, so that a window holds as little as it can.
    for (const chunk of copier.takeReady()) {
      if (chunk.length === 0) continue;
      load.parts.push(chunk);
      load.chunks.push(chunk);
    }
    const batch = inbox.next;
    if (batch === undefined || load.bytes >= bytes || tables.size >= MOST_TABLES) return load;
    if (copier.holdsStream || mustStop()) return load;
    if (isStatement(batch) && load.parts.length > 0) return load;
    inbox.take();
    const changes = copier.observe(batch.isRevoked?.() ? { ...batch, changes: [] } : batch);
    if (changes.length > 0) load.parts.push(changes);
    for (let at = 0; at < changes.length; at++) {
      if (at === 0 || changes[at].table !== changes[at - 1].table) tables.add(changes[at].table);
    }
    load.bytes += weightOf(batch);
    feed.position = batch.position;
    feed.version = batch.version;
    if (isStatement(batch) && changes.length > 0) return load;
  }
}
