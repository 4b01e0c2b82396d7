import type { Readable } from 'node:stream';
import type { Snapshots } from '../../core/source.js';
import type { Row, Value } from '../../core/values.js';
import { inTransaction, type SqlClient } from '../sql-client.js';
import { bulkText, lineEncoder, type RowEncoder } from './bulk-text.js';
import type { Codec, Dialect, FoundTable } from './dialect.js';
import { joined, oneAhead } from './row-statements.js';
import { keyColumns, type SqlColumn, type SqlTable } from './sql-table.js';

const ROWS_IN_LIST = 2000;
const ROWS_IN_ALTERNATIVES = 100;
/** The work of a CASE grows with the square of this. */
const ROWS_IN_CASE = 40;
/** Created or dropped in one transaction. PostgreSQL holds several locks for each until the commit. */
export const TABLES_AT_ONCE = 50;

export const ALL_ROWS = '1 = 1';

export interface Page {
  readonly where?: string;
  /** Reads in key order, from after this key. Null is the start. */
  readonly after?: Row | null;
  readonly limit?: number;
}

/**
 * Reads and writes tables on one connection, in the source's values. Conditions are SQL, made by `equals` and
 * `matching`. A statement either stores exactly what it was given, or fails with an error of kind `rejected`.
 */
export abstract class TableStore {
  /** Where `noting` saw a value get a stand-in. The caller reports them and clears this. */
  readonly standIns = new Map<SqlTable, Set<SqlColumn>>();
  private readonly substituted = new Set<SqlColumn>();
  private readonly codecs = new WeakMap<SqlColumn, Codec>();
  private readonly encoders = new WeakMap<readonly SqlColumn[], RowEncoder>();
  /** What a SELECT ends with to lock its rows. */
  readonly locking: string = ' FOR UPDATE';

  constructor(
    readonly client: SqlClient,
    readonly dialect: Dialect,
  ) {}

  /** Gives the number of rows that it matched. */
  abstract execute(sql: string): Promise<number>;
  abstract select(sql: string): Promise<unknown[][]>;
  /** With `among`, other names than those may be left out. */
  abstract tableNames(among?: readonly string[]): Promise<string[]>;
  abstract describe(name: string): Promise<FoundTable>;
  /** Runs `work` while no other Rowcast connection to the database is in such a call. */
  abstract exclusively<Result>(work: () => Promise<Result>): Promise<Result>;

  /** Differs between two connections when their address has led them to different servers. */
  async serverIdentity(): Promise<string> {
    return '';
  }

  /** This database's name on the server that `snapshots` reads. Null when it is on another. */
  async databaseIn(_snapshots: Snapshots): Promise<string | null> {
    return null;
  }

  transaction<Result>(work: () => Promise<Result>): Promise<Result> {
    return inTransaction(this.client, work);
  }

  /** Inside a transaction, which goes on without `work`'s changes if that fails. */
  async withSavepoint(work: () => Promise<unknown>): Promise<void> {
    await this.execute('SAVEPOINT rowcast');
    try {
      await work();
    } catch (error) {
      // A lost connection or a deadlock leaves no savepoint, and its own error says more.
      await this.execute('ROLLBACK TO SAVEPOINT rowcast').then(
        () => this.execute('RELEASE SAVEPOINT rowcast'),
        () => this.client.destroy(),
      );
      throw error;
    }
    await this.execute('RELEASE SAVEPOINT rowcast');
  }

  /**
   * For writes to many tables inside a transaction. Small statements of `insert`, `upsert` and `discard` may travel
   * together, so a refusal can come from any later call, and must end the transaction.
   */
  together(work: () => Promise<void>): Promise<void> {
    return work();
  }

  async has(name: string): Promise<boolean> {
    const folded = this.dialect.foldName(name);
    return (await this.tableNames([folded])).some((other) => this.dialect.foldName(other) === folded);
  }

  /** Call inside `exclusively`. */
  async create(tables: readonly SqlTable[]): Promise<void> {
    for (let at = 0; at < tables.length; at += TABLES_AT_ONCE) {
      const steps = tables.slice(at, at + TABLES_AT_ONCE).flatMap((table) => this.dialect.create(table));
      await this.transaction(async () => {
        for (const sql of steps.flatMap((step) => step.statements)) await this.execute(sql);
      });
    }
  }

