import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { RedisClient } from '../../src/clients/redis.js';
import { parseRedisUrl } from '../../src/clients/redis-address.js';
import type { TargetContext } from '../../src/core/target.js';
import { binlog, type CacheOptions, cache } from '../../src/index.js';
import { Entries } from '../../src/targets/cache/entries.js';
import { Layout } from '../../src/targets/cache/layout.js';
import { SAMPLE_TABLE } from '../../src/testing/index.js';
import { Catalogue, consumerGroup, killRepeatedly } from '../support/catalogue.js';
import { Project } from '../support/cli.js';
import { has, REDIS_KINDS } from '../support/installs.js';
import { MysqlServer } from '../support/mysql-server.js';
import { until } from '../support/processes.js';
import { Random } from '../support/random.js';
import { RedisServer } from '../support/redis-server.js';
import { pipelineOf } from '../support/running.js';
import { newProject } from '../support/scratch.js';

const SEED = Number(process.env.ROWCAST_SEED ?? 1);

for (const [kind, sourceKind] of [
  [REDIS_KINDS[0], 'mysql-8.4'],
  [REDIS_KINDS[1], 'mariadb'],
] as const) {
  describe.skipIf(!has(kind) || !has(sourceKind))(`a cache in ${kind} of ${sourceKind}`, () => {
    let mysql: MysqlServer;
    let redis: RedisServer;
    beforeAll(async () => {
      [mysql, redis] = await Promise.all([MysqlServer.start(sourceKind), RedisServer.start(kind)]);
    });
    afterAll(() => Promise.all([mysql.stop(), redis.stop()]));
    beforeEach(() => redis.client.flushall());

    const products = (options: Partial<CacheOptions> = {}, url = redis.url) =>
      cache(url, { from: 'products', key: 'product:{id}', ...options });
    const keys = async (pattern = '[^_]*') => (await redis.client.keys(pattern)).sort();
    const setUp = async (size?: number) => {
      const shop = await Catalogue.create(mysql, size);
      return { shop, ...(await pipelineOf(shop.source())) };
    };

    async function expectCached(shop: Catalogue, prefix: string, column: string) {
      const rows = (await shop.rows('products')).filter((row) => row[column] !== null);
      const held = await Promise.all(
        (await keys(`${prefix}*`)).map(async (key) => [key, JSON.parse((await redis.client.get(key)) as string)]),
      );
      expect(Object.fromEntries(held)).toEqual(Object.fromEntries(rows.map((row) => [prefix + row[column], row])));
    }

    test('copies, follows, and removes only what it wrote', async () => {
      const { shop, run } = await setUp();
      await redis.client.mset('product:featured', 'theirs', 'product:999', 'theirs');
      await run(products({ fields: ['name'] }));
      await shop.sql(`UPDATE products SET name = '耳机 "x"\\n' WHERE id = 0; UPDATE products SET id = 7 WHERE id = 1;
        DELETE FROM products WHERE id > 1 AND id < 7`);
      await run(products({ fields: ['name'] }));
      expect(await keys()).toEqual(['product:0', 'product:7', 'product:999', 'product:featured']);
      expect(await redis.client.get('product:0')).toBe('{"name":"耳机 \\"x\\"\\n"}');
      await shop.sql('SET foreign_key_checks = 0; TRUNCATE products; SET foreign_key_checks = 1');
      await run(products({ fields: ['name'] }));
      expect(await keys()).toEqual(['product:999', 'product:featured']);
    });

    test('keeps hashes with a TTL, and starts over when the definition changes', async () => {
      const { shop, run, check } = await setUp();
      const hashes = products({ as: 'hash', ttlSeconds: 500 });
      await run(hashes);
      await shop.sql('UPDATE products SET name = NULL WHERE id = 0');
      await run(hashes);
      expect(await redis.client.hgetall('product:0')).toEqual({ id: '0', category_id: '0', slug: 's0', views: '0' });
      expect(await redis.client.ttl('product:0')).toBeGreaterThan(300);
      await redis.client.del('product:1');
      expect((await check(hashes)).verdict).toBe('equal');
      await run(
        products({
          key: (row) => (row.id === 2 ? `only:${row.slug}` : null),
          ttlSeconds: 900,
          shape: ({ name }) => ({ title: name }),
        }),
      );
      expect([await keys(), await redis.client.get('only:s2')]).toEqual([['only:s2'], '{"title":"p2"}']);
      expect(await redis.client.ttl('only:s2')).toBeGreaterThan(0);
    });

    test('moves an entry with its key, also when rows swap keys or the log lacks the old one', async () => {
      const { shop, run } = await setUp();
      const target = products({ key: 'slug:{slug}' });
      await run(target);
      await shop.sql(`UPDATE products SET slug = NULL WHERE id = 0; UPDATE products SET slug = 's0' WHERE id = 1;
        UPDATE products SET slug = 's1' WHERE id = 0; SET binlog_row_image = MINIMAL;
        UPDATE products SET slug = 'new' WHERE id = 2; DELETE FROM products WHERE id = 3; SET binlog_row_image = FULL`);
      await run(target);
      await expectCached(shop, 'slug:', 'slug');
    });

    test('follows ALTERs and cascades', async () => {
      const { shop, run } = await setUp();
      await run(products());
      for (const sql of [
        'UPDATE products SET views = 1; ALTER TABLE products ADD a INT, ADD b INT DEFAULT 2; UPDATE products SET a = 1 WHERE id = 0',
        'ALTER TABLE products CHANGE a b INT, CHANGE b a INT',
        'DELETE FROM departments WHERE id = 0',
        'ALTER TABLE products MODIFY a BIGINT, MODIFY b BIGINT',
        'ALTER TABLE products DROP a',
      ]) {
        await shop.sql(sql);
        await run(products());
        await expectCached(shop, 'product:', 'id');
      }
    });

    test('only invalidates, under every key that a row has had', async () => {
      const { shop, run } = await setUp();
      const target = products({ as: 'invalidate', key: 'list:{category_id}', fields: ['name'] });
      const fill = () => redis.client.mset('list:0', 'x', 'list:1', 'x', 'list:2', 'x');
      await run(target);
      for (const [sql, left] of [
        ['UPDATE products SET views = 5', ['list:0', 'list:1', 'list:2']],
        ["UPDATE products SET name = 'n' WHERE id = 0", ['list:1', 'list:2']],
        ['UPDATE products SET category_id = 1 WHERE id = 0; UPDATE products SET category_id = 2 WHERE id = 0', []],
        [
          'SET binlog_row_image = MINIMAL; DELETE FROM products WHERE id = 2; SET binlog_row_image = FULL',
          ['list:0', 'list:2'],
        ],
      ] as const) {
        await fill();
        await shop.sql(sql);
        await run(target);
        expect(await keys(), sql).toEqual(left);
      }
    });

    test('a row that a function fails on has no entry, and is a dead letter until it changes', async () => {
      const { shop, run } = await setUp();
      const target = products({ shape: (row) => ({ length: (row.name as string).length }) });
      await run(target);
      await shop.sql('UPDATE products SET name = NULL WHERE id = 0');
      expect([(await run(target)).deadLetters, await redis.client.get('product:0')]).toEqual([1, null]);
      await shop.sql('UPDATE products SET name = "abc" WHERE id = 0');
      expect([(await run(target)).deadLetters, await redis.client.get('product:0')]).toEqual([0, '{"length":3}']);
    });

    test('a key with half a character is no entry, and is invalidated as the server spells it', async () => {
      const { shop, run } = await setUp();
      const key = ({ name }: Record<string, unknown>) => `initial:${String(name).slice(0, 1)}`;
      await shop.sql("DELETE FROM products WHERE id > 2; UPDATE products SET name = ELT(id + 1, '😀', '🤔', 'x')");
      await run(products({ key }));
      expect(await keys()).toEqual(['initial:x']);
      const invalidating = await pipelineOf(shop.source());
      await invalidating.run(products({ key, as: 'invalidate' }));
      await redis.client.set('initial:\ud83d', 'theirs');
      await shop.sql('UPDATE products SET views = 5 WHERE id = 0');
      await invalidating.run(products({ key, as: 'invalidate' }));
      expect(await redis.client.get('initial:\ud83d')).toBeNull();
    });

    test('verify finds planted damage, and repair mends it', async () => {
      const { shop, run, mend } = await setUp();
      await run(products());
      await redis.client.multi().del('product:0', 'product:2').set('product:1', '{}').lpush('product:2', 'x').exec();
      await shop.sql('SET sql_log_bin = 0; DELETE FROM products WHERE id = 3; SET sql_log_bin = 1');
      await mend(products(), { missing: 1, extra: 1, different: 2 });
      await expectCached(shop, 'product:', 'id');
    });

    test('fills a cache again that was flushed, and yields to a second writer', async () => {
      const { shop, start } = await setUp();
      const first = await start(products());
      await until(async () => (await keys()).length === 6);
      await redis.client.flushall();
      await shop.sql('UPDATE products SET views = 1 WHERE id = 0');
      await until(async () => (await keys()).length === 6);
      await (await pipelineOf(shop.source())).run(products());
      await shop.sql('UPDATE products SET views = 2 WHERE id = 0');
      await expect(first.done).rejects.toThrow('Another process now writes');
    });

    test('a replaced writer sets nothing, and if the server lets it through, everything is copied again', async () => {
      const options = { from: 'items', key: 'item:{id}' };
      const layout = new Layout(options, { tables: [SAMPLE_TABLE], areLive: true });
      await redis.client.acl('SETUSER', 'old', 'on', '>pw', '~*', '+@all');
      const client = await RedisClient.connect(parseRedisUrl(redis.url.replace('//', '//old:pw@')), undefined);
      onTestFinished(() => client.close());
      const entries = new Entries(client, options, { pipeline: 'p', target: 't' } as TargetContext);
      entries.token = 'old';
      const write = () => entries.write(layout, [{ id: '1', row: { id: 1, note: null } }]);
      const state = { token: 'new', checkpoint: 'c', content: 'c' };
      await redis.client.hset(entries.stateKey, state);
      await expect(write()).rejects.toThrow('Another process now writes');
      expect([await keys('*'), await redis.client.hgetall(entries.stateKey)]).toEqual([[entries.stateKey], state]);

      await redis.client.acl('SETUSER', 'old', '-watch');
      await expect(write()).rejects.toThrow('NOPERM');
      expect(await keys('*')).toEqual([entries.rowsKey, 'item:1']);

      // The server reports a failure inside a transaction as one of its results.
      await redis.client.acl('SETUSER', 'old', '+watch');
      await redis.client.multi().hset(entries.stateKey, 'token', 'old').set(entries.rowsKey, 'no hash').exec();
      await expect(write()).rejects.toThrow('WRONGTYPE');
    });

    test('speaks TLS, and trusts no other authority or host than it should', async () => {
      const { shop, run } = await setUp();
      const { url, caFile } = await redis.secure();
      await expect(run(products({}, url))).rejects.toMatchObject({
        kind: 'fatal',
        remedy: expect.stringMatching(/caFile/),
      });
      await expect(run(products({ caFile }, url.replace('localhost', '127.0.0.1')))).rejects.toThrow('altnames');
      expect(() => products({ caFile })).toThrow('not for TLS');
      await run(products({ caFile }, url));
      await expectCached(shop, 'product:', 'id');
    });

    test.runIf(kind === 'redis')('`sync` and `verify` take its URL, and `status` tells of differences', async () => {
      const shop = await Catalogue.create(mysql);
      await shop.sql(`CREATE TABLE pairs (a VARCHAR(9), b VARCHAR(9), PRIMARY KEY (a, b));
        INSERT INTO pairs VALUES ('x:y', 'z'), ('x', 'y:z')`);
      const project = newProject();
      const chosen = ['--tables', 'pairs,departments'];
      expect(await project.run(['sync', shop.url, redis.url, '--once', ...chosen])).toMatchObject({ code: 0 });
      expect(await keys()).toEqual(['departments:0', 'departments:1', 'pairs:x%3Ay:z', 'pairs:x:y%3Az']);
      await redis.client.set('departments:1', '{}');
      const verify = (...flags: string[]) => project.run(['verify', shop.url, `${redis.url}/0`, ...chosen, ...flags]);
      expect(await verify()).toMatchObject({ code: 1, stdout: expect.stringContaining('1 row different') });
      expect((await project.run(['status'])).stdout).toContain('departments: verify found differences');
      expect(await verify('--repair')).toMatchObject({ code: 0 });
      expect((await project.run(['status'])).stdout).not.toContain('differences');
    });

    test('reads a binlog file', async () => {
      await mysql.query('FLUSH BINARY LOGS');
      const file = (await mysql.query('SHOW BINARY LOGS')).at(-1)?.Log_name;
      const shop = await Catalogue.create(mysql);
      await shop.sql(`SET foreign_key_checks = 0; TRUNCATE products; INSERT INTO products (id) VALUES (1), (2);
        UPDATE products SET id = 3 WHERE id = 2; SET foreign_key_checks = 1;
        ALTER TABLE products ADD a INT; UPDATE products SET a = 1; FLUSH BINARY LOGS`);
      const { run, log } = await pipelineOf(binlog(join(mysql.dataFolder, file)));
      await run(products());
      await expectCached(shop, 'product:', 'id');
      expect(log.join()).toContain('keeps its old form');
    });

    test('says what is wrong with a definition or a log-in, without the password', async () => {
      const { run, log } = await setUp();
      await expect(run(products({ key: 'p:{name}' }))).rejects.toThrow('Several rows');
      await expect(run(products({ key: 'p:{idd}' }))).rejects.toThrow('has no column "idd"');
      await expect(run(products({ from: 'product_tags', key: 'p:{tag}' }))).rejects.toThrow('has no key');
      await expect(run(products({}, `${redis.url}/99`))).rejects.toThrow('out of range');
      await redis.client.acl('SETUSER', 'app', 'on', '>right-pw', '~*', '+@all');
      await expect(run(products({}, redis.url.replace('//', '//app:wrong-pw@')))).rejects.toMatchObject({
        kind: 'fatal',
      });
      expect((await run(products({}, `${redis.url.replace('//', '//app:right-pw@')}/2`))).copied).toBe(6);
      expect([await keys(), log.join().match(/(right|wrong)-pw/)]).toEqual([[], null]);
    });

    test(`ends equal after kill -9 and a server that comes back older (seed ${SEED})`, async () => {
      const random = new Random(SEED);
      const shop = await Catalogue.create(mysql, 200);
      const project = new Project({
        'rowcast.config.mjs': `import { binlog, cache } from 'rowcast';
          const by = (name) => cache('${redis.url}', { from: 'products', key: name + ':{' + name + '}', backfillRate: 500 });
          export default { pipelines: { shop: { source: binlog('${shop.url}'), targets: { id: by('id'), slug: by('slug') } } } };`,
      });
      const stop = shop.churn(random, { ddl: true });
      onTestFinished(() => stop().finally(() => project.remove()));
      await killRepeatedly(project, random, 2);
      const { child, finished } = project.spawn(['run']);
      await redis.client.save();
      const checkpoint = () => redis.client.hget('_rowcast:shop/id:state', 'checkpoint');
      const saved = await checkpoint();
      await until(async () => (await checkpoint()) !== saved);
      await sleep(500);
      await redis.halt();
      await redis.boot();
      await sleep(700);
      child.kill('SIGKILL');
      expect((await finished).stderr).not.toMatch(/error/i);
      await stop();
      expect(await project.run(['run', '--once'])).toMatchObject({ code: 0 });
      await expectCached(shop, 'id:', 'id');
      await expectCached(shop, 'slug:', 'slug');
      expect(await project.run(['verify', 'shop/slug'])).toMatchObject({ code: 0 });
    });

    test(`ends equal with three consumers, duplicates and a restart (seed ${SEED})`, async () => {
      const shop = await Catalogue.create(mysql, 20);
      // A topic doesn't tell of cascades.
      await shop.sql('ALTER TABLE products DROP FOREIGN KEY products_ibfk_1');
      const group = await consumerGroup(shop, 3, SEED);
      onTestFinished(group.close);
      const stop = shop.churn(new Random(SEED));
      const runs = await Promise.all(
        group.members.map(async (member) => (await pipelineOf(member)).start(products({ key: 'slug:{slug}' }))),
      );
      await redis.client.save();
      await sleep(500);
      await redis.halt();
      await redis.boot();
      await sleep(1500);
      await stop();
      await group.drain();
      await until(() => runs.every(({ status }) => status().exact && status().state === 'running'));
      for (const run of runs) await run.stop();
      await expectCached(shop, 'slug:', 'slug');
    });
  });
}
