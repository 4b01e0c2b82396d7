import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  type Config,
  type Convertor,
  convert,
  convertBack,
  convertor,
  mirror,
  model,
  query,
  type StartOptions,
  start,
  toFile,
  upsert,
} from 'rowcast';
import { afterAll, expect, it } from 'vitest';
import { keptLogger, lines, Scratch } from '../mirror/support.js';
import { ITEMS, Item, lossy, Product } from './support.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

async function origin(values: string) {
  const place = scratch.sqlitePlace();
  await place.query(`${ITEMS}; INSERT INTO items (id, name, price) VALUES ${values}`);
  return place;
}

/** Runs jobs once, with a state that lasts. */
function runner() {
  const state = scratch.sqlitePlace().name;
  const { logger, warnings } = keptLogger();
  const run = async (pipelines: Config['pipelines'], request?: StartOptions['run']) =>
    (await start({ pipelines }, { once: true, state, logger, run: request })).done;
  return { run, warnings, state };
}

const PRODUCTS = 'SELECT code, title, price FROM products';

it('knows rows whose keys are one in an upsert, so that the delete of one leaves the other', async () => {
  const [hub, source] = [scratch.sqlitePlace(), await origin("(1, '7', 1), (2, '007', 2), (3, '8', 3)")];
  await hub.query('CREATE TABLE products (code INTEGER PRIMARY KEY, title TEXT, price TEXT)');
  const byName = convertor(Item, Product, { forward: ({ id, name }) => ({ code: name, title: `${id}`, price: '1' }) });
  const job = { source: query(source.url, 'items'), targets: { hub: convert(byName, upsert(hub.url)) } };
  const { run, warnings } = runner();
  await run({ job });
  expect(warnings.join()).toContain('Several rows make one key of products');
  await source.query('DELETE FROM items WHERE id = 2');
  await run({ job });
  expect(await lines(hub, PRODUCTS)).toEqual(['7|1|1.0', '8|3|1.0']);
  await source.query("UPDATE items SET name = '08' WHERE id = 3");
  await run({ job });
  expect(await lines(hub, PRODUCTS)).toEqual(['7|1|1.0', '8|3|1.0']);
});

it('takes back what a whole run made when shards find it gone, and the other way round', async () => {
  const values = Array.from({ length: 60 }, (_, id) => `(${id}, 'n', 1)`);
  const [hub, source] = [scratch.sqlitePlace(), await origin(values.join())];
  const job = { source: query(source.url, 'items'), targets: { hub: convert(lossy('a'), mirror(hub.url)) } };
  const { run } = runner();
  for (const [round, total] of [1, 2, 1].entries()) {
    await source.query(
      `DELETE FROM items WHERE id % 7 = ${round}; UPDATE items SET name = '${round}' WHERE id % 3 = 0`,
    );
    for (let index = 0; index < total; index++) await run({ job }, { shard: { index, total } });
    expect((await lines(hub, 'SELECT code, title FROM products')).sort()).toEqual(
      (await lines(source, "SELECT 'a' || id, name || '>' FROM items")).sort(),
    );
  }
});

it('fails the second of two untouched rows that are one in an upsert', async () => {
  const [hub, source] = [scratch.sqlitePlace(), await origin("(1, '7', 1), (2, '007', 2), (3, '8', 3), (4, '9', 4)")];
  await hub.query(`CREATE TABLE products (code TEXT PRIMARY KEY, title TEXT, price TEXT);
    CREATE TABLE items (id INT, name INTEGER PRIMARY KEY, price TEXT, note TEXT)`);
  const items = query(source.url, 'items', { key: ['name'] });
  const job = { source: items, targets: { hub: convert(lossy('a'), upsert(hub.url), { raw: true }) } };
  const { run } = runner();
  await expect(run({ job })).rejects.toThrow('An earlier row has the same name');
  await source.query('DELETE FROM items WHERE id = 1');
  await run({ job });
  expect(await lines(hub, 'SELECT id, name FROM items')).toEqual(['2|7', '3|8', '4|9']);
  expect(await lines(hub, 'SELECT code FROM products')).toEqual(['a2', 'a3', 'a4']);
});

