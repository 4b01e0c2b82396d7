import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { handler, type Infer, messagesFile, mirror, model, onTable, type Property, start } from 'rowcast';
import { feed, insert, remove, update } from 'rowcast/testing';
import { afterAll, describe, expect, it } from 'vitest';
import { z } from 'zod';
import type { Value } from '../../src/core/values.js';
import { jsonText, parseJson } from '../../src/formats/model/json.js';
import { mappingOf } from '../../src/formats/model/mapping.js';
import { quiet } from '../engine/memory.js';
import { lines, Scratch } from '../mirror/support.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

const mappingWith = (v: Property) => mappingOf(model('t', { v }, { timeZone: '+08:00' }));
const written = async (type: Property, v: unknown) => (await mappingWith(type).write({ v })).v;
const read = async (type: string, v: Value) => (await mappingWith(type).read(mappingWith(type).table, { v })).v;

describe('a value', () => {
  it('with half a character is refused in a key alone', () => {
    const mapping = mappingOf(model('t', { id: 'varchar(9)', v: 'text' }, { key: ['id'] }));
    expect(mapping.write({ id: '😀', v: '\ud83d' })).toEqual({ id: '😀', v: '\ud83d' });
    expect(() => mapping.write({ id: '\ud83d', v: '' })).toThrow('id has half a character, and is part of the key');
  });

  it.each<[string, Value, unknown]>([
    ['int', ' +42 ', 42],
    ['int', 7n, 7],
    ['int null', '', null],
    ['bigint unsigned', '18446744073709551615', 18446744073709551615n],
    ['decimal(5,2)', '1.5', '1.50'],
    ['decimal(5,2)', 0.1, '0.10'],
    ['boolean', 'TRUE', true],
    ['boolean', 0, false],
    ['varchar(3)', '007', '007'],
    ['varchar(2)', '😀😀', '😀😀'],
    ['date', '2024-02-29 00:00:00', '2024-02-29'],
    ['datetime(3)', '2026-01-02T03:04:05', '2026-01-02 03:04:05.000'],
    ['timestamp', '2026-01-02 08:00:00', '2026-01-02T00:00:00Z'],
    ["set('a','b')", 'b,a', ['a', 'b']],
    ['json', '{"n": 12345678901234567890, "l": [1.5]}', { n: 12345678901234567890n, l: [1.5] }],
  ])('of %s is read from %o', async (type, value, expected) => {
    expect(await read(type, value)).toEqual(expected);
  });

  it.each<[string, unknown]>([
    ['int', '4.5'],
    ['int', 2 ** 31],
    ['tinyint unsigned', -1],
    ['bigint', 2 ** 60],
    ['bigint', 2n ** 63n],
    ['double', Number.NaN],
    ['decimal(5,2)', 0.1 + 0.2],
    ['decimal(5,2)', '1000'],
    ['varchar(3)', 'four'],
    ['text', {}],
    ['boolean', 2],
    ["enum('a')", 'b'],
    ['date', '2025-02-29'],
    ['date', new Date(1000)],
    ['timestamp', new Date(1500)],
    ['int', undefined],
    ['json', { set: new Set() }],
  ])('of %s is never rounded or cut from %o', async (type, value) => {
    await expect(written(type, value)).rejects.toMatchObject({ kind: 'rejected', message: /^The row is no t: v / });
  });

  it('is stored as its validator gives it back', async () => {
    expect(await written({ type: 'text', schema: z.string().trim().default('none') }, undefined)).toBe('none');
    expect(await written({ type: 'timestamp(3)', schema: z.coerce.date() }, 1500)).toBe('1970-01-01T00:00:01.500Z');
    expect(await written('json', { long: 1n, b: [undefined, 'x'] })).toBe('{"b": [null, "x"], "long": 1}');
  });

  it('has one text in JSON, which reads back as the same', () => {
    const property = fc.property(fc.jsonValue(), (value) => {
      const text = jsonText(value);
      expect(JSON.stringify(JSON.parse(text)).length).toBe(JSON.stringify(value).length);
      expect(jsonText(parseJson(text))).toBe(text);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

it.each<[string, object, object?]>([
  ['needs a size', { a: 'varchar' }],
  ['needs a size', { a: 'decimal(2,5)' }],
  ['which MySQL has not', { a: 'string' }],
  ['has no option "colum"', { a: { colum: 'b' } }],
  ['is not a property', { a: 5 }],
  ['Two properties have the column', { a: 'int', b: { column: 'A' } }],
  ['has no property "id"', { a: 'int' }, { key: ['id'] }],
  ["can't be null", { a: 'int null' }, { key: ['a'] }],
  ['There is no option "keys"', { a: 'int' }, { keys: ['a'] }],
])('a model is refused with: %s', (message, properties, options) => {
  expect(() => model('t', properties as never, options)).toThrow(message);
});

describe('a handler with a model', () => {
  const User = model('users', {
    id: 'int',
    name: { column: 'full_name', schema: z.string().refine(async (name) => name !== '', 'Is empty') },
    tags: { type: 'json', schema: z.array(z.string()) },
    age: { type: 'int', optional: true },
  });
  const row = { id: '1', FULL_NAME: 'a', tags: '["x"]', other: 1 };
  const user = { id: 1, name: 'a', tags: ['x'], age: null };
  const changes = [
    insert('shop.users', row),
    update('shop.users', row, { other: 2 }),
    update('shop.users', row, { tags: '[]' }),
    update('shop.users', { ...row, FULL_NAME: '' }, { FULL_NAME: 'a' }),
    remove('shop.users', row),
  ];

  it('gets its objects, and only updates that change them', async () => {
    const [each, batched]: unknown[][] = [[], []];
    const note = (op: string, row: unknown, changed: unknown = null) => each.push({ op, row, changed });
    const one = handler(User, {
      insert: (user) => note('insert', user),
      update: (user, changed) => note('update', user, changed),
      delete: (user) => note('delete', user),
    });
    const all = handler(User, {
      batch: (items) => items.map(({ op, row, changed }) => batched.push({ op, row, changed })),
    });
    await feed({ one, all }, changes);
    expect(each).toEqual([
      { op: 'insert', row: user, changed: null },
      { op: 'update', row: { ...user, tags: [] }, changed: { tags: { before: ['x'], after: [] } } },
      { op: 'update', row: user, changed: { name: { before: undefined, after: 'a' } } },
      { op: 'delete', row: user, changed: null },
    ]);
    expect(batched).toEqual(each);
  });

  it('may be a class, and watches properties', async () => {
    class Tags {
      seen: unknown[] = [];
      update({ tags }: Infer<typeof User>) {
        this.seen.push(tags);
      }
    }
    onTable(User, { watch: ['tags'] })(Tags);
    const instance = new Tags();
    await feed(instance, changes);
    expect(instance.seen).toEqual([[]]);
  });

  it('makes a dead letter of a row that fails, with the cause', async () => {
    const bad = [insert('shop.users', { ...row, tags: '[1]' }), insert('shop.users', { ...row, id: '2' })];
    const { deadLetters } = await feed(handler(User, { insert() {} }), bad, { allowDeadLetters: true });
    expect(deadLetters).toMatchObject([
      { error: expect.stringContaining('The row is no users: tags.0: Invalid input') },
    ]);
  });

  it('stops at a column that is not there', async () => {
    const target = handler(model('users', { fullname: 'text' }), { insert() {} });
    await expect(feed(target, changes)).rejects.toThrow('has no column "fullname"');
  });
});

it('a model gives types and a key to messages that have none', async () => {
  const path = join(scratch.folder, 'maxwell.jsonl');
  const message = (type: string, data: string) =>
    `{"database":"shop","table":"orders","type":"${type}","ts":1,"data":${data}}\n`;
  writeFileSync(path, message('insert', '{"id":1,"sum":2.5}') + message('insert', '{"id":1,"sum":3}'));
  const Order = model('orders', { id: 'bigint', total: { column: 'sum', type: 'decimal(8,2)' } }, { key: ['id'] });
  const place = scratch.sqlitePlace();
  const shop = {
    source: messagesFile(path, { format: 'maxwell', columns: [Order] }),
    targets: { copy: mirror(place.url) },
  };
  await (await start({ pipelines: { shop } }, { once: true, state: ':memory:', logger: quiet })).done;
  expect(await lines(place, 'SELECT id, "sum" FROM orders')).toEqual(['1|3.00']);
});

it.each(['created_at', 'CreatedAt', 'made'])('refuses %s in place of a property, which would be left null', (name) => {
  const mapping = mappingOf(model('notes', { id: 'int', createdAt: { type: 'date null', column: 'made' } }));
  expect(() => mapping.write({ id: 1, [name]: '2026-01-02' })).toThrow(`"${name}" in place of "createdAt"`);
  expect(mapping.write({ id: 1, [name]: 'spare', createdAt: null })).toEqual({ id: 1, made: null });
  expect(mapping.write({ id: 1, other: 2 })).toEqual({ id: 1, made: null });
});
