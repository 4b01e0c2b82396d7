import type { Readable } from 'node:stream';
import type { ResultSetHeader } from 'mysql2/promise';
import { RowcastError } from '../../core/errors.js';
import { shortHash } from '../../core/hash.js';
import type { Snapshots } from '../../core/source.js';
import type { Row } from '../../core/values.js';
import type { RowEncoder } from '../tables/bulk-text.js';
import { isBinary } from '../tables/column-types.js';
import type { FoundTable } from '../tables/dialect.js';
import { oneAhead } from '../tables/row-statements.js';
import { keyColumns, type SqlColumn, type SqlTable } from '../tables/sql-table.js';
import { StatementQueue } from '../tables/statement-queue.js';
import { TableStore } from '../tables/table-store.js';
import { parseMysqlUrl } from './address.js';
import { MysqlClient } from './client.js';
import { aboutTable, MysqlDialect } from './dialect.js';
import { mysqlErrno } from './errors.js';
import { identityOfServer, SERVER_IDENTITY_SQL } from './identity.js';
import { insertBytes, tupleEncoder } from './insert-bytes.js';
import { needsExactNumbers } from './json-literal.js';
import { quoteMysqlName, quoteMysqlText } from './quote.js';
import { parseServerVersion } from './version.js';

/** Lax, so that all that a source can hold gets in. What strict mode would refuse is a warning, and is checked. */
const SESSION = `SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION',
  foreign_key_checks = 0, autocommit = 1, sql_safe_updates = 0, sql_notes = 1, sql_select_limit = 18446744073709551615`;
/** A connection that was cut off keeps its locks until the server gives up on it, by default after eight hours. */
const SILENCE_SECONDS = 180;
const PING_MS = 30_000;
const FEWEST_ROWS_IN_BULK = 50;
const FEWEST_ROWS_IN_BULK_AMONG_MANY = 150;
const LOCK_WAIT_SECONDS = 60;
const DATA_TRUNCATED = 1265;
/** Deprecated syntax, and a statement that is unsafe for the target's own log. */
const HARMLESS_WARNINGS = [1287, 1592];
const LOCAL_FILES_REFUSED = [1148, 3948, 4166];

async function enterDatabase(client: MysqlClient, database: string, create: boolean): Promise<void> {
  const name = quoteMysqlName(database);
  await client.write(`USE ${name}`).catch(async (error: unknown) => {
    if (!create || mysqlErrno(error) !== 1049) throw error;
    await client.write(`CREATE DATABASE IF NOT EXISTS ${name} CHARACTER SET utf8mb4`);
    await client.write(`USE ${name}`);
  });
}

export class MysqlTables extends TableStore {
  declare readonly client: MysqlClient;
  declare readonly dialect: MysqlDialect;
  private readonly queue = new StatementQueue((statements) => this.writeSeveral(statements));
  private readonly pinging = setInterval(() => this.client.ping(), PING_MS).unref();
  private readonly tupleEncoders = new WeakMap<readonly SqlColumn[], RowEncoder>();
  private loadsLocalFiles = true;
  private gathersStatements = true;

  private constructor(
    client: MysqlClient,
    dialect: MysqlDialect,
    private readonly packetBytes: number,
    private readonly lockName: string,
  ) {
    super(client, dialect);
  }

  static async open(url: string, create: boolean): Promise<MysqlTables> {
    const { database } = parseMysqlUrl(url);
    const client = await MysqlClient.connect(url, { database: undefined, multipleStatements: true });
    try {
      await client.write(`${SESSION}, wait_timeout = ${SILENCE_SECONDS}`);
      await enterDatabase(client, database, create);
      const [[named, folding, explicit, packetBytes]] = await client.select(
        'SELECT VERSION(), @@lower_case_table_names, @@explicit_defaults_for_timestamp, @@max_allowed_packet',
      );
      const collations = await client.select('SELECT COLLATION_NAME FROM information_schema.COLLATIONS');
      const { flavour, version } = parseServerVersion(String(named));
      const dialect = new MysqlDialect({
        mariadb: flavour === 'mariadb',
        version,
        collations: new Set(collations.flat().map(String)),
        foldsNames: Number(folding) !== 0,
        implicitTimestamps: Number(explicit) === 0,
      });
      const lockName = `rowcast_${shortHash(database, 32)}`;
      return new MysqlTables(client, dialect, Number(packetBytes), lockName);
    } catch (error) {
      client.destroy();
      throw error;
    }
  }

