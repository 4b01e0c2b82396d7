import { setTimeout as sleep } from 'node:timers/promises';
import { type MirrorOptions, mirror } from 'rowcast';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { rowChange } from '../../src/core/change.js';
import type { Table } from '../../src/core/table.js';
import type { StateWriter } from '../../src/core/target.js';
import type { Row } from '../../src/core/values.js';
import { copyOrigin } from '../../src/engine/copy/copied-changes.js';
import { has } from '../support/installs.js';
import { PostgresServer } from '../support/postgres-server.js';
import { FaultyProxy } from '../support/proxy.js';
import { DIALECTS, useRig } from './rig.js';
import { keptLogger, lines, type Place } from './support.js';

const columns = [
  { name: 'id', type: 'int', nullable: false },
  { name: 'note', type: 'longtext', nullable: true },
] as const;
const table: Table = { database: 'shop', name: 't', columns, key: ['id'], indexes: [], foreignKeys: [] };
const series = (from: number, count: number) =>
  `WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 99),
    numbers AS (SELECT ${from} + a.n * 100 + b.n AS n FROM s a, s b WHERE a.n < ${count / 100})`;

const inserts = (rows: Row[]) => rows.map((row) => rowChange(table, null, { note: null, ...row }, copyOrigin(null), 0));

function write(writer: StateWriter, rows: Row[], checkpoint = '') {
  const seal = async () => checkpoint;
  return writer.write({ changes: inserts(rows), isExact: () => true, isRefused: () => false, seal });
}

async function claim(url: string, options?: MirrorOptions) {
  const context = { pipeline: 'p', target: 't', tables: [table], snapshots: null, grouped: false };
  const writer = await mirror(url, options).open({ ...context, logger: keptLogger().logger });
  onTestFinished(() => writer.close());
  const checkpoint = await writer.claim?.();
  await writer.prepare([table]);
  await write(writer, [], checkpoint ?? '');
  return writer;
}

function append(writer: StateWriter, ids: number[], seal: () => Promise<string | null>) {
  return writer.append?.({ changes: inserts(ids.map((id) => ({ id }))), seal });
}

/** Two appends, of which the first is kept open until `isDue`, which is told whether the second has its rows in. */
function pair(writer: StateWriter, id: number, isDue: (isApplied: boolean) => boolean) {
  let isApplied = false;
  const first = append(writer, [id], async () => {
    await vi.waitUntil(() => isDue(isApplied), { timeout: 20_000, interval: 10 });
    return `${id}`;
  });
  const second = append(writer, [id + 1], async () => {
    isApplied = true;
    return (await first) ? `${id + 1}` : null;
  });
  return Promise.all([first, second]);
}

async function proxyTo(port: number) {
  const proxy = await FaultyProxy.start(port);
  onTestFinished(() => proxy.stop());
  return proxy;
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

    it('let a filter take out a row that the one before brought', async () => {
      const { place } = await setUp(dialect, 'DO 0');
      const writer = await claim(place.url, { tables: { t: { where: ({ note }) => note !== 'out' } } });
      const [passing, filtered] = ['in', 'out'].map((note) => [{ id: 1, note }]);
      const first = writer.append?.({ changes: inserts(passing), seal: () => sleep(500, 'first') });
      const seal = async () => ((await first) ? 'second' : null);
      const second = await writer.append?.({ changes: inserts(filtered), seal });
      if (!(await first)) await write(writer, passing);
      if (!second) await write(writer, filtered);
      expect(await lines(place, 'SELECT id FROM t')).toEqual([]);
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

  async function asUser(name: string, limits = '') {
    const { place } = await setUp('mysql', 'DO 0');
    await servers.mysql.query(
      `CREATE USER ${name} IDENTIFIED BY 'pw' ${limits}; GRANT ALL ON ${place.name}.* TO ${name}`,
    );
    return { place, url: Object.assign(new URL(place.url), { username: name, password: 'pw' }).href };
  }

  it('take turns where the user may have only one connection', async () => {
    const { place, url } = await asUser('lone', 'WITH MAX_USER_CONNECTIONS 1');
    expect(await pair(await claim(url), 1, () => true)).toEqual([true, true]);
    expect(await held(place)).toEqual([['1', '2'], ['2']]);
  });

  it("make a sweep wait, and not give up, while they have the user's last connection", async () => {
    const writer = await claim((await asUser('two', 'WITH MAX_USER_CONNECTIONS 2')).url);
    await pair(writer, 1, (isApplied) => isApplied);
    await expect(writer.keys(table, null, 1)).rejects.toMatchObject({ kind: 'unreachable' });
  });

  it('get a new second connection when that one is lost', async () => {
    const { place, url } = await asUser('cut');
    const writer = await claim(url);
    await pair(writer, 1, (isApplied) => isApplied);
    const [[id]] = await place.query("SELECT MAX(id) FROM information_schema.PROCESSLIST WHERE user = 'cut'");
    await place.query(`KILL ${id}`);
    expect(await pair(writer, 3, () => true)).toEqual([true, false]);
    for (let writes = 0; writes < 20; writes++) await write(writer, []);
    expect(await pair(writer, 4, (isApplied) => isApplied)).toEqual([true, true]);
  });

  it.skipIf(!has('postgres'))("don't follow the address to another server, which lacks the last rows", async () => {
    const [{ place }, promoted] = await Promise.all([setUp('postgres', 'DO 0'), PostgresServer.start()]);
    onTestFinished(() => promoted.stop());
    const proxy = await proxyTo(servers.postgres.port);
    const writer = await claim(proxy.route(place.url));
    const [[fence]] = await place.query('SELECT fence FROM _rowcast_checkpoints');
    await promoted.query(`CREATE SCHEMA ${place.name}`);
    await claim(promoted.url() + new URL(place.url).search);
    await promoted.query(`UPDATE ${place.name}._rowcast_checkpoints SET fence = '${fence}'`);
    proxy.serverPort = promoted.port;
    const isTurnedDown = () => proxy.accepted > 1 && proxy.open === 1;
    expect(await pair(writer, 1, (isApplied) => isApplied || isTurnedDown())).toEqual([true, true]);
    expect(await held(place)).toEqual([['1', '2'], ['2']]);
  });

  it.each(['gbk', 'latin1', 'utf8mb3'])('store any text where the server begins sessions in %s', async (charset) => {
    const { place, url } = await asUser(charset);
    await servers.mysql.query(`SET GLOBAL init_connect = 'SET NAMES ${charset}'`);
    onTestFinished(async () => void (await servers.mysql.query("SET GLOBAL init_connect = ''")));
    const writer = await claim(url);
    const note = "é界\\'😀";
    const rows = Array.from({ length: 100 }, (_, id) => ({ id, note }));
    await write(writer, rows.slice(1));
    await write(writer, rows.slice(0, 1));
    expect(await lines(place, 'SELECT DISTINCT note FROM t')).toEqual([note]);
  });

  it('send an INSERT of more than one packet', async () => {
    const { place } = await setUp('mysql', 'DO 0');
    const rows = Array.from({ length: 60 }, (_, id) => ({ id, note: id === 30 ? '界'.repeat(6e6) : 'x' }));
    expect(await (await claim(place.url)).append?.({ changes: inserts(rows), seal: async () => '' })).toBe(true);
    expect(await lines(place, 'SELECT COUNT(*), SUM(CHAR_LENGTH(note)) FROM t')).toEqual(['60|6000059']);
  });
});
