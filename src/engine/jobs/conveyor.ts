import { randomUUID } from 'node:crypto';
import { Bell } from '../../core/bell.js';
import type { Change, Origin } from '../../core/change.js';
import { RowcastError } from '../../core/errors.js';
import type { Batch, OpenSource, Position, ReadOptions } from '../../core/source.js';
import type { Table } from '../../core/table.js';
import { Pace } from '../pace.js';
import { changesOf, type Parcel, slicesOf } from './parcel.js';
import type { Sender } from './sender.js';
import type { Mark, Setting } from './setting.js';

/** A stop or a pause waits for a batch that a target with side effects has begun. */
const MOST_EFFECTS_A_BATCH = 1000;

export interface ConveyorHost {
  /** Called once, with where the target is. Gives the mark that it goes on from. */
  begin(mark: Mark | null): Promise<Mark>;
  beforeWrite(changes: readonly Change[]): Promise<void>;
  afterWrite(changes: readonly Change[]): Promise<void>;
  /** Something has left the outbox. */
  madeRoom(): void;
  failed(error: unknown): void;
}

/** Shows one target's outbox to its lane as a finite source, and counts what has arrived. */
export class Conveyor implements OpenSource {
  arrived = 0;
  deleted = 0;
  largestBatch = 0;
  /** Of the last batch that was handed over. */
  mark: Mark = {};
  /** The read was whole, and its last batch has been handed over. */
  isLastPosted = false;
  private readonly bell = new Bell();
  private readonly pace: Pace;
  private readonly batchSize: number;
  private readonly id = randomUUID().slice(0, 8);
  /** Handed over, and not yet durable. A lane that connects again is given them again. */
  private readonly pending: Batch[] = [];
  private pendingChanges = 0;
  private arrivedBatches = 0;
  private arrivedMark: Mark | null | undefined;
  /** What is left of the parcel at hand. */
  private slices: Parcel[] = [];
  private reading: Promise<unknown> = Promise.resolve();
  private afterWrites: Promise<void> = Promise.resolve();
  private ending: 'whole' | 'short' | null = null;

  constructor(
    private readonly setting: Setting,
    private readonly sender: Sender,
    private readonly host: ConveyorHost,
  ) {
    const { subscription, target, signal } = setting;
    const own = target.kind === 'effects' ? MOST_EFFECTS_A_BATCH : (subscription.batchSize ?? Number.POSITIVE_INFINITY);
    this.pace = new Pace(subscription.rate, signal);
    this.batchSize = subscription.rate === undefined ? own : Math.min(own, this.pace.rows);
  }

  /** The read was whole, and all of it is durable. */
  get isComplete(): boolean {
    return this.isLastPosted && this.pending.length === 0;
  }

  /** Whether a write of so many changes leaves the target with all of the run. */
  isCompletedBy(changes: number): boolean {
    return this.isLastPosted && changes >= this.pendingChanges;
  }

  /** The outbox has more. */
  readonly wake = (): void => this.bell.ring();

  /** The outbox gets no more. */
  end(ending: 'whole' | 'short'): void {
    this.ending = ending;
    this.bell.ring();
  }

  async start(): Promise<Position> {
    return { restart: null, mark: null, schema: null };
  }

  async tablesAt(): Promise<readonly Table[]> {
    return [this.setting.table];
  }

  tablesNow(): Promise<readonly Table[]> {
    return this.tablesAt();
  }