  async execute(sql: string): Promise<number> {
    return (await this.write(sql)).affectedRows;
  }

  async select(sql: string): Promise<unknown[][]> {
    if (this.queue.isOpen) await this.queue.drain();
    return this.client.select(this.fitting(sql));
  }

  override together(work: () => Promise<void>): Promise<void> {
    return this.gathersStatements ? this.queue.gather(work) : work();
  }

  override async serverIdentity(): Promise<string> {
    return identityOfServer(await this.select(SERVER_IDENTITY_SQL));
  }

  override async databaseIn(snapshots: Snapshots): Promise<string | null> {
    const same = (await snapshots.serverIdentity?.()) === (await this.serverIdentity());
    return same ? String((await this.select('SELECT DATABASE()'))[0][0]) : null;
  }

  async tableNames(among?: readonly string[]): Promise<string[]> {
    if (among?.length === 0) return [];
    const sql = among
      ? `SELECT TABLE_NAME FROM information_schema.TABLES
          WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN (${among.map(quoteMysqlText)})`
      : 'SHOW TABLES';
    return (await this.select(sql)).flat().map(String);
  }

  async describe(name: string): Promise<FoundTable> {
    const columns = await this.select(`SHOW FULL COLUMNS FROM ${quoteMysqlName(name)}`);
    const parts = await this.select(`SHOW INDEX FROM ${quoteMysqlName(name)}`);
    const engines = await this.select(
      `SELECT 1 FROM information_schema.TABLES JOIN information_schema.ENGINES USING (ENGINE)
        WHERE ${aboutTable(name)} AND TRANSACTIONS = 'YES'`,
    );
    return {
      columns: columns.map(([field, type, collation, , , , extra]) => ({
        name: String(field),
        type: String(type),
        computed: /(VIRTUAL|STORED) GENERATED/.test(String(extra)),
        collation: collation === null ? undefined : String(collation),
      })),
      key: parts.filter((part) => part[2] === 'PRIMARY').map((part) => String(part[4])),
      indexNames: [...new Set(parts.map((part) => String(part[2])))],
      transactional: engines.length > 0,
    };
  }

  /** The server holds the lock for as long as it runs a statement, also after its client has died. */
  async exclusively<Result>(work: () => Promise<Result>): Promise<Result> {
    const [[granted]] = await this.select(`SELECT GET_LOCK('${this.lockName}', ${LOCK_WAIT_SECONDS})`);
    if (Number(granted) !== 1) {
      const message = `Another connection is still changing tables in ${this.client.description}.`;
      throw new RowcastError('unreachable', message, 'Let its ALTER TABLE finish.');
    }
    try {
      return await work();
    } finally {
      await this.select(`SELECT RELEASE_LOCK('${this.lockName}')`).catch(() => this.close());
    }
  }

  override async insert(table: SqlTable, rows: readonly Row[]): Promise<void> {
    if (!this.loadsLocalFiles || !this.areMany(rows)) return super.insert(table, rows);
    const spelled = this.withFragileJson(table.columns, rows);
    try {
      await this.load(table, spelled.size === 0 ? rows : rows.filter((row) => !spelled.has(row)));
    } catch (error) {
      if (!LOCAL_FILES_REFUSED.includes(mysqlErrno(error) ?? 0)) throw error;
      this.loadsLocalFiles = false;
      return super.insert(table, rows);
    }
    await super.insert(table, [...spelled]);
  }

  /** MySQL 5.7 passes a document through a CASE as text. */
  override async updateEach(table: SqlTable, columns: readonly SqlColumn[], rows: readonly Row[]): Promise<void> {
    const spelled = this.withFragileJson(columns, rows);
    await super.updateEach(
      table,
      columns,
      rows.filter((row) => !spelled.has(row)),
    );
    for (const row of spelled) await this.update(table, columns, row, this.equals(keyColumns(table), row));
  }

  override close(): void {
    clearInterval(this.pinging);
    super.close();
  }

  protected override sendValues(
    head: string,
    columns: readonly SqlColumn[],
    rows: readonly Row[],
    tail: string,
  ): Promise<void> {
    if (!this.areMany(rows)) return super.sendValues(head, columns, rows, tail);
    const encode = this.tupleEncoders.get(columns) ?? tupleEncoder(columns, (column) => this.codec(column));
    this.tupleEncoders.set(columns, encode);
    return oneAhead(insertBytes(head, encode, rows, tail), (sql, written) => this.store(sql, columns, written));
  }

