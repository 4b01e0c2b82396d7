import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { SearchClient } from '../../src/clients/search/client.js';
import type { ColumnType, Table } from '../../src/core/table.js';
import type { Row } from '../../src/core/values.js';
import { type CacheOptions, cache, type SearchOptions, search } from '../../src/index.js';
import { Action, Bulk } from '../../src/targets/search/bulk.js';
import { Documents } from '../../src/targets/search/documents.js';
import { planOf } from '../../src/targets/search/plan.js';
import { KeyPager } from '../../src/targets/shared/key-pager.js';
import type { Reader } from '../../src/targets/shared/reading.js';
import { idOfRow, keyOfId } from '../../src/targets/shared/row-ids.js';

function keyedBy(...types: ColumnType[]): Table {
  const columns = types.map((type, index) => ({ name: `k${index}`, type, nullable: false }));
  return { database: 'db', name: 't', columns, key: columns.map(({ name }) => name), indexes: [], foreignKeys: [] };
}

test("a row's key can be had again from its id", () => {
  const part = fc.oneof(
    fc.tuple(fc.constant('int' as const), fc.integer()),
    fc.tuple(fc.constant('bigint' as const), fc.bigInt()),
    fc.tuple(fc.constant('varchar' as const), fc.string({ unit: fc.constantFrom('%', ':', '25', '3A', 'é') })),
    fc.tuple(
      fc.constant('varbinary' as const),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    ),
  );
  const roundTrip = fc.property(fc.array(part, { minLength: 1, maxLength: 3 }), (parts) => {
    const table = keyedBy(...parts.map(([type]) => type));
    const key = Object.fromEntries(parts.map(([, value], index) => [`k${index}`, value]));
    expect(idOfRow(table, key)).not.toBe('');
    expect(keyOfId(table, idOfRow(table, key))).toEqual(key);
  });
  fc.assert(roundTrip, { seed: 1, numRuns: 500 });
  for (const id of ['x', '007', '', '1:2']) expect(keyOfId(keyedBy('int'), id)).toBeNull();
});

test('documents that share a large parent are built a few at a time', async () => {
  const root = keyedBy('int');
  const text = { name: 'text', type: 'text', nullable: false } as const;
  const parent: Table = { ...root, name: 'parent', columns: [...root.columns, text] };
  const options = { index: 'i', from: 't', with: { parent: { one: 'parent', on: { k0: 'k0' } } } };
  const shared = [{ k0: 0, text: 'x'.repeat(2 ** 20) }];
  const reader: Reader = {
    visibleTime: async () => 0,
    match: async ({ name }, _, values) => ({
      groups: values.map(([k0]) => (name === 't' ? [{ k0 }] : shared)),
      bytes: 1,
    }),
  };
  const documents = new Documents(planOf(options, { tables: [root, parent], areLive: true }), undefined);
  const ids = Array.from({ length: 40 }, (_, id) => `${id}`);
  const pages = [];
  for await (const page of documents.read(reader, ids)) pages.push(page.map(({ id }) => id));
  expect(pages).toEqual([ids.slice(0, 16), ids.slice(16, 32), ids.slice(32)]);
});

test.each([
  [0, []],
  [1999, [1999]],
  [2001, [1001, 1000]],
  [6001, [1501, 1501, 1501, 1498]],
])('a write of %i documents goes in equal requests, with each document once', async (count, sizes) => {
  const requests: string[][] = [];
  const client = {
    async send(_method: string, _path: string, body: Buffer) {
      requests.push(Array.from(body.toString().matchAll(/"_id":"(\d+)"/g), ([, id]) => id));
      return { status: 200, text: '{"errors":false,"items":[]}' };
    },
  };
  const { root } = planOf({ index: 'i', from: 't' }, { tables: [keyedBy('int')], areLive: true });
  const actions = Array.from({ length: count }, (_, k0) => new Action({ id: `${k0}`, body: { k0 } }, 1));
  await new Bulk(client as unknown as SearchClient, 'i', root).write(actions);
  expect(requests.map(({ length }) => length)).toEqual(sizes);
  expect(requests.flat()).toEqual(actions.map(({ id }) => id));
});

test('a sweep sees every key and ends, although a cursor repeats keys and pages are asked for twice', async () => {
  const table = keyedBy('int');
  const pages = fc.array(fc.array(fc.nat(12), { maxLength: 6 }), { maxLength: 8 });
  const sweep = fc.asyncProperty(pages, fc.integer({ min: 1, max: 5 }), fc.boolean(), async (held, limit, twice) => {
    const pager = new KeyPager(async function* () {
      yield* held.map((ids) => ids.map(String));
    });
    const seen = new Set<unknown>();
    let after: Row | null = { k0: 99 };
    for (let turn = 0; after !== null; turn++) {
      expect(turn).toBeLessThan(60);
      if (twice) await pager.page(table, after, limit);
      const keys: Row[] = await pager.page(table, after, limit);
      for (const { k0 } of keys) seen.add(k0);
      after = keys.at(-1) ?? null;
    }
    expect(seen).toEqual(new Set(held.flat()));
  });
  await fc.assert(sweep, { seed: 1, numRuns: 300 });
});

test.each([
  [{ index: 'Products' }, '"index" must be'],
  [{ index: 'a*' }, '"index" must be'],
  [{ from: 'shop.*' }, 'must be one table'],
  [{ apiKey: undefined }, '"apiKey" is not set'],
  [{ with: { a: { on: { a: 'b' } } } }, '"with.a" needs either'],
  [{ with: { a: { one: 'b', on: {} } } }, '"with.a.on" must be pairs of columns'],
  [{ with: { a: { one: 'b', on: { a: 'b' }, with: { c: { mny: 'd' } } } } }, 'Did you mean "many"?'],
])('search refuses %j', (options, cause) => {
  expect(() => search('http://127.0.0.1', { index: 'a', from: 'a', ...options } as SearchOptions)).toThrow(cause);
});

test.each([
  [undefined, {}, 'no Redis URL'],
  ['redis://:hush@127.0.0.1/cache', {}, 'redis://:***@127.0.0.1/cache has more'],
  ['redis://127.0.0.1', { key: 'products' }, 'a template with a column'],
  ['redis://127.0.0.1', { as: 'invalidate', ttlSeconds: 5 }, 'stores nothing'],
  ['redis://127.0.0.1', { ttlSeconds: 0.5 }, 'whole number'],
])('a cache at %s refuses %j', (url, options, cause) => {
  expect(() => cache(url as string, { from: 'a', key: '{id}', ...options } as CacheOptions)).toThrow(cause);
});