  codec(column: SqlColumn): Codec {
    let codec = this.codecs.get(column);
    if (codec === undefined) {
      codec = this.dialect.codec(column, () => this.substituted.add(column));
      this.codecs.set(column, codec);
    }
    return codec;
  }

  /** Does a write to one table, and notes its stand-ins. A column can't tell whose it is, since shards share theirs. */
  async noting<Result>(table: SqlTable, write: () => Result | Promise<Result>): Promise<Result> {
    const { substituted, standIns } = this;
    substituted.clear();
    const result = await write();
    if (substituted.size > 0) standIns.set(table, new Set([...(standIns.get(table) ?? []), ...substituted]));
    return result;
  }

  /** For a column of someone else's table, whose type the dialect didn't choose. */
  setCodec(column: SqlColumn, codec: Codec): void {
    this.codecs.set(column, codec);
  }

  /** Holds for rows that have `row`'s values in these columns, byte for byte unless `collated`. */
  equals(columns: readonly SqlColumn[], row: Row, collated = false): string {
    const terms = columns.flatMap((column) => {
      const value = row[column.field] ?? null;
      const { comparands, literal } = this.codec(column);
      const spelled = value === null ? 'NULL' : literal(value);
      if (spelled === 'NULL') return `${this.quote(column)} IS NULL`;
      return comparands.slice(0, collated ? 1 : undefined).map((side) => `${side} = ${spelled}`);
    });
    return terms.join(' AND ') || ALL_ROWS;
  }

  /** Conditions that together hold for what `equals` any of the rows, each short enough for a statement. No NULLs. */
  *matching(columns: readonly SqlColumn[], rows: readonly Row[], collated = false): Generator<string> {
    if (columns.length > 1) {
      yield* this.anyOf(rows.map((row) => this.equals(columns, row, collated)));
      return;
    }
    const { comparands, literal } = this.codec(columns[0]);
    const spell = (row: Row): string => literal(row[columns[0].field] ?? '');
    for (const [list] of joined(rows, spell, ',', ROWS_IN_LIST)) {
      const sides = comparands.slice(0, collated ? 1 : undefined);
      yield sides.map((side) => `${side} IN (${list})`).join(' AND ');
    }
  }

  *anyOf(conditions: readonly string[]): Generator<string> {
    for (const [text] of joined(conditions, (one) => `(${one})`, ' OR ', ROWS_IN_ALTERNATIVES)) yield `(${text})`;
  }

  /** Adds rows by the quickest way. One whose key is there already is rejected. */
  insert(table: SqlTable, rows: readonly Row[]): Promise<void> {
    return this.insertValues(table, rows, '');
  }

  /** Adds rows, or overwrites those with their keys. No key may come twice. */
  upsert(table: SqlTable, rows: readonly Row[]): Promise<void> {
    return this.insertValues(table, rows, ` ${this.dialect.onConflict(table)}`);
  }

  /** Sets `columns` to their values in `row`, and gives the number of rows that matched. */
  update(table: SqlTable, columns: readonly SqlColumn[], row: Row, where: string): Promise<number> {
    const assignments = columns.map((column) => `${this.quote(column)} = ${this.storing(column)(row)}`);
    return this.store(`UPDATE ${this.quote(table)} SET ${assignments} WHERE ${where}`, columns, [row]);
  }

  /** Sets `columns` in the rows that have these rows' keys. Unlike an upsert, it never tries an insert first. */
  async updateEach(table: SqlTable, columns: readonly SqlColumn[], rows: readonly Row[]): Promise<void> {
    const key = keyColumns(table);
    const spellings = columns.map((column) => this.storing(column));
    const spelled = rows.map((row) => ({
      row,
      when: this.equals(key, row),
      values: spellings.map((spell) => spell(row)),
    }));
    for (const [, some] of joined(spelled, ({ values }) => values.join(), '', ROWS_IN_CASE)) {
      const assignments = columns.map((column, at) => {
        const branches = some.map(({ when, values }) => ` WHEN ${when} THEN ${values[at]}`).join('');
        // PostgreSQL takes the literals' type from the ELSE. MySQL would mix the column's character set into it.
        return `${this.quote(column)} = CASE${branches}${this.client.dialect === 'mysql' ? '' : ` ELSE ${this.quote(column)}`} END`;
      });
      const written = some.map(({ row }) => row);
      const where = [...this.matching(key, written)].join(' OR ');
      await this.store(`UPDATE ${this.quote(table)} SET ${assignments} WHERE ${where}`, columns, written);
    }
  }

