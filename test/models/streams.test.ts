import { setImmediate as turn } from 'node:timers/promises';
import {
  convert,
  convertBack,
  convertor,
  handler,
  mirror,
  model,
  type Row,
  RowcastError,
  toFile,
  upsert,
} from 'rowcast';
import { feed, insert, remove, truncate, update } from 'rowcast/testing';
import { afterAll, describe, expect, it } from 'vitest';
import { checkConfig } from '../../src/config/check-config.js';
import { MemoryCopy, MemoryDatabase, sorted, tableOf } from '../engine/memory.js';
import { lines, Scratch } from '../mirror/support.js';
import { until } from '../support/processes.js';
import { Random } from '../support/random.js';
import { pipelineOf } from '../support/running.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

const table = tableOf('a');
const A = model('a', { id: 'int', n: 'int' }, { key: ['id'] });
const B = model('b', { id: 'int', n: 'int' }, { key: ['id'] });
/** No row, one or two, under keys that move with the value. */
const spread = ({ id, n }: { id: number; n: number }) =>
  Array.from({ length: n % 3 }, (_, index) => ({ id: id * 100 + (n % 5) + index, n }));
const spreading = convertor(A, B, { forward: spread, backward: () => null });

describe('a target that holds state', () => {
  it.each([1, 2, 3, 4, 5, 6, 7, 8])(
    'ends up exact through copies, unlogged changes and lost writes (seed %i)',
    async (seed) => {
      const random = new Random(seed);
      const database = new MemoryDatabase([table], random);
      const rows = database.rows.get('a') as Row[];
      const change = () => {
        const [before = null, id] = [random.chance(0.7) ? random.pick(rows) : null, random.int(60)];
        const after = { id: before && random.chance(0.8) ? before.id : id, n: random.int(1000) };
        if (after.id !== before?.id && rows.some((row) => row.id === id)) return;
        if (random.chance(0.005)) database.append({ op: 'truncate', table });
        else if (before && random.chance(0.03)) {
          rows.splice(rows.indexOf(before), 1);
          database.append({ op: 'stale', table, reason: 'rows' });
        } else database.write(table, before, before && random.chance(0.2) ? null : after);
      };
      for (let count = 0; count < 80; count++) change();
      const copy = new MemoryCopy();
      copy.rows.set('b', [{ id: -1, n: 0 }]);
      let [changesLeft, faultsLeft] = [300, 3];
      database.meanwhile = () => void (random.chance(0.3) && changesLeft-- > 0 && change());
      copy.fault = () => (random.chance(0.15) && faultsLeft-- > 0 ? random.pick(['before', 'after'] as const) : null);
      const slow = convertor(A, B, { forward: (row) => (row.n % 2 ? turn(spread(row)) : spread(row)) });
      const raw = seed % 2 === 0;
      const { run } = await pipelineOf(database.source());
      for (let round = 0; round < 4; round++) {
        await run(convert(slow, copy.target(), { raw }));
        for (let count = 0; count < 30; count++) change();
      }
      changesLeft = 0;
      expect(await run(convert(slow, copy.target(), { raw }))).toMatchObject({ exact: true });
      expect(sorted(copy.rows.get('b'))).toEqual(
        sorted([{ id: -1, n: 0 }, ...rows.flatMap((row) => spread(row as never))]),
      );
      expect(sorted(copy.rows.get('a'))).toEqual(raw ? sorted(rows) : []);
    },
  );

  it('takes back what was made, though the convertor would now make something else', async () => {
    const [database, copy] = [new MemoryDatabase([table]), new MemoryCopy()];
    let nextId = 0;
    const target = convert(convertor(A, B, { forward: ({ n }) => ({ id: ++nextId, n }) }), copy.target());
    const { run } = await pipelineOf(database.source());
    for (const id of [1, 2]) database.write(table, null, { id, n: id });
    await run(target);
    database.write(table, { id: 1, n: 1 }, null);
    database.write(table, { id: 2, n: 2 }, { id: 2, n: 5 });
    await run(target);
    expect(sorted(copy.rows.get('b'))).toEqual([`${nextId}:5`]);
  });

  it('lets rows swap their converted keys, and converts all again for a new convertor', async () => {
    const [database, copy] = [new MemoryDatabase([table]), new MemoryCopy()];
    const target = convert(convertor(A, B, { forward: ({ id, n }) => ({ id: n, n: id }) }), copy.target());
    const { run, log } = await pipelineOf(database.source());
    for (const id of [1, 2]) database.write(table, null, { id, n: id * 10 });
    await run(target);
    database.write(table, { id: 1, n: 10 }, { id: 1, n: 20 });
    await run(target);
    expect(log.join()).toContain('Several rows make one key of b');
    database.write(table, { id: 1, n: 20 }, { id: 1, n: 30 });
    await run(target);
    expect(sorted(copy.rows.get('b'))).toEqual(['20:2', '30:1']);
    await run(convert(convertor(A, B, { forward: (row) => row }), copy.target()));
    expect(sorted(copy.rows.get('b'))).toEqual(['1:30', '2:20']);
  });

  const byValue = convertor(A, B, { forward: ({ id, n }) => ({ id: n, n: id }) });

  it.each([[[]], [['n']]])(
    'gives a key back to the other row that makes it, though the write is lost (hidden: %j)',
    async (columns) => {
      const [database, copy] = [new MemoryDatabase([table]), new MemoryCopy()];
      const target = convert(byValue, copy.target({ hiddenColumns: [{ table: 'b', columns }] }));
      const { run } = await pipelineOf(database.source());
      for (const id of [1, 2]) {
        database.write(table, null, { id, n: 10 });
        await run(target);
      }
      expect(sorted(copy.rows.get('b'))).toEqual(['10:2']);
      let hasFailed = false;
      const open = copy.target().open;
      const failing = copy.target({ hiddenColumns: [{ table: 'b', columns }] });
      failing.open = async (context) => {
        const writer = await open(context);
        return {
          ...writer,
          async write(write) {
            if (hasFailed || write.changes.length === 0) return writer.write(write);
            hasFailed = true;
            throw new RowcastError('unreachable', 'The connection was lost.', 'Wait.');
          },
        };
      };
      database.write(table, { id: 2, n: 10 }, null);
      expect(await run(convert(byValue, failing))).toMatchObject({ exact: true });
      expect([hasFailed, sorted(copy.rows.get('b'))]).toEqual([true, ['10:1']]);
    },
  );

  it.each([1, 2, 3, 4])('holds a present row under each key that rows contend for (seed %i)', async (seed) => {
    const random = new Random(seed);
    const [database, copy] = [new MemoryDatabase([table], random), new MemoryCopy()];
    const rows = database.rows.get('a') as Row[];
    const target = convert(byValue, copy.target({ hiddenColumns: [{ table: 'b', columns: seed % 2 ? ['n'] : [] }] }));
    const { run } = await pipelineOf(database.source());
    let faultsLeft = 3;
    copy.fault = () => (random.chance(0.1) && faultsLeft-- > 0 ? random.pick(['before', 'after'] as const) : null);
    for (let round = 0; round < 8; round++) {
      for (let count = 0; count < 8; count++) {
        const id = random.int(8);
        const before = rows.find((row) => row.id === id) ?? null;
        database.write(table, before, before && random.chance(0.3) ? null : { id, n: random.int(4) });
      }
      await run(target);
      const held = copy.rows.get('b') ?? [];
      expect(held.map(({ id }) => id).sort()).toEqual([...new Set(rows.map(({ n }) => n))].sort());
      for (const { id, n } of held) expect(rows).toContainEqual({ id: n, n: id });
    }
  });

  it("leaves someone else's table as it is when the source's is emptied", async () => {
    const place = scratch.sqlitePlace();
    await place.query('CREATE TABLE b (id INTEGER PRIMARY KEY, n INTEGER)');
    const database = new MemoryDatabase([table]);
    const { run, log } = await pipelineOf(database.source());
    const target = convert(byValue, upsert(place.url));
    for (const id of [1, 2]) database.write(table, null, { id, n: id * 10 });
    await run(target);
    database.append({ op: 'truncate', table });
    await run(target);
    expect(await lines(place, 'SELECT * FROM b')).toEqual(['10|1', '20|2']);
    expect(log.join()).toContain('What its rows made stays');
    database.write(table, null, { id: 7, n: 10 });
    await run(target);
    database.write(table, { id: 7, n: 10 }, null);
    await run(target);
    expect(await lines(place, 'SELECT * FROM b')).toEqual(['20|2']);
  });

  it("makes dead letters of the source's rows, lands them raw, and mends them on a retry or a later change", async () => {
    const [database, copy] = [new MemoryDatabase([table]), new MemoryCopy()];
    let isBroken = true;
    copy.refuses = ({ id }) => isBroken && id === 103;
    const forward = ({ id, n }: { id: number; n: number }) => {
      if (isBroken && id === 1) throw new Error('No such region');
      return isBroken && id === 2
        ? (undefined as never)
        : [
            { id: id + 100, n: 0 },
            { id: id + 200, n },
          ];
    };
    const { start, state } = await pipelineOf(database.source());
    for (const id of [1, 2, 3]) database.write(table, null, { id, n: 1 });
    const { status } = await start(convert(convertor(A, B, { forward }), copy.target(), { raw: true }));
    await until(() => status().deadLetters === 3 && copy.rows.get('a')?.length === 3);
    const letters = await state.listLetters({});
    expect(letters.map(({ table, error }) => `${table} ${error}`).sort()).toEqual([
      'db.a "forward" failed: No such region. Correct the row or the convertor.',
      'db.a "forward" returned nothing. To drop a row, return null.',
      'db.a No.',
    ]);
    isBroken = false;
    database.write(table, { id: 3, n: 1 }, { id: 3, n: 2 });
    await state.retryLetters({});
    await until(() => status().exact);
    expect(sorted(copy.rows.get('b'))).toEqual(['101:0', '102:0', '103:0', '201:1', '202:1', '203:2']);
  });

  it('waits for a service that the convertor finds unreachable', async () => {
    const [database, copy] = [new MemoryDatabase([table]), new MemoryCopy()];
    let calls = 0;
    const forward = async (row: { id: number; n: number }) => {
      if (++calls === 1) throw new RowcastError('unreachable', 'The service is down.', '');
      return row;
    };
    database.write(table, null, { id: 1, n: 1 });
    const { run } = await pipelineOf(database.source());
    expect(await run(convert(convertor(A, B, { forward }), copy.target()))).toMatchObject({ deadLetters: 0 });
    expect(sorted(copy.rows.get('b'))).toEqual(['1:1']);
  });

  it('works out what a row made before there was a memory of it', async () => {
    const place = scratch.sqlitePlace();
    await place.query('CREATE TABLE b (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO b VALUES (101, 1), (7, 7)');
    await feed(convert(spreading, upsert(place.url)), [update('db.a', { id: 1, n: 1 }, { n: 2 })]);
    expect(await lines(place, 'SELECT * FROM b')).toEqual(['102|2', '103|2', '7|7']);
  });
});

