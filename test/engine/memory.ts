import { setImmediate as turn } from 'node:timers/promises';
import { type Change, isRowChange, type RowChange } from '../../src/core/change.js';
import { RowcastError } from '../../src/core/errors.js';
import type { Logger } from '../../src/core/logger.js';
import type { Source } from '../../src/core/source.js';
import type { Table } from '../../src/core/table.js';
import type { Append, StateTarget } from '../../src/core/target.js';
import type { Row } from '../../src/core/values.js';
import { Random } from '../support/random.js';

// A source and a target in memory, so that the engine's own logic can be put through far more interleavings than a
// real server allows. The same paths run against real servers in test/mirror and test/cli.

export const quiet: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => quiet };

export function tableOf(name: string, key = ['id']): Table {
  const columns = ['id', 'n'].map((column) => ({ name: column, type: 'int' as const, nullable: false }));
  return { database: 'db', name, columns, key, indexes: [], foreignKeys: [] };
}

const versionOf = (offset: number) => String(offset).padStart(9, '0');
const same = (left: Row, right: Row) => left.id === right.id && left.n === right.n;
export const sorted = (rows: readonly Row[] = []) => rows.map(({ id, n }) => `${id}:${n}`).sort();

function applyTo(rows: Row[], change: Change) {
  if (change.op === 'truncate') rows.length = 0;
  if (!isRowChange(change)) return;
  const { table, before, after } = change;
  const remove = (row: Row) => {
    const at = rows.findIndex((other) => (table.key.length > 0 ? other.id === row.id : same(other, row)));
    if (at >= 0) rows.splice(at, 1);
  };
  if (before) remove(before);
  if (after && table.key.length > 0) remove(after);
  if (after) rows.push(after);
}

export class MemoryDatabase {
  readonly rows = new Map<string, Row[]>();
  readonly log: Change[] = [];
  reads = 0;
  scannedRows = 0;
  isDown = false;
  /** Runs between the steps of a read, as other sessions would. */
  meanwhile = () => {};
  private readonly waiting = new Set<() => void>();

  constructor(
    readonly tables: Table[],
    private readonly random = new Random(1),
    private readonly batchBytes = 10,
  ) {
    for (const { name } of tables) this.rows.set(name, []);
  }

  write(table: Table, before: Row | null, after: Row | null) {
    this.append({ op: before ? (after ? 'update' : 'delete') : 'insert', table, before, after });
  }

  append(fields: object) {
    const offset = this.log.length;
    const origin = { id: `e${offset}`, position: `log:${offset}`, timeMs: Date.now(), version: versionOf(offset) };
    const change = {
      ...fields,
      origin: { ...origin, snapshot: false, images: 'full', cascades: false },
      index: 0,
    } as Change;
    applyTo(this.rows.get(change.table.name) as Row[], change);
    this.log.push(change);
    for (const wake of this.waiting) wake();
  }

  source(): Source {
    const positionAt = (offset: number) => ({ restart: offset, mark: null, schema: null });
    const head = () => this.step(() => versionOf(this.log.length));
    const rowsOf = (table: Table) =>
      (this.rows.get(table.name) as Row[]).toSorted((a, b) => Number(a.id) - Number(b.id));
    const database = this;
    return {
      description: 'memory',
      open: async (context) => ({
        start: () => this.step(() => positionAt(this.log.length)),
        tablesAt: async () => this.tables,
        head,
        async *read(from, { signal }) {
          database.reads++;
          for (let offset = from.restart as number; !signal.aborted; ) {
            const taken = await database.step(() => database.log.slice(offset, offset + 1 + database.random.int(20)));
            offset += taken.length;
            for (const { table } of taken) if (!context.wants(table)) context.skipped(table);
            const changes = taken.filter(({ table }) => context.wants(table));
            yield { changes, position: positionAt(offset), version: versionOf(offset), bytes: database.batchBytes };
            if (offset === database.log.length && !signal.aborted) await database.news(signal);
          }
        },
        snapshots: {
          visibleHead: head,
          plan: (table) =>
            this.step(() => ({
              ranges: [
                [-1, 30],
                [30, 1e9],
              ],
              estimatedRows: rowsOf(table).length,
            })),
          scan: (table, cursor, { maxRows }) =>
            this.step(() => {
              const [after, upTo] = cursor as number[];
              const all = rowsOf(table).filter(({ id }) => Number(id) > after && Number(id) <= upTo);
              const rows = all.slice(0, Math.min(maxRows, 7));
              this.scannedRows += rows.length;
              return { rows, bytes: 1, next: rows.length < all.length ? [Number(rows.at(-1)?.id), upTo] : null };
            }),
          lookup: (table, keys) =>
            this.step(() => ({ rows: rowsOf(table).filter(({ id }) => keys.some((key) => key.id === id)), bytes: 1 })),
          freeze: (table) =>
            this.step(() => {
              const rows = rowsOf(table);
              return {
                async *chunks() {
                  while (rows.length > 0) yield await database.step(() => ({ rows: rows.splice(0, 7), bytes: 1 }));
                },
                async close() {},
              };
            }),
        },
        async close() {},
      }),
    };
  }

