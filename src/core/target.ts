import type { Change, RowChange, StaleMark } from './change.js';
import type { Contents, ContentsContext } from './contents.js';
import type { Params, Shard, Subscription } from './dataset.js';
import type { Tenure } from './lease.js';
import type { Logger } from './logger.js';
import type { Records } from './records.js';
import type { Snapshots } from './source.js';
import type { Table, TableName } from './table.js';
import type { Row } from './values.js';

/** The run of a job that a target is opened for. Each run opens it anew. */
export interface TargetRun {
  readonly id: string;
  readonly params: Params;
  readonly shard: Shard | null;
  /** The one that the engine applies to this target's rows. */
  readonly subscription?: Subscription;
  /** The job's hooks, where it has them. A target that converts awaits them, with what goes in and with what came out. */
  beforeConvert?(changes: readonly Change[]): Promise<void>;
  afterConvert?(changes: readonly Change[]): Promise<void>;
}

export interface TargetContext {
  /** Left out in a stream. */
  readonly run?: TargetRun;
  readonly pipeline: string;
  readonly target: string;
  readonly logger: Logger;
  /** Every captured table, for checking names at start. Null when the source can't list them. */
  readonly tables: readonly Table[] | null;
  /** Asks the source again, for a target that reads its rows and so needs their present shapes. */
  tablesNow?(): Promise<readonly Table[]>;
  /** For reading the source's rows as they are now, as joins do. Null when the source can't. */
  readonly snapshots: Snapshots | null;
  /**
   * The source is a consumer group. Other processes may be writing too, so `claim` is not called and no checkpoint
   * need be stored. Changes may come twice, tables may change shape without DDL, and copied rows have no version.
   */
  readonly grouped: boolean;
  /** As the source says of itself. */
  readonly looseShapes?: boolean;
  /** Given when the state is shared, so that an earlier owner may still be connected, or this one be replaced. */
  readonly lease?: Tenure;
  /** The state store, for a target that must remember more than its position. */
  readonly records?: Records;
}

export interface ColumnRule {
  /** A pattern. */
  readonly table: string;
  readonly columns: readonly string[];
}

/** What a config holds. Making one connects to nothing and loads no driver. */
interface TargetBase {
  /** Names the target in logs, without secrets. */
  readonly description: string;
  /** Whether existing rows are copied when the target first meets a table. */
  readonly backfill: boolean;
  /** A limit on copying, in rows a second. */
  readonly backfillRate?: number;
  /** Columns that it masks or omits. Operators see their values nowhere in the pipeline. */
  readonly hiddenColumns?: readonly ColumnRule[];
  /** Of these tables it takes only these columns and the key, so its dead letters show no others. */
  readonly chosenColumns?: readonly ColumnRule[];
  /** It has no names to check, so its context may list no `tables`. A source with thousands takes seconds to. */
  readonly namesNoTable?: boolean;
  /** The target gets changes of these tables only. It gets a rename when it wants either name. */
  wants(table: TableName): boolean;
  /**
   * In a job, `before` is the whole row as it was last sent, which the state store then keeps. That is always so for a
   * target with side effects. Without this, one that holds state gets only the key there, and `origin.snapshot` is true.
   */
  readonly needsBefore?: boolean;
  /** In a job, a change to any other column sends nothing. */
  readonly takes?: readonly string[];
  /** When it changes, a job sends every row again. For what shapes the rows inside the target, such as a convertor. */
  readonly revision?: string;
  readonly subscription?: Subscription;
  /** For a dry run: what a target that converts would make of changes with whole rows. It opens nothing. */
  preview?(changes: readonly Change[], context: PreviewContext): Promise<Preview>;
}

export type PreviewContext = Pick<TargetContext, 'logger' | 'run'>;

export interface Preview {
  readonly changes: readonly Change[];
  readonly rejected: readonly Rejection[];
}

export interface DeliveryOptions {
  /** Calls that may run at once, never for the same row. Default 1. */
  readonly concurrency?: number;
  /** Tries before a change becomes a dead letter. Default 5. */
  readonly attempts?: number;
  /** The wait before the second try; it doubles for each later one. Default 200. */
  readonly retryDelayMs?: number;
  /** How long a call may take. Default 30,000. */
  readonly timeoutMs?: number;
  /** The most changes in one call of `write`. Default 1,000. */
  readonly batchSize?: number;
  /** Stored changes at which the target stops taking more. Default 10,000. */
  readonly maxDeadLetters?: number;
}

/** A target whose writes can't be taken back or folded: every change is delivered, each row's in order. */
export interface EffectTarget extends TargetBase {
  readonly kind: 'effects';
  readonly delivery: DeliveryOptions;
  open(context: TargetContext): Promise<EffectWriter>;
}

/** One call of a writer. */
export interface Call {
  /** 1 on the first try. */
  readonly attempt: number;
  /** Aborts at the time-out, or when a stop gives up waiting. It is made on first use. */
  readonly signal: AbortSignal;
}

/**
 * Has `each` or `write`. A call that returns no promise is done; otherwise it is done, and durable, when that
 * resolves. An error of kind `unreachable` is waited out, `fatal` stops the target, and any other counts as a try.
 */
export interface EffectWriter {
  /** False passes the change over. The engine logs and counts a truncate, DDL or stale mark that is passed over. */
  accepts(change: Change): boolean;
  each?(change: Change, call: Call): unknown;
  /** Row changes in order, or one truncate, DDL or stale mark by itself. */
  write?(changes: readonly Change[], call: Call): unknown;
  /**
   * Told during a call what the next will likely be, for work that has no effect, such as encoding. If so, `write` gets
   * this very array.
   */
  prepare?(changes: readonly Change[]): void;
  /** These changes will never be delivered again. Only a writer that records deliveries needs to know. */
  forget?(changeIds: readonly string[]): Promise<void>;
  close(): Promise<void>;
}

