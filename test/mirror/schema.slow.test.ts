import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { MysqlTables } from '../../src/clients/mysql/tables.js';
import { PostgresTables } from '../../src/clients/postgres/tables.js';
import { SqliteTables } from '../../src/clients/sqlite/tables.js';
import { Checkpoint } from '../../src/clients/tables/checkpoint.js';
import { openTableStore } from '../../src/clients/tables/open.js';
import { ownTable } from '../../src/clients/tables/sql-table.js';
import { RowcastError } from '../../src/core/errors.js';
import { Registry } from '../../src/targets/mirror/registry.js';
import { has } from '../support/installs.js';
import { Random } from '../support/random.js';
import { DIALECTS, useRig } from './rig.js';
import { lines, runMirrors } from './support.js';

const STORES = { mysql: MysqlTables, postgres: PostgresTables, sqlite: SqliteTables };
const TWO_ROWS = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (2, 'b');";

describe.skipIf(!has('mysql-8.4'))('tables', () => {
  const { servers, setUp } = useRig();
  afterEach(() => void vi.restoreAllMocks());

  describe.each(DIALECTS)('in %s', (dialect) => {
    it('ends equal when the connection dies just before and just after each DDL statement', async () => {
      const shop = await setUp(
        dialect,
        `CREATE TABLE a (id INT PRIMARY KEY, x INT, y INT); CREATE TABLE b LIKE a; CREATE TABLE gone LIKE a;
        INSERT INTO a VALUES (1, 10, 11); INSERT INTO b VALUES (2, 20, 21);`,
      );
      await shop.run();
      // The swaps leave the target looking as it did before them.
      await shop.change(`RENAME TABLE a TO c, b TO a, c TO b; INSERT INTO a VALUES (3, 30, 31);
        ALTER TABLE a CHANGE x y INT AFTER id, CHANGE y x INT AFTER y; ALTER TABLE a CHANGE y x INT, CHANGE x y INT;
        ALTER TABLE b CHANGE y x INT AFTER id, CHANGE x y INT; UPDATE b SET x = 5;
        DROP TABLE gone; CREATE TABLE fresh (id INT PRIMARY KEY); INSERT INTO fresh VALUES (1);`);
      const { prototype } = STORES[dialect];
      const { execute } = prototype;
      const died = new Set<string>();
      const dieOnce = (moment: string) => {
        if (died.size < died.add(moment).size) throw new RowcastError('fatal', 'Killed.', '');
      };
      vi.spyOn(prototype, 'execute').mockImplementation(async function (this: never, sql: string) {
        const statement = /^(ALTER|RENAME|DROP|CREATE) /.test(sql) && sql.replace(/[\da-f]{8}/g, '');
        if (statement) dieOnce(`before ${statement}`);
        const matched = await execute.call(this, sql);
        if (statement) dieOnce(`after ${statement}`);
        return matched;
      });
      const copied: string[] = [];
      for (let ended = false; !ended; ) {
        ended = await shop.run().then(
          (run) => copied.push(...run.copied) >= 0,
          (error) => !expect(error.message).toContain('Killed') && false,
        );
      }
      expect(died.size).toBeGreaterThan(10);
      expect(copied.filter((name) => name !== 'fresh')).toEqual([]);
      await shop.expectEqual();
    });

    async function openStore() {
      const store = await openTableStore((await setUp(dialect, 'DO 0')).place.url, { create: true });
      onTestFinished(() => store.close());
      return store;
    }

    it('stores only the pieces of a long checkpoint that have changed, and reads it back whole', async () => {
      const store = await openStore();
      const owner = { pipeline: 'p', target: 't' };
      const [writer, reader] = [new Checkpoint(store, owner), new Checkpoint(store, owner)];
      await store.exclusively(() => writer.claim());
      const save = (checkpoint: string) => writer.fenced(() => writer.save({ checkpoint }));
      const random = new Random(1);
      const whole = Array.from({ length: 20_000 }, () => random.pick(['a', '😀', "'", '\\']));
      for (let step = 0; step < 12; step++) {
        whole[random.int(whole.length)] = 'b';
        const text = whole.slice(0, 1 + random.int(step % 4 === 3 ? 100 : whole.length)).join('');
        const undone = writer.fenced(() =>
          writer.save({ checkpoint: `c${text}` }).then(() => Promise.reject('undone')),
        );
        await expect(undone).rejects.toBe('undone');
        await (step % 2 ? save(text) : store.transaction(() => writer.advance(store, text)));
        expect((await reader.read()).checkpoint).toBe(text);
      }
      expect(await store.select('SELECT 1 FROM _rowcast_checkpoints')).toHaveLength(1);

      await save(`${whole.join('')}1`);
      const upsert = vi.spyOn(store, 'upsert');
      await save(`${whole.join('')}2`);
      expect(upsert.mock.calls.flatMap(([, rows]) => rows)).toEqual([]);
      expect((await store.exclusively(() => reader.claim())).checkpoint).toBe(`${whole.join('')}2`);
      expect(await store.transaction(() => writer.advance(store, 'late'))).toBe(false);
      await store.execute("DELETE FROM _rowcast_checkpoints WHERE target = '1'");
      await expect(new Checkpoint(store, owner).read()).rejects.toThrow('are missing');
    });

    it('saves and loads the records of more tables than fit in one page', async () => {
      const store = await openStore();
      const registry = new Registry(store, { pipeline: 'p', target: 't' });
      await store.exclusively(() => registry.create());
      const names = Array.from({ length: 1001 }, (_, index) => `${['t', 'T', 'é'][index % 3]}${index}`);
      const records = new Map(
        names.map((name) => [name, { shape: ownTable(name, ['id'], []), sources: [], computed: [] }]),
      );
      await store.transaction(() => registry.save(new Map(), records));
      const loaded = await registry.load();
      expect(Object.fromEntries(loaded)).toEqual(Object.fromEntries(records));
      expect(new Set([...loaded.values()].map(({ shape }) => shape.columns)).size).toBe(1);
    });

    it('widens, renames, re-keys and fills without a copy', async () => {
      const shop = await setUp(
        dialect,
        `CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), e ENUM('a','b'), n INT, KEY by_v (v));
        INSERT INTO t VALUES (1, 'a', 'b', NULL), (2, 'b', NULL, 4);`,
      );
      await shop.run();
      await shop.change(`ALTER TABLE t MODIFY id SMALLINT UNSIGNED;
        SET sql_mode = ''; ALTER TABLE t MODIFY id BIGINT, CHANGE v w VARCHAR(90), MODIFY e ENUM('z','b','a');
        ALTER TABLE t ADD s VARCHAR(9) NOT NULL DEFAULT 'it''s', ADD d DECIMAL(5,2) DEFAULT -1.5, ADD f FLOAT DEFAULT 0.1,
          ADD b BIT(4) DEFAULT b'101', ADD z INT NOT NULL, ADD day DATE NOT NULL, ADD st SET('x','y') DEFAULT 'x,y', ADD bin BINARY(2) NOT NULL;
        ALTER TABLE t MODIFY n INT NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (w, id), ADD UNIQUE (n), DROP KEY by_v;
        ALTER TABLE t RENAME COLUMN s TO S; ALTER TABLE t DROP PRIMARY KEY, DROP KEY n; RENAME TABLE t TO T;
        INSERT INTO T (id, w, n) VALUES (1, 'a', 0); DELETE FROM T WHERE id = 2;`);
      expect((await shop.run()).copied).toEqual([]);
      await shop.expectEqual();
    });

    it('copies a table again when only the source can say what an ALTER left in it', async () => {
      const shop = await setUp(
        dialect,
        `CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, v VARCHAR(30), n DECIMAL(9,2), b VARBINARY(9), j TEXT);
        INSERT INTO t VALUES ('01', '2020-1-2', 99999.5, 'x', '[1,  2]'), ('2', '2021-03-04', -1, 'y', '{}');`,
      );
      await shop.run();
      await shop.change(`SET sql_mode = ''; ALTER TABLE t MODIFY id INT, MODIFY v DATE, MODIFY n TINYINT, MODIFY b VARCHAR(9), MODIFY j JSON;
        ALTER TABLE t ADD u CHAR(36) NOT NULL DEFAULT '', ADD twice INT AS (id * 2) STORED NOT NULL, ADD UNIQUE (twice);`);
      expect(await shop.run()).toMatchObject({ copied: ['t'], status: { exact: true } });
      await shop.expectEqual();
    });

    it('empties and copies a table whose rows refuse an ALTER that the source took', async () => {
      const shop = await setUp(dialect, TWO_ROWS);
      await shop.run();
      await shop.place.query("UPDATE t SET v = 'same'");
      await shop.change('ALTER TABLE t ADD UNIQUE (v)');
      expect((await shop.run()).warnings.join()).toContain('emptied and copied again');
      await shop.expectEqual();
    });

    const SWAP = `CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD extra INT DEFAULT 5; INSERT INTO _t_gho (id, v) SELECT * FROM t;
      DELETE FROM _t_gho WHERE id = 2; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del; INSERT INTO t VALUES (3, 'c', 6);`;

    it('follows an online schema change by its shadow table, with no copy', async () => {
      const shop = await setUp(dialect, TWO_ROWS);
      await shop.run();
      await shop.change(SWAP);
      expect((await shop.run()).copied).toEqual([]);
      await shop.expectEqual();
    });

    it.each([{ captured: ['t'] }, { include: ['t'] }])(
      'alters in place and copies when the shadow table is outside %o',
      async (options) => {
        const shop = await setUp(dialect, TWO_ROWS);
        await shop.run(options);
        await shop.place.query('CREATE INDEX mine ON t (v)');
        await shop.change(SWAP);
        expect((await shop.run(options)).copied).toEqual(['t']);
        await shop.expectEqual();
        await shop.place.query(`DROP INDEX mine${dialect === 'mysql' ? ' ON t' : ''}`);
      },
    );

    it('leaves rows that it did not write alone, until it is told to take over', async () => {
      const shop = await setUp(dialect, TWO_ROWS);
      await shop.place.create();
      await shop.place.query('CREATE TABLE t (id INT PRIMARY KEY, mine INT)');
      await shop.place.query('INSERT INTO t VALUES (1, 10), (7, 70)');
      await expect(shop.run()).rejects.toMatchObject({ kind: 'config', remedy: expect.stringContaining('takeOver') });
      expect(await lines(shop.place, 'SELECT * FROM t')).toEqual(['1|10', '7|70']);
      await shop.run({ takeOver: true });
      expect(await lines(shop.place, 'SELECT id, v, mine FROM t')).toEqual(['1|a|10', '2|b|NULL']);
    });

    it("stops at a CREATE or RENAME onto someone else's table, and goes on once it is out of the way", async () => {
      const shop = await setUp(dialect, TWO_ROWS);
      await shop.run();
      await shop.place.query('CREATE TABLE theirs (id INT)');
      await shop.place.query('INSERT INTO theirs VALUES (7)');
      await shop.change('RENAME TABLE t TO theirs');
      await expect(shop.run()).rejects.toThrow("has rows that this mirror didn't write");
      expect(await lines(shop.place, 'SELECT * FROM theirs')).toEqual(['7']);
      await shop.place.query('DROP TABLE theirs');
      await shop.run();
      await shop.expectEqual();
    });

    it('uses an empty table as it is, unless its key is another', async () => {
      const shop = await setUp(
        dialect,
        'CREATE TABLE t (id INT PRIMARY KEY, twice INT AS (id * 2)); INSERT INTO t (id) VALUES (4);',
      );
      await shop.place.create();
      await shop.place.query('CREATE TABLE t (id INT, twice INT PRIMARY KEY)');
      await expect(shop.run()).rejects.toThrow('its primary key is (twice), not (id)');
      await shop.place.query('DROP TABLE t');
      await shop.place.query('CREATE TABLE t (id INT PRIMARY KEY, twice INT GENERATED ALWAYS AS (id * 2) STORED)');
      await shop.run();
      expect(await lines(shop.place, 'SELECT * FROM t')).toEqual(['4|8']);
    });

    it('builds tables from a binlog file alone', async () => {
      const shop = await setUp(dialect, '');
      await servers.mysql.query('FLUSH BINARY LOGS');
      const [{ File }] = await servers.mysql.query('SHOW BINARY LOG STATUS');
      await shop.change(
        `${TWO_ROWS} TRUNCATE t; INSERT INTO t VALUES (3, 'c'); ALTER TABLE t ADD n INT DEFAULT 4; FLUSH BINARY LOGS`,
      );
      await runMirrors(`${servers.mysql.dataFolder}/${File}`, [shop.place]);
      await shop.expectEqual();
    });

    it('makes a dropped table again, and mends one that was left out for a while', async () => {
      const shop = await setUp(
        dialect,
        `${TWO_ROWS} CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t; CREATE TABLE w LIKE t;`,
      );
      await shop.run();
      await shop.change('DELETE FROM u WHERE id = 1; ALTER TABLE u ADD n INT DEFAULT 3;');
      await shop.run({ exclude: ['u'] });
      await shop.place.query('DROP TABLE t');
      expect((await shop.run()).copied).toEqual(['t', 'u']);
      await shop.expectEqual();
    });
  });

  it.skipIf(!has('postgres'))('creates a PostgreSQL database that is missing', async () => {
    const shop = await setUp('postgres', TWO_ROWS);
    Object.assign(shop.place, { url: servers.postgres.url('Not yet') });
    await shop.run();
    expect(await servers.postgres.query('SELECT v FROM t ORDER BY id', 'Not yet')).toEqual([{ v: 'a' }, { v: 'b' }]);
  });
});