it('writes a key as it was made to another column that the upsert fills with it', async () => {
  const [hub, source] = [scratch.sqlitePlace(), await origin("(1, '7', 1), (2, '007', 2), (3, '08', 0)")];
  await hub.query('CREATE TABLE products (id INTEGER PRIMARY KEY, label TEXT, price REAL CHECK (price > 0))');
  const byName = convertor(Item, Product, { forward: ({ name, price }) => ({ code: name, title: '', price }) });
  const into = upsert(hub.url, { columns: { id: 'code', label: 'code', price: 'price' } });
  const job = { source: query(source.url, 'items'), targets: { hub: convert(byName, into) } };
  const { run } = runner();
  await expect(run({ job })).rejects.toThrow('The target refused 1');
  expect(await lines(hub, 'SELECT id, label FROM products')).toEqual(['7|007']);
  await source.query('DELETE FROM items WHERE id = 2; UPDATE items SET price = 3 WHERE id = 3');
  await run({ job });
  expect(await lines(hub, 'SELECT id, label FROM products')).toEqual(['7|7', '8|08']);
});

it('lands several origins raw, and in one standard table where each keeps its own rows', async () => {
  const [hub, a, b] = [
    scratch.sqlitePlace(),
    await origin("(1, 'a', 1.25), (2, 'b', 2), (3, 'c', 3)"),
    await origin("(1, 'x', 9)"),
  ];
  const job = (name: string, url: string) => ({
    source: query(url, 'items'),
    targets: {
      hub: convert(lossy(name), mirror(hub.url, { tables: { items: { name: `raw_${name}` } } }), { raw: true }),
    },
  });
  const { run } = runner();
  await run({ a: job('a', a.url), b: job('b', b.url) });
  expect(await lines(hub, PRODUCTS)).toEqual(['a1|a>|1.2', 'a2|b>|2.0', 'a3|c>|3.0', 'b1|x>|9.0']);
  await a.query("DELETE FROM items WHERE id = 1; UPDATE items SET name = 'B' WHERE id = 2");
  await run({ a: job('a', a.url) });
  expect(await lines(hub, PRODUCTS)).toEqual(['a2|B>|2.0', 'a3|c>|3.0', 'b1|x>|9.0']);
  expect(await lines(hub, 'SELECT id, name FROM raw_a UNION ALL SELECT id, name FROM raw_b')).toEqual([
    '1|x',
    '2|B',
    '3|c',
  ]);
  await hub.query('DROP TABLE products');
  await run({ a: job('a', a.url) });
  await run({ b: job('b', b.url) });
  expect(await lines(hub, PRODUCTS)).toEqual(['a2|B>|2.0', 'a3|c>|3.0', 'b1|x>|9.0']);
});

it("fails a row whose key is another origin's, and deletes only its own", async () => {
  const [hub, a, b] = [
    scratch.sqlitePlace(),
    await origin("(1, 'a', 1)"),
    await origin("(1, 'x', 9), (2, 'y', 9), (3, 'z', 9)"),
  ];
  const job = (url: string) => ({
    source: query(url, 'items'),
    targets: { hub: convert(lossy('k'), mirror(hub.url)) },
  });
  const { run, warnings } = runner();
  await run({ a: job(a.url) });
  await run({ a: job(a.url), b: job(b.url) }).catch(() => {});
  expect(warnings.join()).toContain('a/hub has a row with this key in products');
  await b.query('DELETE FROM items WHERE id = 1');
  await run({ a: job(a.url), b: job(b.url) });
  expect(await lines(hub, PRODUCTS)).toEqual(['k1|a>|1.0', 'k2|y>|9.0', 'k3|z>|9.0']);
});

it('sends each edit of a two-way pair across once, however lossy its convertor is', async () => {
  const [hub, shop] = [
    scratch.sqlitePlace(),
    await origin("(1, 'a', 1.255), (2, 'b', 2.255), (3, 'c', 3), (4, 'd', 4)"),
  ];
  const convertors = lossy('s');
  const there = {
    source: query(shop.url, 'items'),
    targets: { hub: convert(convertors, mirror(hub.url), { twoWay: 's' }) },
  };
  const back = {
    source: query(hub.url, 'products'),
    targets: { shop: convertBack(convertors, upsert(shop.url), { twoWay: 's' }) },
  };
  const { run } = runner();
  const settled = async () => {
    for (const pipelines of [{ there }, { back }, { there, back }, { back }, { there }]) await run(pipelines);
    return [await lines(shop, 'SELECT id, name, price FROM items'), await lines(hub, PRODUCTS)].join(' and ');
  };
  expect(await settled()).toBe('1|a|1.255,2|b|2.255,3|c|3,4|d|4 and s1|a>|1.2,s2|b>|2.2,s3|c>|3.0,s4|d>|4.0');
  await shop.query("UPDATE items SET name = 'A' WHERE id = 1; DELETE FROM items WHERE id = 4");
  await hub.query("UPDATE products SET title = 'B' WHERE code = 's2'; DELETE FROM products WHERE code = 's3'");
  await hub.query("INSERT INTO products VALUES ('s5', 'e', '5.0')");
  expect(await settled()).toBe('1|A|1.255,2|B<|2.2,5|e<|5 and s1|A>|1.2,s2|B|2.2,s5|e|5.0');
  // Back to what was once an echo, and an edit on both sides.
  await shop.query(
    "UPDATE items SET name = 'b', price = 2.255 WHERE id = 2; UPDATE items SET name = 'shop' WHERE id = 5",
  );
  await hub.query(
    "UPDATE products SET title = 'a>' WHERE code = 's1'; UPDATE products SET title = 'hub' WHERE code = 's5'",
  );
  expect(await settled()).toBe('1|a><|1.2,2|b|2.255,5|shop|5 and s1|a>|1.2,s2|b>|2.2,s5|shop>|5.0');
});

