import { describeError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { turns } from '../core/turns.js';
import type { StateStore } from '../state/store.js';
import type { Lane } from './lane.js';

const INTERVAL_MS = 1000;
/** Long enough to gather a burst of dead letters into one transaction. */
const SOON_MS = 20;

/** Saves all lanes' progress in one transaction, and tells them what operators left in the store. */
export class Bookkeeper {
  readonly lanes = new Set<Lane>();
  private readonly inTurn = turns();
  private timer: NodeJS.Timeout | null = null;
  private isHurried = false;
  private isClosed = false;
  private lastError: string | null = null;

  constructor(
    private readonly state: StateStore,
    private readonly logger: Logger,
    /** Aborts when `state` takes no more writes from this process. */
    private readonly lost?: AbortSignal,
  ) {
    this.schedule(INTERVAL_MS);
  }

  readonly save = (): Promise<void> =>
    this.inTurn(async () => {
      const pending = [...this.lanes].flatMap((lane) => lane.pendingSave() ?? []);
      if (pending.length === 0) return;
      const letterIds = await this.state.saveProgress(pending.map(({ progress }) => progress));
      for (const [index, { saved }] of pending.entries()) saved(letterIds[index]);
    });

  readonly saveSoon = (): void => {
    if (this.isHurried) return;
    this.isHurried = true;
    this.schedule(SOON_MS);
  };

  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer ?? undefined);
    await this.inTurn(async () => {});
  }

  private schedule(delayMs: number): void {
    clearTimeout(this.timer ?? undefined);
    if (!this.isClosed) this.timer = setTimeout(() => this.tick(), delayMs);
  }

  private async tick(): Promise<void> {
    this.isHurried = false;
    try {
      await this.save();
      await this.inTurn(() => this.heedOperator());
      this.lastError = null;
    } catch (error) {
      if (this.lost?.aborted) return;
      // Nothing is lost while this fails: the saved positions only grow older.
      const cause = describeError(error);
      if (cause !== this.lastError) this.logger.error(`Can't save progress, and will try again. ${cause}`);
      this.lastError = cause;
    }
    if (!this.isHurried) this.schedule(INTERVAL_MS);
  }

  private async heedOperator(): Promise<void> {
    if (this.isClosed || this.lanes.size === 0) return;
    const stamp = await this.state.operatorStamp();
    for (const lane of this.lanes) await lane.heedStamp(stamp);
  }
}
