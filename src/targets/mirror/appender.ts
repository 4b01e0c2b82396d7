import { openTableStore } from '../../clients/tables/open.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import { enlist } from '../../clients/tables/takeover.js';
import { Bell } from '../../core/bell.js';
import { describeError } from '../../core/errors.js';
import type { Append, TargetContext } from '../../core/target.js';
import { applyChanges } from './apply.js';
import { Pass } from './pass.js';
import type { Schema } from './schema.js';

/** The second connection is closed when no append has ended for this long. */
const IDLE_MS = 10_000;

const never = (): boolean => false;

/**
 * Writes appends on the writer's connection and a second one, so that the target works on one while it commits the
 * other. The fence is checked last, by the statement that stores the checkpoint.
 */
export class Appender {
  private readonly free: TableStore[];
  private readonly freed = new Bell();
  private second: Promise<TableStore | null> | null = null;
  private idle: NodeJS.Timeout | undefined;
  private underWay = 0;
  private server: string | undefined;

  constructor(
    private readonly url: string,
    private readonly main: TableStore,
    private readonly schema: Schema,
    private readonly context: TargetContext,
  ) {
    this.free = [main];
  }

  /** Call first. */
  async locate(): Promise<void> {
    this.server = await this.main.serverIdentity();
  }

  async append(append: Append): Promise<boolean> {
    clearTimeout(this.idle);
    this.underWay++;
    // A server or pooler may have no connection to spare, so whichever is free first is taken.
    if (this.free.length === 0) this.second ??= this.connect();
    while (this.free.length === 0) await this.freed.wait();
    const store = this.free.shift() as TableStore;
    try {
      return await this.commit(store, append);
    } finally {
      this.release(store);
      if (--this.underWay === 0 && this.second) this.idle = setTimeout(() => this.close(), IDLE_MS).unref();
    }
  }

  /** Lets go of the second connection. Call while no append is under way. */
  close(): void {
    clearTimeout(this.idle);
    void this.second?.then((store) => store?.close());
    this.second = null;
    this.free.splice(0, this.free.length, this.main);
  }

  private connect(): Promise<TableStore | null> {
    const opening = this.open().then((store) => {
      if (store !== null && this.second === opening) this.release(store);
      return store;
    });
    return opening;
  }

  private async open(): Promise<TableStore | null> {
    let store: TableStore | undefined;
    try {
      store = await openTableStore(this.url);
      // After a switch-over, that one would get a checkpoint which is past rows that only the first has.
      if ((await store.serverIdentity()) !== this.server) throw new Error('The address now leads to another server.');
      await enlist(store.client, this.context);
      return store;
    } catch (error) {
      store?.close();
      this.context.logger.debug(`Writing goes on with one connection. ${describeError(error)}`);
      return null;
    }
  }

  private release(store: TableStore): void {
    this.free.push(store);
    this.freed.ring();
  }

  private async commit(store: TableStore, { changes, seal }: Append): Promise<boolean> {
    const { placement, checkpoint, notices } = this.schema;
    const insert = async (): Promise<boolean> => {
      const pass = new Pass(store, false, never, never);
      await store.client.begin();
      await applyChanges(changes, placement, pass);
      return pass.rejected.length === 0;
    };
    const advance = async (text: string): Promise<boolean> => {
      const isOwner = await checkpoint.advance(store, text);
      if (isOwner) await notices.ofRows(store);
      return isOwner;
    };
    let isCommitted = false;
    try {
      // The write that follows a failure here meets the same fault, if it lasts, and knows what to do about it.
      const text = (await insert().catch(never)) ? await seal() : null;
      if (text === null || !(await advance(text).catch(never))) return false;
      await store.client.commit();
      isCommitted = true;
      return true;
    } finally {
      if (!isCommitted) await store.client.rollback();
    }
  }
}
