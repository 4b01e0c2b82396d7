import { randomUUID } from 'node:crypto';
import { RowcastError } from '../../core/errors.js';
import { shortHash } from '../../core/hash.js';
import type { Tenure } from '../../core/lease.js';
import type { Row } from '../../core/values.js';
import { countOf, cut, differingPlaces } from './checkpoint-pieces.js';
import { columnNamed, keyColumns, ownTable, type SqlTable } from './sql-table.js';
import type { Page, TableStore } from './table-store.js';

/** Of every row in Rowcast's own tables. */
export const FORMAT = 1;

/** A long checkpoint's pieces have rows of their own, and `pieces` has their digests. */
const CHECKPOINTS = ownTable('checkpoints', ['pipeline', 'target'], ['fence', 'checkpoint', 'pending', 'pieces']);
const PIECES_PIPELINE = [columnNamed(CHECKPOINTS, 'pipeline')];

/** How long a member of a consumer group may be silent while it has the lock. */
const SILENT_SECONDS = 60;

export interface Owner {
  readonly pipeline: string;
  readonly target: string;
  readonly lease?: Tenure;
}

export interface Stored {
  readonly checkpoint: string | null;
  /** Work that the checkpoint counts as done, and that must be finished before anything else is written. */
  readonly pending: string | null;
}

/** Creates those of Rowcast's own tables that are missing. Call inside `exclusively`. */
export async function createOwnTables(store: TableStore, tables: readonly SqlTable[]): Promise<void> {
  const present = await store.tableNames(tables.map(({ name }) => name));
  await store.create(tables.filter(({ name }) => !present.includes(name)));
}

export async function readOwnRows(store: TableStore, table: SqlTable, page: Page): Promise<Row[]> {
  const rows = await store.read(table, table.columns, page);
  if (rows.every((row) => row.format === FORMAT)) return rows;
  throw new RowcastError(
    'fatal',
    `${table.name} in ${store.client.description} was written by a newer Rowcast.`,
    'Upgrade Rowcast.',
  );
}

/** A target's checkpoint, kept in the database that it writes to. Its row is also the lock on the target's tables. */
export class Checkpoint {
  private fence: string = randomUUID();
  private isShared = false;
  private readonly where: string;
  /** Stands for the pipeline in the rows of the pieces. No pipeline can have this name. */
  private readonly piecesName: string;
  private mayHavePieces = false;
  private lastRead = { digests: '', text: '' };

  constructor(
    private readonly store: TableStore,
    private readonly owner: Owner,
    private readonly silentSeconds = SILENT_SECONDS,
  ) {
    this.where = store.equals(keyColumns(CHECKPOINTS), { pipeline: owner.pipeline, target: owner.target });
    this.piecesName = `/${shortHash(`${owner.pipeline}/${owner.target}`, 24)}`;
  }

  /** From here on no earlier writer can commit. Call inside `exclusively`. */
  async claim(): Promise<Stored> {
    const { store, owner, fence } = this;
    await createOwnTables(store, [CHECKPOINTS]);
    return store.transaction(async () => {
      if ((await store.update(CHECKPOINTS, [columnNamed(CHECKPOINTS, 'fence')], { fence }, this.where)) === 0) {
        await store.insert(CHECKPOINTS, [{ pipeline: owner.pipeline, target: owner.target, format: FORMAT, fence }]);
      }
      // While the row is locked, so that a former owner can't claim after its successor.
      await owner.lease?.confirm();
      return this.read();
    });
  }

  /**
   * For the members of a consumer group, who take turns under one fence and store no checkpoint. Call inside
   * `exclusively`.
   */
  async join(): Promise<Stored> {
    this.isShared = true;
    await createOwnTables(this.store, [CHECKPOINTS]);
    const [row] = await readOwnRows(this.store, CHECKPOINTS, { where: this.where });
    if (row === undefined) return this.claim();
    this.fence = row.fence as string;
    return this.read();
  }

  /** Makes the other members join again before they write. Call inside `fenced`. */
  async moveFence(): Promise<void> {
    this.fence = randomUUID();
    await this.store.update(CHECKPOINTS, [columnNamed(CHECKPOINTS, 'fence')], { fence: this.fence }, this.where);
  }

  async read(): Promise<Stored> {
    let [row] = await readOwnRows(this.store, CHECKPOINTS, { where: this.where });
    if (row === undefined) return { checkpoint: null, pending: null };
    if ((row.pieces ?? '') !== this.lastRead.digests) row = await this.readWithPieces();
    this.mayHavePieces ||= this.lastRead.digests !== '';
    const rest = row.checkpoint as string | null;
    return { checkpoint: rest && this.lastRead.text + rest, pending: row.pending as string | null };
  }

