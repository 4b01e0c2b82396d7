import { isRowcastError } from '../../core/errors.js';
import type { Row } from '../../core/values.js';
import type { FoundColumn, FoundTable } from '../tables/dialect.js';
import type { SqlTable } from '../tables/sql-table.js';
import { StatementQueue } from '../tables/statement-queue.js';
import { TableStore } from '../tables/table-store.js';
import { parseServerUrl } from '../url.js';
import { PostgresClient } from './client.js';
import { PostgresDialect } from './dialect.js';
import { NO_SUCH_DATABASE_REMEDY } from './errors.js';

/** Below these, a plain statement is quicker than COPY, and than COPY by way of a temporary table. */
const FEWEST_ROWS_COPIED = 20;
const FEWEST_ROWS_COPIED_AMONG_MANY = 100;
const FEWEST_ROWS_STAGED = 1000;
/** A connection that was cut off keeps its locks until the server notices, by default after two hours. */
const SESSION = 'SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 6';
const SCHEMA_LOCK = "hashtext('rowcast'), hashtext(current_schema())";

async function createDatabase(url: string): Promise<void> {
  const maintenance = new URL(url);
  maintenance.pathname = '/postgres';
  const client = await PostgresClient.connect(maintenance.href);
  const name = client.quoteName(parseServerUrl(url).database);
  await client.query(`CREATE DATABASE ${name} ENCODING 'UTF8' TEMPLATE template0`).finally(() => client.destroy());
}

export class PostgresTables extends TableStore {
  declare readonly client: PostgresClient;
  private readonly queue = new StatementQueue((statements) => this.client.query(statements));

  static async open(url: string, create: boolean): Promise<PostgresTables> {
    const client = await PostgresClient.connect(url).catch(async (error: unknown) => {
      if (!create || !isRowcastError(error) || error.remedy !== NO_SUCH_DATABASE_REMEDY) throw error;
      // Whether this user may not create it or another just did, connecting again tells.
      await createDatabase(url).catch(() => {});
      return PostgresClient.connect(url);
    });
    await client.query(SESSION).catch((error: unknown) => {
      client.destroy();
      throw error;
    });
    return new PostgresTables(client, new PostgresDialect());
  }

  async execute(sql: string): Promise<number> {
    if (this.queue.isOpen) await this.queue.drain();
    return (await this.client.query(sql)).affected;
  }

  async select(sql: string): Promise<unknown[][]> {
    if (this.queue.isOpen) await this.queue.drain();
    return this.client.select(sql);
  }

  override together(work: () => Promise<void>): Promise<void> {
    return this.queue.gather(work);
  }

  /** Any user may ask, and a standby has its own. */
  override async serverIdentity(): Promise<string> {
    return String(await this.select('SELECT pg_postmaster_start_time()::text'));
  }

  async tableNames(among?: readonly string[]): Promise<string[]> {
    const sql = `SELECT relname FROM pg_class JOIN pg_namespace space ON space.oid = relnamespace
      WHERE nspname = current_schema() AND relkind IN ('r', 'p', 'v', 'm', 'f')`;
    const rows = await (among ? this.client.select(`${sql} AND relname = ANY ($1)`, [among]) : this.select(sql));
    return rows.flat() as string[];
  }

  async describe(name: string): Promise<FoundTable> {
    const { rows } = await this.client.query<FoundColumn & { key: string | null }>(
      `SELECT attname AS name, format_type(atttypid, atttypmod) AS type, attgenerated <> '' AS computed, conname AS key
        FROM pg_attribute
        LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey)
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped`,
      [this.quote({ name })],
    );
    const key = rows.filter((column) => column.key !== null);
    return {
      columns: rows,
      key: key.map((column) => column.name),
      indexNames: key.slice(0, 1).map((column) => column.key as string),
      transactional: true,
    };
  }

  async exclusively<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.select(`SELECT pg_advisory_lock(${SCHEMA_LOCK})`);
    try {
      return await work();
    } finally {
      await this.select(`SELECT pg_advisory_unlock(${SCHEMA_LOCK})`).catch(() => this.close());
    }
  }

  override insert(table: SqlTable, rows: readonly Row[]): Promise<void> {
    const fewest = this.queue.isOpen ? FEWEST_ROWS_COPIED_AMONG_MANY : FEWEST_ROWS_COPIED;
    return rows.length < fewest ? super.insert(table, rows) : this.copy(this.quote(table), table, rows);
  }

  /** Call inside a transaction. */
  override async upsert(table: SqlTable, rows: readonly Row[]): Promise<void> {
    if (rows.length < FEWEST_ROWS_STAGED) return super.upsert(table, rows);
    const [name, columns, staged] = [this.quote(table), this.columnList(table), 'pg_temp._rowcast_staged'];
    await this.execute(`CREATE TEMPORARY TABLE _rowcast_staged AS SELECT ${columns} FROM ${name} WITH NO DATA`);
    await this.copy(staged, table, rows);
    await this.execute(`INSERT INTO ${name} (${columns}) SELECT * FROM ${staged} ${this.dialect.onConflict(table)}`);
    await this.execute(`DROP TABLE ${staged}`);
  }

  protected override post(sql: string): Promise<unknown> {
    return this.queue.isOpen ? this.queue.add(sql) : this.execute(sql);
  }

  private async copy(into: string, table: SqlTable, rows: readonly Row[]): Promise<void> {
    if (this.queue.isOpen) await this.queue.drain();
    return this.client.copy(`COPY ${into} (${this.columnList(table)}) FROM STDIN`, this.bulkText(table, rows));
  }
}
