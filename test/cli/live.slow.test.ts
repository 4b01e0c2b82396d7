import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { connectSql } from '../../src/clients/sql-url.js';
import { Project } from '../support/cli.js';
import { has } from '../support/installs.js';
import { jsonLines } from '../support/lists.js';
import { MysqlServer } from '../support/mysql-server.js';
import { until } from '../support/processes.js';

describe.skipIf(!has('mysql-8.4'))('commands against a live server', () => {
  let server: MysqlServer;
  let project: Project;

  const configure = (targets: string) =>
    project.write(
      'rowcast.config.ts',
      `import { existsSync } from 'node:fs';
      import { binlog, defineConfig, handler } from 'rowcast';
      const url = '${server.url('shop')}';
      export default defineConfig({ pipelines: { shop: { source: binlog(url), targets: { ${targets} } } } });`,
    );
  const succeed = async (...args: string[]) => {
    const result = await project.run(args);
    expect(result.code, result.stderr).toBe(0);
    return result;
  };
  const fill = (first: number, count: number) =>
    server.query(`SET cte_max_recursion_depth = ${count}; INSERT INTO shop.orders
      WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${count}) SELECT ${first} + i, 'new' FROM n`);
  const present = async () => {
    const [{ File, Position }] = await server.query('SHOW BINARY LOG STATUS');
    return `${File}:${Position}`;
  };
  const mirrored = async (file: string, sql: string) => {
    const client = await connectSql(`sqlite:${project.path(file)}`);
    return Object.values((await client.query(sql).finally(() => client.destroy())).rows[0])[0];
  };

  beforeAll(async () => {
    server = await MysqlServer.start();
  });
  beforeEach(async () => {
    project = new Project();
    await server.query(`DROP DATABASE IF EXISTS shop; CREATE DATABASE shop;
      CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, status VARCHAR(20)); CREATE TABLE shop.users (id INT PRIMARY KEY)`);
  });
  afterEach(() => project.remove());
  afterAll(() => server.stop());

  it('run finishes the call under way at a signal, holds its state file alone, and resumes', async () => {
    configure(`slow: handler('orders', { async insert(row) {
      console.log('begin', row.id);
      while (!existsSync('go')) await new Promise((resolve) => setTimeout(resolve, 20));
      console.log('end', row.id);
    } })`);
    await fill(0, 1);
    await succeed('run', '--once');
    const running = project.spawn(['run']);
    await fill(1, 1);
    await until(() => running.output.stdout);
    for (const args of [['run'], ['reset', 'slow']]) {
      expect(await project.run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining('Another Rowcast') });
    }
    running.child.kill('SIGTERM');
    await until(() => running.output.stderr.includes('Stopping'));
    project.write('go', '');
    expect(await running.finished).toMatchObject({ code: 0, stdout: 'begin 1n\nend 1n\n' });
    await fill(2, 1);
    expect((await succeed('run', '--once')).stdout).toBe('begin 2n\nend 2n\n');
  });

  it('run refuses a wrong name, and goes on through a column that was added while it was stopped', async () => {
    configure("a: handler('order', { insert() {} })");
    expect(await project.run(['run'])).toMatchObject({ code: 2, stderr: expect.stringContaining('mean "orders"') });
    configure("a: handler('orders', { insert() {} })");
    await succeed('run', '--once');
    await server.script(
      "INSERT INTO orders VALUES (1, 'new'); ALTER TABLE orders ADD n INT; INSERT INTO orders VALUES (2, 'new', 5)",
      'shop',
    );
    configure("a: handler('orders', { fields: ['id', 'n'], insert: (row) => console.log(row) })");
    expect((await succeed('run', '--once')).stdout).toBe('{ id: 1n }\n{ id: 2n, n: 5 }\n');
    await server.query('ALTER TABLE shop.orders DROP n');
    expect(await project.run(['run', '--once'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no column "n"'),
    });
  });

  it('dead-letters lists, retries and discards while the process runs, and no secret is kept or shown', async () => {
    configure(`picky: handler('orders', { attempts: 2, retryDelayMs: 1,
      insert(row, { logger }) {
        logger.info({ url }, url);
        if (row.status === 'bad' && !existsSync('mended')) throw new Error('No answer from ' + url);
        console.log('insert', row.id);
      },
      update: (row) => console.log('update', row.id),
    })`);
    await succeed('run', '--once');
    const running = project.spawn(['run', '--log-level', 'debug']);
    await server.query("INSERT INTO shop.orders VALUES (1, 'ok'), (2, 'bad'), (3, 'ok'), (4, 'bad'), (5, 'ok')");
    await until(() => running.output.stderr.match(/is now a dead letter/g)?.length === 2, 'two dead letters');
    await server.query("UPDATE shop.orders SET status = 'x' WHERE id IN (2, 4, 5)");
    const list = async () => jsonLines((await succeed('dead-letters', '--json')).stdout);
    const letters = await until(() => list().then((all) => all.length === 4 && all));
    expect(letters.map(({ state, change }) => `${state} ${change.op} ${change.key.id}`)).toEqual([
      'failed insert 2',
      'failed insert 4',
      'waiting update 2',
      'waiting update 4',
    ]);
    const shown = (await succeed('dead-letters', 'picky')).stdout;
    expect(shown).toContain('after 2 attempts: No answer from mysql://cdc:***@');
    const stored = readdirSync(project.path('.rowcast')).map((file) => readFileSync(project.path(`.rowcast/${file}`)));
    expect([...stored, shown, running.output.stderr].join()).not.toContain('s3cret-pw');

    project.write('mended', '');
    expect((await succeed('dead-letters', 'retry', String(letters[0].id), '--json')).stdout).toBe('{"retried":1}\n');
    await until(() => running.output.stdout.includes('update 2n'));
    expect((await succeed('dead-letters', 'discard', '--all', '--json')).stdout).toBe('{"discarded":1}\n');
    await until(async () => (await list()).length === 0);
    running.child.kill('SIGINT');
    expect((await running.finished).stdout.trim().split('\n')).toEqual(
      ['insert 1', 'insert 3', 'insert 5', 'update 5', 'insert 2', 'update 2', 'update 4'].map((line) => `${line}n`),
    );
  });

  it('backfill delivers existing rows, and reset forgets what was due', async () => {
    configure("a: handler('orders', { insert: (row, { snapshot }) => console.log(row.id, snapshot) })");
    await fill(1, 2);
    expect((await succeed('run', '--once')).stdout).toBe('');
    expect(await project.run(['backfill', 'shop/b'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('shop/a'),
    });
    await succeed('backfill', 'a', 'orders');
    expect((await succeed('run', '--once')).stdout).toBe('1n true\n2n true\n');
    await fill(3, 1);
    await succeed('reset', 'shop/a');
    expect((await succeed('run', '--once')).stdout).toBe('');
  });

  it('tail waits for a slow reader, and ends quietly when its reader leaves', async () => {
    const from = await present();
    await fill(1, 30_000);
    const slow = project.spawn(['tail', server.url('shop'), '--from', from, '--once']);
    await until(() => slow.output.stdout);
    slow.child.stdout?.pause();
    const left = project.spawn(['tail', server.url('shop'), '--from', from, '--log-level', 'warn']);
    await until(() => left.output.stdout);
    left.child.stdout?.destroy();
    await server.query('INSERT INTO shop.users VALUES (1)');
    expect(await left.finished).toMatchObject({ code: 0, stderr: '' });
    slow.child.stdout?.resume();
    const { code, stdout } = await slow.finished;
    expect(code).toBe(0);
    const ids = jsonLines(stdout).flatMap((line) => (line.table === 'orders' ? line.after.id : []));
    expect(ids).toEqual(Array.from({ length: 30_000 }, (_, index) => String(index + 1)));
  });

  it('sync shows its progress, resumes, and keeps two syncs in one folder apart', async () => {
    await fill(1, 6000);
    const first = project.spawn(['sync', server.url('shop'), 'sqlite:a.db', '--rate', '500']);
    await until(() => /Copied [\d,]+ of .* rows\/s, \w+ left/.test(first.output.stderr), 'a progress line');
    first.child.kill('SIGTERM');
    expect(await first.finished).toMatchObject({ code: 0, stdout: '' });
    const resumed = await succeed('sync', server.url('shop'), 'sqlite:a.db', '--once');
    expect(resumed.stderr).toMatch(/copied ([1-5],)?\d+ rows/);
    await succeed('sync', server.url('shop'), 'sqlite:b.db', '--once', '--tables', 'orders');

    await fill(6001, 5);
    for (const [file, ...flags] of [['a.db'], ['b.db', '--tables', 'orders']]) {
      // Another user leads to the same source.
      const { stderr } = await succeed('sync', server.rootUrl('shop'), `sqlite:${file}`, '--once', ...flags);
      expect(stderr).toContain('Delivered 5 changes and copied 0 rows');
      expect(await mirrored(file, 'SELECT count(*) FROM orders')).toBe(6005n);
    }
  });

  it('sync takes up more tables, and stays exact when it alternates between them', async () => {
    const sync = (tables: string) => succeed('sync', server.url('shop'), 'sqlite:a.db', '--once', '--tables', tables);
    await fill(1, 3);
    await sync('orders');
    await server.query('DELETE FROM shop.orders WHERE id = 1; INSERT INTO shop.users VALUES (1)');
    await sync('users');
    await server.query('INSERT INTO shop.users VALUES (2)');
    await sync('orders');
    expect(await mirrored('a.db', 'SELECT sum(id) FROM orders')).toBe(5n);
    await sync('orders,users');
    expect(await mirrored('a.db', 'SELECT sum(id) FROM users')).toBe(3n);
  });

  it('doctor passes a fit server, and prints a statement that mends a user', async () => {
    expect((await succeed('doctor', server.url('shop'))).stdout).toContain('Ready');
    await server.query("CREATE USER weak IDENTIFIED BY 'hunter2'; GRANT SELECT ON shop.* TO weak");
    const url = server.url('shop').replace('cdc:s3cret-pw', 'weak:hunter2');
    const { code, stdout } = await project.run(['doctor', url]);
    expect(code).toBe(1);
    expect(stdout).not.toContain('hunter2');
    for (const [grant] of stdout.matchAll(/^ +GRANT .*/gm)) await server.query(grant);
    await succeed('doctor', url);
    const denied = await project.run(['tail', url.replace('hunter2', 'hunter3')]);
    expect(denied).toMatchObject({ code: 1, stderr: expect.not.stringContaining('hunter3') });
  });

  it('tail gets past statements with the flags that its error names', async () => {
    const tail = ['tail', server.url('shop'), '--tables', 'orders', '--once', '--from', await present()];
    await server.query(`SET binlog_format = STATEMENT; INSERT INTO shop.users VALUES (1); DELETE FROM shop.orders;
      SET binlog_format = ROW; INSERT INTO shop.orders VALUES (1, 'new')`);
    const { stderr } = await project.run([...tail, '--without-triggers', 'users']);
    const place = /write to shop\.orders.*skip: \['(.*?)'\]/.exec(stderr)?.[1] as string;
    const { stdout } = await succeed(...tail, '--without-triggers', 'users', '--skip', place);
    expect(jsonLines(stdout)).toMatchObject([{ op: 'insert', table: 'orders' }]);
  });

  it('sync --once fails for a name in --tables that no table has, and still copies the others', async () => {
    await fill(1, 2);
    const sync = ['sync', server.url('shop'), 'sqlite:copy.db', '--once', '--tables'];
    const refused = { code: 2, stderr: expect.stringContaining('No captured table matches "usres".') };
    expect(await project.run([...sync, 'usres'])).toMatchObject(refused);
    expect(await project.run([...sync, 'orders,usres,later_*'])).toMatchObject(refused);
    expect(Number(await mirrored('copy.db', 'SELECT COUNT(*) FROM orders'))).toBe(2);
  });

  it('sync refuses to mirror a database onto itself', async () => {
    const result = await project.run(['sync', server.url('shop'), server.rootUrl('shop'), '--take-over']);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('the same database') });
  });

  it('run waits for a source that is down, where tail and --once fail', async () => {
    configure("a: handler('orders', { insert: (row) => console.log(row.id) })");
    await succeed('run', '--once');
    await server.halt();
    const running = project.spawn(['run']);
    await until(() => running.output.stderr.includes('Trying again'));
    const failed = [
      await project.run(['tail', server.url('shop')]),
      await project.run(['run', '--once', '--state', 'other.db']),
    ];
    await server.boot();
    for (const result of failed) expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('REFUSED') });
    await fill(1, 1);
    await until(() => running.output.stdout);
    running.child.kill('SIGTERM');
    expect(await running.finished).toMatchObject({ code: 0, stdout: '1n\n' });
  });

  it('init with a URL writes a config that runs, without the password', async () => {
    await succeed('init', server.url('shop'));
    expect(readFileSync(project.path('rowcast.config.ts'), 'utf8')).not.toContain('s3cret-pw');
    rmSync(project.path('rowcast.types.ts'));
    const env = { ROWCAST_SOURCE: server.url('shop') };
    for (const args of [['doctor'], ['types'], ['run', '--once']]) expect((await project.run(args, env)).code).toBe(0);
    expect(existsSync(project.path('rowcast.types.ts'))).toBe(true);
    await fill(1, 1);
    expect((await project.run(['run', '--once'], env)).stderr).toContain('Insert into shop.orders row={"id":"1"');
    expect((await project.run(['types', '--out', 'rowcast.config.ts'], env)).code).toBe(2);
  });
});
