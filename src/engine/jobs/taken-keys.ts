import type { Shard } from '../../core/dataset.js';
import { RowcastError } from '../../core/errors.js';
import type { OwnKey } from '../../core/target.js';
import type { Row } from '../../core/values.js';
import { NOT_FOUND, PrintIndex } from './sent/print-index.js';
import { compilePrinter, isInShard, KEY, PRINT_WORDS, type Printer } from './sent/prints.js';
import type { Setting } from './setting.js';

/** The rows of a target with a key of its own that the rows of one read stand for. */
export class TakenKeys {
  private readonly index: PrintIndex;
  private readonly print = new Int32Array(PRINT_WORDS);
  private readonly printer: Printer;

  constructor(
    readonly key: OwnKey,
    expectedKeys: number,
  ) {
    this.index = new PrintIndex(expectedKeys);
    this.printer = compilePrinter(key.columns, key.columns);
  }

  /** Throws when the row has no key there, or an earlier one has taken it. */
  take(row: Row): void {
    this.printer(this.key.of(row), this.print);
    if (this.index.add(this.print, 0, 0) === NOT_FOUND) return;
    throw new Error(
      `An earlier row has the same ${this.key.columns.join(' and ')} in the target, and only that counts.`,
    );
  }

  /** Whether the key that a row once had is now another's. `now` is null for a row that is gone. */
  isPassedOn(once: Row, now: Row | null): boolean {
    const holder = this.holderOf(once);
    return holder !== NOT_FOUND && (now === null || holder !== this.holderOf(now));
  }

  /** The first word of the print of a row's key there. 0 when it has none. */
  wordOf(row: Row): number {
    return this.printOf(row) ? this.print[KEY] : 0;
  }

  close(): void {
    this.index.close();
  }

  private holderOf(row: Row): number {
    return this.printOf(row) ? this.index.find(this.print, 0) : NOT_FOUND;
  }

  private printOf(row: Row): boolean {
    try {
      return this.printer(this.key.of(row), this.print);
    } catch {
      return false;
    }
  }
}

/** `keyWord` is the first of the row's print. */
export function isOwnRow(row: Row, keyWord: number, shard: Shard | null, taken: TakenKeys | null): boolean {
  return shard === null || isInShard(taken?.wordOf(row) ?? keyWord, shard);
}

/**
 * Each shard goes by its own read and its own record, so no row of the target may ever pass from one to another. Rows
 * are dealt out by the target's key, which is enough while that follows from the source's.
 */
export function checkShardable({ columns, from }: OwnKey, { shard, table, target }: Setting): void {
  if (shard === null || table.key.length === 0 || from.every((name) => table.key.includes(name))) return;
  throw new RowcastError(
    'config',
    `The ${target.description} finds rows by ${columns.join(' and ')}, which may pass from one shard's row to another's, and they would overwrite each other.`,
    `Run the job without shards, or give the source key: ${JSON.stringify(from)}.`,
  );
}
