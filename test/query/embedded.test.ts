import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import Database from 'libsql';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DremioClient } from '../../src/clients/dremio/client.js';
import { DuckdbClient } from '../../src/clients/duckdb/client.js';
import { optionalDriver } from '../../src/clients/optional-driver.js';
import { query } from '../../src/config/query.js';
import { shortestDecimal } from '../../src/core/decimal-text.js';
import { type DatabaseKind, SqlText } from '../../src/sources/query/sql-text.js';
import { until } from '../support/processes.js';
import { conformance, standardText, tuples } from './conformance.js';
import { startDremioStandIn } from './dremio-stand-in.js';
import { never, open, pagesOf, rowsByResuming, rowsOf } from './support.js';

process.env.TZ = 'America/New_York';
const folder = mkdtempSync(join(tmpdir(), 'rowcast-query-'));
afterAll(() => rmSync(folder, { recursive: true }));

describe('before connecting', () => {
  test.each<[DatabaseKind, string]>([
    ['mysql', "SELECT '\\':a', `:b`, @x:=1, 1--@ # :c\n"],
    ['postgres', "SELECT a::text, b[i:j], $q$ :a ; $q$, E'\\':b', '\\', @"],
    ['oracle', "SELECT q'[it's :a]', q'!:b'!', @ FROM dual"],
    ['dremio', 'SELECT ":a", @ // :b\n'],
    ['sqlite', 'WITH [:a] AS (SELECT @) SELECT * FROM [:a]'],
    ['duckdb', "FROM (SELECT {'a':b}, @)"],
  ])('finds only the real parameter in %s', (kind, sql) => {
    const bound = SqlText.parse(sql.replace(/@(?!x)/, ':it'), kind)?.bind({ it: 7 }, String);
    expect(bound).toBe(`${sql.replace(/@(?!x)/, ' 7 ')}\n`);
  });

  test('takes anything else for a table', () => {
    for (const name of ['selections', 'shop.orders', 'with_tax', 'order items', 'update_log'])
      expect(SqlText.parse(name, 'mysql')).toBeNull();
  });

  test('refuses a wrong call, and shows no secret', () => {
    expect(() => query('redis://:pw@127.0.0.1', 't')).toThrow('"redis://:***@127.0.0.1" is not the URL of a database');
    expect(() => query(undefined as never, 't')).toThrow('no URL');
    expect(() => query('sqlite:a.db', ' ')).toThrow('nothing to read');
    expect(() => query('sqlite:a.db', 't', { keys: ['id'] } as never)).toThrow('Did you mean "key"?');
    expect(query('dremio://:pw@127.0.0.1', "SELECT 'pw'").description).toBe('a query in dremio://:***@127.0.0.1');
  });

  test('says how to install a missing driver', async () => {
    const missing = Promise.reject(Object.assign(new Error(), { code: 'ERR_MODULE_NOT_FOUND' }));
    await expect(optionalDriver(missing, 'oracledb', 'Oracle')).rejects.toMatchObject({
      kind: 'config',
      remedy: 'Run "npm install oracledb".',
    });
  });

  test('spells any number in plain digits, and keeps its value', () => {
    const keeps = (number: number) => {
      expect(shortestDecimal(number.toExponential())).toMatch(/^(0|-?[1-9]\d*|-?\d+\.\d*[1-9])$/);
      expect(Number(shortestDecimal(number.toExponential(), 3))).toBe(number + 0);
    };
    fc.assert(fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), keeps), { seed: 1, numRuns: 500 });
    expect(['-.5', '007', '-0.00', '1.239', '', '.', '1,5'].map((text) => shortestDecimal(text, 2))).toEqual([
      '-0.50',
      '7.00',
      '0.00',
      '1.239',
      null,
      null,
      null,
    ]);
  });
});

test("a row that moves in its table's own key during a read is not missed under another key", async () => {
  const database = new Database(join(folder, 'moves.db'));
  database.exec(`PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER PRIMARY KEY, email TEXT);
    INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')`);
  const dataset = await open(`sqlite:${join(folder, 'moves.db')}`, 't', { key: ['email'], batchSize: 1 });
  const emails: unknown[] = [];
  for await (const { rows } of dataset.read({ from: null, since: null, signal: never })) {
    emails.push(...rows.map(({ email }) => email));
    database.exec('UPDATE t SET id = 0 WHERE id = 3');
  }
  database.close();
  expect(emails).toEqual(['a', 'b', 'c']);
});

