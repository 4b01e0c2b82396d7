import { mirror } from 'rowcast';
import { describe, expect, it, onTestFinished } from 'vitest';
import { rowChange } from '../../src/core/change.js';
import type { Table } from '../../src/core/table.js';
import type { StateWriter } from '../../src/core/target.js';
import { copyOrigin } from '../../src/engine/copy/copied-changes.js';
import { has } from '../support/installs.js';
import { DIALECTS, useRig } from './rig.js';
import { keptLogger, lines, type Place } from './support.js';

const columns = [{ name: 'id', type: 'int', nullable: false }] as const;
const table: Table = { database: 'shop', name: 't', columns, key: ['id'], indexes: [], foreignKeys: [] };
const series = (from: number, count: number) =>
  `WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 99),
    numbers AS (SELECT ${from} + a.n * 100 + b.n AS n FROM s a, s b WHERE a.n < ${count / 100})`;

async function claim(url: string) {
  const context = { pipeline: 'p', target: 't', tables: [table], snapshots: null, grouped: false };
  const writer = await mirror(url).open({ ...context, logger: keptLogger().logger });
  onTestFinished(() => writer.close());
  const checkpoint = await writer.claim?.();
  await writer.prepare([table]);
  await writer.write({ changes: [], isExact: () => true, isRefused: () => false, seal: async () => checkpoint ?? '' });
  return writer;
}

function append(writer: StateWriter, ids: number[], seal: () => Promise<string | null>) {
  return writer.append?.({ changes: ids.map((id) => rowChange(table, null, { id }, copyOrigin(null), 0)), seal });
}

const held = (place: Place) =>
  Promise.all([lines(place, 'SELECT id FROM t'), lines(place, 'SELECT checkpoint FROM _rowcast_checkpoints')]);

describe.skipIf(!has('mysql-8.4'))('appends', () => {
  const { servers, setUp } = useRig();

  describe.each(DIALECTS.filter((dialect) => dialect !== 'sqlite'))('in %s', (dialect) => {
    it('run side by side, and show no row before its checkpoint', async () => {
      const { place } = await setUp(dialect, 'DO 0');
      const writer = await claim(place.url);
      const seen: string[][][] = [];
      let isSecondApplied = () => {};
      const applied = new Promise<void>((resolve) => {
        isSecondApplied = resolve;
      });
      const first = append(writer, [1], async () => {
        await applied;
        seen.push(await held(place));
        return 'first';
      });
      const second = append(writer, [2], async () => {
        isSecondApplied();
        await first;
        seen.push(await held(place));
        return 'second';
      });
      expect([await first, await second]).toEqual([true, true]);
      expect([...seen, await held(place)].map(String)).toEqual([',', '1,first', '1,2,second']);
    });

    it('leave nothing when another writer has claimed meanwhile', async () => {
      const { place } = await setUp(dialect, 'DO 0');
      const earlier = await claim(place.url);
      expect(await append(earlier, [1], () => claim(place.url).then(() => 'late'))).toBe(false);
      expect(await held(place)).toEqual([[], ['']]);
    });

    it('leave refused rows, stand-ins and rows that are there already to a write', async () => {
      const fill = (from: number) => `INSERT INTO t ${series(from, 4000)}
        SELECT n, n, IF(n % 7000 = 0, '\\0', REPEAT('é''\\\\', n % 150)) FROM numbers;`;
      const shop = await setUp(dialect, `CREATE TABLE t (id INT PRIMARY KEY, v INT, note TEXT); ${fill(1)}`);
      await shop.run();
      await shop.place.query('ALTER TABLE t ADD CHECK (v <> 11999)');
      await shop.place.query("INSERT INTO t VALUES (9000, 0, 'stray')");
      await shop.change(fill(4001) + fill(8001) + fill(12_001));
      expect((await shop.run()).status).toMatchObject({ deadLetters: 1, delivered: 12_000 });
      await shop.change('DELETE FROM t WHERE id = 11999');
      expect((await shop.run()).status.exact).toBe(true);
      await shop.expectEqual();
      const noted = await lines(shop.place, 'SELECT column_name FROM _rowcast_substitutions');
      expect(noted).toEqual(dialect === 'postgres' ? ['note'] : []);
    });
  });

  it('take turns where the user may have only one connection', async () => {
    const { place } = await setUp('mysql', 'DO 0');
    await servers.mysql.query(
      `CREATE USER lone IDENTIFIED BY 'pw' WITH MAX_USER_CONNECTIONS 1; GRANT ALL ON *.* TO lone`,
    );
    const writer = await claim(Object.assign(new URL(place.url), { username: 'lone', password: 'pw' }).href);
    const first = append(writer, [1], async () => 'first');
    const second = append(writer, [2], async () => ((await first) ? 'second' : null));
    expect(await second).toBe(true);
    expect(await held(place)).toEqual([['1', '2'], ['second']]);
  });
});
