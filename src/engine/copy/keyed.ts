import type { Identity } from '../../core/identity.js';
import { perTable, type Table } from '../../core/table.js';
import type { StateWriter } from '../../core/target.js';
import { type Json, packRow, type Row, unpackRow } from '../../core/values.js';
import type { CopyContext } from './context.js';
import { deletesOf, insertsOf, insertsWithStableIds } from './copied-changes.js';
import type { Rereads, TableCopy } from './ledger.js';
import { absentKeys, overlay } from './overlay.js';

// Each function here is one step of copying a table with a key. It resolves with false when its window was spoiled.

const CHUNK_BYTES = 1024 * 1024;
/** A look-up that reaches this is of no use, so it asks for few rows until it knows their size. */
const LOOKUP_BYTES = 4 * CHUNK_BYTES;
const FIRST_LOOKUP_ROWS = 16;
const MOST_LOOKUP_ROWS = 2000;

/** Copying a small table is all round trips, so this many of its steps may count as one. */
const SMALL_STEPS = 8;
const MOST_ROWS_OF_SMALL = 1000;
/** Until a small table's chunk has been read, nothing is known of the size of its rows. */
const SHARE_WHILE_READING = 1 / 2;

/** How much of a step a copy's next one counts as. Only a first page or chunk can be less, whatever the estimate. */
export function shareOf({ table, begun, sweep, ranges, estimatedRows }: TableCopy): number {
  if (table.key.length === 0 || begun) return 1;
  if (sweep || ranges === null) return 1 / SMALL_STEPS;
  return estimatedRows !== null && estimatedRows <= MOST_ROWS_OF_SMALL ? SHARE_WHILE_READING : 1;
}

function shareOfBytes(bytes: number): number {
  return Math.min(1, Math.floor((bytes * SMALL_STEPS) / CHUNK_BYTES + 1) / SMALL_STEPS);
}

const lookupRows = new WeakMap<TableCopy | Rereads, number>();

function lookupLimit({ pace }: CopyContext, work: TableCopy | Rereads): number {
  return Math.min(pace.rows, lookupRows.get(work) ?? FIRST_LOOKUP_ROWS);
}

function learnRowSize(work: TableCopy | Rereads, asked: number, bytes: number): void {
  lookupRows.set(work, Math.min(MOST_LOOKUP_ROWS, asked * 8, Math.ceil((asked * CHUNK_BYTES) / (bytes + 1))));
}

/** A sweep asks only whether rows are there, however large they are. */
const keyOnly = perTable(
  (table): Table => ({ ...table, columns: table.columns.filter(({ name }) => table.key.includes(name)) }),
);

export async function sweepPage(context: CopyContext, copy: TableCopy, keysOf: StateWriter['keys']): Promise<boolean> {
  const { ledger, handover, snapshots, pace } = context;
  const { table } = copy;
  const asked = lookupLimit(context, copy);
  let limit = asked;
  // The page is read inside the window too, so that DDL under it is noticed.
  const read = async (): Promise<{ keys: Row[]; found: Row[] }> => {
    const keys = await keysOf(table, copy.sweptTo && unpackRow(copy.sweptTo), limit);
    limit = keys.length;
    if (limit === 0) return { keys, found: [] };
    const { rows, bytes } = await snapshots.lookup(keyOnly(table), keys);
    learnRowSize(copy, limit, bytes);
    return { keys, found: rows };
  };
  const wasSound = await handover.between(table, read, ({ keys, found }, window) => {
    copy.begun ||= keys.length > 0;
    copy.isFresh = !copy.begun;
    // A table that is being appended to would never give an empty page.
    copy.sweep = keys.length >= asked;
    copy.sweptTo = copy.sweep ? packRow(keys[keys.length - 1]) : null;
    if (!copy.sweep && copy.ranges?.length === 0) ledger.finish(copy);
    ledger.touch();
    return deletesOf(table, absentKeys(table, keys, found, window), context.origin());
  });
  await pace.admit(limit);
  return wasSound;
}

export function planRanges({ ledger, handover, snapshots }: CopyContext, copy: TableCopy): Promise<boolean> {
  const { table } = copy;
  return handover.between(
    table,
    () => snapshots.plan(table),
    ({ ranges, estimatedRows }) => {
      copy.ranges = ranges.map((cursor) => ({ cursor }));
      copy.estimatedRows = estimatedRows;
      if (ranges.length === 0) ledger.finish(copy);
      ledger.touch();
      return [];
    },
  );
}

/** `countAs` is told what share of a step a small table's chunk is, once it has been read. */
export async function copyChunk(
  context: CopyContext,
  copy: TableCopy,
  range: { cursor: Json },
  countAs: (share: number) => void,
): Promise<boolean> {
  const { ledger, handover, snapshots, pace } = context;
  const maxRows = Math.min(pace.rows, pace.chunkRows);
  const isSmall = shareOf(copy) < 1;
  await pace.admit(maxRows);
  // A sweep that became due during the wait goes first, or this chunk could finish the copy without it.
  if (!ledger.isCurrent(copy) || copy.sweep) return true;
  const { table } = copy;
  return handover.between(
    table,
    async () => {
      const chunk = await snapshots.scan(table, range.cursor, { maxRows, maxBytes: CHUNK_BYTES });
      if (isSmall) countAs(shareOfBytes(chunk.bytes));
      return chunk;
    },
    (chunk, window) => {
      range.cursor = chunk.next;
      copy.ranges = (copy.ranges ?? []).filter(({ cursor }) => cursor !== null);
      copy.begun = true;
      copy.rows += chunk.rows.length;
      if (copy.ranges.length === 0) ledger.finish(copy);
      ledger.touch();
      const rows = overlay(table, chunk.rows, window);
      if (context.targetKeys) return insertsOf(table, rows, context.origin());
      return insertsWithStableIds(table, rows, context.origin(), copy.id);
    },
  );
}

export function rereadKeys(context: CopyContext, rereads: Rereads): Promise<boolean> {
  const { ledger, handover, snapshots } = context;
  const { table } = rereads;
  const limit = lookupLimit(context, rereads);
  const entries: [Identity, Row][] = [];
  for (const entry of rereads.keys) if (entries.push(entry) === limit) break;
  const keys = entries.map(([, key]) => key);
  const maxBytes = keys.length > 1 ? LOOKUP_BYTES : Number.POSITIVE_INFINITY;
  return handover.between(
    table,
    () => snapshots.lookup(table, keys, maxBytes),
    ({ rows, bytes }, window) => {
      const isCut = bytes >= maxBytes;
      learnRowSize(rereads, isCut ? rows.length : keys.length, bytes);
      if (isCut) return [];
      ledger.settleRereads(table, entries);
      const origin = context.origin();
      // Deletes go first: the source may have matched a key that differs only in case, and so may the target.
      const gone = context.targetKeys ? deletesOf(table, absentKeys(table, keys, rows, window), origin) : [];
      return [...gone, ...insertsOf(table, overlay(table, rows, window), origin)];
    },
  );
}
