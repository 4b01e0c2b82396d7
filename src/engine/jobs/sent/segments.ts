import { RowcastError } from '../../../core/errors.js';
import { shortHash } from '../../../core/hash.js';
import { plainConstructor } from '../../../core/plain-objects.js';
import type { Records, RecordWrite } from '../../../core/records.js';
import type { Row } from '../../../core/values.js';
import { sortable } from '../stored.js';
import { columnsEncoder, decodeColumns } from './columns.js';

const PRINTS = 'sent-prints';
const ROWS = 'sent-rows';
const SEGMENTS_A_READ = 32;
const CACHE_BYTES = 8 * 1024 * 1024;

/** The prints of one batch. Its rows are stored apart, since they are seldom needed. */
export interface Segment {
  readonly number: number;
  /** Stands for the parameters of the run that read the rows. 0 for none. */
  readonly scope: number;
  readonly prints: Int32Array;
}

export interface SegmentRows {
  readonly bytes: number;
  /** With the columns that are kept now. One that was not there at the time is NULL. */
  at(index: number): Row;
}

/** One target's segments in the state store. */
export class Segments {
  private readonly prefix: string;
  private readonly staged: RecordWrite[] = [];
  private readonly cache = new Map<number, SegmentRows>();
  private readonly encode: (rows: readonly Row[]) => Buffer;
  private cachedBytes = 0;

  constructor(
    private readonly records: Records,
    private readonly pipeline: string,
    lane: string,
    /** Those that are kept of each row. */
    private readonly columns: readonly string[],
  ) {
    this.prefix = `${shortHash(lane, 16)}:`;
    this.encode = columnsEncoder(columns);
  }

  async lastNumber(): Promise<number> {
    const [last] = await this.records.list(this.pipeline, PRINTS, { ...this.range(0), descending: true, limit: 1 });
    return last === undefined ? 0 : this.numberOf(last.name);
  }

  async *after(number: number): AsyncIterable<Segment> {
    for (let last = number; ; ) {
      const page = await this.records.list(this.pipeline, PRINTS, { ...this.range(last), limit: SEGMENTS_A_READ });
      for (const { name, value } of page) {
        const words = new Int32Array(new Uint8Array(value).buffer);
        last = this.numberOf(name);
        yield { number: last, scope: words[0], prints: words.subarray(1) };
      }
      if (page.length < SEGMENTS_A_READ) return;
    }
  }

  async rowsOf(number: number): Promise<SegmentRows> {
    const cached = this.cache.get(number);
    if (cached) return cached;
    const value = await this.records.get({ pipeline: this.pipeline, kind: ROWS, name: this.nameOf(number) });
    if (value === null) {
      const message = 'Some of the record of what this target was sent is missing from the state store.';
      throw new RowcastError('fatal', message, 'Check that no other process runs this job, and run it again.');
    }
    const stored = decodeColumns(value);
    const columns = this.columns.map((name) => stored.get(name));
    const KeptRow = plainConstructor(this.columns);
    const rows: SegmentRows = {
      bytes: value.length,
      at: (index) => new KeptRow(...columns.map((valueAt) => valueAt?.(index) ?? null)),
    };
    for (const [oldest, { bytes }] of this.cache) {
      if (this.cachedBytes < CACHE_BYTES) break;
      this.cache.delete(oldest);
      this.cachedBytes -= bytes;
    }
    this.cache.set(number, rows);
    this.cachedBytes += rows.bytes;
    return rows;
  }

  /** It is stored by the next `flush`. */
  stage({ number, scope, prints }: Segment, rows: readonly Row[]): void {
    const words = new Int32Array(1 + prints.length);
    words[0] = scope;
    words.set(prints, 1);
    const address = { pipeline: this.pipeline, name: this.nameOf(number) };
    this.staged.push(
      { ...address, kind: PRINTS, value: new Uint8Array(words.buffer) },
      { ...address, kind: ROWS, value: this.encode(rows) },
    );
  }

  async flush(): Promise<void> {
    const writes = [...this.staged];
    if (writes.length === 0) return;
    await this.records.write(writes);
    this.staged.splice(0, writes.length);
  }

  async removeUpTo(number: number): Promise<void> {
    const range = { after: this.prefix, before: this.nameOf(number + 1) };
    for (const kind of [PRINTS, ROWS]) await this.records.clear(this.pipeline, kind, range);
  }

  private range(after: number): { after: string; before: string } {
    return { after: this.nameOf(after), before: `${this.prefix}~` };
  }

  private nameOf(number: number): string {
    return this.prefix + sortable(number);
  }

  private numberOf(name: string): number {
    return Number(name.slice(this.prefix.length));
  }
}
