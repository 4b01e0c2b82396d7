import { readFileSync } from 'node:fs';
import { binlog, type MirrorOptions, mirror, toJson } from 'rowcast';
import { describe, expect, it } from 'vitest';
import { type VerifyOptions, verify } from '../../src/engine/verify/verify.js';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import { quiet } from '../engine/memory.js';
import { DIALECTS, useRig } from '../mirror/rig.js';
import { lines, type Place } from '../mirror/support.js';
import { samplesFor } from '../rows/random-values.js';
import { Project } from '../support/cli.js';
import { has } from '../support/installs.js';
import { times } from '../support/lists.js';
import { until } from '../support/processes.js';
import { Random } from '../support/random.js';

const LAX = "SET sql_mode = 'ALLOW_INVALID_DATES';";
const ITEMS = `CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(20), n INT);
  INSERT INTO items VALUES (1, 'one', 1), (2, 'two', 2), (3, 'three', 3);`;
const BAG = 'CREATE TABLE bag (n INT, note VARCHAR(9)); INSERT INTO bag VALUES (1, NULL), (1, NULL), (2, NULL);';

describe.skipIf(!has('mysql-8.4'))('verifying a mirror', () => {
  const rig = useRig();

  async function setUp(dialect: Place['dialect'], script: string, options: MirrorOptions = {}) {
    const shop = await rig.setUp(dialect, script);
    async function check(more: Partial<VerifyOptions> = {}) {
      const [source, target] = [binlog(shop.source), mirror(shop.place.url, options)];
      const report = await verify({
        source,
        target,
        address: { pipeline: 'shop', target: dialect },
        logger: quiet,
        ...more,
      });
      const named = report.tables.map((table) => [table.name.replace(`${shop.database}.`, ''), table] as const);
      return { ...report, of: Object.fromEntries(named) };
    }
    async function damage(...statements: string[]) {
      for (const sql of statements) await shop.place.query(sql);
    }
    async function expectRepaired(more: Partial<VerifyOptions> = {}) {
      const { tables } = await check({ repair: true, ...more });
      expect(tables.filter(({ outcome }) => outcome !== 'equal')).toEqual([]);
    }
    return { ...shop, check, damage, expectRepaired };
  }

  describe.each(DIALECTS)('in %s', (dialect) => {
    it('finds and mends a wrong value of every type, and missing and extra rows', async () => {
      const random = new Random(3);
      const samples = samplesFor('mysql-8.4');
      const columns = samples.map(([type], at) => `c${at} ${type} NULL`);
      const value = ([, make]: (typeof samples)[number]) => (random.chance(0.1) ? 'NULL' : make(random));
      const shop = await setUp(
        dialect,
        `${LAX} CREATE TABLE t (id INT PRIMARY KEY, ${columns}); CREATE TABLE bag (id INT, ${columns});
        INSERT INTO t VALUES ${times(40, (id) => `(${id}, ${samples.map(value)})`)};
        INSERT INTO bag SELECT * FROM t WHERE id < 10; INSERT INTO bag SELECT * FROM t WHERE id < 3;`,
      );
      await shop.run();
      expect(await shop.check()).toMatchObject({
        of: { t: { outcome: 'equal', samples: [], expectedRows: 40 }, bag: { outcome: 'equal', heldRows: 13 } },
        notes: [],
      });

      const names = samples.map((_, at) => `c${at}`);
      await shop.damage(
        `UPDATE t SET ${names.map((name) => `${name} = NULL`)} WHERE id < 30`,
        'DELETE FROM t WHERE id = 31',
        'UPDATE t SET id = 99 WHERE id = 32',
        'DELETE FROM bag WHERE id = 1',
        'UPDATE bag SET id = 50 WHERE id = 5',
      );
      const { verdict, of } = await shop.check({ samples: 100 });
      expect(verdict).toBe('different');
      expect(of).toMatchObject({ t: { missing: 2, extra: 1, different: 30 }, bag: { missing: 3, extra: 1 } });
      const different = of.t.samples.filter(({ kind }) => kind === 'different');
      expect(new Set(different.flatMap(({ held }) => Object.keys(held ?? {})))).toEqual(new Set(names));
      await shop.expectRepaired();
      await shop.expectEqual();
    });

    it('matches keys byte for byte, whatever their order and collation', async () => {
      const shop = await setUp(
        dialect,
        `${LAX} CREATE TABLE t (name VARCHAR(9), day DATE, size ENUM('z', 'a'), code INT UNIQUE, PRIMARY KEY (name, day, size));
        INSERT INTO t VALUES ('a', 0, 'z', 1), ('B', '2024-02-30', 'a', 2), ('é\\0', '2024-01-01', 'a', 3), ('Z', 0, 'a', 4);`,
      );
      await shop.run();
      const before = await lines(shop.place, 'SELECT * FROM t');
      await shop.damage(
        `${dialect === 'mysql' ? LAX : ''} UPDATE t SET name = 'A' WHERE code = 1`,
        ...['-2 WHERE code = 2', '2 WHERE code = 3', '3 WHERE code = -2'].map((swap) => `UPDATE t SET code = ${swap}`),
      );
      const { samples } = (await shop.check()).of.t;
      expect(samples.map(({ kind, key }) => `${kind} ${key.name}`).sort()).toEqual([
        'different B',
        'different é\0',
        'extra A',
        'missing a',
      ]);
      await shop.expectRepaired();
      expect(await lines(shop.place, 'SELECT * FROM t')).toEqual(before);
    });

    it('names a missing table and a missing column, and makes them again', async () => {
      const shop = await setUp(dialect, `${ITEMS} ${BAG} CREATE TABLE lost LIKE items; INSERT INTO lost TABLE items;`);
      await shop.run();
      await shop.damage('DROP TABLE lost', 'ALTER TABLE items DROP COLUMN name', 'ALTER TABLE bag DROP COLUMN n');
      expect((await shop.check()).of).toMatchObject({
        lost: { outcome: 'different', faults: ['The target has no table lost.'], missing: 3 },
        items: { outcome: 'different', faults: ['items has no column name.'], different: 0 },
        bag: { outcome: 'different', faults: ['bag has no column n.'] },
      });
      await shop.expectRepaired();
      await shop.change("INSERT INTO items VALUES (4, 'four', 4)");
      expect((await shop.run()).copied).toEqual([]);
      expect(await lines(shop.place, 'SELECT id, name FROM items')).toEqual(['1|one', '2|two', '3|three', '4|four']);
      expect(await lines(shop.place, 'SELECT n FROM bag')).toEqual(['1', '1', '2']);
    });

    it('follows renames, masks, filters, merged shards and kept rows', async () => {
      const options: MirrorOptions = {
        secret: 'pepper',
        keep: { rows: true },
        tables: {
          users: {
            name: 'people',
            rename: { email: 'mail' },
            omit: ['pin'],
            mask: { email: 'hash' },
            where: (row) => row.age !== 9,
          },
          'part_*': { name: 'parts', merge: true },
        },
      };
      const shop = await setUp(
        dialect,
        `CREATE TABLE users (id INT PRIMARY KEY, email TEXT, pin TEXT, age INT);
        INSERT INTO users VALUES (1, 'a@clear', 'pin-1', 30), (2, 'b@clear', 'pin-2', 9), (3, 'c@clear', 'pin-3', 40), (4, NULL, NULL, 5);
        CREATE TABLE part_1 (id INT PRIMARY KEY, n INT); CREATE TABLE part_2 (id BIGINT PRIMARY KEY, n BIGINT, more TEXT);
        INSERT INTO part_1 VALUES (1, 1), (2, 2); INSERT INTO part_2 VALUES (1, 10, 'x');`,
        options,
      );
      await shop.run(options);
      await shop.change('DELETE FROM users WHERE id = 4');
      await shop.run(options);
      expect((await shop.check()).verdict).toBe('equal');
      const before = await Promise.all(['people', 'parts'].map((name) => lines(shop.place, `SELECT * FROM ${name}`)));

      await shop.damage(
        "UPDATE people SET mail = 'a@clear' WHERE id = 1",
        "UPDATE people SET _rowcast_deleted_at = '2026-01-01 00:00:00' WHERE id = 3",
        'UPDATE parts SET n = 0 WHERE n = 1',
        "UPDATE parts SET _rowcast_source = 'elsewhere' WHERE n = 10",
      );
      const report = await shop.check();
      expect(report.of).toMatchObject({
        'users → people': { different: 1, missing: 1, extra: 0 },
        'part_1 → parts': { different: 1, missing: 0, samples: [{ expected: { n: 1 }, held: { n: 0 } }] },
        'part_2 → parts': { different: 0, missing: 1 },
        'other shards → parts': { extra: 1 },
      });
      expect(toJson(report)).not.toMatch(/@clear|pin/);
      await shop.expectRepaired();
      expect(await Promise.all(['people', 'parts'].map((name) => lines(shop.place, `SELECT * FROM ${name}`)))).toEqual(
        before,
      );
    });

    it('raises no false alarm while the source is written, and repairs beside the pipeline', async () => {
      const random = new Random(11);
      const shop = await setUp(
        dialect,
        `CREATE TABLE t (id INT PRIMARY KEY, flag INT, n INT); INSERT INTO t VALUES ${times(2000, (id) => `(${id}, 0, 0)`)}; ${BAG}`,
      );
      await shop.run();
      const { running, status } = await shop.follow();
      const writer = await rig.servers.mysql.connect(shop.database);
      const statements = [
        () => 'UPDATE t SET n = n + 1 WHERE id < 3',
        () => `UPDATE t SET flag = 1 - flag WHERE id BETWEEN 10 AND ${10 + random.int(30)}`,
        () => `UPDATE t SET n = ${random.int(3)} WHERE id = ${100 + random.int(1000)}`,
        () => `REPLACE INTO t VALUES (${3000 + random.int(20)}, 0, 0)`,
        () => `DELETE FROM t WHERE id = ${3000 + random.int(20)}`,
        () => `UPDATE IGNORE t SET id = ${3000 + random.int(20)} WHERE id = ${3000 + random.int(20)}`,
        () => `INSERT INTO bag VALUES (${10 + random.int(4)}, NULL)`,
        () => `DELETE FROM bag WHERE n = ${10 + random.int(4)} LIMIT 1`,
      ];
      // Without a key, the log doesn't tell how many equal rows there were at a moment.
      const bag = { outcome: expect.stringMatching(/^(equal|changing)$/), samples: [] };
      const noneWrong = { t: { outcome: 'equal', samples: [] }, bag };
      let isWriting = true;
      const writing = (async () => {
        while (isWriting) await writer.query(`${random.pick(statements)()}; DO SLEEP(0.001)`);
      })();
      try {
        for (let round = 0; round < 3; round++) {
          const { of, notes } = await shop.check({ stallMs: 60_000 });
          expect({ of, notes }).toMatchObject({ of: noneWrong, notes: [] });
        }
        // A SQLite file is locked while the pipeline writes to it.
        const plant = (sql: string) =>
          until(() =>
            shop.damage(sql).then(
              () => true,
              () => false,
            ),
          );
        await plant('DELETE FROM t WHERE id BETWEEN 1500 AND 1509');
        await plant('UPDATE t SET n = -1 WHERE id >= 1995 AND id < 2000');
        await plant('DELETE FROM bag WHERE n = 1');
        const { of } = await shop.check({ repair: true, stallMs: 60_000 });
        expect(of).toMatchObject({
          t: { beforeRepair: { missing: 10, different: 5 } },
          bag: { beforeRepair: { missing: 2 } },
        });
        expect(of).toMatchObject(noneWrong);
      } finally {
        isWriting = false;
        await writing;
        writer.destroy();
      }
      expect((await shop.check({ stallMs: 60_000 })).tables.map(({ changing }) => changing)).toEqual([0, 0]);
      expect(status(shop.place).state).toBe('running');
      await running.stop();
      await shop.expectEqual();
    });
  });

  it('says that a stopped mirror is behind, and repairs only what a replay leaves right', async () => {
    const shop = await setUp(
      'mysql',
      `${ITEMS} ${BAG} CREATE TABLE calm LIKE items; CREATE TABLE wider LIKE items;
      CREATE TABLE gone LIKE items;`,
    );
    await shop.run();
    await shop.change(`UPDATE items SET n = 0 WHERE id = 1; DELETE FROM items WHERE id = 2; INSERT INTO bag VALUES (3, NULL);
      ALTER TABLE wider ADD more INT; DROP TABLE gone;`);
    await shop.damage("INSERT INTO calm VALUES (9, 'stray', 9)");
    const state = await openSqliteStore(shop.state, { exclusive: false });
    const options = { stallMs: 200, state };
    expect(await shop.check(options)).toMatchObject({
      of: {
        items: { outcome: 'behind', different: 1, extra: 1 },
        bag: { outcome: 'behind', missing: 1 },
        wider: { outcome: 'behind', faults: ['wider has no column more.'] },
        gone: { outcome: 'behind', faults: ['The target has gone, and the source has no such table.'] },
        calm: { outcome: 'different', extra: 1 },
      },
      notes: [expect.stringContaining('stopped or stalled')],
    });
    const left = { outcome: 'behind', notes: [expect.stringContaining('catch up first')] };
    expect(await shop.check({ ...options, repair: true })).toMatchObject({
      verdict: 'undecided',
      of: { items: { outcome: 'equal' }, calm: { outcome: 'equal' }, bag: left, wider: left },
    });
    await state.close();
    await shop.run();
    await shop.expectEqual();
  });

  it('says that a table is still being copied', async () => {
    const shop = await setUp(
      'sqlite',
      `CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES ${times(3000, (id) => `(${id})`)}`,
    );
    const { running } = await shop.follow({ backfillRate: 5 });
    const report = await shop.check({ stallMs: 200, repair: true }).finally(() => running.stop());
    expect(report).toMatchObject({ verdict: 'undecided', of: { t: { outcome: 'copying', missing: 0 } } });
  });

  it('finds a value that is not of its column’s type in SQLite, and a row that the target refuses', async () => {
    const shop = await setUp(
      'sqlite',
      "CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, b BLOB); INSERT INTO t VALUES (1, 1, ''), (2, 2, '')",
    );
    await shop.run();
    await shop.damage(
      "UPDATE t SET n = 'many', b = 'text' WHERE id = 1",
      'DELETE FROM t WHERE id = 2',
      "CREATE TRIGGER no BEFORE INSERT ON t WHEN NEW.id = 2 BEGIN SELECT RAISE(ABORT, 'not two'); END",
    );
    const { t } = (await shop.check({ repair: true })).of;
    expect(t.beforeRepair?.samples).toContainEqual(expect.objectContaining({ held: { n: 'many', b: 'text' } }));
    expect(t).toMatchObject({
      outcome: 'different',
      different: 0,
      missing: 1,
      notes: [expect.stringContaining('not two')],
    });
  });

  it('compares a table that Rowcast did not make, and writes to it only when told to', async () => {
    const shop = await setUp('mysql', ITEMS);
    await shop.place.create();
    await shop.damage(ITEMS, 'DELETE FROM items WHERE id = 2');
    expect((await shop.check({ repair: true })).of.items).toMatchObject({
      missing: 1,
      notes: [expect.stringContaining('--take-over')],
    });
    await shop.expectRepaired({ takeOver: true });
    expect(await lines(shop.place, 'SHOW TABLES')).toEqual(['items']);
    await shop.expectEqual();
  });

  describe('from the command line', () => {
    it('checks and mends a sync', async () => {
      const shop = await setUp('sqlite', ITEMS + BAG);
      const project = new Project();
      const urls = [shop.source, shop.place.url];
      expect(await project.run(['verify', ...urls])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('no file'),
      });
      await project.run(['sync', ...urls, '--once']);
      await shop.damage("UPDATE items SET name = 'uno' WHERE id = 1", 'UPDATE items SET id = 4 WHERE id = 3');
      const { database } = shop;
      expect(await project.run(['verify', ...urls])).toMatchObject({
        code: 1,
        stdout: [
          `${database}.bag: equal (3 rows)`,
          `${database}.items: different (1 row missing, 1 row extra, 1 row different)`,
          '  different id=1  name: source "one", target "uno"',
          '  extra     id=4 name="three" n=3',
          '  missing   id=3 name="three" n=3',
          'Different. Of 2 tables: 1 different.\n',
        ].join('\n'),
      });
      const { code, stdout } = await project.run([
        'verify',
        ...urls,
        '--repair',
        '--json',
        '--tables',
        'items',
        '--limit',
        '1',
      ]);
      expect(code).toBe(0);
      expect(JSON.parse(stdout)).toMatchObject({
        verdict: 'equal',
        tables: [{ beforeRepair: { missing: 1, samples: [{}] } }],
      });
      await shop.expectEqual();
      project.remove();
    });

    it('takes a config’s target by name, and by URLs only when it hides nothing', async () => {
      const shop = await setUp('sqlite', ITEMS);
      const project = new Project({
        'rowcast.config.mjs': `import { binlog, mirror } from 'rowcast';
          const masked = mirror('sqlite:masked.db', { tables: { items: { mask: { name: () => '***' } } } });
          const targets = { masked, plain: mirror(${JSON.stringify(shop.place.url)}) };
          export default { pipelines: { shop: { source: binlog(${JSON.stringify(shop.source)}), targets } } };`,
      });
      await project.run(['run', '--once']);
      await shop.damage('DELETE FROM items');
      const [byName, plain, masked] = await Promise.all([
        project.run(['verify', 'shop/masked']),
        project.run(['verify', shop.source, shop.place.url, '--repair']),
        project.run(['verify', shop.source, 'sqlite:masked.db', '--repair', '--take-over']),
      ]);
      expect(byName).toMatchObject({ code: 0, stdout: expect.stringContaining('Equal: 1 table, 3 rows.') });
      expect(plain).toMatchObject({ code: 0, stdout: expect.stringContaining('Equal after the repair') });
      expect(masked).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('the mirror shop/masked') });
      expect(readFileSync(project.path('masked.db'), 'latin1')).not.toContain('three');
      project.remove();
    });
  });
});