describe('SQLite', () => {
  const path = join(folder, 'shop.db');
  const url = `sqlite:${path}`;
  const database = new Database(path);
  conformance({
    url: () => url,
    table: 'items',
    paged: true,
    timesAreText: true,
    async load(rows) {
      database.exec(`CREATE TABLE items (id INT, code TEXT COLLATE NOCASE, amount DECIMAL(12, 2), changed DATETIME, PRIMARY KEY (id, code));
        INSERT INTO items VALUES ${tuples(rows)}`);
    },
  });

  test('gives exact values, and reports a row that its types do not describe', async () => {
    database.exec(`CREATE TABLE kinds (id INTEGER PRIMARY KEY, r REAL, t TEXT, b BLOB, yes BOOLEAN, "__proto__" INT);
      INSERT INTO kinds VALUES (9223372036854775807, 0.1 + 0.2, char(65279, 97, 0, 98), x'00ff', true, 1),
        (2, 'none', '', x'', 0, 1), (3, 1, CAST(x'ff' AS TEXT), x'', 0, 1)`);
    const [page] = await pagesOf(await open(url, 'kinds'));
    expect(page.rows.map(Object.values)).toEqual([
      [2n ** 63n - 1n, 0.1 + 0.2, '\ufeffa\0b', Uint8Array.of(0, 255), 1, 1n],
    ]);
    expect(page.bad).toEqual([
      { place: 'kinds where id = 2', error: 'Its column r holds something other than a double.' },
      { place: 'kinds where id = 3', error: 'Its column t holds something other than valid text.' },
    ]);
    expect(await rowsOf(open(url, "SELECT count(*) n, avg(id) a, 'x' t FROM kinds WHERE id < 4"))).toEqual([
      { n: 2n, a: 2.5, t: 'x' },
    ]);
  });

  test.each(['610062', '00', '636166e9', '80', 'e4b8', 'eda080', 'c080'])(
    'loses nothing of the text %s among sound ones',
    async (hex) => {
      database.exec(`CREATE TABLE x${hex} (id INTEGER PRIMARY KEY, odd TEXT, sound TEXT);
        INSERT INTO x${hex} VALUES (1, CAST(x'${hex}' AS TEXT), char(65279, 20013)), (2, 'é', x'61'), (3, NULL, '')`);
      const [{ rows, bad = [] }] = await pagesOf(await open(url, `x${hex}`));
      const isText = hex.includes('00');
      const first = isText ? [{ id: 1n, odd: Buffer.from(hex, 'hex').toString(), sound: '\ufeff中' }] : [];
      expect(rows).toEqual([...first, { id: 2n, odd: 'é', sound: 'a' }, { id: 3n, odd: null, sound: '' }]);
      expect(bad).toHaveLength(isText ? 0 : 1);
    },
  );

  test('reads text columns whose names a subquery would change', async () => {
    database.exec(`CREATE TABLE answers (id INTEGER PRIMARY KEY, "true" TEXT, "False" TEXT, column1 TEXT);
      INSERT INTO answers VALUES (1, 'a', 'b', 'c' || char(0) || 'd')`);
    expect(await rowsOf(open(url, 'answers'))).toEqual([{ id: 1n, true: 'a', False: 'b', column1: 'c\0d' }]);
  });

  test('sees at once that a table was altered, or its file replaced', async () => {
    const [logged, first, second] = ['logged', 'first', 'second'].map((name) => join(folder, `${name}.db`));
    const writer = new Database(logged);
    writer.exec('PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)');
    expect(await rowsOf(open(`sqlite:${logged}`, 'SELECT * FROM t'))).toEqual([{ id: 1n }]);
    writer.exec("ALTER TABLE t ADD name TEXT DEFAULT 'a'");
    expect(await rowsOf(open(`sqlite:${logged}`, 'SELECT * FROM t'))).toEqual([{ id: 1n, name: 'a' }]);
    for (const [id, file] of [first, second].entries()) {
      new Database(file).exec(`CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (${id})`);
    }
    expect(await rowsOf(open(`sqlite:${first}`, 't'))).toEqual([{ id: 0n }]);
    renameSync(second, first);
    expect(await rowsOf(open(`sqlite:${first}`, 't'))).toEqual([{ id: 1n }]);
  });

  test('walks a key of mixed storage classes, and one with NULLs', async () => {
    database.exec(`CREATE TABLE mixed (k, n INT, PRIMARY KEY (k COLLATE RTRIM DESC));
      INSERT INTO mixed VALUES (1, 1), (0.1 + 0.2, 2), (0.3, 3), ('1', 4), ('a' || char(0) || 'b', 5), ('a', 6), (x'61', 7), (4611686018427387905, 8), (9e999, 9)`);
    const numbers = async (read: typeof rowsByResuming) =>
      (await read(await open(url, 'mixed', { batchSize: 1 }))).map(({ n }) => Number(n)).sort();
    expect(await numbers(rowsByResuming)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
    database.exec('INSERT INTO mixed VALUES (NULL, 0), (NULL, 0)');
    expect(await numbers(rowsOf)).toHaveLength(11);
  });

  test('keeps no lock after a read that was left, and makes no file', async () => {
    for await (const _ of (await open(url, 'SELECT * FROM items')).read({ from: null, since: null, signal: never }))
      break;
    database.exec('BEGIN EXCLUSIVE; COMMIT');
    await expect(open(`sqlite:${folder}/typo.db`, 'items')).rejects.toThrow('names no file');
    expect(existsSync(`${folder}/typo.db`)).toBe(false);
  });

  test('throws when the statement fails part of the way', async () => {
    const sql = 'SELECT id, code FROM items WHERE abs(iif(id = 60, -9223372036854775808, id)) >= 0';
    await expect(rowsOf(open(url, sql))).rejects.toMatchObject({
      kind: 'fatal',
      message: expect.stringMatching(/overflow/),
    });
  });
});

describe('DuckDB', () => {
  const path = join(folder, 'marts.duckdb');
  const run = async (sql: string, file?: string) => {
    const client = await DuckdbClient.open(file);
    await client.run(sql).finally(() => client.close());
  };
  conformance({
    url: () => `duckdb:${path}`,
    table: 'items',
    paged: false,
    load: (rows) =>
      run(
        `CREATE TABLE items (id INT, code TEXT, amount DECIMAL(12, 2), changed TIMESTAMP_MS, PRIMARY KEY (id, code)); INSERT INTO items VALUES ${tuples(rows)}`,
        path,
      ),
  });

  test('gives exact values', async () => {
    const cases = [
      ['18446744073709551615::ubigint', 2n ** 64n - 1n],
      ['170141183460469231731687303715884105727::hugeint', `${2n ** 127n - 1n}`],
      ['-0.5::decimal(2,2)', '-0.50'],
      ['0.1::float', 0.1],
      ["'-inf'::float", -Infinity],
      ['true', 1],
      ["chr(65279) || 'a' || chr(0)", '\ufeffa\0'],
      ["'\\x00\\xff'::blob", Uint8Array.of(0, 255)],
      ["timestamptz '2026-03-08 02:30:00.5+08'", '2026-03-07T18:30:00.500000Z'],
      ["'2026-03-08 02:30:00.123456789'::timestamp_ns", '2026-03-08 02:30:00.123456789'],
      ["'infinity'::timestamp", 'infinity'],
      ["time '01:02:03'", '01:02:03.000000'],
      ["{'a': [12345678901234567890.10]}", '{"a":[12345678901234567890.10]}'],
      [':big', 5_000_000_000n],
    ];
    const [row] = await rowsOf(
      open('duckdb:', `SELECT ${cases.map(([sql], at) => `${sql} AS c${at}`)}`, {}, { big: 5e9 }),
    );
    expect(Object.values(row)).toEqual(cases.map(([, value]) => value));
  });

  test('reads lakes whose files differ, and guesses no type from text', async () => {
    for (const day of ['01', '02']) mkdirSync(`${folder}/sales/day=${day}`, { recursive: true });
    await run(
      `COPY (SELECT 1 id) TO '${folder}/sales/day=01/a.parquet'; COPY (SELECT 1.10 price, 2 id) TO '${folder}/sales/day=02/a.parquet'`,
    );
    writeFileSync(`${folder}/sales/zips.csv`, 'zip,price\n00123,1.10\n');
    const lake = await open('duckdb:', `${folder}/sales/*/*.parquet`, { key: ['id'] });
    expect(lake).toMatchObject({ isWhole: true, table: { name: 'sales' } });
    expect(await rowsOf(lake)).toEqual([
      { id: 1, price: null, day: '01' },
      { id: 2, price: '1.10', day: '02' },
    ]);
    expect(await rowsOf(open('duckdb:', `${folder}/sales/*.csv`))).toEqual([{ zip: '00123', price: '1.10' }]);
    const oneDay = `SELECT id FROM read_parquet('${folder}/sales/day=' || :day || '/*.parquet')`;
    expect(await rowsOf(open('duckdb:', oneDay, {}, { day: '02' }))).toEqual([{ id: 2 }]);
    await expect(open('duckdb:', `${folder}/none/*.parquet`)).rejects.toThrow('No files found');
  });

  test("guesses no row of a lake's CSV away", async () => {
    const lake = (text: string) => {
      writeFileSync(`${folder}/typed.csv`, text);
      return rowsOf(open('duckdb:', `${folder}/typed.csv`));
    };
    expect(await lake("id;v\n1;'a'\n#2;'b'\n")).toEqual([
      { id: '1', v: "'a'" },
      { id: '#2', v: "'b'" },
    ]);
    for (const ragged of ['id,v\n1,a\n2,b,x\n3,c,x\n4,d,x\n', 'id,v\n1,a\n#2,b\n#3\n4,d\n']) {
      await expect(lake(ragged)).rejects.toThrow("some rows don't seem to have the cells of the header");
    }
  });

  test('throws when the statement fails part of the way', async () => {
    const sql = "SELECT if(i = 9000, error('boom'), i) n FROM range(10000) t(i)";
    await expect(rowsOf(open('duckdb:', sql))).rejects.toMatchObject({
      kind: 'fatal',
      message: expect.stringMatching(/boom/),
    });
  });
});

describe('Dremio', () => {
  let standIn: Awaited<ReturnType<typeof startDremioStandIn>>;
  beforeAll(async () => {
    standIn = await startDremioStandIn();
    return standIn.stop;
  });
  const real = process.env.ROWCAST_DREMIO_URL;
  const url = () => real ?? standIn.url;
  const table = '"$scratch".rowcast_items';
  conformance({
    url,
    table,
    paged: false,
    text: (text) => `_UTF8${standardText(text)}`,
    async load(rows) {
      const client = await DremioClient.connect(url());
      await client.run(`DROP TABLE IF EXISTS ${table}`, never);
      const columns = 'id, CAST(code AS VARCHAR) AS code, CAST(amount AS DECIMAL(12, 2)) AS amount, changed';
      await client.run(
        `CREATE TABLE ${table} AS SELECT ${columns} FROM (VALUES ${tuples(rows)}) t (id, code, amount, changed)`,
        never,
      );
      await client.close();
    },
  });

  test('gives exact values', async () => {
    const sql = `SELECT CAST(9007199254740993 AS BIGINT) a, CAST('12345678901234567890.10' AS DECIMAL(38, 2)) b,
      CAST('0.00000001' AS DECIMAL(10, 8)) c, true d, DATE '2026-03-08' e, CAST('hi' AS VARBINARY) f, ARRAY[1, 2] g`;
    expect((await rowsOf(open(url(), sql))).map(Object.values)).toEqual([
      [9007199254740993n, '12345678901234567890.10', '0.00000001', 1, '2026-03-08', Uint8Array.of(104, 105), '[1,2]'],
    ]);
  });

  describe.skipIf(real)('with faults', () => {
    test('throws when the result was capped, or a page fails', async () => {
      const dataset = await open(url(), table);
      standIn.faults.cap = 600;
      await expect(rowsOf(dataset)).rejects.toThrow('gave 600 of 620 rows');
      Object.assign(standIn.faults, { cap: Infinity, failsFromOffset: 500 });
      await expect(rowsOf(dataset)).rejects.toMatchObject({ kind: 'unreachable' });
    });

    test('takes a token, and refuses a wrong password without showing it', async () => {
      expect(await rowsOf(open(url().replace('reader:s3cret', ':pat'), 'SELECT 1 a'))).toEqual([{ a: 1 }]);
      await expect(open(url().replace('s3cret', 'wrong'), table)).rejects.toThrow(
        /^dremio:\/\/reader:\*\*\*@\S+ answered 401/,
      );
    });

    test('cancels its job when it is aborted', async () => {
      const [dataset, stop] = [await open(url(), table), new AbortController()];
      const submitted = standIn.jobs.length;
      standIn.faults.hangs = true;
      const reading = rowsOf(dataset, { signal: stop.signal });
      await until(() => standIn.jobs.length > submitted, 'the job');
      stop.abort(new Error('Enough'));
      await expect(reading).rejects.toThrow('Enough');
      expect(standIn.jobs[submitted].state).toBe('CANCELED');
    });
  });
});
