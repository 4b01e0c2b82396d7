import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import type { Batch, OpenSource, Position } from '../../src/core/source.js';
import { binlog } from '../../src/sources/mysql/source.js';
import { has, MYSQL_KINDS } from '../support/installs.js';
import { MysqlServer } from '../support/mysql-server.js';
import { until } from '../support/processes.js';
import { FaultyProxy } from '../support/proxy.js';
import { brief, catchUp, closeSources, exact, failure, open, testContext } from './support.js';

/** Reads in the background. `ended` gives the error, if there was one. */
function follow(source: OpenSource, from: Position) {
  const controller = new AbortController();
  const batches: Batch[] = [];
  const reading = async () => {
    for await (const batch of source.read(from, { signal: controller.signal })) batches.push(batch);
  };
  const ended = reading().catch((error) => error);
  const changes = () => batches.flatMap((batch) => batch.changes.map(brief));
  return { batches, changes, ended, begun: until(() => batches.length > 0), stop: () => controller.abort() };
}

async function startProxy(server: MysqlServer) {
  const proxy = await FaultyProxy.start(server.port);
  onTestFinished(() => proxy.stop());
  return Object.assign(proxy, { url: proxy.route(server.url('d')) });
}

for (const kind of MYSQL_KINDS) {
  describe.skipIf(!has(kind))(kind, () => {
    let server: MysqlServer;
    let source: OpenSource;
    let start: Position;
    let context: ReturnType<typeof testContext>;
    const renamed = kind === 'mysql-8.4' || kind === 'mysql-9';
    const resetLog = renamed ? 'RESET BINARY LOGS AND GTIDS' : 'RESET MASTER';
    const withoutGtids = (position: Position) => ({
      ...position,
      restart: { ...(position.restart as object), gtids: null },
    });
    const dumpThreads = async () => (await server.query('SHOW PROCESSLIST')).filter((row) => /Dump/.test(row.Command));
    async function purge() {
      await server.query('FLUSH BINARY LOGS');
      await until(async () => {
        await server.query('PURGE BINARY LOGS TO ?', [(await server.query('SHOW BINARY LOGS')).at(-1).Log_name]);
        return (await server.query('SHOW BINARY LOGS')).length === 1;
      });
    }

    beforeAll(async () => {
      server = await MysqlServer.start(kind, { gtid: true });
    });
    beforeEach(async () => {
      await server.query(`DROP DATABASE IF EXISTS d; ${resetLog}; CREATE DATABASE d; USE d;
        CREATE TABLE t (id INT PRIMARY KEY, v TEXT); CREATE TABLE quiet (id INT)`);
      context = testContext();
      source = await open(server.url('d'), { exclude: ['quiet'] }, context);
      start = await source.start();
    });
    afterEach(closeSources);
    afterAll(() => server.stop());

    test('the position follows uncaptured writes and rotations, and a stop leaves no dump thread', async () => {
      const reader = follow(source, start);
      await reader.begun;
      expect(reader.batches[0].position).toEqual(start);
      for (const sql of ['INSERT INTO quiet VALUES (1)', 'FLUSH BINARY LOGS', "INSERT INTO t VALUES (1, 'a')"]) {
        await server.query(sql);
        const head = await source.head();
        await until(() => reader.batches.at(-1).version >= head);
      }
      expect(reader.changes()).toEqual(['insert t 1,a']);
      expect(Math.abs(reader.batches.flatMap((batch) => batch.changes)[0].origin.timeMs - Date.now())).toBeLessThan(
        60_000,
      );
      reader.stop();
      expect(await reader.ended).toBeUndefined();
      await until(async () => (await dumpThreads()).length === 0);
    });

    test.each(['KILL QUERY', 'KILL'])('%s on the dump thread is an outage, not the end of the log', async (kill) => {
      await until(async () => (await dumpThreads()).length === 0);
      const reader = follow(source, start);
      await reader.begun;
      await server.query(`${kill} ${(await dumpThreads())[0].Id}`);
      expect(await reader.ended).toMatchObject({ kind: 'unreachable' });
    });

    test('reads that run at once have their own ids, and a clash with a stranger is named', async () => {
      const numbered = await open(server.url('d'), { serverId: 700 }, context);
      const readers = [follow(numbered, start), follow(numbered, start), follow(source, start), follow(source, start)];
      await Promise.all(readers.map((reader) => reader.begun));
      await server.query("INSERT INTO t VALUES (1, 'a')");
      await until(() => readers.every((reader) => reader.changes().length === 1));
      follow(await open(server.url('d'), { serverId: 700 }, context), start);
      expect(await readers[0].ended).toMatchObject({
        kind: 'fatal',
        message: expect.stringContaining("uses this source's server id"),
      });
    });

    test('a change that came while the consumer was busy waits for no heartbeat', async () => {
      const patient = await open(server.url('d'), { heartbeatMs: 3_600_000 }, context);
      await server.query('INSERT INTO t (id) VALUES (1)');
      const ids: unknown[] = [];
      for await (const { changes } of patient.read(start, { signal: new AbortController().signal })) {
        ids.push(...changes.map((change) => change.op === 'insert' && change.after.id));
        if (ids.length > 1) break;
        if (changes.length > 0) await server.query('INSERT INTO t (id) VALUES (2); DO SLEEP(0.1)');
      }
      expect(ids).toEqual([1, 2]);
    });

    test('heartbeats keep an idle read alive, and a half-open connection ends it', async () => {
      const proxy = await startProxy(server);
      const watchful = await open(proxy.url, { heartbeatMs: 150 }, context);
      // A busy machine may silence the server for that long, but without heartbeats no read would last.
      const reader = await until(async () => {
        const idle = follow(watchful, start);
        return Promise.race([idle.ended.then(() => null), idle.begun.then(() => sleep(1200, idle))]);
      }, 'a read to outlast its limit on silence');
      proxy.stall();
      expect(await reader.ended).toMatchObject({
        kind: 'unreachable',
        message: expect.stringContaining('sent nothing'),
      });
    });

    test.skipIf(kind !== 'mysql-8.4')('a consumer may pause for longer than net_write_timeout', async () => {
      await server.query('SET GLOBAL net_write_timeout = 1; ALTER TABLE t MODIFY v LONGTEXT');
      for (let id = 0; id < 30; id++) await server.query(`INSERT INTO t VALUES (${id}, REPEAT('x', 1000000))`);
      const impatient = await open(server.url('d'), { heartbeatMs: 300 }, context);
      let count = 0;
      for await (const { changes } of impatient.read(start, { signal: new AbortController().signal })) {
        if (count === 0 && changes.length > 0) await sleep(3000);
        count += changes.filter(({ op }) => op === 'insert').length;
        if (count === 30) break;
      }
      await server.query('SET GLOBAL net_write_timeout = DEFAULT');
      expect(count).toBe(30);
    });

    test('a restart of the server is an outage, and reading goes on after it', async () => {
      await server.query('CREATE TABLE mem (id INT) ENGINE=MEMORY');
      const reader = follow(source, await source.start());
      await server.query("INSERT INTO t VALUES (1, 'a')");
      await until(() => reader.changes().length === 1);
      await server.halt(kind === 'mariadb' ? 'SIGTERM' : 'SIGKILL');
      expect(await reader.ended).toMatchObject({ kind: 'unreachable' });
      expect(await failure(source.head())).toMatchObject({ kind: 'unreachable' });
      await server.boot();
      await server.query("INSERT INTO d.t VALUES (2, 'b'); SELECT * FROM d.mem");
      const { changes } = await catchUp(source, reader.batches.at(-1).position);
      expect(changes.map(brief).sort()).toEqual(['insert t 2,b', 'truncate mem']);
    });

    test('a purged position stops, unless GTIDs show that nothing was missed', async () => {
      await server.query("INSERT INTO t VALUES (1, 'a')");
      const { position } = await catchUp(source, start);
      await purge();
      await server.query("INSERT INTO t VALUES (2, 'b')");
      expect((await catchUp(source, position)).changes.map(brief)).toEqual(['insert t 2,b']);
      for (const lost of [start, withoutGtids(position)]) {
        expect(await failure(catchUp(source, lost))).toMatchObject({
          kind: 'fatal',
          remedy: expect.stringContaining('rowcast reset'),
        });
      }
      expect((await failure((await open(server.url('d'), { from: '2001-01-01' })).start())).message).toContain(
        'purged',
      );
    });

    test('the tables of now are those of the start until DDL comes, and a refused one spoils no other', async () => {
      const names = async (of = source) => (await of.tablesNow()).map(({ name }) => name);
      await server.query("INSERT INTO t VALUES (1, 'a')");
      expect(await names()).toEqual(['t']);
      await source.start();
      await server.query('CREATE TABLE later (n INT)');
      expect(await names()).toEqual(['later', 't']);
      await server.query(`SET sql_log_bin = 0; CREATE USER narrow; GRANT SELECT ON d.t TO narrow;
        GRANT SELECT (n) ON d.later TO narrow; GRANT REPLICATION CLIENT ON *.* TO narrow; SET sql_log_bin = 1`);
      expect(await names(await open(server.rootUrl('d').replace('root', 'narrow')))).toEqual(['t']);
    });

    test('a GTID that is given out again after a reset makes a new id', async () => {
      const idAt = async (seconds: number) => {
        await server.query(resetLog);
        const fresh = await open(server.url('d'));
        const from = await fresh.start();
        await server.query(`SET timestamp = ${seconds}; REPLACE INTO quiet VALUES (1); SET timestamp = DEFAULT`);
        return (await catchUp(fresh, from)).changes[0].origin.id.split('@');
      };
      const [first, second] = [await idAt(1_700_000_000), await idAt(1_700_000_001)];
      expect([second[0] === first[0], second[1] === first[1]]).toEqual([true, false]);
    });

    test('a binlog that was reset is noticed, also once it has grown as long again', async () => {
      await server.query(`DO SLEEP(1); ${resetLog}`);
      expect((await failure(catchUp(source, start))).message).toContain('reset');
      await server.query("INSERT INTO t VALUES (1, REPEAT('a', 5000))");
      expect(await failure(catchUp(source, start))).toMatchObject({
        kind: 'fatal',
        remedy: expect.stringContaining('rowcast reset'),
      });
    });

    test('follows a promoted replica by GTID, from inside a transaction, and refuses it by offset', async () => {
      const replica = await MysqlServer.start(kind, { gtid: true, serverId: 2, args: ['--log-slave-updates=ON'] });
      onTestFinished(() => replica.stop());
      const proxy = await startProxy(server);
      const moving = await open(proxy.url, {}, context);
      const rows = Array.from({ length: 600 }, (_, id) => `(${id}, REPEAT('x', 900))`);
      const tag = renamed ? "SET gtid_next = 'AUTOMATIC:blue';" : '';
      await server.query(`${tag} INSERT INTO quiet VALUES (1); SET @none = 0 ${renamed ? ", gtid_next = 'AUTOMATIC'" : ''};
        XA START 'x'; INSERT INTO t VALUES (-1, 'xa'); XA END 'x'; XA PREPARE 'x'`);
      await server.script(`INSERT INTO t VALUES ${rows}; ALTER TABLE quiet ADD n INT`, 'd');
      await server.query("XA COMMIT 'x'");
      const { batches, changes } = await catchUp(moving, start);
      expect(changes).toHaveLength(603);

      proxy.serverPort = replica.port;
      proxy.cut();
      expect(await failure(catchUp(moving, start))).toMatchObject({
        kind: 'unreachable',
        message: expect.stringContaining('lacks transactions'),
      });
      const [word, role] = renamed ? ['SOURCE', 'REPLICA'] : ['MASTER', 'SLAVE'];
      const how = kind === 'mariadb' ? 'MASTER_USE_GTID = slave_pos' : `${word}_AUTO_POSITION = 1`;
      await replica.query(`FLUSH BINARY LOGS; CHANGE ${renamed ? 'REPLICATION SOURCE' : 'MASTER'} TO ${word}_HOST = '127.0.0.1',
        ${word}_PORT = ${server.port}, ${word}_USER = 'root', ${how}; START ${role}`);
      await until(async () => (await replica.query('SELECT 1 FROM d.t WHERE id = -1').catch(() => [])).length > 0);
      await replica.query(`STOP ${role}; INSERT INTO d.t VALUES (-2, 'promoted')`);

      for (const [at, { position, version }] of batches.entries()) {
        const rest = await catchUp(moving, position);
        const withoutTime = (lines: string[]) => lines.map((line) => line.replace(/ \d+/, ''));
        const expected = batches.slice(at + 1).flatMap((batch) => batch.changes.map(exact));
        expect(withoutTime(rest.changes.slice(0, -1).map(exact))).toEqual(withoutTime(expected));
        expect(brief(rest.changes.at(-1))).toBe('insert t -2,promoted');
        expect(rest.changes[0].origin.version > version).toBe(true);
        expect(rest.position).toMatchObject({ restart: { epoch: 1, byGtid: false }, mark: null });
      }
      expect((await failure(catchUp(moving, withoutGtids(start)))).message).toContain('on another server');
    });

    test.skipIf(kind === 'mysql-5.7' || kind === 'mariadb')('reads over verified TLS, and without TLS', async () => {
      await server.query("INSERT INTO t VALUES (1, 'a')");
      for (const query of [`ssl-ca=${join(server.dataFolder, 'ca.pem')}`, 'ssl=disabled']) {
        const other = await open(`${server.url('d')}?${query}`, {}, context);
        expect((await catchUp(other, start)).changes.map(brief)).toEqual(['insert t 1,a']);
      }
    });

    test('reads a log whose checksums come and go', async () => {
      await server.query(`SET GLOBAL binlog_checksum = 'NONE'; INSERT INTO t VALUES (1, 'a');
        SET GLOBAL binlog_checksum = 'CRC32'; INSERT INTO t VALUES (2, 'b')`);
      expect((await catchUp(source, start)).changes.map(brief)).toEqual(['insert t 1,a', 'insert t 2,b']);
    });

    test('misspelt names are pointed out', async () => {
      expect(await failure((await open(server.url('dd'))).start())).toMatchObject({
        kind: 'config',
        remedy: 'Did you mean "d"?',
      });
      expect((await binlog(server.url('dd')).diagnose()).at(-1)).toMatchObject({
        level: 'error',
        message: expect.stringContaining('Did you mean "d"?'),
      });
      await (await open(server.url('d'), { tables: ['d.quite'], exclude: ['qiuet', '*_old'] }, context)).start();
      expect(context.logs).toEqual([
        'No table matches "d.quite" yet. Did you mean "d.quiet"?',
        'No table matches "qiuet" yet. Did you mean "quiet"?',
      ]);
      expect((await binlog(server.url('d'), { exclude: ['t'] }).liveTables()).map(({ name }) => name)).toEqual([
        'quiet',
      ]);
    });

    test('the diagnosis lists what is wrong, and its statements put it right', async () => {
      const url = `mysql://weak:pw@127.0.0.1:${server.port}/d`;
      const wrong = async () => (await binlog(url).diagnose()).filter(({ level }) => level !== 'ok');
      await server.query(`CREATE USER weak@'%' IDENTIFIED BY 'pw'; GRANT INSERT ON d.* TO weak@'%';
        SET GLOBAL binlog_format = 'MIXED', GLOBAL binlog_row_image = 'MINIMAL'`);
      const findings = await wrong();
      expect(findings.map(({ message }) => message)).toEqual([
        'binlog_format is MIXED, not ROW.',
        expect.stringContaining('binlog_row_image is MINIMAL'),
        ...['REPLICATION CLIENT', 'REPLICATION SLAVE', 'SELECT'].map((grant) => `weak@% lacks ${grant}.`),
      ]);
      expect((await failure(open(url))).remedy).toContain("binlog_format = 'ROW'");
      await server.script(findings.map(({ fix }) => fix).join('\n'));
      expect(await wrong()).toEqual([]);
    });
  });
}

test.skipIf(!has('mysql-8.4'))('a server that leaves a captured database out of its binlog is refused', async () => {
  const server = await MysqlServer.start('mysql-8.4', { args: ['--binlog-ignore-db=d'] });
  onTestFinished(() => server.stop());
  await server.query('CREATE DATABASE d; CREATE TABLE d.t (id INT)');
  expect((await failure(open(server.url('d')))).remedy).toContain('remove binlog_ignore_db=d');
});

test.skipIf(!has('mariadb'))('a server with no binlog is refused, and its grants are still checked', async () => {
  const server = await MysqlServer.start('mariadb', { args: ['--skip-log-bin'] });
  onTestFinished(() => server.stop());
  await server.query("CREATE DATABASE d; CREATE TABLE d.t (id INT); REVOKE REPLICATION SLAVE ON *.* FROM cdc@'%'");
  expect((await failure(open(server.url('d')))).remedy).toContain('log_bin');
  const errors = (await binlog(server.url('d')).diagnose()).filter(({ level }) => level === 'error');
  expect(errors.map(({ message }) => message)).toEqual([
    'The server writes no binlog.',
    'cdc@% lacks REPLICATION SLAVE.',
  ]);
});
