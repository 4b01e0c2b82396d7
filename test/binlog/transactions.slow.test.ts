import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import type { Batch, OpenSource, Position } from '../../src/core/source.js';
import type { BinlogOptions } from '../../src/sources/mysql/options.js';
import { has, MYSQL_KINDS } from '../support/installs.js';
import { MysqlServer } from '../support/mysql-server.js';
import { brief, catchUp, closeSources, exact, failure, open, readAll, testContext } from './support.js';

/** 4,000 rows of 600 bytes that don't compress well: many batches, and more than may wait in memory. */
const fill = (first: number) =>
  `INSERT INTO t SELECT ${first} + n, CONCAT(SHA2(n, 512), SHA2(-n, 512), REPEAT('x', 344)) FROM aside.numbers`;

/** Reading from any batch's position gives exactly the later changes. */
async function checkResuming(source: OpenSource, batches: Batch[]) {
  const all = batches.map((batch) => batch.changes.map(exact));
  const step = Math.ceil(batches.length / 8);
  for (let at = 0; at < batches.length; at += step) {
    const { changes, position } = await catchUp(source, batches[at].position);
    expect(
      changes.map(exact).join('\n') ===
        all
          .slice(at + 1)
          .flat()
          .join('\n'),
      `from batch ${at}`,
    ).toBe(true);
    expect(position).toEqual(batches.at(-1).position);
  }
}

