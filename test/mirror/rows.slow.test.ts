import { describe, expect, it } from 'vitest';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import { has } from '../support/installs.js';
import { Random } from '../support/random.js';
import { DIALECTS, useRig } from './rig.js';
import { lines } from './support.js';

/** For each type, literals at its edges. */
const EDGES: Record<string, string[]> = {
  'TINYINT UNSIGNED': ['0', '255'],
  'INT UNSIGNED': ['4294967295', '1'],
  BIGINT: ['-9223372036854775808', '9223372036854775807'],
  'BIGINT UNSIGNED': ['18446744073709551615', '9223372036854775807', '9223372036854775808'],
  'DECIMAL(65,30)': [`-${'9'.repeat(35)}.${'9'.repeat(30)}`, '0', '0.000000000000000000000000000001'],
  FLOAT: ['3.4028234e38', '1.4e-45', '0.1', '16777215'],
  'FLOAT(12,4)': ['99999999.9999', '8123.4567', '-0.0001'],
  DOUBLE: ['1.7976931348623157e308', '4.9e-324', '0.30000000000000004e0', '-1e23', '8.41e21'],
  'BIT(1)': ['0', '1'],
  'BIT(64)': ['18446744073709551615', '49'],
  YEAR: ['0', '1901', '2155'],
  DATE: ["'0000-00-00'", "'2021-02-31'", "'0001-01-01'", "'1900-02-29'", "'2000-02-29'", "'0000-01-01'"],
  'TIME(6)': ["'-838:59:59'", "'838:59:59'", "'-00:00:00.000001'", "'24:00:00.5'"],
  'DATETIME(6)': ["'0000-00-00'", "'9999-12-31 23:59:59.999999'", "'2019-00-09 01:02:03.000004'"],
  'TIMESTAMP(3) NULL': ["'0000-00-00'", "'1970-01-02 00:00:01.5'", "'2038-01-18 03:14:07.999'"],
  'CHAR(5)': ["''", "'a'", "'A'"],
  'VARCHAR(300)': [
    "'\\\\N'",
    "'NULL'",
    "'t\\tn\\nr\\r\\\\'",
    "'a\\0b␀␛'",
    "'🦉 é 界'",
    "'pad '",
    "'\\\\.'",
    "REPEAT('界\\n', 150)",
  ],
  'TEXT CHARACTER SET latin1': ["'€é'", "'it''s'", "''"],
  "ENUM('2','1','it''s')": ["'1'", "'2'", "'it''s'", "'wrong'"],
  "SET('a','b','3')": ["''", "'a,3'", "'3'"],
  JSON: [
    `'{"a": "x\\\\u0000\\\\n\\\\"", "n": [1, 2.5, -0.5]}'`,
    `JSON_OBJECT('a "b', JSON_ARRAY(1.50, JSON_OBJECT('', 0.1e0 + 0.2e0), '1.50'), 'z', 123456789012345678901234.5)`,
    'JSON_ARRAY(1e-20, 1.7976931348623157e308, 18446744073709551615, -9223372036854775808, 1234567890123456.7)',
    `'null'`,
  ],
  'BINARY(3)': ["x'00'", "x'5c4e09'"],
  BLOB: ["x''", "x'00ff0a5c'"],
  GEOMETRY: ['POINT(1, 2)', "ST_GeomFromText('LINESTRING(0 0,1 1)', 3857)"],
};
const TYPES = Object.keys(EDGES);
const LAX = "SET sql_mode = 'ALLOW_INVALID_DATES';";
const COLUMNS = TYPES.map((type, at) => `c${at} ${type}`).join(', ');

function edgeRows(random: Random, firstId: number, count: number) {
  const value = (type: string) => (random.chance(0.15) ? 'NULL' : random.pick(EDGES[type]));
  return Array.from({ length: count }, (_, at) => `(${firstId + at}, ${TYPES.map(value)})`).join();
}

