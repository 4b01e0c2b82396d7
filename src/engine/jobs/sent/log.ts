import { randomUUID } from 'node:crypto';
import type { RecordAddress, Records } from '../../../core/records.js';
import type { StateWriter } from '../../../core/target.js';
import type { Row } from '../../../core/values.js';
import { Packer, type Parcel } from '../parcel.js';
import type { Mark, Setting } from '../setting.js';
import { readStored, writeStored } from '../stored.js';
import { Memory } from './memory.js';
import { NOT_FOUND } from './print-index.js';
import { DOUBTED, FLAGS, GONE, PRINT_WORDS, type Printer, QUIET, UPDATED } from './prints.js';
import { type Segment, Segments } from './segments.js';

const KEYS_A_PAGE = 5000;
const COMPACTED_BYTES = 128 * 1024;
/** So many segments, or stretches of unsure ones, are no reason to compact. */
const FEW = 100;

/** A stored format. Numbers are those of segments. */
interface Head {
  id: string;
  /** Under another key, or in someone else's other table, the prints mean nothing. */
  identity: string;
  /** Of the target. One that holds state and has moved has none of the rows. */
  place: string;
  /** Segments up to this one are no part of the log. */
  base: number;
  /** Those up to this one are never sent again as they are. */
  settled: number;
  /** The target's position at the end of the last run that succeeded. If it is lower now, the target has lost rows. */
  floor: number;
  /** The target may have lost what those up to this one say. */
  doubted: number;
  /** Stretches that may or may not have reached the target. */
  unsure: [after: number, last: number][];
  /** The target may hold keys that the log doesn't know. */
  mustSweep: boolean;
  /** Counts the ways in which the job has been cut into shards. */
  epoch: number;
  /** The last run that was to send every row. */
  wholeRun: string | null;
  keys: number;
}

/**
 * The record of what one target was sent. A segment is stored before the target gets its changes, and the target's
 * position says which have arrived. So after a crash the rest is sent again, and no row can be in the target unknown.
 */
export class SentLog {
  private readonly segments: Segments;
  private readonly records: Records;
  private readonly address: RecordAddress;
  private head!: Head;
  /** The head as the store has it. */
  private stored: string | null = null;
  private last = 0;

  constructor(private readonly setting: Setting) {
    const { records, pipeline, lane, keepsRows, table } = setting;
    this.records = records;
    this.address = { pipeline, kind: 'sent', name: lane };
    const columns = keepsRows ? table.columns.map(({ name }) => name) : table.key;
    this.segments = new Segments(records, pipeline, lane, columns);
  }

  get id(): string {
    return this.head.id;
  }

  /** Changes whenever all rows are to be sent again. */
  get generation(): string {
    return `${this.head.id} ${this.head.doubted}`;
  }

  get mustSweep(): boolean {
    return this.head.mustSweep;
  }

  get hasSucceeded(): boolean {
    return this.head.floor > 0;
  }

  async open(epoch: number): Promise<void> {
    const { table, keepsRows, target, logger, sendsAll, runId } = this.setting;
    const borrowed = target.kind === 'state' ? target.place : undefined;
    const identity = JSON.stringify([table.database, table.name, table.key, keepsRows, borrowed]);
    const place = target.kind === 'state' ? target.description : '';
    const bytes = await this.records.get(this.address);
    const stored = bytes && readStored<Head>(bytes);
    this.stored = stored && writeStored(stored);
    const last = Math.max(await this.segments.lastNumber(), stored?.settled ?? 0);
    this.last = last;
    if (stored?.identity === identity) this.head = stored;
    else {
      if (stored) {
        const what = `The table's ${borrowed === undefined ? 'name or key' : 'name, key or destination'} has changed`;
        const kept = this.setting.ownsRows ? '' : ' Rows that are gone since the last run are not sent as deletes.';
        logger.warn(`${what}, so every row is sent as a new one.${kept}`);
      }
      const numbers = { base: last, settled: last, floor: 0, doubted: last, unsure: [], keys: 0 };
      this.head = { id: randomUUID(), identity, place, epoch, mustSweep: true, wholeRun: null, ...numbers };
    }
    const { head } = this;
    // Other shards have had its keys in the meantime.
    const wasAway = epoch > head.epoch + 1;
    if (wasAway || head.place !== place || (sendsAll && head.wholeRun !== runId)) head.doubted = last;
    await this.save({ place, epoch, wholeRun: sendsAll ? runId : null });
    if (!this.setting.isDry && head.base > 0) await this.segments.removeUpTo(head.base);
  }

  /** Every row is to be sent again. */
  doubt(): Promise<void> {
    return this.save({ doubted: this.last, mustSweep: true });
  }

  /** `again` gets the parcels that the target may not have had, as they were. */
  async load(mark: Mark | null, again: (parcel: Parcel) => void): Promise<Memory> {
    const { head, last, setting } = this;
    const position = mark?.log === head.id ? (mark.segment ?? 0) : 0;
    const isLost = position < head.floor || position > last;
    const arrived = Math.max(head.settled, isLost ? head.floor : position);
    if (isLost) {
      setting.logger.info('The target is not where the last run left it, so every row is sent again.');
      // A position that is ahead names segments that an older copy of the state store never had.
      Object.assign(head, { id: randomUUID(), floor: 0, doubted: last, mustSweep: true });
    }
    // Keys alone can't be sent again, so those rows are sent as the read finds them.
    if (isLost || (!setting.keepsRows && arrived < last)) {
      await this.save({ settled: last, unsure: [...head.unsure, [arrived, last]] });
    }
    const sendsAgainAfter = Math.max(head.settled, arrived);
    const memory = await this.read(sendsAgainAfter, again);
    if (sendsAgainAfter < last || setting.isDry || !this.isWasteful(memory)) return memory;
    await this.compact(memory).finally(() => memory.index.close());
    return this.read(this.last, again);
  }

