import type { Page } from '../../core/dataset.js';
import { messageOf } from '../../core/errors.js';
import type { StateWriter } from '../../core/target.js';
import { hasHalfCharacter } from '../../core/utf8.js';
import type { Row } from '../../core/values.js';
import { type Reach, SavedCursor } from './cursor.js';
import { Departures, isLacked } from './departures.js';
import { Packer, type Parcel } from './parcel.js';
import { Sender } from './sender.js';
import { epochOf } from './sent/epoch.js';
import { SentLog } from './sent/log.js';
import type { Memory } from './sent/memory.js';
import { NOT_FOUND } from './sent/print-index.js';
import {
  compilePrinter,
  DOUBTED,
  FILTERED,
  FLAGS,
  GONE,
  hashOfText,
  KEY,
  PRINT_WORDS,
  type Printer,
  QUIET,
  SEEN,
  SHARDS_SHIFT,
  UPDATED,
} from './sent/prints.js';
import type { Mark, Setting } from './setting.js';
import { checkShardable, isOwnRow, TakenKeys } from './taken-keys.js';

const NOTHING = -1;

/**
 * Sends what was added, changed or deleted since the target's last run. A shard sends only its own rows, and notes the
 * others too, so that it knows which have come to it or left it when the job is cut otherwise.
 */
export class Differ extends Sender {
  private readonly log: SentLog;
  private readonly printer: Printer;
  private readonly print = new Int32Array(PRINT_WORDS);
  private readonly columns: readonly string[];
  /** Stands for the run's parameters. 0 for none. */
  private readonly scope: number;
  /** Without a key: how often each row that has equals has come, by its first print. */
  private readonly repeats = new Map<number, number>();
  private memory!: Memory;
  private departures!: Departures;
  private cursor: SavedCursor | null = null;
  private taken: TakenKeys | null = null;
  private added = 0;
  /** The earlier prints of rows that have no key of their own in the target. They failed, but are known not to be gone. */
  private readonly unplaced: number[] = [];

  constructor(setting: Setting) {
    super(setting);
    const { table, target, params } = setting;
    this.log = new SentLog(setting);
    this.columns = table.columns.map(({ name }) => name).filter((name) => target.takes?.includes(name) ?? true);
    this.printer = compilePrinter(table.key, this.columns, target.revision);
    this.scope = Object.keys(params).length === 0 ? 0 : hashOfText(JSON.stringify(Object.entries(params).sort())) || 1;
  }

  override async open(): Promise<void> {
    await this.log.open(await epochOf(this.setting));
  }

  override async doubt(hasLostRows: boolean): Promise<void> {
    const { log, setting } = this;
    // The target says so only to the shard that reaches it first.
    if (hasLostRows && setting.shard !== null && log.hasSucceeded) await log.open(await epochOf(setting, true));
    await log.doubt();
  }

  async begin(mark: Mark | null, writer: StateWriter | null): Promise<Mark> {
    const { log, outbox, setting } = this;
    const ownKey = writer?.ownKey?.(setting.table);
    if (ownKey) checkShardable(ownKey, setting);
    if (log.hasSucceeded && (await writer?.isEmpty?.(setting.table))) await this.doubt(true);
    this.memory = await log.load(mark, (parcel) => this.sendAgain(parcel));
    if (log.mustSweep && writer !== null && setting.deletes && setting.ownsRows && !setting.keepsRows) {
      await log.learnKeys(writer, this.memory, this.printer);
    }
    if (ownKey) this.taken = new TakenKeys(ownKey, this.memory.liveCount);
    if (setting.options.cursor !== undefined) {
      this.cursor = new SavedCursor(setting, log.generation, this.columns);
      this.reach = await this.cursor.load();
    }
    this.departures = new Departures(setting, this.memory, this.scope, this.taken);
    outbox.isHeld = this.departures.mayBringDeletes;
    return mark?.log === log.id ? mark : { log: log.id, segment: 0 };
  }

  async take({ rows, bytes }: Page): Promise<void> {
    const { print, printer, memory, setting } = this;
    const packer = new Packer(rows.length);
    const updated: number[] = [];
    for (const row of rows) {
      const hasKey = printer(row, print);
      const passes = this.passes(row);
      if (passes === false) this.leaveOut();
      if (!passes) continue;
      if (!hasKey) {
        const { key } = setting.table;
        const fault = key.some((name) => hasHalfCharacter(row[name])) ? 'half a character' : 'NULL';
        this.fail(`A row has ${fault} in its key: ${this.show(row, key)}.`);
        continue;
      }
      const isOwn = isOwnRow(row, print[KEY], setting.shard, this.taken);
      const earlier = this.findUnseen(row);
      if (earlier === null) continue;
      if (this.taken !== null && !this.place(this.taken, row, earlier)) continue;
      const flags = this.verdict(earlier, isOwn);
      if (flags === NOTHING || flags & QUIET) this.skipped++;
      if (flags === NOTHING) continue;
      packer.add(this.narrow(row), print, flags);
      if (setting.keepsRows) updated.push(flags & UPDATED ? earlier : NOT_FOUND);
    }
    if (packer.rows.length === 0) return;
    const parcel = packer.parcel(bytes);
    if (updated.every((number) => number === NOT_FOUND)) return this.outbox.rows.push(parcel);
    const before = await memory.rowsOf(updated);
    for (const [at, once] of before.rows.entries()) {
      // As an update, it would carry off the target's row that another stands for by now.
      const isNew = once !== null && this.taken?.isPassedOn(once, parcel.rows[at]);
      if (isNew) (parcel.prints as Int32Array)[at * PRINT_WORDS + FLAGS] &= ~UPDATED;
    }
    this.outbox.rows.push({ ...parcel, befores: before.rows, bytes: parcel.bytes + before.bytes });
  }

