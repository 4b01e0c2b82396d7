import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { MysqlClient } from '../../src/clients/mysql/client.js';
import { quoteMysqlName } from '../../src/clients/mysql/quote.js';
import { loadCatalog } from '../../src/sources/mysql/ddl/load.js';
import { SQL_MODES } from '../../src/sources/mysql/ddl/session.js';
import { casesFor } from '../support/cases.js';
import { has, MYSQL_KINDS } from '../support/installs.js';
import { MysqlServer } from '../support/mysql-server.js';
import { SCRIPTS } from './scripts.js';
import { catalogView, serverView, sessionOn } from './server-view.js';
import { Follower } from './support.js';

const T = { database: 'shop', name: 't' };

for (const kind of MYSQL_KINDS) {
  describe.skipIf(!has(kind))(`the catalog of ${kind}`, () => {
    let server: MysqlServer;
    let reader: MysqlClient;
    let follower: Follower;
    let earlierLogs: number;
    beforeAll(async () => {
      server = await MysqlServer.start(kind);
      reader = await MysqlClient.connect(server.url());
    });
    afterAll(async () => {
      reader?.destroy();
      await server?.stop();
    });
    beforeEach(async () => {
      await server.query(
        "SET sql_mode = ''; DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; USE shop; FLUSH BINARY LOGS",
      );
      earlierLogs = (await server.query('SHOW BINARY LOGS')).length - 1;
      follower = new Follower(await sessionOn(server, 'shop'));
    });

    async function followLog(encoding: BufferEncoding = 'utf8') {
      for (const { Log_name } of (await server.query('SHOW BINARY LOGS')).slice(earlierLogs)) {
        const events = await server.query('SHOW BINLOG EVENTS IN ?', [Log_name]);
        for (const { Info } of events.filter(({ Event_type }) => Event_type === 'Query')) {
          follower.run(Buffer.from(Info.replace(/^use `shop`; /, '')).toString(encoding));
        }
      }
    }

    async function expectEqualToServer(what: string, catalog = follower.catalog) {
      expect(catalog.unknownTables(), what).toEqual([]);
      const tables = catalog.tables().sort((left, right) => (left.name < right.name ? -1 : 1));
      expect(tables.map(catalogView), what).toEqual(await serverView(server, 'shop'));
    }

    it.each(SCRIPTS.filter(({ on }) => on?.test(kind) ?? true))('follows $name', async ({ modes = [], statements }) => {
      follower.session = { ...follower.session, sqlMode: modes.reduce((bits, mode) => bits | SQL_MODES[mode], 0n) };
      for (const sql of statements) {
        await server.query(`SET sql_mode = '${modes}'`);
        await server.query(sql);
        await server.query("SET sql_mode = ''");
        follower.run(sql);
        await expectEqualToServer(sql);
        await expectEqualToServer(`loaded after ${sql}`, await loadCatalog(reader));
      }
    });

    const cases = casesFor(kind).filter(({ name }) => name !== 'row-over-16mb');
    it.each(cases)('follows what is logged for $name', async ({ name, before, during }) => {
      await server.script(before + during, 'shop');
      await followLog(name === 'ddl-client-charset' ? 'latin1' : 'utf8');
      await expectEqualToServer('followed');
      await expectEqualToServer('loaded', await loadCatalog(reader));
    });

    it('loads labels and defaults that the server shows as question marks', async () => {
      await server.query(`CREATE TABLE t (e ENUM('😀', 'why?', '🦉') NOT NULL DEFAULT '🦉', s SET('a', '😀', '🦉'),
        v VARCHAR(9) DEFAULT 'hi 😀?', b VARBINARY(2) DEFAULT 0xFF00, plain ENUM('?') CHARSET latin1) COLLATE utf8mb4_bin;
        INSERT INTO t (e, s) VALUES (1, 7), (2, 0), (3, 0)`);
      const columns = (await loadCatalog(reader)).table(T)?.columns;
      expect(columns?.map((column) => [column.labels, column.default?.value])).toEqual([
        [['😀', 'why?', '🦉'], '🦉'],
        [['a', '😀', '🦉'], undefined],
        [undefined, 'hi 😀?'],
        [undefined, 'ff00'],
        [['?'], undefined],
      ]);
    });

    it('reads a label that no row has, or else never guesses it', async () => {
      await server.query(
        `CREATE TABLE t (e ENUM('a', '😀', 'why?'), s SET(${Array.from({ length: 62 }, (_, at) => `'${at}'`)}, 'b?', '🦉') NOT NULL) CHARSET utf8mb4; CREATE TABLE other (id INT)`,
      );
      if (kind === 'mariadb') {
        expect((await loadCatalog(reader)).whyUnknown(T)).toMatch(/label 63 of "s".*store the label in one row/);
        await server.query("INSERT INTO t (s) VALUES ('b?,🦉')");
      }
      const catalog = await loadCatalog(reader);
      const lastLabels = catalog.table(T)?.columns.flatMap(({ labels }) => labels?.slice(-2));
      if (kind !== 'mysql-5.7') expect(lastLabels).toEqual(['😀', 'why?', 'b?', '🦉']);
      else expect(catalog.whyUnknown(T)).toMatch(/label 2 of "e".*store the label in one row/);
      expect(catalog.table({ ...T, name: 'other' })).toBeDefined();
    });

    it('does not trust the question marks in a CREATE TABLE that the server wrote', async () => {
      await server.query(
        "CREATE TABLE u (e ENUM('😀')) CHARSET utf8mb4; CREATE TABLE t ENGINE = InnoDB AS SELECT * FROM u",
      );
      await followLog();
      expect(follower.catalog.whyUnknown(T)).toMatch(/may stand for an emoji/);
    });

    it('lists the tables that it was told not to read, and views', async () => {
      await server.query('CREATE TABLE t (id INT); CREATE TABLE u (id INT); CREATE VIEW v AS SELECT 1');
      const catalog = await loadCatalog(reader, { only: ({ name }) => name === 'u' });
      expect(catalog.tables().map(({ name }) => name)).toEqual(['u']);
      expect(catalog.whyUnknown(T)).toMatch(/not captured/);
      expect(catalog.isRowless({ ...T, name: 'v' })).toBe(true);
    });

    it('reads shards once, and keeps apart what only looks alike', async () => {
      await server.query(`CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(40) DEFAULT ' AUTO_INCREMENT=1');
        CREATE TABLE u LIKE t; INSERT INTO u (id) VALUES (70);
        CREATE TABLE v (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(40) DEFAULT ' AUTO_INCREMENT=2');
        CREATE TABLE w (e ENUM('😀')) CHARSET utf8mb4; INSERT INTO w VALUES (1);
        CREATE TABLE x (e ENUM('🦉')) CHARSET utf8mb4; INSERT INTO x VALUES (1)`);
      const [t, u, v, w, x] = (await loadCatalog(reader)).tables();
      expect([u.name, u.columns === t.columns, v.indexes === t.indexes]).toEqual(['u', true, true]);
      expect([t, v].map(({ columns }) => columns[1].default?.value.at(-1))).toEqual(['1', '2']);
      expect([w, x].map(({ columns }) => columns[0].labels)).toEqual([['😀'], ['🦉']]);
    });

    it('gives each table its own shape when several are read at once, whatever their names and grants', async () => {
      const names = ['a;b', 'c`;DROP TABLE t;--', "q'?", 'x\\', ':n /*'];
      await server.query("CREATE USER narrow IDENTIFIED BY 'narrow'");
      for (const [at, name] of names.entries()) {
        const table = quoteMysqlName(name);
        await server.query(`CREATE TABLE ${table} (c${at} INT PRIMARY KEY); GRANT SELECT ON ${table} TO narrow`);
      }
      const url = Object.assign(new URL(server.url()), { username: 'narrow', password: 'narrow' }).href;
      const load = async () => {
        const client = await MysqlClient.connect(url, { multipleStatements: true });
        const catalog = await loadCatalog(client).finally(() => client.destroy());
        expect(names.map((name) => catalog.table({ ...T, name })?.key)).toEqual(names.map((_, at) => [`c${at}`]));
        return catalog.unknownTables().map(({ table }) => table);
      };
      expect(await load()).toEqual([]);
      await server.query('CREATE TABLE t (id INT, secret INT); GRANT SELECT (id) ON t TO narrow');
      expect(await load()).toEqual([T]);
    });

    it('follows the index of a foreign key that was there before loading', async () => {
      await server.query(
        'CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE t (p INT, n INT, FOREIGN KEY (p) REFERENCES p (id))',
      );
      follower.catalog = await loadCatalog(reader);
      const sql = 'ALTER TABLE t ADD UNIQUE (p, n)';
      await server.query(sql);
      follower.run(sql);
      await expectEqualToServer(sql);
    });

    it.runIf(/-[89]/.test(kind))('loads a generated primary key that the server is set to hide', async () => {
      await server.query(`SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (v INT);
        SET sql_generate_invisible_primary_key = OFF`);
      await reader.query('SET show_gipk_in_create_table_and_information_schema = OFF');
      expect((await loadCatalog(reader)).table(T)?.key).toEqual(['my_row_id']);
    });
  });
}