  protected override async store(
    sql: string | Buffer,
    columns: readonly SqlColumn[],
    rows: readonly Row[],
  ): Promise<number> {
    const { affectedRows, warningStatus } = await this.write(sql);
    await this.checkWarnings(warningStatus, columns, rows);
    return affectedRows;
  }

  protected override post(sql: string, columns: readonly SqlColumn[], rows: readonly Row[]): Promise<unknown> {
    return this.queue.isOpen ? this.queue.add(sql) : super.post(sql, columns, rows);
  }

  private areMany(rows: readonly Row[]): boolean {
    return rows.length >= (this.queue.isOpen ? FEWEST_ROWS_IN_BULK_AMONG_MANY : FEWEST_ROWS_IN_BULK);
  }

  private async write(sql: string | Buffer, data?: Readable): Promise<ResultSetHeader> {
    if (this.queue.isOpen) await this.queue.drain();
    return this.client.write(this.fitting(sql), data);
  }

  /** The server lists only the last statement's warnings, so after any, statements go one by one. */
  private async writeSeveral(statements: string): Promise<void> {
    const results = [await this.client.write(this.fitting(statements))].flat();
    if (results.every(({ warningStatus }) => warningStatus === 0)) return;
    this.gathersStatements = false;
    throw this.refusal('one of several statements gave a warning');
  }

  /** The rows with a document whose numbers would change if the server read it from text. */
  private withFragileJson(columns: readonly SqlColumn[], rows: readonly Row[]): Set<Row> {
    const documents = this.dialect.server.mariadb ? [] : columns.filter(({ type }) => type === 'json');
    const needsSql = (row: Row): boolean => documents.some(({ field }) => needsExactNumbers(String(row[field])));
    return new Set(documents.length === 0 ? [] : rows.filter(needsSql));
  }

  private async load(table: SqlTable, rows: readonly Row[]): Promise<void> {
    const settings: string[] = [];
    const fields = table.columns.map((column, at) => {
      if (!isBinary(column) && column.type !== 'bit') return this.quote(column);
      settings.push(
        `${this.quote(column)} = ${isBinary(column) ? `UNHEX(@field${at})` : `CAST(@field${at} AS UNSIGNED)`}`,
      );
      return `@field${at}`;
    });
    const sql = `LOAD DATA LOCAL INFILE 'rowcast' INTO TABLE ${this.quote(table)} CHARACTER SET utf8mb4 (${fields})`;
    const result = await this.write(settings.length > 0 ? `${sql} SET ${settings}` : sql, this.bulkText(table, rows));
    await this.checkWarnings(result.warningStatus, table.columns, rows);
    if (result.affectedRows !== rows.length) throw this.refusal('a row was skipped');
  }

  /** A warning means that a value was changed or a row skipped. */
  private async checkWarnings(count: number, columns: readonly SqlColumn[], rows: readonly Row[]): Promise<void> {
    if (count === 0) return;
    const warnings = await this.select('SHOW WARNINGS');
    const harmful = warnings.filter(([, code]) => !HARMLESS_WARNINGS.includes(Number(code)));
    // The empty value that an ENUM has for a wrong label can only be stored with a warning, and an upsert
    // stores a key twice.
    const emptyLabelsIn = (some: readonly SqlColumn[]): number =>
      some
        .filter(({ type, labels }) => type === 'enum' && !labels?.includes(''))
        .reduce((sum, { field }) => sum + rows.filter((row) => row[field] === '').length, 0);
    const empty = emptyLabelsIn(columns);
    const explained = [0, empty, empty + emptyLabelsIn(columns.filter(({ inKey }) => inKey))];
    const other = harmful.find(([, code]) => Number(code) !== DATA_TRUNCATED);
    if (other || !explained.includes(harmful.length)) {
      const [, code, message] = other ?? harmful[0];
      throw this.refusal(String(message || `warning ${code}`));
    }
    if (warnings.length < count) throw this.refusal('there were more warnings than max_error_count lets it list');
  }

  /** The server hangs up on a longer statement, which would pass for an outage. */
  private fitting<Sql extends string | Buffer>(sql: Sql): Sql {
    if (sql.length * 3 < this.packetBytes || Buffer.byteLength(sql) < this.packetBytes - 16) return sql;
    throw this.refusal(`the row is too large for its max_allowed_packet of ${this.packetBytes} bytes`);
  }

  private refusal(cause: string): RowcastError {
    return new RowcastError('rejected', `${this.client.description}: ${cause}.`, 'Mend the row or the table.');
  }
}