it("doesn't bring back what a row made while its table had another name", async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, 'a', 1), (2, 'b', 1), (3, 'c', 1)")];
  const job = (name: string) => {
    const { forward } = lossy('s');
    const convertors = convertor(model(name, Item.properties) as typeof Item, Product, { forward });
    return { source: query(shop.url, name), targets: { hub: convert(convertors, mirror(hub.url)) } };
  };
  const { run } = runner();
  await run({ job: job('items') });
  await shop.query('ALTER TABLE items RENAME TO goods');
  await run({ job: job('goods') });
  await shop.query('DELETE FROM goods WHERE id = 1');
  await run({ job: job('goods') });
  expect(await lines(hub, 'SELECT code FROM products')).toEqual(['s2', 's3']);
});

it('counts a row that fails its model, and sends it once it is mended', async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, NULL, 1), (2, 'b', 1)")];
  const targets = { hub: convert(lossy('s'), mirror(hub.url)) };
  const { run, warnings } = runner();
  await expect(run({ job: { source: query(shop.url, 'items'), targets, maxErrors: 0 } })).rejects.toThrow();
  expect(warnings.join()).toContain('The row is no items: name is empty.');
  await shop.query("UPDATE items SET name = 'a' WHERE id = 1");
  await run({ job: { source: query(shop.url, 'items'), targets } });
  expect(await lines(hub, 'SELECT title FROM products')).toEqual(['a>', 'b>']);
});

it('would send such a pair round and round, were it not named as one', async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, 'a', 1.255)")];
  const there = { source: query(shop.url, 'items'), targets: { hub: convert(lossy('s'), mirror(hub.url)) } };
  const back = { source: query(hub.url, 'products'), targets: { shop: convertBack(lossy('s'), upsert(shop.url)) } };
  const { run } = runner();
  for (const pipelines of [{ there }, { back }, { there }, { back }]) await run(pipelines);
  expect(await lines(shop, 'SELECT name, price FROM items')).toEqual(['a><><|1.2']);
});

it('keeps one model in two tables of a database, and follows a new property', async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, 'a', 1)")];
  const job = (convertors: Convertor) => ({
    source: query(shop.url, 'items'),
    targets: {
      one: convert(convertors, mirror(hub.url)),
      two: convert(convertors, mirror(hub.url, { tables: { products: { name: 'spare' } } })),
    },
  });
  const { run } = runner();
  await run({ job: job(lossy('s')) });
  const Wider = model('products', { code: 'varchar(20)', stock: 'int' }, { key: ['code'] });
  await run({ job: job(convertor(Item, Wider, { forward: ({ id }) => ({ code: `n${id}`, stock: 5 }) })) });
  expect(await lines(hub, 'SELECT * FROM products UNION ALL SELECT * FROM spare')).toEqual(['n1|5', 'n1|5']);
  const Rekeyed = model('products', Wider.properties, { key: ['stock'] });
  await expect(run({ job: job(convertor(Item, Rekeyed, { forward: () => null })) })).rejects.toThrow(
    'key of the model',
  );
});