  /** Gives the segment's number. It is stored by the next `flush`. */
  append(scope: number, prints: Int32Array, rows: readonly Row[]): number {
    this.segments.stage({ number: ++this.last, scope, prints }, rows);
    return this.last;
  }

  flush(): Promise<void> {
    return this.segments.flush();
  }

  /** Keys that the target holds and the log lacks go into the log, so that they are deleted if the read lacks them. */
  async learnKeys(writer: StateWriter, memory: Memory, printer: Printer): Promise<void> {
    const { table, signal } = this.setting;
    const print = new Int32Array(PRINT_WORDS);
    for (let page = await writer.keys(table, null, KEYS_A_PAGE); page.length > 0; ) {
      signal.throwIfAborted();
      const packer = new Packer(page.length);
      for (const key of page) {
        printer(key, print);
        const known = memory.index.find(print, 0);
        if (known === NOT_FOUND || memory.index.word(known, FLAGS) & GONE) packer.add(key, print, QUIET | DOUBTED);
      }
      const { rows, prints } = packer.parcel(0) as Required<Parcel>;
      if (rows.length > 0) memory.add({ number: this.append(0, prints, rows), scope: 0, prints });
      await this.flush();
      page = await writer.keys(table, page[page.length - 1], KEYS_A_PAGE);
    }
    await this.save({ mustSweep: false });
  }

  noteSuccess(mark: Mark, keys: number): Promise<void> {
    return this.save({ floor: mark.log === this.head.id ? (mark.segment ?? 0) : 0, keys });
  }

  private async save(news: Partial<Head>): Promise<void> {
    Object.assign(this.head, news);
    const value = writeStored(this.head);
    if (this.setting.isDry || value === this.stored) return;
    this.stored = null;
    await this.records.write([{ ...this.address, value }]);
    this.stored = value;
  }

  private async read(arrived: number, again: (parcel: Parcel) => void): Promise<Memory> {
    const memory = new Memory(this.segments, this.head.keys);
    try {
      for await (const segment of this.segments.after(this.head.base)) {
        this.setting.signal.throwIfAborted();
        const replaced = segment.number > arrived ? [] : undefined;
        memory.add(this.withDoubts(segment), replaced);
        if (replaced) again(await this.parcelOf(segment, replaced, memory));
      }
      return memory;
    } catch (error) {
      memory.index.close();
      throw error;
    }
  }

  private withDoubts(segment: Segment): Segment {
    const { number, prints } = segment;
    const isDoubted = number <= this.head.doubted;
    const isUnsure = this.head.unsure.some(([after, last]) => number > after && number <= last);
    for (let at = FLAGS; (isDoubted || isUnsure) && at < prints.length; at += PRINT_WORDS) {
      if (isUnsure && (prints[at] & QUIET) === 0) prints[at] = (prints[at] & ~GONE) | DOUBTED;
      else if (isDoubted) prints[at] |= DOUBTED;
    }
    return segment;
  }

  private async parcelOf({ number, prints }: Segment, replaced: readonly number[], memory: Memory): Promise<Parcel> {
    const kept = await this.segments.rowsOf(number);
    const updated = replaced.map((print, at) => (prints[at * PRINT_WORDS + FLAGS] & UPDATED ? print : NOT_FOUND));
    const { rows: befores, bytes } = await memory.rowsOf(updated);
    return { rows: replaced.map((_, at) => kept.at(at)), bytes: kept.bytes + bytes, prints, befores, segment: number };
  }

  private isWasteful({ index, liveCount, spans }: Memory): boolean {
    const small = spans.filter(({ start, end }) => end - start < FEW).length;
    const isSplintered = small > FEW && small > liveCount / FEW;
    return index.count > 2 * liveCount + FEW || isSplintered || this.head.unsure.length > FEW;
  }

  /** Copies what still counts to the end of the log, and then lets go of the rest. A crash between leaves both. */
  private async compact(memory: Memory): Promise<void> {
    const base = this.last;
    const print = new Int32Array(PRINT_WORDS);
    let pile = { rows: [] as Row[], words: [] as number[], bytes: 0, scope: 0 };
    const store = async (scope: number): Promise<void> => {
      if (pile.rows.length > 0) this.append(pile.scope, Int32Array.from(pile.words), pile.rows);
      pile = { rows: [], words: [], bytes: 0, scope };
      await this.flush();
    };
    for (const span of memory.spans) {
      this.setting.signal.throwIfAborted();
      if (span.scope !== pile.scope || pile.bytes >= COMPACTED_BYTES) await store(span.scope);
      const live = memory.liveIn(span);
      const { rows, bytes } = await memory.rowsOf(live);
      pile.bytes += bytes + 4 * PRINT_WORDS * live.length;
      for (const [at, number] of live.entries()) {
        memory.index.copy(number, print);
        print[FLAGS] |= QUIET;
        pile.words.push(...print);
        pile.rows.push(rows[at] as Row);
      }
    }
    await store(0);
    await this.save({ base, settled: this.last, unsure: [], keys: memory.liveCount });
    await this.segments.removeUpTo(base);
  }
}
