import { Bell } from '../../core/bell.js';
import type { Change, Origin, Version } from '../../core/change.js';
import { describeError } from '../../core/errors.js';
import type { OpenSource, Position } from '../../core/source.js';
import type { Table } from '../../core/table.js';
import { idOf } from '../copy/ledger.js';

/**
 * - `change`: any.
 * - `relative`: one whose effect depends on the rows that it meets, so it can't be replayed over newer ones.
 * - `ddl`: a change of shape or name.
 */
export type Happening = 'change' | 'relative' | 'ddl';

/** Reads the log from a target's position, and remembers when each table was last changed. */
export class LogWatch {
  /** Every change below this has been seen. */
  version: Version = '';
  /** Why the log can't be read any further. */
  failure: string | null = null;
  readonly bell = new Bell();
  /** Hears of all changes as they are read. */
  listener: ((changes: readonly Change[]) => void) | null = null;
  private readonly last: Record<Happening, Map<string, Origin>> = {
    change: new Map(),
    relative: new Map(),
    ddl: new Map(),
  };
  private readonly closing = new AbortController();
  private readonly reading: Promise<void>;

  constructor(source: OpenSource, from: Position) {
    this.reading = this.read(source, from).catch((error: unknown) => {
      this.failure = describeError(error);
      this.bell.ring();
    });
  }

  /** Whether it has seen this happen to any of the tables, at or above a version. */
  saw(happening: Happening, tables: readonly Table[], since: Version): boolean {
    return tables.some((table) => {
      const origin = this.last[happening].get(idOf(table));
      return origin !== undefined && (origin.version === null || origin.version >= since);
    });
  }

  close(): Promise<void> {
    this.closing.abort();
    return this.reading;
  }

  private async read(source: OpenSource, from: Position): Promise<void> {
    for await (const { changes, version } of source.read(from, { signal: this.closing.signal })) {
      let previous: Change | undefined;
      for (const change of changes) {
        if (change.origin !== previous?.origin || change.table !== previous.table || change.op !== previous.op) {
          this.note(change);
        }
        previous = change;
      }
      this.listener?.(changes);
      this.version = version ?? this.version;
      this.bell.ring();
    }
  }

  private note(change: Change): void {
    const { op, origin } = change;
    for (const table of op === 'ddl' ? [change.table, change.previous ?? change.table] : [change.table]) {
      const id = idOf(table);
      this.last.change.set(id, origin);
      if (op === 'ddl') this.last.ddl.set(id, origin);
      if (op === 'ddl' || op === 'stale' || origin.images !== 'full') this.last.relative.set(id, origin);
    }
  }
}