describe('a target with side effects', () => {
  it('hears of the differences between what a row made and what it makes, each with an id of its own', async () => {
    const [calls, ids]: string[][] = [[], []];
    const inner = handler(B, {
      batch: (items) => items.map(({ op, row, id }) => [calls.push(`${op} ${row.id}:${row.n}`), ids.push(id)]),
      stale: (_, { table }) => calls.push(`stale ${table}`),
    });
    await feed(convert(spreading, inner), [
      insert('db.a', { id: 1, n: 2 }),
      update('db.a', { id: 1, n: 2 }, { n: 8 }),
      update('db.a', { id: 1, n: 8 }, { n: 3 }),
      remove('db.a', { id: 2, n: 1 }),
      truncate('db.a'),
    ]);
    expect(calls.filter((call) => !call.includes('201')).join(', ')).toBe(
      'insert 102:2, insert 103:2, delete 102:2, update 103:8, insert 104:8, delete 103:8, delete 104:8, stale models.b',
    );
    expect(calls).toContain('delete 201:1');
    expect(new Set(ids).size).toBe(8);
  });

  it("makes a dead letter of a row that can't be converted, and goes on", async () => {
    const seen: unknown[] = [];
    const target = convert(spreading, handler('*', { insert: (row) => seen.push(row) }), { raw: true });
    const changes = [insert('db.a', { id: 1, n: 'x' }), insert('db.a', { id: 2, n: '1' })];
    const { deadLetters } = await feed(target, changes, { allowDeadLetters: true });
    expect(deadLetters).toMatchObject([{ error: expect.stringContaining("The row is no a: n doesn't fit int") }]);
    expect(seen).toEqual([
      { id: 2, n: '1' },
      { id: 201, n: 1 },
    ]);
  });
});