  get lacksRows(): boolean {
    return this.outbox.isHeld && this.isSound && this.departures.areLacked;
  }

  override lacked(rows: readonly Row[]): Row[] {
    const { index } = this.memory;
    return rows.filter((row) => {
      const earlier = this.printer(row, this.print) ? index.find(this.print, 0) : NOT_FOUND;
      return earlier !== NOT_FOUND && isLacked(index.word(earlier, FLAGS));
    });
  }

  async finish(): Promise<void> {
    const { departures, outbox } = this;
    const owed = departures.countOwed();
    if (owed > 0) this.notice = `The target may lack ${owed} row(s) of runs with other parameters. Run those again.`;
    const displaced = this.unplaced.filter((number) => number !== NOT_FOUND);
    for await (const parcel of departures.forgetting(displaced)) outbox.first.push(parcel);
    if (!outbox.isHeld) return;
    const { gone, held } = departures.count();
    if (gone === 0) return;
    if (!this.isSound) {
      this.notice = `${gone} row(s) seem to be gone, and are not deleted until a run reads every row without fault.`;
      return;
    }
    this.guardDeletes(gone, held);
    for await (const parcel of departures.deletes()) outbox.first.push(parcel);
  }

  post({ segment, prints, rows }: Parcel): { mark: Mark; id: string } {
    const { log } = this;
    const number = segment ?? (this.setting.isDry ? 0 : log.append(this.scope, prints as Int32Array, rows));
    return { mark: { log: log.id, segment: number }, id: `${log.id}:${number}` };
  }

  override flush(): Promise<void> {
    return this.log.flush();
  }

  override async succeed(mark: Mark, reach: Reach | null): Promise<void> {
    await this.log.noteSuccess(mark, this.memory.liveCount + this.added);
    // A row that failed may be mended without its cursor moving.
    if (reach !== null && this.failed === 0) await this.cursor?.save(reach);
  }

  override close(): void {
    super.close();
    this.memory?.index.close();
    this.taken?.close();
  }

  /** A row that failed may be any of those that seem to be gone. */
  private get isSound(): boolean {
    return this.failed === this.unplaced.length;
  }

  private sendAgain(parcel: Parcel): void {
    this.outbox.first.push(parcel);
    // The read will find these rows unchanged, though this run writes them.
    for (let at = FLAGS; parcel.prints && at < parcel.prints.length; at += PRINT_WORDS) {
      if ((parcel.prints[at] & (GONE | QUIET)) === 0) this.skipped--;
    }
  }

  private leaveOut(): void {
    const { index } = this.memory;
    const earlier = index.find(this.print, 0);
    if (earlier !== NOT_FOUND) index.flag(earlier, FILTERED);
    this.skipped++;
  }

  /** The print of the row as it was last sent. Null for a second row with the same key, which has failed. */
  private findUnseen(row: Row): number | null {
    const { print } = this;
    const { index } = this.memory;
    let earlier = index.find(print, 0);
    if (earlier !== NOT_FOUND && index.word(earlier, FLAGS) & SEEN) {
      if (this.setting.table.key.length > 0) {
        this.fail(`Two rows have the key ${this.show(row, this.setting.table.key)}, and only the first counts.`);
        return null;
      }
      const repeat = (this.repeats.get(earlier) ?? 0) + 1;
      this.repeats.set(earlier, repeat);
      print[KEY] ^= Math.imul(repeat, 0x9e3779b1);
      earlier = index.find(print, 0);
    }
    if (earlier === NOT_FOUND) {
      index.add(print, 0, SEEN);
      this.added++;
      return NOT_FOUND;
    }
    index.flag(earlier, SEEN);
    return index.word(earlier, FLAGS) & GONE ? NOT_FOUND : earlier;
  }

  /** False when the row has failed. */
  private place(taken: TakenKeys, row: Row, earlier: number): boolean {
    try {
      taken.take(row);
      return true;
    } catch (error) {
      const { key } = this.setting.table;
      this.fail(`${key.length > 0 ? `The row ${this.show(row, key)}` : 'A row'} is not sent. ${messageOf(error)}`);
      this.unplaced.push(earlier);
      return false;
    }
  }

  /** The flags of the row's new print, or `NOTHING` when the earlier one stands. */
  private verdict(earlier: number, isOwn: boolean): number {
    const { memory, setting } = this;
    const shards = isOwn ? 0 : (setting.shard?.total ?? 0);
    const noted = QUIET | (shards << SHARDS_SHIFT);
    if (earlier === NOT_FOUND) return isOwn ? 0 : noted;
    const flags = memory.index.word(earlier, FLAGS);
    if (!memory.index.hasValues(earlier, this.print)) {
      if (!isOwn) return noted;
      return setting.table.key.length === 0 || (setting.sendsAll && setting.target.kind === 'effects') ? 0 : UPDATED;
    }
    if (flags >>> SHARDS_SHIFT !== shards || (isOwn && flags & DOUBTED)) return isOwn ? 0 : noted;
    return setting.deletes && this.scope !== 0 && memory.spanOf(earlier).scope !== this.scope ? noted : NOTHING;
  }
}
