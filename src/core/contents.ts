import type { Snapshots } from './source.js';
import type { Table } from './table.js';
import type { TargetContext } from './target.js';
import type { Row } from './values.js';

// What `rowcast verify` needs from a target that holds state. The target says what it holds and what it should hold,
// both as flat entries. Checksums, waiting for the pipeline, rechecking and reporting are the engine's.

export interface ContentsContext extends TargetContext {
  /** Every captured table as it is now. */
  readonly tables: readonly Table[];
  readonly snapshots: Snapshots;
  /** The operator lets a repair write to what this target didn't make. */
  readonly takeOver: boolean;
}

/** A look into a target, beside a pipeline that may be running. It claims nothing, and writes only in a repair. */
export interface Contents {
  /** Compared, and repaired, in this order: put one that is derived from another after it. */
  collections(): Promise<readonly Collection[]>;
  /** The target's checkpoint as it is now. Left out where the engine keeps it. */
  checkpoint?(): Promise<string | null>;
  /**
   * Runs `work` in one transaction, between two of the pipeline's writes. The engine reads the source and calls `mend`
   * inside it. Where this is left out, it reads the source again after `mend`, and mends again what changed meanwhile.
   */
  locked?(work: () => Promise<void>): Promise<void>;
  close(): Promise<void>;
}

/** One side of a comparison. A call of one side may overlap with a call of the other. */
export interface Entries {
  /** All entries, in any order, in pages of about a megabyte or less. With a key, an entry may come twice. */
  scan(): AsyncIterable<readonly Row[]>;
  /**
   * The entries that have the keys of these entries, which may be from either side. Others that come along are ignored.
   * Where this is left out, the engine scans for them.
   */
  lookup?(entries: readonly Row[]): Promise<readonly Row[]>;
}

/** `count` is 1 where there is a key. Without one, it is how many equal entries are missing or extra. */
export type Difference =
  | { readonly kind: 'missing'; readonly expected: Row; readonly held: null; readonly count: number }
  | { readonly kind: 'extra'; readonly expected: null; readonly held: Row; readonly count: number }
  | { readonly kind: 'different'; readonly expected: Row; readonly held: Row; readonly count: 1 };

/** Entries of one kind: a table's rows, an index's documents, cache entries, a report's rows. */
export interface Collection {
  /** For people. */
  readonly name: string;
  /** The source tables whose changes reach it. `--tables` selects it by the first. */
  readonly tables: readonly Table[];
  /** The fields that tell entries apart. With none, equal entries are counted. */
  readonly key: readonly string[];
  /**
   * The fields that are compared, with `sameValue`, the key's among them; an absent one is NULL. They are printed, so
   * they hold what the target holds, masks applied. Put nested data in as JSON text with sorted keys. An entry may carry
   * other fields for `lookup` and `mend`, such as the source's key; those must be plain values too, and are not printed.
   */
  readonly fields: readonly string[];
  /** Fields whose values are never printed, since a damaged target may hold in the clear what should be masked. */
  readonly concealed?: readonly string[];
  /** Built from the source as it is now, usually with `entriesOf`. */
  readonly expected: Entries;
  readonly held: Entries;
  /** The entries of these rows of its first table, where no other row has a say. Hot rows are compared by it. */
  readonly ofRows?: (rows: readonly Row[]) => readonly Row[];
  /**
   * Where `expected` is worked out from the target itself: runs `work` while the pipeline writes to neither side. It is
   * used for entries that change too fast to be compared otherwise.
   */
  holdStill?(work: () => Promise<void>): Promise<void>;
  /** Entries expire, or are only ever removed, so an absent one is not missing. */
  readonly mayLack?: boolean;
  /** What is wrong with it as a whole, as sentences: a missing table or column. Leave such a column out of `fields`. */
  readonly faults?: readonly string[];
  /** Puts `faults` right, so that entries can be mended. The engine then asks for `collections` again. */
  rebuild?(): Promise<void>;
  /** Why a repair must leave it alone, and the way out. */
  readonly offLimits?: string;
  /** Sets each `expected`, and removes each `held` that has none. It is durable, and seen by reads, once committed. */
  mend(differences: readonly Difference[]): Promise<void>;
}

const PAGE = { maxRows: 5000, maxBytes: 1024 * 1024 };

async function* rowsOf(snapshots: Snapshots, table: Table): AsyncIterable<Row[]> {
  if (table.key.length === 0) {
    const view = await snapshots.freeze(table);
    try {
      for await (const { rows } of view.chunks()) yield rows;
    } finally {
      await view.close();
    }
    return;
  }
  for (let cursor of (await snapshots.plan(table)).ranges) {
    while (cursor !== null) {
      const { rows, next } = await snapshots.scan(table, cursor, PAGE);
      yield rows;
      cursor = next;
    }
  }
}

/**
 * The entries that `build` makes of a source table's rows. `sourceKeys` gives the table's keys for entries of either
 * side. Leave it out when they can't be worked out from what the target holds.
 */
export function entriesOf(
  snapshots: Snapshots,
  table: Table,
  build: (rows: readonly Row[]) => readonly Row[] | Promise<readonly Row[]>,
  sourceKeys?: (entries: readonly Row[]) => readonly Row[],
): Entries {
  async function* scan(): AsyncIterable<readonly Row[]> {
    for await (const rows of rowsOf(snapshots, table)) yield await build(rows);
  }
  if (sourceKeys === undefined || table.key.length === 0) return { scan };
  return { scan, lookup: async (entries) => build((await snapshots.lookup(table, sourceKeys(entries))).rows) };
}
