import type { Readable } from 'node:stream';
import type { Connection as CallbackConnection } from 'mysql2';
import type { ConnectionOptions, QueryOptions, ResultSetHeader } from 'mysql2/promise';
import { messageOf, RowcastError } from '../../core/errors.js';
import { toBuffer } from '../../core/values.js';
import type { SqlClient, SqlParameter, SqlResult } from '../sql-client.js';
import { type MysqlAddress, parseMysqlUrl } from './address.js';
import { queryBytes } from './byte-query.js';
import { connectMysql, hangUp, type MysqlConnection } from './connect.js';
import { classifyMysqlError } from './errors.js';
import { quoteMysqlName } from './quote.js';

/** Refusals of a row whose SQLSTATE doesn't say so. */
const REJECTING_ERRNOS = new Set([
  1118, // row too large
  1138, // NULL in a column that is made NOT NULL
  1265, // data truncated
  1300, // invalid character string
  1364, // no default value
  1366, // incorrect string value
  1526, // no partition for the value
  1644, // SIGNAL in a trigger
  3643, // wrong SRID
  3819, // CHECK constraint
]);

const ROWS_READ_AHEAD = 100;

export class MysqlClient implements SqlClient {
  readonly dialect = 'mysql';
  readonly description: string;
  readonly quoteName = quoteMysqlName;

  private constructor(
    private readonly connection: MysqlConnection,
    private readonly address: MysqlAddress,
  ) {
    this.description = address.description;
  }

  static async connect(url: string, options: ConnectionOptions = {}): Promise<MysqlClient> {
    const address = parseMysqlUrl(url);
    const flags = ['-CLIENT_QUERY_ATTRIBUTES'];
    const settings = { database: address.database || undefined, stringifyObjects: true, flags, ...options };
    return new MysqlClient(await connectMysql(address, settings), address);
  }

  async query<Row>(sql: string, parameters: readonly SqlParameter[] = []): Promise<SqlResult<Row>> {
    const values = parameters.map((value) => (value instanceof Uint8Array ? toBuffer(value) : value));
    const result = await this.send<Row[] | ResultSetHeader>({ sql, values: values.length > 0 ? values : undefined });
    return Array.isArray(result) ? { rows: result, affected: 0 } : { rows: [], affected: result.affectedRows };
  }

  /** A SELECT's rows as arrays, so that no column's name is special. */
  select(sql: string): Promise<unknown[][]> {
    return this.send({ sql, rowsAsArray: true });
  }

  /** As `select`, but the server sends rows only as they are taken. Leaving before the end closes the connection. */
  async *stream(sql: string): AsyncIterable<unknown[][]> {
    const { connection } = this.connection as unknown as { connection: CallbackConnection };
    const rows = connection.query({ sql, rowsAsArray: true }).stream({ highWaterMark: ROWS_READ_AHEAD });
    const fail = (error: Error): unknown => rows.destroy(error);
    connection.once('error', fail);
    const iterator = rows[Symbol.asyncIterator]();
    const next = (): Promise<IteratorResult<unknown[]>> => this.connection.watchdog.during(iterator.next());
    let isBusy = true;
    try {
      for (let first = await next(); !first.done; first = await next()) {
        const page = [first.value];
        while (rows.readableLength > 0 && page.length < ROWS_READ_AHEAD) page.push(rows.read());
        yield page;
      }
      isBusy = false;
    } catch (error) {
      isBusy = false;
      throw classifyMysqlError(error, this.address);
    } finally {
      connection.off('error', fail);
      // Reading the rest only to drop it could take minutes.
      if (isBusy) this.destroy();
    }
  }

  /** Runs a statement that writes. For LOAD DATA LOCAL it serves `data`, whatever file the server asks for. */
  write(sql: string | Buffer, data?: Readable): Promise<ResultSetHeader> {
    if (typeof sql !== 'string') return this.answerTo(queryBytes(this.connection, sql));
    return this.send({ sql, infileStreamFactory: data && (() => data) });
  }

  /** Never fails: a lost connection shows in the next query. */
  ping(): void {
    this.connection.ping().catch(() => {});
  }

  placeholder(): string {
    return '?';
  }

  async begin(): Promise<void> {
    await this.query('BEGIN');
  }

  async commit(): Promise<void> {
    await this.query('COMMIT');
  }

  async rollback(): Promise<void> {
    await this.query('ROLLBACK').catch(() => this.destroy());
  }

  destroy(): void {
    this.connection.watchdog.dismiss();
    hangUp(this.connection, this.connection.socket);
  }

  private async send<Result>(options: QueryOptions): Promise<Result> {
    return (await this.answerTo(this.connection.query(options)))[0] as Result;
  }

  private async answerTo<Result>(statement: Promise<Result>): Promise<Result> {
    try {
      return await this.connection.watchdog.during(statement);
    } catch (error) {
      const { sqlState = '', errno = 0 } = error as { sqlState?: string; errno?: number };
      const failure =
        /^2[23]/.test(sqlState) || REJECTING_ERRNOS.has(errno)
          ? new RowcastError('rejected', `${this.description}: ${messageOf(error)}.`, 'Mend the row or the table.')
          : classifyMysqlError(error, this.address);
      throw Object.assign(failure, { errno });
    }
  }
}