/** A target that holds a copy: only each row's last state matters. */
export interface StateTarget extends TargetBase {
  readonly kind: 'state';
  /** After an `unreachable` error from anywhere, the engine closes the writer and opens another. */
  open(context: TargetContext): Promise<StateWriter>;
  /** False for a wanted table that the target only listens to. It is never copied, and needs no key. */
  holds?(table: TableName): boolean;
  /** Each run of a job sends it every row as an insert and nothing else, and an interrupted run begins again. */
  readonly everyRow?: boolean;
  /** Its tables are someone else's, so a job never empties or sweeps them. */
  readonly borrows?: boolean;
  /** Where borrowed tables are. When it changes, a job forgets what it sent, so that it deletes nothing in the new ones. */
  readonly place?: string;
  /** For `rowcast verify`. */
  contents?(context: ContentsContext): Promise<Contents>;
}

export interface Rejection {
  readonly change: RowChange;
  readonly error: string;
}

/** What a write could not, or need not, leave to the stream. */
export interface WriteOutcome {
  /** Stale marks whose effect the target worked out exactly. Any other makes the engine copy the table again. */
  readonly absorbed?: readonly StaleMark[];
  /** More tables to copy again. */
  readonly stale?: readonly Table[];
  /** Keys to read again, because the row's image was incomplete. */
  readonly reread?: readonly { readonly table: Table; readonly key: Row }[];
  /** Rows that the target refused, and wrote the batch without. They become dead letters. */
  readonly rejected?: readonly Rejection[];
}

export interface Write {
  /**
   * In order, and perhaps none. A DDL statement and its stale marks come alone, and come again if the process died
   * before their checkpoint was stored. In a table with a key, an insert or a full update sets the row whether or not
   * it is there, and deleting a missing row does nothing. Changes with `origin.snapshot` follow the same rules; a
   * delete among them has only the key, and a truncate among them empties a table without a key before it is copied.
   */
  readonly changes: readonly Change[];
  /**
   * False while the table is waiting for a copy or has dirty keys, so that rows may be missing or out of date. Once
   * the last copy is finished, a write follows in which this says so. Meanwhile a read leaves a row to any change to
   * it that passes, so a target that ignores a change as a repeat must have that row read again.
   */
  isExact(table: TableName): boolean;
  /** In a stream: whether a copy of the table is still unfinished at this write's checkpoint. */
  isCopying?(table: TableName): boolean;
  /** Whether a row has a dead letter that these changes don't supersede. */
  isRefused(table: Table, key: Row): boolean;
  /** Call once, after applying the changes and before committing. Store the checkpoint in the same transaction. */
  seal(outcome: WriteOutcome): Promise<string>;
}

/** A write of nothing but inserts with whole rows, which says nothing of exactness. */
export interface Append {
  readonly changes: readonly Change[];
  /**
   * Call once, after applying the changes. It waits for the append before this one to commit, and gives the checkpoint
   * to store in the same transaction. Null means to roll back.
   */
  seal(): Promise<string | null>;
}

export interface OwnKey {
  readonly columns: readonly string[];
  /** For each of them, the incoming column that fills it. */
  readonly from: readonly string[];
  /** The target also holds what it made of each row, so it needs a row's delete even when another takes its key. */
  readonly needsDeletes?: true;
  /** Those columns, as the target would store them. Throws when the row gives no key that it can store. */
  of(row: Row): Row;
}

export interface StateWriter {
  /** How much of the source's bytes it likes in one write, where it needs much memory for each row. */
  readonly appetiteBytes?: number;
  /**
   * The last checkpoint that the target stored, or null when it has none. From this call on, no earlier writer can
   * commit. A target with no transactions leaves this out, and the engine keeps its checkpoint.
   */
  claim?(): Promise<string | null>;
  /**
   * Called once before any write, with the wanted tables as they are at the checkpoint. Makes them ready, and resolves
   * with those that need a copy. The engine also copies every table that its checkpoint doesn't know yet. Before a
   * copy it sweeps: it deletes the keys that the target holds and the source has not.
   */
  prepare(tables: readonly Table[]): Promise<readonly { readonly table: Table }[]>;
  /** Resolves once all of it is durable. Calls never overlap. */
  write(write: Write): Promise<void>;
  /**
   * For a target with `claim`: a write that may begin while one other append is under way. True once it is durable.
   * False, or null at once, leaves nothing written, and the changes come again in a `write`.
   */
  append?(append: Append): Promise<boolean> | null;
  /** How much of the source's bytes it likes in one append, where each costs more than its commit. */
  readonly appendBytes?: number;
  /**
   * A page of the keys that the target holds for a table, as the source's values, in an order of its own. `after` is
   * the last key of the page before. Only the last page has fewer than `limit`. It may be called during a write.
   */
  keys(table: Table, after: Row | null, limit: number): Promise<Row[]>;
  /** After `prepare`: changes when the place of a table's rows is made anew, also by another writer that shares it. */
  editionOf?(table: Table): string | undefined;
  /** After `prepare`, in a job: true when the table's copy has no row, as after someone emptied it. */
  isEmpty?(table: Table): Promise<boolean>;
  /**
   * After `prepare`, in a job: where two rows of the source may be one row of the target, how the target tells rows
   * apart. Null where the source's key does that.
   */
  ownKey?(table: Table): OwnKey | null;
  /** A job's run has written all its rows, and succeeds unless this fails. `close` without it means that it has not. */
  finish?(): Promise<void>;
  close(): Promise<void>;
}

export type Target = EffectTarget | StateTarget;