  /** A transaction for the writer that claimed last. Any other is stopped. */
  async fenced<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.owner.lease?.check();
    const inside = async (): Promise<Result> => {
      if ((await this.lock()) === this.fence) return work();
      if (this.isShared) {
        throw new RowcastError(
          'unreachable',
          "Another process has changed the target's tables.",
          'They are read again.',
        );
      }
      throw new RowcastError(
        'fatal',
        `Another process has taken over ${this.owner.pipeline}/${this.owner.target} in ${this.store.client.description}.`,
        'Run one process for it. If the two are different pipelines, give them different names.',
      );
    };
    return this.isShared ? this.asMember(inside) : this.store.transaction(inside);
  }

  /** A transaction between two of the writer's, for someone who doesn't claim. */
  locked<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.store.transaction(async () => {
      await this.lock();
      return work();
    });
  }

  /** Call inside `fenced`. */
  async save(values: Partial<Stored>): Promise<void> {
    const { checkpoint, ...others } = values;
    await this.write(this.store, this.where, this.isShared ? others : values);
  }

  /** For a transaction that is not `fenced`, on any connection. False when it must not commit: another has claimed. */
  async advance(store: TableStore, checkpoint: string): Promise<boolean> {
    const owned = `${this.where} AND ${store.equals([columnNamed(CHECKPOINTS, 'fence')], { fence: this.fence })}`;
    return this.write(store, owned, { checkpoint });
  }

  /** A transaction of a group's member. No lease takes the locks from one that has frozen, so the server must. */
  async asMember<Result>(work: () => Promise<Result>): Promise<Result> {
    const { store, silentSeconds } = this;
    const { client } = store;
    if (client.dialect === 'sqlite') return store.transaction(work);
    if (client.dialect === 'postgres') {
      const limit = `SET LOCAL idle_in_transaction_session_timeout = '${silentSeconds}s'`;
      return store.transaction(() => client.query(limit).then(work));
    }
    await client.query(`SET wait_timeout = ${silentSeconds}`);
    return store.transaction(work).finally(() => client.query('SET wait_timeout = DEFAULT').catch(() => {}));
  }

  /** False when no row fits `where`. */
  private async write(store: TableStore, where: string, values: Partial<Stored>): Promise<boolean> {
    const row: Row = { ...values };
    if (typeof values.checkpoint === 'string') {
      const { pieces, digests, rest } = cut(values.checkpoint);
      Object.assign(row, { checkpoint: rest, pieces: digests });
      this.mayHavePieces ||= pieces.length > 0;
      if (this.mayHavePieces) {
        const [held] = await store.select(
          `SELECT pieces FROM ${store.quote(CHECKPOINTS)} WHERE ${where}${store.locking}`,
        );
        if (held === undefined) return false;
        await this.writePieces(store, pieces, differingPlaces(String(held[0] ?? ''), digests));
      }
    }
    const columns = CHECKPOINTS.columns.filter(({ field }) => field in row);
    return columns.length === 0 || (await store.update(CHECKPOINTS, columns, row, where)) === 1;
  }

  private async writePieces(store: TableStore, pieces: readonly string[], places: readonly number[]): Promise<void> {
    const keyOf = (place: number): Row => ({ pipeline: this.piecesName, target: `${place}` });
    const rows = places
      .filter((place) => place < pieces.length)
      .map((place) => ({ ...keyOf(place), format: FORMAT, checkpoint: pieces[place] }));
    await store.upsert(CHECKPOINTS, rows);
    for (const place of places.slice(rows.length)) {
      await store.remove(CHECKPOINTS, store.equals(keyColumns(CHECKPOINTS), keyOf(place)));
    }
  }

  /** In one statement, since a writer may be at work. */
  private async readWithPieces(): Promise<Row> {
    const { store, owner, piecesName } = this;
    const where = `((${this.where}) OR ${store.equals(PIECES_PIPELINE, { pipeline: piecesName })})`;
    const rows = await readOwnRows(store, CHECKPOINTS, { where });
    const own = rows.find(({ pipeline }) => pipeline !== piecesName) as Row;
    const pieces = new Map(rows.filter((row) => row !== own).map((row) => [Number(row.target), row.checkpoint]));
    const digests = String(own.pieces ?? '');
    const texts = Array.from({ length: countOf(digests) }, (_, place) => pieces.get(place));
    if (texts.includes(undefined)) {
      throw new RowcastError(
        'fatal',
        `Rows of ${CHECKPOINTS.name} in ${store.client.description} are missing.`,
        `Restore them, or delete the row of ${owner.pipeline}/${owner.target} there to copy everything again.`,
      );
    }
    this.lastRead = { digests, text: texts.join('') };
    return own;
  }

  private async lock(): Promise<unknown> {
    const { store } = this;
    return (
      await store.select(`SELECT fence FROM ${store.quote(CHECKPOINTS)} WHERE ${this.where}${store.locking}`)
    )[0]?.[0];
  }
}