describe.skipIf(!has('mysql-8.4'))('rows', () => {
  const { servers, setUp } = useRig();

  it.each([...DIALECTS.map((dialect) => [dialect, 1] as const), ['mysql', 0] as const])(
    'keeps every type at its edges in bulk writes to %s, with local_infile %i',
    async (dialect, infile) => {
      const random = new Random(7);
      await servers.mysql.query(`SET GLOBAL local_infile = ${infile}`);
      const loads = async () => Number((await servers.mysql.query("SHOW GLOBAL STATUS LIKE 'Com_load'"))[0].Value);
      const loadsBefore = await loads();
      const shop = await setUp(
        dialect,
        `${LAX} CREATE TABLE t (id INT PRIMARY KEY, ${COLUMNS}); INSERT INTO t VALUES ${edgeRows(random, 0, 1200)};
        CREATE TABLE bag (id INT, ${COLUMNS}); INSERT INTO bag SELECT * FROM t LIMIT 100;`,
      );
      await shop.run();
      await shop.expectEqual();
      await shop.change(`${LAX} UPDATE t SET c0 = 77; DELETE FROM t WHERE id % 50 = 0;
        INSERT INTO t VALUES ${edgeRows(random, 5000, 200)}; DELETE FROM bag WHERE id % 2; UPDATE bag SET id = -id;`);
      expect(await shop.run()).toMatchObject({ copied: [], status: { exact: true } });
      await shop.expectEqual();
      if (dialect === 'mysql' && infile) expect(await loads()).toBeGreaterThan(loadsBefore);
    },
  );

  describe.each(DIALECTS)('in %s', (dialect) => {
    it('finds, pages and sweeps rows by keys of every type', async () => {
      const keyed = TYPES.filter((type) => !/^(TEXT|JSON|BLOB|GEOMETRY|FLOAT\()/.test(type));
      const tables = keyed.map(
        (type, at) => `CREATE TABLE k${at} (k ${type.replace(' NULL', '')}, n INT, v INT, PRIMARY KEY (k, n));
          INSERT IGNORE INTO k${at} VALUES ${EDGES[type].flatMap((value) => [1, 2, 3].map((n) => `(${value}, ${n}, 0)`))};`,
      );
      const shop = await setUp(dialect, LAX + tables.join(''));
      const each = (sql: string) => keyed.map((_, at) => sql.replaceAll('$', `k${at}`)).join('');
      await shop.run();
      await shop.change(LAX + each('DELETE FROM $ WHERE n = 1; UPDATE $ SET v = 1;'));
      await shop.run();
      await shop.change(`SET sql_log_bin = 0; ${each('DELETE FROM $ WHERE n = 2;')}`);
      const state = await openSqliteStore(shop.state, { exclusive: false });
      await state.requestBackfill({ pipeline: 'shop', target: dialect }, []);
      await state.close();
      await shop.run();
      for (const [at, type] of keyed.entries()) {
        const [{ count }] = await servers.mysql.query(`SELECT COUNT(*) count FROM ${shop.database}.k${at}`);
        expect(await lines(shop.place, `SELECT n, v, COUNT(*) FROM k${at} GROUP BY n, v`), type).toEqual([
          `3|1|${count}`,
        ]);
      }
      if (dialect !== 'postgres') await shop.expectEqual();
    });

    it('swaps unique values, and changes a key only in its case', async () => {
      const shop = await setUp(
        dialect,
        `CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, u VARCHAR(9) UNIQUE, a INT, b INT, UNIQUE (a, b));
        INSERT INTO t VALUES ('a', 'x', 1, 1), ('b', 'y', 1, 2), ('c', 'z', NULL, 1), ('d', NULL, NULL, 1);`,
      );
      await shop.run();
      await shop.change(`UPDATE t SET u = 't', b = 9 WHERE k = 'a'; UPDATE t SET u = 'X', b = 1 WHERE k = 'b';
        UPDATE t SET u = 'y', b = 2 WHERE k = 'a'; UPDATE t SET k = 'C' WHERE k = 'c';
        DELETE FROM t WHERE k = 'd'; INSERT INTO t VALUES ('D', 'w', NULL, 1);`);
      expect(await shop.run()).toMatchObject({ copied: [], status: { exact: true } });
      await shop.expectEqual();
    });

    it('follows a seeded workload of partial images, key changes and cascades without a copy', async () => {
      const random = new Random(11);
      const shop = await setUp(
        dialect,
        `CREATE TABLE a (id INT PRIMARY KEY, v INT, u INT UNIQUE);
        CREATE TABLE b (id INT PRIMARY KEY, a INT, v INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE c (id INT PRIMARY KEY, b INT, up INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE SET NULL ON UPDATE CASCADE,
          FOREIGN KEY (up) REFERENCES c (id) ON DELETE CASCADE);
        CREATE TABLE bag (a INT, v INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE SET NULL);
        CREATE TABLE lone (id INT PRIMARY KEY, v INT, w INT);`,
      );
      await shop.run();
      const id = () => random.int(25);
      const statements = [
        ...Array(2).fill(() => `INSERT IGNORE INTO a VALUES (${id()}, 0, ${id()}), (${id()}, 0, NULL)`),
        () => `INSERT IGNORE INTO b VALUES (${id()}, ${id()}, 0), (${id()}, ${id()}, 1), (${id()}, ${id()}, 2)`,
        () =>
          `INSERT IGNORE INTO c VALUES (${id()}, ${id()}, NULL), (${id()}, ${id()}, ${id()}), (${id()}, NULL, ${id()})`,
        () => `INSERT IGNORE INTO bag VALUES (${id()}, 1), (${id()}, 1)`,
        () => `INSERT IGNORE INTO lone VALUES (${id()}, 1, 1), (${id()}, 2, 2)`,
        () =>
          `UPDATE IGNORE ${random.pick(['a', 'b', 'lone'])} SET id = id + 1 WHERE id % 7 = ${random.int(7)} ORDER BY id DESC`,
        () => `UPDATE IGNORE a SET u = ${id()} WHERE id = ${id()}`,
        () => `DELETE FROM ${random.pick(['a', 'b', 'c', 'lone'])} WHERE id IN (${id()}, ${id()})`,
        () => `SET binlog_row_image = MINIMAL; UPDATE IGNORE lone SET ${random.pick(['v', 'w', 'id'])} = ${id()} WHERE id < ${id()};
          SET binlog_row_image = FULL`,
      ];
      for (let round = 0; round < 3; round++) {
        await shop.change(Array.from({ length: 300 }, () => `${random.pick(statements)()};`).join('\n'));
        expect(await shop.run()).toMatchObject({ copied: [], status: { exact: true } });
        await shop.expectEqual();
      }
    });

    it('cascades through a text key only where the target has its collation', async () => {
      const shop = await setUp(
        dialect,
        `CREATE TABLE p (k VARCHAR(9) PRIMARY KEY); INSERT INTO p VALUES ('a'), ('b'), ('c');
        CREATE TABLE c (id INT PRIMARY KEY, k VARCHAR(9), FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO c VALUES (1, 'A'), (2, 'a'), (3, 'B'), (4, 'c');`,
      );
      await shop.run();
      await shop.change("RENAME TABLE p TO q; DELETE FROM q WHERE k = 'a'; UPDATE q SET k = 'bb' WHERE k = 'b';");
      expect((await shop.run()).copied).toEqual(dialect === 'mysql' ? [] : ['c']);
      await shop.expectEqual();
    });

    it('copies a child again when its parent is not mirrored', async () => {
      const shop = await setUp(
        dialect,
        `CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);
        CREATE TABLE c (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE); INSERT INTO c VALUES (1), (2);`,
      );
      await shop.run({ include: ['c'] });
      await shop.change('DELETE FROM p WHERE id = 1');
      await shop.run({ include: ['c'] });
      expect(await shop.place.tables()).toEqual(['c']);
      expect(await lines(shop.place, 'SELECT id FROM c')).toEqual(['2']);
    });

    it('truncates a large table, and keeps the rows that follow', async () => {
      const shop = await setUp(
        dialect,
        `CREATE TABLE t (id INT PRIMARY KEY); SET cte_max_recursion_depth = 20000;
        INSERT INTO t WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 10100) SELECT n FROM s;`,
      );
      await shop.run();
      await shop.change('INSERT INTO t VALUES (-1); TRUNCATE t; INSERT INTO t VALUES (5);');
      expect((await shop.run()).copied).toEqual([]);
      expect(await lines(shop.place, 'SELECT id FROM t')).toEqual(['5']);
    });
  });

  it.skipIf(!has('postgres'))('tells of a stand-in only for the shard that has one', async () => {
    const shop = await setUp(
      'postgres',
      `CREATE TABLE a (id VARCHAR(9) PRIMARY KEY, note TEXT); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a;`,
    );
    await shop.run();
    await shop.change(`INSERT INTO a VALUES ('1', 'x'); INSERT INTO b VALUES ('\\0', 'x'), ('2', '\\0');
      INSERT INTO c VALUES ('3', 'x');`);
    await shop.run();
    await shop.change(`DELETE FROM b; INSERT INTO a VALUES ('4', 'x');`);
    await shop.run();
    const noted = await lines(shop.place, 'SELECT table_name, column_name FROM _rowcast_substitutions');
    expect(noted).toEqual(['b|id', 'b|note']);
  });

  it.skipIf(!has('postgres'))('tells of what PostgreSQL cannot hold, and indexes no row away', async () => {
    const long = 'é'.repeat(40);
    const shop = await setUp(
      'postgres',
      `${LAX} CREATE TABLE t (day DATE PRIMARY KEY, at DATETIME NOT NULL, note TEXT, xmin INT, ${long}a INT, ${long}b INT,
        wide VARCHAR(768) UNIQUE, KEY (note(10)));
      INSERT INTO t VALUES ('0000-00-00', '0000-00-00', 'a\\0b', 1, 2, 3, NULL), ('2020-00-00', '2020-01-01', 'plain', 1, 2, 3, NULL),
        ('2020-01-01', '2020-01-01', TO_BASE64(CONCAT(RANDOM_BYTES(1024), RANDOM_BYTES(1024), RANDOM_BYTES(1024))), 1, 2, 3, 'w');`,
    );
    const { status, warnings } = await shop.run();
    expect(status).toMatchObject({ exact: true, deadLetters: 0 });
    expect(await lines(shop.place, "SELECT day, at, note, xmin_ FROM t WHERE day > '9999-12-31'")).toEqual([
      '10000-01-01|NULL|a␀b|1',
      '12300-09-20|2020-01-01 00:00:00|plain|1',
    ]);
    const noted = await lines(shop.place, 'SELECT left(column_name, 5), kind FROM _rowcast_substitutions');
    expect(noted).toEqual(['at|value', 'day|value', 'note|value', 'xmin_|name', 'ééééé|name', 'ééééé|name']);
    expect(warnings).toHaveLength(6);
  });
});
