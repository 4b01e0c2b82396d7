import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import { has } from '../support/installs.js';
import { until } from '../support/processes.js';
import { useRig } from './rig.js';
import { lines } from './support.js';

const series = (count: number, values: string) =>
  `WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < ${count}) SELECT ${values} FROM s`;
const PARENT = `CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent ${series(900, 'n')};`;
const CASCADE = 'FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE';

describe.skipIf(!has('mysql-8.4'))('while a table is copied', () => {
  const { servers, setUp } = useRig();
  type Shop = Awaited<ReturnType<typeof setUp>>;

  async function requestBackfill(shop: Shop, tables: string[]) {
    const state = await openSqliteStore(shop.state, { exclusive: false });
    await state.requestBackfill({ pipeline: 'shop', target: shop.place.dialect }, tables);
    await state.close();
  }

  it('removes a row that a cascade misses because it is out of date', async () => {
    const shop = await setUp(
      'sqlite',
      `${PARENT} CREATE TABLE child (id INT PRIMARY KEY, p INT, ${CASCADE}); INSERT INTO child ${series(40, 'n, n')};`,
    );
    await shop.run();
    await shop.place.query('UPDATE child SET p = 1 WHERE id = 40');
    await requestBackfill(shop, ['child']);
    const { running, status } = await shop.follow({ backfillRate: 50 });
    await until(() => status(shop.place).copied > 0);
    await shop.change('DELETE FROM parent WHERE id = 40');
    await until(() => status(shop.place).exact);
    await running.stop();
    await shop.run();
    await shop.expectEqual();
    expect(status(shop.place).copied).toBeLessThanOrEqual(40);
  });

  it('finishes a table without a key under cascades that never stop', async () => {
    const shop = await setUp(
      'sqlite',
      `${PARENT} CREATE TABLE bag (p INT, pad TEXT, ${CASCADE}); INSERT INTO bag ${series(900, "n, REPEAT('x', 900)")};`,
    );
    const { running, status } = await shop.follow({ backfillRate: 2000 });
    // A scan begins only in a pause, which must be longer on a busy machine. None is long enough for a whole scan.
    for (let [id, pauseMs] = [1, 60]; id < 200 && !status(shop.place).exact; id++) {
      const { copied } = status(shop.place);
      await servers.mysql.query(`DELETE FROM ${shop.database}.parent WHERE id = ${id}`);
      await sleep(pauseMs);
      pauseMs = status(shop.place).copied > copied ? 60 : Math.min(250, pauseMs + 20);
    }
    const { exact } = status(shop.place);
    await running.stop();
    expect(exact).toBe(true);
    await shop.run();
    await shop.expectEqual();
  });

  it('follows a cascade from a parent without a key', async () => {
    const shop = await setUp(
      'sqlite',
      `CREATE TABLE parent (id INT UNIQUE, pad TEXT); INSERT INTO parent ${series(900, "n, REPEAT('x', 900)")};
      CREATE TABLE child (id INT PRIMARY KEY, p INT, ${CASCADE} ON UPDATE CASCADE); INSERT INTO child VALUES (1, 900);`,
    );
    await shop.run();
    await requestBackfill(shop, ['parent']);
    const { running, status } = await shop.follow({ backfillRate: 600 });
    await until(() => status(shop.place).copied > 0);
    await shop.change('UPDATE parent SET id = 1000 WHERE id = 900');
    await until(() => status(shop.place).exact);
    await running.stop();
    await shop.run();
    await shop.expectEqual();
  });

  it('finds refused rows again when their dead letters are lost with the state file', async () => {
    const shop = await setUp(
      'sqlite',
      'CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)',
    );
    await shop.place.query('CREATE TABLE t (id INT PRIMARY KEY, v INT CHECK (v < 2))');
    expect((await shop.run()).status.deadLetters).toBe(1);
    expect((await shop.run()).copied).toEqual([]);
    expect((await shop.run({ state: ':memory:' })).status).toMatchObject({ deadLetters: 1, exact: false });
  });

  it('follows a FLOAT key at the end of its range', async () => {
    const shop = await setUp(
      'mysql',
      'CREATE TABLE t (k FLOAT(9, 2) PRIMARY KEY, v INT); INSERT INTO t VALUES (9999999.99, 1), (-9999999.99, 1), (1.1, 1)',
    );
    await shop.run();
    await shop.change('UPDATE t SET v = 2; DELETE FROM t WHERE k * 1e0 < 0');
    expect((await shop.run()).status.exact).toBe(true);
    expect(await lines(shop.place, 'SELECT SIGN(k), v FROM t')).toEqual(['1|2', '1|2']);
    await shop.change('DELETE FROM t; INSERT INTO t VALUES (-9999999.99, 3)');
    await requestBackfill(shop, ['t']);
    await shop.run();
    expect(await lines(shop.place, 'SELECT SIGN(k), v FROM t')).toEqual(['-1|3']);
  });

  it('reads large rows again a few at a time', async () => {
    const shop = await setUp('sqlite', 'CREATE TABLE t (id INT PRIMARY KEY, big LONGBLOB, v INT DEFAULT 7)');
    await shop.run();
    await shop.change(`SET binlog_row_image = MINIMAL;
      INSERT INTO t (id, big) ${series(30, "n, REPEAT('x', CASE WHEN n = 3 THEN 7e6 WHEN n < 9 THEN 1e6 ELSE 1 END)")}`);
    await shop.run();
    expect(await lines(shop.place, 'SELECT COUNT(*), SUM(v), SUM(LENGTH(big)) FROM t')).toEqual(['30|210|14000022']);
  });

  it('reads again a row whose key is in an old character set', async () => {
    const shop = await setUp('sqlite', 'CREATE TABLE t (k VARCHAR(9) CHARSET cp1250 PRIMARY KEY, v INT DEFAULT 7)');
    await shop.run();
    await shop.change("SET binlog_row_image = MINIMAL; INSERT INTO t (k) VALUES (x'618a'), ('b?'), (x'9a25')");
    await shop.run();
    expect(await lines(shop.place, 'SELECT * FROM t')).toEqual(['aŠ|7', 'b?|7', 'š%|7']);
  });
});
