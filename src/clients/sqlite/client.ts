import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import type Libsql from 'libsql';
import { isRowcastError, messageOf, RowcastError } from '../../core/errors.js';
import { toBuffer } from '../../core/values.js';
import { quoteStandardName, type SqlClient, type SqlParameter, type SqlResult } from '../sql-client.js';

/** What the driver can bind. Anything else makes it abort the process. */
export type SqliteValue = null | number | bigint | string | Buffer;

/** Of the statements that are kept prepared. */
const MOST_CHARACTERS_KEPT = 256 * 1024;
/** With so many parameters a statement is slow to prepare, and holds much memory until it is collected. */
const FEWEST_VALUES_KEPT = 100;
const FEWEST_CHARACTERS_COUNTED = 512;
const ROWS_PER_TURN = 100;

export function sqlitePath(url: string): string {
  // No shell expands a ~ that follows "sqlite:".
  return url.replace(/^sqlite:(\/\/)?/i, '').replace(/^~(?=\/)/, homedir);
}

export function bindable(value: SqlParameter): SqliteValue {
  if (value === null || typeof value === 'string') return value;
  if (value instanceof Uint8Array) return toBuffer(value);
  // The driver binds every number as a REAL.
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return BigInt(value);
  if (typeof value === 'number') return value;
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? value : value.toString();
  throw new RowcastError(
    'rejected',
    `SQLite can't take a parameter of type ${typeof value}.`,
    'Pass null, a boolean, a number, a bigint, a string or bytes.',
  );
}

export class SqliteClient implements SqlClient {
  readonly dialect = 'sqlite';
  readonly quoteName = quoteStandardName;
  private readonly statements = new Map<string, Libsql.Statement>();
  private keptCharacters = 0;

  private constructor(
    private readonly database: Libsql.Database,
    readonly description: string,
  ) {}

  /** For a database that someone else made: a wrong path must not leave an empty file behind. */
  static async connectExisting(url: string): Promise<SqliteClient> {
    if (existsSync(sqlitePath(url))) return SqliteClient.connect(url);
    throw new RowcastError('config', `${url} names no file that exists.`, 'Check the path.');
  }

  static async connect(url: string): Promise<SqliteClient> {
    const { default: Database } = await import('libsql');
    const path = sqlitePath(url);
    try {
      await mkdir(dirname(path), { recursive: true });
      const database = new Database(path);
      // Waiting blocks the whole process, so it is kept short, and a longer wait is an outage.
      database.exec('PRAGMA busy_timeout = 250');
      return new SqliteClient(database, url);
    } catch (error) {
      throw new RowcastError('fatal', `Can't open ${url}: ${messageOf(error)}.`, 'Check the path and its permissions.');
    }
  }

  async query<Row>(sql: string, parameters: readonly SqlParameter[] = []): Promise<SqlResult<Row>> {
    const values = parameters.map(bindable);
    return this.attempt(() => {
      // A statement keeps the column names that it was prepared with.
      const isKept = values.length >= FEWEST_VALUES_KEPT && !sql.includes('*');
      const statement = isKept ? this.prepared(sql) : this.database.prepare(sql).safeIntegers(true);
      if (statement.columns().length > 0) return { rows: statement.raw(false).all(values) as Row[], affected: 0 };
      return { rows: [], affected: statement.run(values).changes };
    });
  }

  /** A SELECT's rows as arrays, so that no column's name is special. */
  select(sql: string, values: readonly SqliteValue[] = []): unknown[][] {
    return this.attempt(() => this.prepared(sql).raw(true).all(values) as unknown[][]);
  }

  /** As `select`, a few rows at a time, with a turn of the event loop between them. */
  async *stream(sql: string, values: readonly SqliteValue[] = []): AsyncIterable<unknown[][]> {
    const statement = this.attempt(() => this.database.prepare(sql).safeIntegers(true).raw(true));
    const rows = this.attempt(() => statement.iterate(values));
    const nextPage = (): unknown[][] => {
      const page: unknown[][] = [];
      for (let next = rows.next(); !next.done; next = rows.next()) {
        if (page.push(next.value as unknown[]) === ROWS_PER_TURN) return page;
      }
      return page;
    };
    let isFull = true;
    try {
      for (; isFull; await turn()) {
        const page = this.attempt(nextPage);
        isFull = page.length === ROWS_PER_TURN;
        yield page;
      }
    } finally {
      // Only this resets a statement, which would otherwise keep its lock on the file until it is collected.
      if (isFull && this.database.open) this.attempt(() => statement.get([]));
    }
  }

  /** No other connection's commit falls between the reads of `work`. */
  atOneMoment<Result>(work: () => Result): Result {
    this.attempt(() => this.database.exec('BEGIN'));
    try {
      return work();
    } finally {
      void this.rollback();
    }
  }

  /** A SELECT's columns, with their declared types. An expression has none. */
  resultColumns(sql: string): { name: string; type: string | null }[] {
    return this.attempt(() => this.database.prepare(sql).columns());
  }

  /** Runs statements that have no parameters, and gives the number of rows that the last one matched. */
  execute(sql: string): number {
    // A prepared statement's memory is freed only when it is collected, and these can be large.
    this.attempt(() => this.database.exec(sql));
    return Number(this.select('SELECT changes()')[0][0]);
  }

  placeholder(): string {
    return '?';
  }

  async begin(): Promise<void> {
    this.attempt(() => this.database.exec('BEGIN IMMEDIATE'));
  }

  async commit(): Promise<void> {
    this.attempt(() => this.database.exec('COMMIT'));
  }

  async rollback(): Promise<void> {
    try {
      if (this.database.open && this.database.inTransaction) this.database.exec('ROLLBACK');
    } catch {
      this.database.close();
    }
  }

  destroy(): void {
    // The file stays open until its statements are collected, and with it any transaction.
    void this.rollback();
    this.statements.clear();
    if (this.database.open) this.database.close();
  }

  private prepared(sql: string): Libsql.Statement {
    let statement = this.statements.get(sql);
    if (statement === undefined) {
      if (this.keptCharacters >= MOST_CHARACTERS_KEPT) {
        this.statements.clear();
        this.keptCharacters = 0;
      }
      this.keptCharacters += Math.max(sql.length, FEWEST_CHARACTERS_COUNTED);
      statement = this.database.prepare(sql).safeIntegers(true);
      this.statements.set(sql, statement);
    }
    return statement;
  }

  private attempt<Result>(work: () => Result): Result {
    if (!this.database.open) throw new RowcastError('unreachable', `${this.description} is closed.`, 'Open it again.');
    try {
      return work();
    } catch (error) {
      if (isRowcastError(error)) throw error;
      const { code = '' } = error as { code?: string };
      const message = `${this.description}: ${messageOf(error)}.`;
      if (/^SQLITE_(BUSY|LOCKED|FULL|IOERR)/.test(code)) {
        throw new RowcastError('unreachable', message, 'Check the disk, and what else is writing to the file.');
      }
      if (/^SQLITE_(CONSTRAINT|MISMATCH|TOOBIG)/.test(code)) {
        throw new RowcastError('rejected', message, 'Mend the row or the table.');
      }
      throw new RowcastError('fatal', message, "See SQLite's documentation of this error.");
    }
  }
}