it('writes a converted file, calls the hooks around conversion, and writes nothing in a dry run', async () => {
  const shop = await origin("(1, 'a b', 1)");
  const words = convertor(Item, Product, {
    forward: ({ name, price }, { params }) =>
      name.split(' ').map((code) => ({ code, title: `${params.title}`, price })),
  });
  const [path, hub] = [join(scratch.folder, 'words.csv'), scratch.sqlitePlace()];
  const counts: string[] = [];
  const job = {
    source: query(shop.url, 'items'),
    params: { title: { type: 'string', default: 'word' } },
    hooks: {
      beforeConvert: (changes: readonly unknown[]) => void counts.push(`in ${changes.length}`),
      afterConvert: (changes: readonly unknown[]) => void counts.push(`out ${changes.length}`),
    },
    targets: { file: convert(words, toFile(path)), hub: convert(words, mirror(hub.url)) },
  } as const;
  const { run } = runner();
  await run({ job }, { dryRun: true });
  expect(await hub.tables()).toEqual([]);
  await run({ job });
  expect(readFileSync(path, 'utf8').trim().split(/\r?\n/)).toEqual(['code,title,price', 'a,word,1.0', 'b,word,1.0']);
  expect(counts.sort()).toEqual(['in 1', 'in 1', 'out 2', 'out 2']);
});

it('keeps no masked value in its state, and gives a key that two rows made back with the next run', async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, 'private-1', 1), (2, 'private-2', 1), (3, 'x', 3)")];
  const byPrice = convertor(Item, Product, {
    forward: ({ name, price }) => ({ code: price, title: name, price: '0.0' }),
  });
  const masked = mirror(hub.url, { tables: { products: { mask: { title: (title) => `${title}`.slice(-1) } } } });
  const job = { source: query(shop.url, 'items'), targets: { hub: convert(byPrice, masked) } };
  const { run, state, warnings } = runner();
  const rowsAfter = async (sql: string) => {
    await shop.query(sql);
    await run({ job });
    return lines(hub, 'SELECT title FROM products');
  };
  expect(await rowsAfter("UPDATE items SET name = 'private-3' WHERE id = 3")).toEqual(['2', '3']);
  expect(await rowsAfter('DELETE FROM items WHERE id = 2')).toEqual(['3']);
  expect(warnings.join()).toContain('missing until the next run');
  expect(await rowsAfter("UPDATE items SET name = 'private-4' WHERE id = 3")).toEqual(['1', '4']);
  for (const path of [state, `${state}-wal`].filter(existsSync))
    expect(readFileSync(path).includes('private-')).toBe(false);
});

it('fills a converted table again that someone has emptied', async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, 'a', 1)")];
  const job = { source: query(shop.url, 'items'), targets: { hub: convert(lossy('s'), mirror(hub.url)) } };
  const { run } = runner();
  await run({ job });
  await hub.query('DELETE FROM products');
  await run({ job });
  expect(await lines(hub, PRODUCTS)).toEqual(['s1|a>|1.0']);
});

it("fills a pair's standard table again after it was dropped, and sends nothing of that back", async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, 'a', 1.255), (2, 'b', 2)")];
  const pair = { twoWay: 's' };
  const there = { source: query(shop.url, 'items'), targets: { hub: convert(lossy('s'), mirror(hub.url), pair) } };
  const back = {
    source: query(hub.url, 'products'),
    targets: { shop: convertBack(lossy('s'), upsert(shop.url), pair) },
  };
  const { run } = runner();
  await run({ there });
  await hub.query("UPDATE products SET title = 'B' WHERE code = 's2'");
  for (const pipelines of [{ back }, { there }]) await run(pipelines);
  await hub.query('DROP TABLE products');
  for (const pipelines of [{ there }, { back }]) await run(pipelines);
  expect(await lines(hub, PRODUCTS)).toEqual(['s1|a>|1.2', 's2|B<>|2.0']);
  expect(await lines(shop, 'SELECT name, price FROM items')).toEqual(['B<|2', 'a|1.255']);
});

it("doesn't take one partner's row for a change of another's with the same key", async () => {
  const [hub, shop] = [scratch.sqlitePlace(), await origin("(1, 'a', 1)")];
  const prefixed = convertor(Item, Product, {
    forward: ({ id, name }, { params }) => ({ code: `${params.partner}-${id}`, title: name, price: '0.0' }),
  });
  const job = {
    source: query(shop.url, 'items'),
    params: { partner: 'string' },
    targets: { hub: convert(prefixed, mirror(hub.url)) },
  } as const;
  const { run, warnings } = runner();
  await run({ job }, { params: { partner: 'acme' } });
  await shop.query("UPDATE items SET name = 'b'");
  await expect(run({ job }, { params: { partner: 'globex' } })).rejects.toThrow('1 row(s) failed');
  expect(warnings.join()).toContain('A run with another "partner"');
  expect(await lines(hub, PRODUCTS)).toEqual(['acme-1|a|0.0']);
});
