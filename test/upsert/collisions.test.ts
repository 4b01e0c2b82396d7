import { beforeAll, describe, expect, test } from 'vitest';
import type { Target } from '../../src/core/target.js';
import { binlog } from '../../src/sources/mysql/source.js';
import { type UpsertOptions, upsert } from '../../src/targets/upsert/upsert.js';
import { has } from '../support/installs.js';
import { range } from '../support/lists.js';
import { MysqlServer } from '../support/mysql-server.js';
import { Random } from '../support/random.js';
import { pipelineOf } from '../support/running.js';

const BY_EMAIL = { table: 'contacts', key: ['email'], columns: ['email', 'name'] };
const BY_ID = { table: 'contacts', columns: { email: 'id', name: 'name' } };
const TEAMS = `CREATE TABLE teams (name VARCHAR(9) PRIMARY KEY); INSERT INTO teams VALUES ('a'), ('b');
  INSERT INTO users VALUES (1, 'x', 'a'), (2, 'y', 'b')`;
const CASCADE = 'ALTER TABLE users ADD CONSTRAINT team FOREIGN KEY (name) REFERENCES teams (name) ON DELETE CASCADE';

describe.skipIf(!has('mysql-8.4'))('in a stream, with a key of its own', () => {
  let server: MysqlServer;
  beforeAll(async () => {
    server = await MysqlServer.start('mysql-8.4');
    return () => server.stop();
  });

  const lines = async (sql: string) => (await server.query(sql)).map((row) => Object.values(row).join(' ').trim());

  /** Gives the function that runs SQL and catches up, and resolves with the target's rows and dead letters. */
  async function setUp(options: UpsertOptions, emailType = 'VARCHAR(9)', losesPositions = false) {
    await server.query(`DROP DATABASE IF EXISTS app; DROP DATABASE IF EXISTS crm; CREATE DATABASE app; CREATE DATABASE crm;
      USE app; SET binlog_row_image = FULL; CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(9), name VARCHAR(9));
      CREATE TABLE crm.contacts (email ${emailType} PRIMARY KEY, name VARCHAR(9), note VARCHAR(9))`);
    const { run, state } = await pipelineOf(binlog(server.url('app')));
    const crash = async (target: Target) => {
      const address = { pipeline: 'p', target: 't' };
      const text = await state.loadCheckpoint(address);
      await run(target);
      if (text)
        await state.saveProgress([{ ...address, checkpoint: { text, schema: JSON.parse(text).position.schema } }]);
    };
    return async (sql: string, now = options, url = server.rootUrl('crm')) => {
      await server.query(sql);
      if (losesPositions) await crash(upsert(url, now));
      const { deadLetters } = await run(upsert(url, now));
      return [await lines('SELECT * FROM crm.contacts ORDER BY 1'), deadLetters];
    };
  }

  test("of two rows with one key, the later waits as a dead letter, and neither's delete takes the row from the other", async () => {
    const after = await setUp(BY_EMAIL);
    expect(await after("INSERT INTO users VALUES (1, 'x', 'a'), (2, 'x', 'b'), (3, 'x', 'c')")).toEqual([['x a'], 2]);
    expect(await after("UPDATE crm.contacts SET note = 'own'; DELETE FROM users WHERE id = 3")).toEqual([
      ['x a own'],
      1,
    ]);
    expect(await after('DELETE FROM users WHERE id = 1')).toEqual([['x b own'], 0]);
    expect(await after("INSERT INTO users VALUES (4, 'y', 'd')")).toEqual([['x b own', 'y d'], 0]);
    expect(await after("UPDATE users SET email = IF(email = 'x', 'y', 'x')")).toEqual([['x d own', 'y b'], 0]);
    expect(await after("TRUNCATE users; INSERT INTO users VALUES (2, 'x', 'e')")).toEqual([['x e own', 'y b'], 0]);
  });

  test('also when only the target takes them for one', async () => {
    const after = await setUp(BY_EMAIL, 'INT');
    expect(await after("INSERT INTO users VALUES (1, '7', 'a'), (2, '007', 'b')")).toEqual([['7 a'], 1]);
    expect(await after('DELETE FROM users WHERE id = 1')).toEqual([['7 b'], 0]);
  });

  test('without a key in the source, the later is written, and the row stays while either is there', async () => {
    const after = await setUp(BY_EMAIL);
    await after(
      "ALTER TABLE users DROP PRIMARY KEY; INSERT INTO users VALUES (1, 'x', 'a'), (1, 'x', 'a'), (2, 'x', 'b')",
    );
    expect(await after("UPDATE users SET email = 'y' WHERE id = 2; DELETE FROM users WHERE id = 1 LIMIT 1")).toEqual([
      ['x a', 'y b'],
      0,
    ]);
    expect(await after('DELETE FROM users WHERE id = 1')).toEqual([['y b'], 0]);
  });

  test('also when they are in two tables, of which one came later', async () => {
    const after = await setUp({ tables: { 'users*': BY_ID } });
    await after("INSERT INTO users VALUES (1, '', 'a')");
    await after('CREATE TABLE users_2 LIKE users');
    expect(await after("INSERT INTO users_2 VALUES (1, '', 'b')")).toEqual([['1 a'], 1]);
    expect(await after('DELETE FROM users')).toEqual([['1 b'], 0]);
  });

  test("rows that a cascade takes are deleted, and the owner's own are not", async () => {
    const after = await setUp({ tables: { users: BY_ID } });
    await after(`${TEAMS}; INSERT INTO crm.contacts VALUES (3, 'a', 'own')`);
    await after(CASCADE);
    expect(await after("DELETE FROM teams WHERE name = 'a'")).toEqual([['2 b', '3 a own'], 0]);
  });

  test('so is one whose source key another row takes before the sweep', async () => {
    const after = await setUp({ tables: { users: BY_EMAIL } });
    await after(`ALTER TABLE users ADD boss INT, ADD FOREIGN KEY (boss) REFERENCES users (id) ON DELETE CASCADE;
      INSERT INTO users VALUES (1, 'x', 'a', NULL), (2, 'y', 'b', 1), (3, 'z', 'c', NULL)`);
    expect(await after('DELETE FROM users WHERE id = 1; UPDATE users SET id = 2')).toEqual([['z c'], 0]);
  });

  test.each([
    ['the source', BY_ID, '2'],
    ['its own', BY_EMAIL, 'y'],
  ])("a wider type of the source's key deletes no row, with a key of %s", async (_, users, key) => {
    const after = await setUp({ tables: { users } });
    await after(`${TEAMS}; ${CASCADE}`);
    await after("UPDATE crm.contacts SET note = 'own'; ALTER TABLE users MODIFY id BIGINT");
    expect(await after("DELETE FROM teams WHERE name = 'a'")).toEqual([[`${key} b own`], 0]);
  });

  test.each(['TRUNCATE users', 'RENAME TABLE users TO old; CREATE TABLE users LIKE old'])(
    'no later sweep takes the rows that %s left',
    async (emptying) => {
      const after = await setUp({ tables: { users: BY_ID } });
      await after(`${TEAMS}; ${CASCADE}`);
      await after(`INSERT INTO users VALUES (3, 'z', 'a'); ${emptying}`);
      const cascade = `${CASCADE.replace('CONSTRAINT team ', '')}; DELETE FROM teams WHERE name = 'b'`;
      expect(await after(cascade)).toEqual([['1 a', '2 b', '3 a'], 0]);
    },
  );

  test("a key that was deleted while its table had no cascade is the owner's again", async () => {
    const after = await setUp({ tables: { users: BY_ID } });
    await after(`${TEAMS}; ${CASCADE}`);
    await after('ALTER TABLE users DROP FOREIGN KEY team');
    await after('DELETE FROM users WHERE id = 1');
    expect(await after(`INSERT INTO crm.contacts VALUES (1, 'a', 'own'); ${CASCADE}`)).toEqual([['1 a own', '2 b'], 0]);
  });

  test.each([
    ['the source', BY_ID, ['1 z own', '2 b', 'x z own', 'y z own']],
    ['its own', BY_EMAIL, ['1 z own', 'w b', 'x z own', 'y z own']],
  ])('what it wrote on one server takes no row from another, with a key of %s', async (_, users, expected) => {
    const after = await setUp({ tables: { users } });
    await after(`${TEAMS}; ${CASCADE}`);
    // The source changes unlogged, as across a reset.
    const moves = `SET sql_log_bin = 0; DELETE FROM users WHERE id = 1; UPDATE users SET email = 'w'; SET sql_log_bin = 1;
      TRUNCATE crm.contacts; INSERT INTO crm.contacts VALUES (1, 'z', 'own'), ('x', 'z', 'own'), ('y', 'z', 'own')`;
    const elsewhere = server.rootUrl('crm').replace('127.0.0.1', 'localhost');
    expect(await after(moves, undefined, elsewhere)).toEqual([expected, 0]);
  });

  test('no row is written again for another user, or for options that have no bearing on it', async () => {
    const after = await setUp({ tables: { users: BY_ID } });
    await after(
      "INSERT INTO users VALUES (1, 'x', 'a'); CREATE TABLE leads LIKE users; CREATE TABLE crm.leads LIKE users",
    );
    await after(
      "UPDATE crm.contacts SET name = 'edited'; CREATE USER next IDENTIFIED BY 'p'; GRANT ALL ON crm.* TO next",
    );
    const users = { deletes: false, columns: { name: 'name', email: 'id' }, table: 'contacts' };
    const url = server.rootUrl('crm').replace(/\/\/.*@/, '//next:p@');
    expect(await after('DO 0', { tables: { leads: {}, 'app.users': users } }, url)).toEqual([['1 edited'], 0]);
  });

  test('all rows are written again when the options change', async () => {
    const after = await setUp({ ...BY_EMAIL, columns: ['email'] });
    expect(await after("INSERT INTO users VALUES (1, 'x', 'a')")).toEqual([['x'], 0]);
    expect(await after('DO 0', BY_EMAIL)).toEqual([['x a'], 0]);
  });

  test.each([
    ['FULL', 'once'],
    ['MINIMAL', 'once'],
    ['FULL', 'twice'],
  ])('each key has one of its rows after random changes with %s images that come %s', async (image, often) => {
    const random = new Random(5);
    const after = await setUp(BY_EMAIL, undefined, often === 'twice');
    await after(`SET binlog_row_image = ${image}`);
    // A row that was never written, as when the copy has yet to reach it.
    await after('SET sql_log_bin = 0; INSERT INTO users (id) VALUES (9); SET sql_log_bin = 1; DELETE FROM users');
    const [id, email] = [() => random.int(6), () => `'e${random.int(6)}'`];
    const statements = [
      () => `INSERT IGNORE INTO users VALUES (${id()}, ${email()}, ${random.int(1000)})`,
      () => `REPLACE INTO users VALUES (${id()}, ${email()}, ${random.int(1000)})`,
      () => `UPDATE users SET email = ${email()} WHERE id = ${id()}`,
      () => `UPDATE users SET name = ${random.int(1000)} WHERE id = ${id()}`,
      () => `UPDATE IGNORE users SET id = ${id()} WHERE id = ${id()}`,
      () =>
        `SET @id = ${id()}; UPDATE users SET email = NULL WHERE id = @id; UPDATE users SET email = ${email()} WHERE id = @id`,
      () => `DELETE FROM users WHERE id = ${id()}`,
    ];
    const dropTwins = 'DELETE a FROM users a JOIN users b ON a.email = b.email AND a.id < b.id';
    for (const round of range(9)) {
      const sql = range(1 + random.int(12)).map(() => random.pick(statements)());
      if (round % 3 === 2) sql.push(dropTwins);
      const [held, deadLetters] = (await after(sql.join(';'))) as [string[], number];
      const rows = await lines('SELECT email, name FROM users ORDER BY 1');
      const keys = await lines('SELECT DISTINCT email FROM users');
      const missing = keys.filter((key) => !held.some((line) => line.startsWith(key) && rows.includes(line)));
      expect([missing, deadLetters], `${sql}`).toEqual([[], rows.length - keys.length]);
      if (deadLetters === 0) expect(held, `${sql}`).toEqual(rows);
    }
  });
});