for (const kind of MYSQL_KINDS) {
  describe.skipIf(!has(kind))(kind, () => {
    let server: MysqlServer;
    let source: OpenSource;
    let start: Position;
    let context: ReturnType<typeof testContext>;
    const gtid = kind !== 'mysql-5.7' && kind !== 'mysql-8.0';
    const modernMysql = kind !== 'mysql-5.7' && kind !== 'mariadb';
    const briefly = async (from = start, of = source) => (await catchUp(of, from)).changes.map(brief);
    async function inSession(sql: string) {
      const session = await server.connect('d');
      await session.query(sql).finally(() => session.end());
    }

    beforeAll(async () => {
      server = await MysqlServer.start(kind, { gtid });
      const numbers = Array.from({ length: 4000 }, (_, n) => `(${n})`);
      await server.query(`CREATE DATABASE aside; CREATE TABLE aside.numbers (n INT PRIMARY KEY);
        INSERT INTO aside.numbers VALUES ${numbers}`);
    });
    beforeEach(async () => {
      await server.query(
        'DROP DATABASE IF EXISTS d; CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, v TEXT)',
      );
      context = testContext();
      source = await open(server.url('d'), {}, context);
      start = await source.start();
    });
    afterEach(closeSources);
    afterAll(() => server.stop());

    test('a large transaction streams in pieces, and small ones share a batch', async () => {
      await server.query(`INSERT INTO t VALUES (-1, 'a'); INSERT INTO t VALUES (-2, 'b'); ${fill(0)}`);
      const { batches, changes } = await catchUp(source, start);
      expect(changes).toHaveLength(4002);
      expect(Math.max(...batches.map((batch) => batch.bytes))).toBeLessThan(256 * 1024);
      expect(batches.filter((batch) => batch.position.mark !== null).length).toBeGreaterThan(8);
      for (const [at, batch] of batches.entries()) {
        const later = batches.slice(at + 1).flatMap((next) => next.changes);
        expect(later.every(({ origin }) => origin.version >= batch.version)).toBe(true);
      }
      await checkResuming(source, batches);
    });

    test.skipIf(kind === 'mysql-5.7')('so does a compressed one', async () => {
      const [on, off] =
        kind === 'mariadb'
          ? ['GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10', 'GLOBAL log_bin_compress = OFF']
          : ['binlog_transaction_compression = ON', 'binlog_transaction_compression = OFF'];
      await server.query(`SET ${on}; ALTER TABLE t CHANGE v w TEXT; BEGIN; ${fill(0)}; SAVEPOINT s;
        UPDATE t SET w = 'new' WHERE id = 7; COMMIT; DELETE FROM t WHERE id = 7; SET ${off}`);
      const { batches, changes } = await catchUp(source, start);
      expect(changes).toHaveLength(4003);
      expect(changes.at(-1)).toMatchObject({ op: 'delete', before: { id: 7, w: 'new' } });
      await checkResuming(source, batches);
    });

    test('XA rows come at their commit, and the position stays before an open PREPARE', async () => {
      const [first, second] = [await server.connect('d'), await server.connect('d')];
      await first.query(`XA START 'big', 'b', 7; ${fill(0)}; XA END 'big', 'b', 7; XA PREPARE 'big', 'b', 7`);
      await second.query("XA START 'no'; INSERT INTO t VALUES (-1, 'undone'); XA END 'no'; XA PREPARE 'no'");
      await server.query(`CREATE TABLE u (a INT); INSERT INTO u VALUES (1); FLUSH BINARY LOGS;
        ALTER TABLE u CHANGE a b INT; XA START 'one'; INSERT INTO u VALUES (2); XA END 'one'; XA COMMIT 'one' ONE PHASE`);
      const waiting = await catchUp(source, start);
      expect(waiting.changes.map(brief)).toEqual(['ddl u', 'insert u 1', 'ddl u', 'insert u 2']);
      expect(waiting.position.restart).toEqual(start.restart);
      expect((await source.tablesAt(waiting.position)).map((table) => table.columns[0].name)).toEqual(['id', 'b']);

      const head = await source.head();
      await first.query("XA COMMIT 'big', 'b', 7");
      await second.query("XA ROLLBACK 'no'");
      const ended = await catchUp(source, waiting.position);
      expect(ended.changes).toHaveLength(4000);
      expect(ended.changes[0].origin.version).toBe(head);
      expect(ended.position.mark).toBeNull();
      await checkResuming(source, [...waiting.batches, ...ended.batches]);
      for (const session of [first, second]) session.destroy();
    });

    test('an XA COMMIT whose PREPARE was not seen marks the tables stale', async () => {
      await server.query("XA START 'x'; INSERT INTO t VALUES (1, 'a'); XA END 'x'; XA PREPARE 'x'");
      const later = await source.start();
      await server.query("XA COMMIT 'x'");
      expect(await briefly(later)).toEqual(['stale t xa']);
    });

    test.skipIf(gtid && kind !== 'mariadb')('rows after a savepoint wait, and are undone by ROLLBACK TO', async () => {
      await inSession(`CREATE TABLE aside.plain (n INT) ENGINE=MyISAM; BEGIN; INSERT INTO t VALUES (-1, 'a');
        SAVEPOINT kept; ${fill(0)}; SAVEPOINT \`Ünd\`; ${fill(5000)}; INSERT INTO aside.plain VALUES (1); ROLLBACK TO und;
        INSERT INTO t VALUES (-2, 'b'); COMMIT`);
      const { changes, batches } = await catchUp(source, start);
      expect(changes).toHaveLength(4002);
      expect(brief(changes.at(-1))).toBe('insert t -2,b');
      await checkResuming(source, batches);
    });

    test.skipIf(gtid && kind !== 'mariadb')('rows that a server logs and then undoes are not delivered', async () => {
      const lasting =
        'CREATE TEMPORARY TABLE x (n INT) ENGINE=MyISAM; INSERT INTO x VALUES (1); DROP TEMPORARY TABLE x';
      await inSession(`CREATE TABLE aside.flat (n INT) ENGINE=MyISAM;
        BEGIN; INSERT INTO t VALUES (1, 'undone'); ${lasting}; INSERT INTO aside.flat VALUES (1); ROLLBACK;
        BEGIN; SAVEPOINT first; INSERT INTO t VALUES (2, 'undone'); ${lasting}; INSERT INTO aside.flat VALUES (2);
        ROLLBACK TO first; INSERT INTO t VALUES (3, 'kept'); COMMIT`);
      expect((await briefly()).filter((line) => line !== 'stale t rows')).toEqual(['insert t 3,kept']);
    });

    test('a statement logged as text stops the read, which skip gets past', async () => {
      await inSession(`INSERT INTO t VALUES (1, 'a'); SET binlog_format = 'STATEMENT';
        INSERT INTO t VALUES (2, 'private');
        SET binlog_format = 'ROW'; INSERT INTO t VALUES (3, 'c')`);
      const batches: Batch[] = [];
      const { kind, message, remedy } = await failure(catchUp(source, start, batches));
      expect([kind, message]).toEqual(['fatal', expect.stringMatching(/write to d\.t was logged as text/)]);
      expect(message).not.toContain('private');
      expect(batches.flatMap((batch) => batch.changes.map(brief))).toEqual(['insert t 1,a']);
      const skip = [/skip: \['(.*?)'\]/.exec(remedy)[1]];
      expect(await briefly(batches.at(-1).position, await open(server.url('d'), { skip }, context))).toEqual([
        'insert t 3,c',
      ]);
    });

    test('so does one that a trigger may have carried to a captured table, unless its own is vouched for', async () => {
      await server.query(`CREATE TABLE near (n INT); CREATE TABLE aside.far (n INT);
        CREATE DATABASE percona; CREATE TABLE percona.checksums (n INT);
        CREATE TRIGGER near AFTER INSERT ON near FOR EACH ROW INSERT INTO d.t VALUES (NEW.n, 'near');
        CREATE TRIGGER aside.far AFTER INSERT ON aside.far FOR EACH ROW INSERT INTO d.t VALUES (NEW.n, 'far');
        CREATE TRIGGER aside.gone AFTER DELETE ON aside.far FOR EACH ROW DELETE FROM d.t`);
      const after = async (sql: string, options: BinlogOptions = {}) => {
        const narrow = await open(server.url('d'), { tables: ['t'], ...options }, context);
        const from = await narrow.start();
        await inSession(`SET binlog_format = 'STATEMENT'; ${sql}`);
        return briefly(from, narrow);
      };
      const stopsAt = (table: string, read: Promise<unknown>) =>
        expect(read).rejects.toThrow(`${table} was logged as text, and a trigger`);
      await stopsAt('d.near', after('INSERT INTO near VALUES (1)', { exclude: ['near'] }));
      await stopsAt('aside.far', after('INSERT INTO aside.far VALUES (2)'));
      await stopsAt('aside.far', after('INSERT INTO aside.far SELECT MAX(n) + 2 FROM d.near'));
      await stopsAt('aside.far', after('DELETE FROM `aside`.`far`'));
      expect(await after('DELETE FROM near', { withoutTriggers: ['near'] })).toEqual([]);
      const usual =
        'REPLACE INTO percona.checksums SELECT COUNT(*) FROM d.t; DELETE FROM mysql.servers; DROP DATABASE percona';
      expect(await after(usual)).toEqual([]);
      const apart = after('UPDATE aside.numbers SET n = 0 WHERE n = 0');
      if (kind === 'mariadb') await stopsAt('aside.numbers', apart);
      else expect(await apart).toEqual([]);
    });

    test.skipIf(gtid)('so does a table that is filled by the statement that creates it', async () => {
      await inSession("SET binlog_format = 'STATEMENT'; CREATE TABLE s (n INT) SELECT n FROM aside.numbers");
      expect(await failure(briefly())).toMatchObject({ kind: 'fatal', message: expect.stringContaining('d.s') });
    });

    test('cascades mark what they may have reached, or come as rows where the server logs them', async () => {
      await server.query(`CREATE TABLE parent (id INT PRIMARY KEY, note INT);
        CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (ID) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE leaf (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES child (id) ON DELETE SET NULL);
        INSERT INTO parent VALUES (1, 0), (2, 0), (3, 0); INSERT INTO child VALUES (10, 1), (20, 2); INSERT INTO leaf VALUES (100, 10)`);
      const from = await source.start();
      await inSession(`UPDATE parent SET note = 1 WHERE id = 1; UPDATE parent SET id = 22 WHERE id = 2;
        DELETE FROM parent WHERE id = 1; SET foreign_key_checks = 0; DELETE FROM parent WHERE id = 3`);
      const { changes } = await catchUp(source, from);
      const own = changes.filter((change) => change.table.name === 'parent');
      const others = changes.filter((change) => !own.includes(change)).map(brief);
      const logged = kind === 'mysql-9';
      expect(own.map(({ origin }) => origin.cascades)).toEqual([false, !logged, !logged, false]);
      expect(logged ? others.toSorted() : others).toEqual(
        logged
          ? ['delete child 10,1', 'update child 20,2 > 20,22', 'update leaf 100,10 > 100,null']
          : ['stale child cascade', 'stale child cascade', 'stale leaf cascade'],
      );
      expect(await briefly(from, await open(server.url('d'), { exclude: ['parent'] }, context))).toEqual(others);
      const leafOnly = await open(server.url('d'), {}, { ...context, wants: ({ name }) => name === 'leaf' });
      expect(await briefly(from, leafOnly)).toEqual(others.filter((line) => line.includes('leaf')));
      expect(context.skippedTables).toContain('parent');
    });

    test("DDL that the server wrote is UTF-8, whatever the client's character set", async () => {
      await server.query("ALTER TABLE t CHANGE v `é` TEXT; INSERT INTO t VALUES (1, 'a')");
      const from = await source.start();
      await server.script('SET NAMES latin1; CREATE TABLE s AS SELECT * FROM t', 'd');
      expect((await catchUp(source, from)).changes).toMatchObject([{ op: 'ddl' }, { after: { id: 1, é: 'a' } }]);
    });

    test('a shadow table that is swapped in brings its own columns', async () => {
      const narrow = await open(server.url('d'), { tables: ['t'] }, context);
      await server.query(`CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD n INT FIRST; INSERT INTO _t_gho VALUES (5, 1, 'a');
        RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del; UPDATE t SET n = 6`);
      const { changes, batches } = await catchUp(narrow, start);
      expect(changes.map(brief)).toEqual(['ddl t', 'ddl t', 'stale t rows', 'update t 5,1,a > 6,1,a']);
      expect(changes.slice(0, 2)).toEqual(
        expect.arrayContaining([expect.objectContaining({ next: null }), expect.objectContaining({ previous: null })]),
      );
      expect(batches.some((batch) => batch.changes.length === 3)).toBe(true);
    });

    test('starts from coordinates, GTIDs or a time', async () => {
      await server.query("INSERT INTO t VALUES (1, 'a')");
      const { position } = await catchUp(source, start);
      await server.query(
        "SELECT SLEEP(1); INSERT INTO t VALUES (2, 'b'); FLUSH BINARY LOGS; TRUNCATE t; INSERT INTO t VALUES (3, 'c')",
      );
      const expected = await catchUp(source, position);
      const { origin } = expected.changes[0];
      const { gtids } = position.restart as { gtids: string | null };
      expect(gtids !== null).toBe(gtid);
      for (const from of [origin.position, new Date(origin.timeMs), ...(gtids ? [gtids] : [])]) {
        const read = await readAll(server.url('d'), { from });
        expect(read.changes.map(exact)).toEqual(expected.changes.map(exact));
        expect(read.position.restart).toEqual(expected.position.restart);
      }
      const end = expected.position.restart as { file: string; offset: number; gtids: string | null };
      for (const from of ['2101-01-01', `${end.file}:${end.offset}`, ...(end.gtids ? [end.gtids] : [])]) {
        expect(await readAll(server.url('d'), { from })).toMatchObject({ changes: [], position: { restart: end } });
      }
      const inside = origin.position.replace(/\d+$/, (offset) => String(Number(offset) + 90));
      expect((await failure(readAll(server.url('d'), { from: inside }))).remedy).toContain(
        `Start from ${origin.position},`,
      );
      expect((await failure(readAll(server.url('d'), { from: 'binlog.000999:4' }))).message).toContain(
        'has no binlog.000999:4',
      );
    });

    test('from the earliest place, the log itself tells the columns', async () => {
      await server.query(`CREATE DATABASE e; CREATE TABLE IF NOT EXISTS e.x (a INT, b INT); INSERT INTO e.x VALUES (1, 2);
        ALTER TABLE e.x MODIFY b INT FIRST; INSERT INTO e.x VALUES (3, 4)`);
      // Earlier tests logged statements, and MariaDB doesn't tell which databases those opened.
      const withoutTriggers = kind === 'mariadb' ? ['d.*', 'aside.*'] : [];
      const { changes } = await readAll(server.url('e'), { from: 'earliest', withoutTriggers });
      expect(changes).toMatchObject([
        { op: 'ddl' },
        { after: { a: 1, b: 2 } },
        { op: 'ddl' },
        { after: { a: 4, b: 3 } },
      ]);
    });

    test('in the past, the live schema serves only tables with no DDL ahead', async () => {
      await server.query('CREATE TABLE s (a INT, b INT)');
      const { file, offset } = (await source.start()).restart as { file: string; offset: number };
      await server.query(`CREATE TABLE IF NOT EXISTS t (other INT); INSERT INTO t VALUES (1, 'a'); INSERT INTO s VALUES (1, 2);
        ALTER TABLE s MODIFY b INT FIRST`);
      const from = `${file}:${offset}`;
      expect((await failure(readAll(server.url('d'), { from }))).message).toMatch(
        /columns of d\.s are not known: DDL changed it/,
      );
      expect((await readAll(server.url('d'), { from, exclude: ['s'] })).changes).toMatchObject([
        { after: { id: 1, v: 'a' } },
      ]);
      // So it is for a position whose schema version was lost.
      expect(await briefly(start, await open(server.url('d')))).toEqual(await briefly());
    });

    test("in the past, a database's character set is not taken from a later ALTER", async () => {
      const { file, offset } = start.restart as { file: string; offset: number };
      await server.query(
        `CREATE TABLE s (v VARCHAR(9)); INSERT INTO s VALUES ('é'); ALTER DATABASE d CHARACTER SET koi8r`,
      );
      const { message } = await failure(readAll(server.url('d'), { from: `${file}:${offset}` }));
      expect(message).toMatch(/columns of d\.s are not known.*default of the database at that time/);
    });

    test.skipIf(kind === 'mysql-5.7')('table maps with names need no history', async () => {
      const { file, offset } = start.restart as { file: string; offset: number };
      await server.query(`SET GLOBAL binlog_row_metadata = 'FULL'; INSERT INTO t VALUES (1, 'a');
        ALTER TABLE t CHANGE v w TEXT; INSERT INTO t VALUES (2, 'b')`);
      const read = readAll(server.url('d'), { from: `${file}:${offset}` });
      const { changes } = await read.finally(() => server.query('SET GLOBAL binlog_row_metadata = DEFAULT'));
      expect(changes).toMatchObject([{ after: { v: 'a' } }, { op: 'ddl' }, { after: { w: 'b' } }]);
    });

    test('DDL that was not logged is caught by the table map', async () => {
      await inSession(
        "SET sql_log_bin = 0; ALTER TABLE t ADD n INT; SET sql_log_bin = 1; INSERT INTO t VALUES (1, 'a', 2)",
      );
      expect(await failure(briefly())).toMatchObject({ kind: 'fatal', message: expect.stringContaining('d.t') });
    });

    test('the schema at the start is right while DDL runs', async () => {
      await server.query('CREATE TABLE s (a INT, b INT)');
      let running = true;
      // A start needs a gap between two statements, so the gaps grow until it has found one.
      let pause = 0.02;
      const migrating = (async () => {
        for (let round = 0; running; round++, pause *= 1.2) {
          await server.query(
            `ALTER TABLE s MODIFY ${round % 2 ? 'a' : 'b'} INT FIRST; INSERT INTO s (a, b) VALUES (1, 2); DO SLEEP(${pause})`,
          );
        }
      })();
      const starts: Position[] = [];
      try {
        for (; starts.length < 12; pause = 0.02) starts.push(await source.start());
      } finally {
        running = false;
        await migrating;
      }
      await server.query('INSERT INTO s (a, b) VALUES (1, 2)');
      for (const from of starts) {
        const inserts = (await catchUp(source, from)).changes.filter((change) => change.op === 'insert');
        expect(inserts.map((change) => change.after)).toEqual([
          { a: 1, b: 2 },
          ...inserts.slice(1).map(() => ({ a: 1, b: 2 })),
        ]);
      }
    });

    test.skipIf(kind !== 'mysql-8.4')(
      'a long schema history is folded, and every position keeps its schema',
      async () => {
        for (let round = 0; round < 210; round++) await server.query(`ALTER TABLE t ALTER id SET DEFAULT ${round}`);
        const { batches, position } = await catchUp(source, start);
        expect((await context.schemas.load(position.schema)).length).toBeLessThan(20);
        const defaults = [];
        for (const { changes, position } of batches) {
          if (changes.length > 0) defaults.push(Number((await source.tablesAt(position))[0].columns[0].default.value));
        }
        expect(defaults).toEqual(Array.from({ length: 210 }, (_, round) => round));
      },
    );

    test.skipIf(!modernMysql)('an event that exactly fills a packet', async () => {
      await server.query("ALTER TABLE t MODIFY v LONGBLOB; INSERT INTO t VALUES (0, '')");
      const [{ File }] = await server.query(kind === 'mysql-8.0' ? 'SHOW MASTER STATUS' : 'SHOW BINARY LOG STATUS');
      const empty = (await server.query('SHOW BINLOG EVENTS IN ?', [File])).at(-2);
      const size = 0xffffff - 1 - (empty.End_log_pos - empty.Pos);
      await server.query(`INSERT INTO t VALUES (1, REPEAT('a', ${size})); INSERT INTO t VALUES (2, 'b')`);
      const inserts = (await catchUp(source, start)).changes.filter((change) => change.op === 'insert');
      expect(inserts.map(({ after }) => (after.v as Uint8Array).length)).toEqual([0, size, 1]);
    });

    test.skipIf(kind !== 'mariadb')("MariaDB's sequences and two-phase ALTER", async () => {
      await inSession(`CREATE SEQUENCE q; INSERT INTO t VALUES (NEXTVAL(q), 'a'); SET binlog_alter_two_phase = ON;
        ALTER TABLE t ADD n INT; INSERT INTO t VALUES (2, 'b', 3)`);
      expect(await briefly()).toEqual(['insert t 1,a', 'ddl t', 'insert t 2,b,3']);
    });
  });
}
