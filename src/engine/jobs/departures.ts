import type { Row } from '../../core/values.js';
import { Packer, type Parcel } from './parcel.js';
import type { Memory, Span } from './sent/memory.js';
import { DOUBTED, FILTERED, FLAGS, GONE, KEY, PRINT_WORDS, QUIET, SEEN, SHARDS_SHIFT } from './sent/prints.js';
import type { Setting } from './setting.js';
import { isOwnRow, type TakenKeys } from './taken-keys.js';

const FORGOTTEN_AT_ONCE = 5000;

export const isLacked = (flags: number): boolean => (flags & (SEEN | FILTERED | GONE)) === 0;

/** The rows that a target was once sent, and that this run's read has not given it. */
export class Departures {
  private readonly deletesFiltered: boolean;

  constructor(
    private readonly setting: Setting,
    private readonly memory: Memory,
    /** A run with parameters deletes only rows that were last read with the same ones. */
    private readonly scope: number,
    private readonly taken: TakenKeys | null,
  ) {
    this.deletesFiltered = setting.subscription.where !== undefined && setting.options.deletes !== false;
  }

  get mayBringDeletes(): boolean {
    return this.memory.liveCount > 0 && (this.setting.deletes || this.deletesFiltered);
  }

  /** Whether the source seems to have lost some. */
  get areLacked(): boolean {
    const { memory, setting } = this;
    return (
      setting.deletes && memory.spans.some((span) => this.covers(span) && memory.liveIn(span, isLacked).length > 0)
    );
  }

  /** Rows of runs with other parameters, which a target that was emptied or rebuilt doesn't get back from this one. */
  countOwed(): number {
    const { memory, setting } = this;
    const isOwed = (flags: number): boolean => (flags & (DOUBTED | SEEN | FILTERED)) === DOUBTED;
    const others = setting.sendsAll ? [] : memory.spans.filter((span) => !this.covers(span));
    return others.reduce((count, span) => count + memory.liveIn(span, isOwed).length, 0);
  }

  /** How many are to be deleted, and out of how many that this run answers for. */
  count(): { gone: number; held: number } {
    const { memory } = this;
    let [gone, held] = [0, 0];
    for (const span of memory.spans) {
      const isCovered = this.covers(span);
      gone += this.goneIn(span).length;
      held += memory.liveIn(span, (flags) => isCovered || (flags & (SEEN | FILTERED)) !== 0).length;
    }
    return { gone, held };
  }

  async *deletes(): AsyncIterable<Parcel> {
    for (const span of this.memory.spans) yield* this.pack(this.goneIn(span), false);
  }

  /** Sends nothing, and forgets those of these rows whose place in the target another has taken. */
  async *forgetting(prints: readonly number[]): AsyncIterable<Parcel> {
    for (let at = 0; at < prints.length; at += FORGOTTEN_AT_ONCE) {
      yield* this.pack(prints.slice(at, at + FORGOTTEN_AT_ONCE), true);
    }
  }

  private covers(span: Span): boolean {
    return this.scope === 0 || span.scope === this.scope;
  }

  private goneIn(span: Span): number[] {
    if (this.setting.deletes && this.covers(span)) return this.memory.liveIn(span, (flags) => (flags & SEEN) === 0);
    return this.deletesFiltered ? this.memory.liveIn(span, (flags) => (flags & (SEEN | FILTERED)) === FILTERED) : [];
  }

  private async *pack(gone: readonly number[], onlyForgets: boolean): AsyncIterable<Parcel> {
    if (gone.length === 0) return;
    const { memory } = this;
    const { shard, signal } = this.setting;
    const taken = this.taken?.key.needsDeletes && !onlyForgets ? null : this.taken;
    signal.throwIfAborted();
    const { rows, bytes } = await memory.rowsOf(gone);
    const packer = new Packer(gone.length);
    const print = new Int32Array(PRINT_WORDS);
    for (const [at, number] of gone.entries()) {
      const row = rows[at] as Row;
      memory.index.copy(number, print);
      const shards = print[FLAGS] >>> SHARDS_SHIFT;
      // The shard that sent a row deletes it, since a new one knows nothing of it. But that shard may be no more.
      const isOwn = shards === 0 || (shards >= (shard?.total ?? 1) && isOwnRow(row, print[KEY], shard, this.taken));
      const isPassedOn = taken?.isPassedOn(row, null);
      if (isPassedOn || !onlyForgets) packer.add(row, print, isOwn && !isPassedOn ? GONE : GONE | QUIET);
    }
    if (packer.rows.length > 0) yield packer.parcel(bytes);
  }
}