  private news(signal: AbortSignal) {
    return new Promise<void>((resolve) => {
      const wake = () => {
        this.waiting.delete(wake);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      this.waiting.add(wake);
      signal.addEventListener('abort', wake);
    });
  }

  private async step<T>(work: () => T) {
    await turn();
    if (this.isDown) throw new RowcastError('unreachable', 'The database is down.', 'Wait.');
    this.meanwhile();
    const result = work();
    this.meanwhile();
    await turn();
    return result;
  }
}

export class MemoryCopy {
  rows = new Map<string, Row[]>();
  checkpoint: string | null = null;
  refuses = (_row: Row) => false;
  /** Fails a write, before or after it commits. */
  fault = (): 'before' | 'after' | null => null;

  /** Set for a target that appends. False is an append that it can't write. */
  takesAppend: (() => Promise<boolean>) | null = null;
  appends = 0;
  mostAppends = 0;
  appendBytes: number | undefined;
  /** How many changes each append had. */
  appendSizes: number[] = [];
  /** By the last write, of the table `items`. */
  wasToldExact = false;

  target(options: Partial<StateTarget> = {}): StateTarget {
    return {
      kind: 'state',
      description: 'memory copy',
      backfill: true,
      wants: () => true,
      ...options,
      open: async () => ({
        claim: async () => this.checkpoint,
        prepare: async () => [],
        write: async ({ changes, seal, isExact }) => {
          const isRefused = (change: Change): change is RowChange =>
            isRowChange(change) && change.after !== null && this.refuses(change.after);
          const checkpoint = await seal({
            rejected: changes.filter(isRefused).map((change) => ({ change, error: 'No.' })),
          });
          await this.commit(changes, checkpoint, isRefused);
          this.wasToldExact = isExact(tableOf('items'));
        },
        appendBytes: this.appendBytes,
        append: (append) => this.takesAppend && this.append(append),
        keys: async (table, after, limit) =>
          (this.rows.get(table.name) ?? [])
            .map(({ id }) => ({ id }))
            .filter(({ id }) => after === null || Number(id) > Number(after.id))
            .sort((a, b) => Number(a.id) - Number(b.id))
            .slice(0, limit),
        async close() {},
      }),
    };
  }

  private async append({ changes, seal }: Append) {
    this.mostAppends = Math.max(this.mostAppends, ++this.appends);
    this.appendSizes.push(changes.length);
    try {
      const checkpoint = (await this.takesAppend?.()) ? await seal() : null;
      if (checkpoint !== null) await this.commit(changes, checkpoint, () => false);
      return checkpoint !== null;
    } finally {
      this.appends--;
    }
  }

  private async commit(changes: readonly Change[], checkpoint: string, isRefused: (change: Change) => boolean) {
    const lost = new RowcastError('unreachable', 'The connection was lost.', 'Wait.');
    await turn();
    const fault = this.fault();
    if (fault === 'before') throw lost;
    for (const change of changes) {
      if (!this.rows.has(change.table.name)) this.rows.set(change.table.name, []);
      if (!isRefused(change)) applyTo(this.rows.get(change.table.name) as Row[], change);
    }
    this.checkpoint = checkpoint;
    if (fault === 'after') throw lost;
  }
}