  async *read(from: Position, { signal }: ReadOptions): AsyncIterable<Batch> {
    let leave = (): void => {};
    const earlier = this.reading;
    this.reading = new Promise<void>((resolve) => {
      leave = resolve;
    });
    signal.addEventListener('abort', this.wake);
    try {
      await earlier;
      await this.locate(from.mark as Mark | null);
      for (let given = this.arrivedBatches; !signal.aborted; ) {
        const batch = this.pending[given - this.arrivedBatches];
        if (batch !== undefined && !this.sharesFlush) {
          // A target that holds state flushes before each write, which takes many batches at once.
          if (this.setting.target.kind === 'effects') await this.sender.flush();
          given++;
          yield batch;
          continue;
        }
        const parcel = this.mustWait ? undefined : this.nextParcel();
        if (parcel !== undefined) await this.post(parcel);
        else if (this.mustWait || this.ending === null) await this.bell.wait();
        else if (this.ending === 'short' || this.isLastPosted) return;
        else {
          // It makes a write of its own, which tells the target that it has everything.
          this.add([], this.mark, 0);
          this.isLastPosted = true;
        }
      }
    } catch (error) {
      this.host.failed(error);
    } finally {
      leave();
    }
  }

  async acknowledge(position: Position): Promise<void> {
    const count = this.pending.findIndex((batch) => batch.position === position) + 1;
    for (const { changes, position } of this.pending.splice(0, count)) {
      this.arrivedMark = position.mark as Mark;
      this.arrivedBatches++;
      this.pendingChanges -= changes.length;
      if (changes.length === 0) continue;
      this.arrived += changes.length - Number(changes[0].op === 'truncate');
      for (const { op } of changes) if (op === 'delete') this.deleted++;
      this.afterWrites = this.afterWrites.then(() => this.host.afterWrite(changes)).catch(this.host.failed);
    }
    this.bell.ring();
  }

  close(): Promise<void> {
    return this.afterWrites;
  }

  /** The lane would fold the next batch into the same write. */
  private get mustWait(): boolean {
    const { target, subscription } = this.setting;
    return target.kind === 'state' && subscription.batchSize !== undefined && this.pendingChanges > 0;
  }

  /** A parcel's slices are stored in one commit, unless they are to be spread over time. */
  private get sharesFlush(): boolean {
    const { target, subscription } = this.setting;
    return this.slices.length > 0 && target.kind === 'effects' && subscription.rate === undefined;
  }

  private async locate(mark: Mark | null): Promise<void> {
    if (this.arrivedMark === undefined) {
      this.arrivedMark = mark;
      this.mark = await this.host.begin(mark);
      return;
    }
    if (mark?.step === this.arrivedMark?.step) return;
    // The write committed, and its answer was lost.
    const written = this.pending.find(({ position }) => (position.mark as Mark).step === mark?.step);
    if (written) return this.acknowledge(written.position);
    throw new RowcastError('fatal', 'The target came back without rows that it had taken.', 'Run the job again.');
  }

  private nextParcel(): Parcel | undefined {
    if (this.slices.length > 0) return this.slices.shift();
    const parcel = this.sender.outbox.take();
    if (parcel === undefined) return undefined;
    this.host.madeRoom();
    this.slices = [...slicesOf(parcel, this.batchSize)];
    return this.nextParcel();
  }

  private async post(parcel: Parcel): Promise<void> {
    const { table, runId, keepsRows } = this.setting;
    const { mark, id } = this.sender.post(parcel, this.mark);
    const origin: Origin = {
      ...{ id, position: `run ${runId}`, timeMs: Date.now(), version: null },
      ...{ snapshot: !keepsRows || parcel.truncates === true, images: 'full', cascades: false },
    };
    const changes = changesOf(parcel, table, origin);
    await this.afterWrites;
    if (changes.length > 0) {
      await this.pace.admit(changes.length);
      await this.host.beforeWrite(changes);
    }
    this.add(changes, mark, parcel.bytes);
  }

  private add(changes: readonly Change[], mark: Mark, bytes: number): void {
    this.mark = { ...mark, step: `${this.id}:${this.arrivedBatches + this.pending.length}` };
    this.pending.push({ changes, bytes, version: null, position: { restart: null, mark: this.mark, schema: null } });
    this.pendingChanges += changes.length;
    this.largestBatch = Math.max(this.largestBatch, changes.length);
  }
}