it('checks the model of a handler of every table against the tables of now', async () => {
  const memory = new MemoryDatabase([{ ...table, columns: table.columns.slice(0, 1) }]).source();
  const altered: typeof memory = {
    ...memory,
    open: async (context) => ({ ...(await memory.open(context)), tablesNow: async () => [table] }),
  };
  const { run } = await pipelineOf(altered);
  const reading = (column: string) => run(handler(model('*', { [column]: 'int' }), { insert() {} }));
  expect(await reading('n')).toMatchObject({ error: null });
  await expect(reading('m')).rejects.toThrow('has no column "m"');
});

describe('what is refused at the start', () => {
  const hub = () => mirror('sqlite:hub.db');
  const to = (made: Parameters<typeof convertor>[1]) => convertor(A, made, { forward: () => null });
  const checked = (...targets: object[]) =>
    checkConfig({ pipelines: { p: { source: new MemoryDatabase([]).source(), targets: { ...targets } } } }, '.');
  const started = (tables: (typeof table)[]) => feed(convert(spreading, new MemoryCopy().target()), [], { tables });

  it.each<[string, () => unknown]>([
    ['has no "backward"', () => convertBack(to(B), hub())],
    ['The model b has no key', () => convert(to(model('b', { id: 'int' })), hub())],
    ['"id" has no type', () => convert(to(model('b', { id: {} })), toFile('b.csv'))],
    ['takes no rows of the model b', () => convert(spreading, handler('a', { insert() {} }))],
    ['a key of its own', () => convert(spreading, upsert('sqlite:hub.db', { key: ['n'] }))],
    ['could go round for ever', () => checked(convert(spreading, hub()), convertBack(spreading, hub()))],
    [
      'could go round for ever',
      () => checked(convert(spreading, hub()), convertBack(spreading, hub(), { twoWay: 'x' })),
    ],
    ['the same end', () => checked(convert(to(B), hub(), { twoWay: 'x' }), convert(to(B), hub(), { twoWay: 'x' }))],
    [
      'by another model',
      () => checked(convert(to(B), hub()), convert(to(model('b', { id: 'int' }, { key: ['id'] })), hub())),
    ],
    ['No captured table matches "a"', () => started([tableOf('c')])],
    ['db.a has no key', () => started([tableOf('a', [])])],
    ['has no column "n"', () => started([{ ...table, columns: table.columns.slice(0, 1) }])],
  ])('%s', async (message, make) => {
    await expect((async () => make())()).rejects.toThrow(message);
  });
});
