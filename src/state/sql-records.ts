import type { SqlParameter } from '../clients/sql-client.js';
import { RowcastError } from '../core/errors.js';
import type { RecordAddress, RecordRange, Records, RecordWrite, StoredRecord } from '../core/records.js';
import { toBuffer } from '../core/values.js';
import { raiseStamp, type Sql, type StateDatabase, statementsOf, storedBytes, valuesOf } from './database.js';

const LONGEST_NAME = 200;
const NAMES_A_READ = 500;
const ONE_RECORD = 'pipeline = ? AND kind = ? AND name = ?';

function bytesOf(value: Uint8Array | string): Buffer {
  return typeof value === 'string' ? Buffer.from(value) : toBuffer(value);
}

/** Names are stored as bytes, so that they may hold any character and sort alike everywhere. */
function within(pipeline: string, kind: string, { after, before }: RecordRange): [string, SqlParameter[]] {
  const bounds = [after, before].flatMap((bound) => (bound === undefined ? [] : [bytesOf(bound)]));
  const clause = `${after === undefined ? '' : ' AND name > ?'}${before === undefined ? '' : ' AND name < ?'}`;
  return [`{records} WHERE pipeline = ? AND kind = ?${clause}`, [pipeline, kind, ...bounds]];
}

async function valueAt(sql: Sql, { pipeline, kind, name }: RecordAddress, locking = ''): Promise<Buffer | null> {
  const text = `SELECT value FROM {records} WHERE ${ONE_RECORD}${locking}`;
  const [row] = await sql.rows<{ value: Uint8Array }>(text, [pipeline, kind, bytesOf(name)]);
  return row === undefined ? null : storedBytes(row.value);
}

async function remove(sql: Sql, records: readonly RecordAddress[]): Promise<void> {
  for (const some of statementsOf(records.map(({ pipeline, kind, name }) => [pipeline, kind, bytesOf(name)]))) {
    await sql.run(`DELETE FROM {records} WHERE ${some.map(() => `(${ONE_RECORD})`).join(' OR ')}`, valuesOf(some));
  }
}

/** Locks what it looks at. A record that isn't there can only be locked by adding it for the moment. */
async function expectationsHold(sql: Sql, writes: readonly RecordWrite[]): Promise<boolean> {
  for (const write of writes) {
    const { pipeline, kind, name, expected } = write;
    if (expected === null) {
      const row = { pipeline, kind, name: bytesOf(name), value: bytesOf('') };
      if (!(await sql.addUnlessThere('records', row))) return false;
      await remove(sql, [write]);
    } else if (expected !== undefined && !(await valueAt(sql, write, sql.locking))?.equals(bytesOf(expected))) {
      return false;
    }
  }
  return true;
}

/** SQLite's driver takes text far more quickly than bytes, so a file makes the bytes itself. */
async function putInFile(sql: Sql, writes: readonly RecordWrite[]): Promise<void> {
  for (const some of statementsOf(writes.map(({ name, value }) => [name, value]))) {
    await sql.run(
      `INSERT INTO {records} (pipeline, kind, name, value)
       SELECT ?, ?, CAST(column1 AS BLOB), CAST(column2 AS BLOB) FROM (VALUES ${'(?,?),'.repeat(some.length - 1)}(?,?))
       WHERE true ON CONFLICT (kind, pipeline, name) DO UPDATE SET value = excluded.value`,
      [writes[0].pipeline, writes[0].kind, ...valuesOf(some)],
    );
  }
}

function putInServer(sql: Sql, writes: readonly RecordWrite[]): Promise<void> {
  const rows = writes.map(({ pipeline, kind, name, value }) => [pipeline, kind, bytesOf(name), bytesOf(value ?? '')]);
  return sql.put('records', ['pipeline', 'kind', 'name'], ['value'], rows);
}

