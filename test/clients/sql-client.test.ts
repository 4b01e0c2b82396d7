import { mkdtempSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { inTransaction, type SqlClient } from '../../src/clients/sql-client.js';
import { connectSql, sqlDialectOf } from '../../src/clients/sql-url.js';
import { sqlitePath } from '../../src/clients/sqlite/client.js';
import { has } from '../support/installs.js';
import { MysqlServer } from '../support/mysql-server.js';
import { PostgresServer } from '../support/postgres-server.js';
import { freePort } from '../support/processes.js';

const DATABASES = {
  async 'mysql-8.4'() {
    const server = await MysqlServer.start('mysql-8.4', {
      args: ['--sql-mode=NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'],
    });
    await server.query('CREATE DATABASE d CHARSET utf8mb4');
    return { url: server.rootUrl('d'), bytes: 'BLOB', stop: () => server.stop() };
  },
  async postgres() {
    const server = await PostgresServer.start();
    return { url: server.url(), bytes: 'bytea', stop: () => server.stop() };
  },
  async sqlite() {
    const folder = mkdtempSync(join(tmpdir(), 'rowcast-sqlite-'));
    return { url: `sqlite:${folder}/new/d.db`, bytes: 'BLOB', stop: () => rmSync(folder, { recursive: true }) };
  },
};

for (const [kind, start] of Object.entries(DATABASES)) {
  describe.skipIf(kind !== 'sqlite' && !has(kind as 'postgres'))(kind, () => {
    let database: Awaited<ReturnType<typeof start>>;
    let client: SqlClient;
    let table: string;
    const insert = (on: SqlClient, id: bigint, text = '', bytes: Uint8Array | null = null) =>
      on.query(`INSERT INTO ${table} VALUES (${[1, 2, 3].map(on.placeholder)})`, [id, text, bytes]);
    const find = async (id: bigint) =>
      (await client.query(`SELECT * FROM ${table} WHERE id = ${client.placeholder(1)}`, [id])).rows;

    beforeAll(async () => {
      database = await start();
      client = await connectSql(database.url);
      table = client.quoteName('odd?`"name');
      await client.query(`CREATE TABLE ${table} (id BIGINT PRIMARY KEY, t TEXT, b ${database.bytes})`);
    });
    afterAll(async () => {
      client.destroy();
      await database.stop();
    });

    test('parameters and results are exact', async () => {
      const text = "\\' ? $1 🦉";
      expect((await insert(client, 2n ** 53n + 1n, text, new Uint8Array([0, 39, 255]))).affected).toBe(1);
      const [row] = await find(2n ** 53n + 1n);
      expect([String(row.id), row.t, [...new Uint8Array(row.b as Buffer)]]).toEqual([
        '9007199254740993',
        text,
        [0, 39, 255],
      ]);
    });

    test('a refused row is rejected and rolls its transaction back, and bad SQL is fatal', async () => {
      const twice = inTransaction(client, () => insert(client, 1n).then(() => insert(client, 1n)));
      await expect(twice).rejects.toMatchObject({ kind: 'rejected' });
      expect(await find(1n)).toEqual([]);
      await expect(client.query('SELECT nothing FROM nowhere')).rejects.toMatchObject({ kind: 'fatal' });
    });

    test('destroying a client rolls back, and makes it unreachable', async () => {
      const other = await connectSql(database.url);
      await other.begin();
      await insert(other, 2n);
      other.destroy();
      await expect(other.query('SELECT 1')).rejects.toMatchObject({ kind: 'unreachable' });
      expect((await insert(client, 2n)).affected).toBe(1);
    });
  });
}

test.each(['mysql', 'postgresql'])('a closed %s port is unreachable, and the password stays out', async (scheme) => {
  const error = await connectSql(`${scheme}://u:hunter2@127.0.0.1:${await freePort()}/d`).catch((caught) => caught);
  expect(error.kind).toBe('unreachable');
  expect(error.message).not.toContain('hunter2');
});

test.each(['redis://u:hunter2@127.0.0.1', 'sqlite:', 'shop.db'])('%s is refused', (url) => {
  expect(() => sqlDialectOf(url)).toThrow(/^(?!.*hunter2).*not the URL of a SQL database/);
});

test.each(['schema', 'currentSchema'])(
  "a schema that is named by another tool's %s is not passed over",
  async (name) => {
    await expect(connectSql(`postgres://me@127.0.0.1:${await freePort()}/d?${name}=stage`)).rejects.toMatchObject({
      kind: 'config',
      remedy: expect.stringContaining('options=-csearch_path%3Dstage'),
    });
  },
);

test('a SQLite path may begin at the home folder', () => {
  expect(['sqlite:~/a.db', 'sqlite:~a.db'].map(sqlitePath)).toEqual([`${homedir()}/a.db`, '~a.db']);
});