  remove(table: SqlTable, where: string): Promise<number> {
    return this.execute(`DELETE FROM ${this.quote(table)} WHERE ${where}`);
  }

  /** As `remove`, where the number of rows is of no interest. */
  discard(table: SqlTable, where: string): Promise<unknown> {
    return this.post(`DELETE FROM ${this.quote(table)} WHERE ${where}`, [], []);
  }

  /** The rows have `columns` under their fields. */
  async read(table: SqlTable, columns: readonly SqlColumn[], page: Page = {}): Promise<Row[]> {
    const { where = ALL_ROWS, after, limit } = page;
    const key = keyColumns(table);
    const names = key.map((column) => `${this.quote(table)}.${this.quote(column)}`);
    const codecs = columns.map((column) => this.codec(column));
    let sql = `SELECT ${codecs.map((codec) => codec.selected).join() || 1} FROM ${this.quote(table)} WHERE ${where}`;
    if (after) {
      const ranks = key.map((column) => {
        const { rank, literal } = this.codec(column);
        return (rank ?? literal)(after[column.field] ?? '');
      });
      sql += ` AND ${this.dialect.after(names, ranks)}`;
    }
    if (after !== undefined) sql += ` ORDER BY ${names}`;
    if (limit !== undefined) sql += ` LIMIT ${limit}`;
    const entry = (raw: unknown, at: number): [string, Value] => [
      columns[at].field,
      raw === null ? null : codecs[at].read(raw),
    ];
    return (await this.select(sql)).map((values) => Object.fromEntries(values.slice(0, columns.length).map(entry)));
  }

  quote({ name, schema }: { readonly name: string; readonly schema?: string }): string {
    return (schema === undefined ? '' : `${this.client.quoteName(schema)}.`) + this.client.quoteName(name);
  }

  close(): void {
    this.client.destroy();
  }

  /** Runs a statement that stores these columns of these rows. */
  protected store(sql: string, _columns: readonly SqlColumn[], _rows: readonly Row[]): Promise<number> {
    return this.execute(sql);
  }

  /** As `store`, for a statement whose count nobody waits for. */
  protected post(sql: string, columns: readonly SqlColumn[], rows: readonly Row[]): Promise<unknown> {
    return columns.length === 0 ? this.execute(sql) : this.store(sql, columns, rows);
  }

  /** Runs as many statements as the rows take, each with some of them between `head` and `tail`. */
  protected sendValues(head: string, columns: readonly SqlColumn[], rows: readonly Row[], tail: string): Promise<void> {
    const [first, ...others] = columns.map((column) => this.storing(column));
    const tuple = (row: Row): string => {
      let text = `(${first(row)}`;
      for (const spell of others) text += `,${spell(row)}`;
      return `${text})`;
    };
    return oneAhead(joined(rows, tuple, ',', Number.POSITIVE_INFINITY), (values, written) =>
      this.post(`${head} ${values}${tail}`, columns, written),
    );
  }

  /** The rows as LOAD DATA and COPY read them. */
  protected bulkText(table: SqlTable, rows: readonly Row[]): Readable {
    const encode = this.encoders.get(table.columns) ?? lineEncoder(table.columns, (column) => this.codec(column));
    this.encoders.set(table.columns, encode);
    return bulkText(encode, rows);
  }

  protected columnList(table: SqlTable): string {
    return table.columns.map((column) => this.quote(column)).join();
  }

  private storing(column: SqlColumn): (row: Row) => string {
    const { field } = column;
    const { literal, stored = literal } = this.codec(column);
    return (row: Row): string => {
      const value = row[field];
      return value === null || value === undefined ? 'NULL' : stored(value);
    };
  }

  private async insertValues(table: SqlTable, rows: readonly Row[], tail: string): Promise<void> {
    if (rows.length === 0) return;
    await this.sendValues(
      `INSERT INTO ${this.quote(table)} (${this.columnList(table)}) VALUES`,
      table.columns,
      rows,
      tail,
    );
  }
}