/** Only the last write to each record counts, so the order of the statements is free. */
async function apply(sql: Sql, writes: readonly RecordWrite[]): Promise<void> {
  const byKind = new Map<string, Map<string, RecordWrite>>();
  let names = new Map<string, RecordWrite>();
  for (let at = 0; at < writes.length; at++) {
    const write = writes[at];
    if (at === 0 || write.kind !== writes[at - 1].kind || write.pipeline !== writes[at - 1].pipeline) {
      const kind = JSON.stringify([write.pipeline, write.kind]);
      names = byKind.get(kind) ?? new Map();
      byKind.set(kind, names);
    }
    names.set(write.name, write);
  }
  const kinds = Array.from(byKind.values(), (some) => [...some.values()]);
  const puts = kinds.map((some) => some.filter(({ value }) => value !== null));
  if (sql.dialect === 'sqlite') for (const some of puts) await putInFile(sql, some);
  else await putInServer(sql, puts.flat());
  await remove(
    sql,
    kinds.flatMap((some) => some.filter(({ value }) => value === null)),
  );
}

export class SqlRecords implements Records {
  constructor(private readonly database: StateDatabase) {}

  get(address: RecordAddress): Promise<Uint8Array | null> {
    return this.database.read((sql) => valueAt(sql, address));
  }

  async getMany(pipeline: string, kind: string, names: readonly string[]): Promise<StoredRecord[]> {
    const found: StoredRecord[] = [];
    for (let from = 0; from < names.length; from += NAMES_A_READ) {
      const some = names.slice(from, from + NAMES_A_READ);
      const rows = await this.database.read((sql) => {
        const [mark, values] = sql.dialect === 'sqlite' ? ['CAST(? AS BLOB)', some] : ['?', some.map(bytesOf)];
        const among = `${`${mark},`.repeat(some.length - 1)}${mark}`;
        const text = `SELECT name, value FROM {records} WHERE pipeline = ? AND kind = ? AND name IN (${among})`;
        return sql.rows<Record<'name' | 'value', Uint8Array>>(text, [pipeline, kind, ...values]);
      });
      for (const { name, value } of rows) found.push({ name: storedBytes(name).toString(), value: storedBytes(value) });
    }
    return found;
  }

  async list(pipeline: string, kind: string, range: RecordRange = {}): Promise<StoredRecord[]> {
    const [from, values] = within(pipeline, kind, range);
    const text = `SELECT name, value FROM ${from} ORDER BY name ${range.descending ? 'DESC' : ''} LIMIT ?`;
    const rows = await this.database.read((sql) =>
      sql.rows<Record<'name' | 'value', Uint8Array>>(text, [...values, range.limit ?? Number.MAX_SAFE_INTEGER]),
    );
    return rows.map(({ name, value }) => ({ name: storedBytes(name).toString(), value: storedBytes(value) }));
  }

  async pipelines(kind: string): Promise<string[]> {
    const text = 'SELECT DISTINCT pipeline FROM {records} WHERE kind = ? ORDER BY pipeline';
    const rows = await this.database.read((sql) => sql.rows<{ pipeline: string }>(text, [kind]));
    return rows.map(({ pipeline }) => pipeline);
  }

  async write(writes: readonly RecordWrite[], { asOperator = false } = {}): Promise<boolean> {
    const tooLong = writes.find(({ name }) => name.length > LONGEST_NAME);
    if (tooLong !== undefined) {
      throw new RowcastError(
        'config',
        `The name "${tooLong.name.slice(0, 40)}…" is too long to be kept in the state.`,
        `Use at most ${LONGEST_NAME} characters.`,
      );
    }
    return this.database.write(async (sql) => {
      if (!(await expectationsHold(sql, writes))) return false;
      await apply(sql, writes);
      if (asOperator) await raiseStamp(sql);
      return true;
    });
  }

  async clear(pipeline: string, kind: string, range: RecordRange = {}): Promise<void> {
    const [from, values] = within(pipeline, kind, range);
    await this.database.write((sql) => sql.run(`DELETE FROM ${from}`, values));
  }
}
