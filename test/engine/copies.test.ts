import { setImmediate as turn } from 'node:timers/promises';
import { afterEach, beforeEach, expect, test } from 'vitest';
import type { Snapshots, Source } from '../../src/core/source.js';
import type { Table } from '../../src/core/table.js';
import type { Target } from '../../src/core/target.js';
import type { Row } from '../../src/core/values.js';
import { type Engine, startEngine } from '../../src/engine/engine.js';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import type { StateStore } from '../../src/state/store.js';
import { until } from '../support/processes.js';
import { Random } from '../support/random.js';
import { MemoryCopy, MemoryDatabase, quiet, sorted, tableOf } from './memory.js';

const [items, notes] = [tableOf('items'), tableOf('notes', [])];
const address = { pipeline: 'p', target: 't' };
let state: StateStore;
let database: MemoryDatabase;
let copy: MemoryCopy;
let engine: Engine;

beforeEach(async () => {
  state = await openSqliteStore(':memory:', { exclusive: true });
  database = new MemoryDatabase([items, notes]);
  copy = new MemoryCopy();
});
afterEach(async () => {
  await engine.stop();
  await state.close();
});

async function start(once = false, t: Target = copy.target()) {
  engine = await startEngine({
    pipelines: { p: { source: database.source(), targets: { t } } },
    state,
    logger: quiet,
    once,
  });
  if (once) await engine.done;
}

const status = () => engine.status().pipelines.p.targets.t;
const rowsOf = (table: Table) => database.rows.get(table.name) as Row[];

function fill(count: number) {
  for (let id = 0; id < count; id++) database.write(items, null, { id, n: 0 });
  for (let id = 0; id < count; id++) database.write(notes, null, { id: id % 20, n: 0 });
}

function expectEqual() {
  for (const table of [items, notes]) expect(sorted(copy.rows.get(table.name))).toEqual(sorted(rowsOf(table)));
}

function mutate(random: Random) {
  const table = random.pick([items, notes]);
  const rows = rowsOf(table);
  const before = rows.length > 0 && random.chance(0.7) ? random.pick(rows) : null;
  const after = { id: before && random.chance(0.6) ? before.id : random.int(80), n: random.int(3) };
  if (random.chance(0.002)) database.append({ op: 'truncate', table });
  else if (before && random.chance(0.02)) {
    rows.splice(rows.indexOf(before), 1);
    database.append({ op: 'stale', table, reason: 'rows' });
  } else if (before && random.chance(0.3)) database.write(table, before, null);
  else if (table === notes || !rows.some((row) => row !== before && row.id === after.id))
    database.write(table, before, after);
}

test.each([1, 2, 3])('many small tables that are copied under writes end equal (seed %i)', async (seed) => {
  const random = new Random(seed);
  const tables = Array.from({ length: 60 }, (_, index) => tableOf(`t${index}`));
  database = new MemoryDatabase(tables, random);
  for (const table of tables) {
    for (let id = random.int(20); id > 0; id--) database.write(table, null, { id, n: 0 });
    copy.rows.set(table.name, [{ id: 999, n: 0 }]);
  }
  let left = 500;
  database.meanwhile = () => {
    const table = random.pick(tables);
    const row = random.pick(rowsOf(table));
    if (row && left-- > 0) database.write(table, row, random.chance(0.3) ? null : { ...row, n: left });
  };
  await start(true);
  left = 0;
  await engine.stop();
  await start(true);
  for (const table of tables) expect(sorted(copy.rows.get(table.name))).toEqual(sorted(rowsOf(table)));
});

test('small tables are read a whole chunk at a time, and few are held when their rows are huge', async () => {
  const tables = Array.from({ length: 40 }, (_, index) => tableOf(`t${index}`));
  database = new MemoryDatabase(tables);
  for (const table of tables) database.write(table, null, { id: 1, n: 0 });
  const limits: number[] = [];
  let answer = () => {};
  const answered = new Promise<void>((resolve) => {
    answer = resolve;
  });
  const memory = database.source();
  const source: Source = {
    ...memory,
    async open(context) {
      const opened = await memory.open(context);
      const snapshots = opened.snapshots as Snapshots;
      const scan: Snapshots['scan'] = async (table, cursor, limit) => {
        limits.push(limit.maxBytes);
        return { ...(await snapshots.scan(table, cursor, limit)), bytes: 2 ** 24 };
      };
      const plan = async () => ({ ranges: [[-1, 30]], estimatedRows: 1 });
      const head = () => (limits.length > 0 ? answered : Promise.resolve()).then(snapshots.visibleHead);
      return { ...opened, head, snapshots: { ...snapshots, plan, scan } };
    },
  };
  engine = await startEngine({ pipelines: { p: { source, targets: { t: copy.target() } } }, state, logger: quiet });
  await until(() => limits.length > 0);
  for (let turns = 0; turns < 200; turns++) await turn();
  const waiting = limits.length;
  answer();
  expect(waiting).toBeLessThanOrEqual(6);
  await until(() => copy.rows.size === tables.length);
  // A result that is cut short costs its connection.
  expect(new Set(limits)).toEqual(new Set([2 ** 20]));
});

test.each(Array.from({ length: 60 }, (_, seed) => seed))(
  'a copy under writes and stops ends equal (seed %i)',
  async (seed) => {
    const random = new Random(seed);
    database = new MemoryDatabase([items, notes], random);
    fill(60);
    copy.rows.set('items', [{ id: 999, n: 0 }]);
    let left = random.int(400);
    let faults = seed % 4 === 0 ? 2 : 0;
    const rate = random.pick([0.1, 0.5, 1]);
    database.meanwhile = () => {
      if (random.chance(rate) && left-- > 0) mutate(random);
    };
    copy.fault = () => (random.chance(0.1) && faults-- > 0 ? random.pick(['before', 'after'] as const) : null);
    for (let stops = random.int(4); stops > 0; stops--) {
      await start();
      for (let turns = random.int(150); turns > 0; turns--) await turn();
      await engine.stop();
      await engine.done;
    }
    await start(true);
    database.meanwhile = () => {};
    await start(true);
    expectEqual();
    expect(status()).toMatchObject({ exact: true, copies: [] });
  },
);

test('a copy goes on at the chunk where it stopped, and is not made twice', async () => {
  fill(200);
  await start(false, copy.target({ backfillRate: 40, wants: ({ name }) => name === 'items' }));
  await until(() => status().copied > 7);
  expect(status().copies).toMatchObject([{ table: 'db.items', phase: 'copying', estimatedRows: 200 }]);
  await engine.stop();
  const { copied } = status();
  await start(true);
  expect(copied + status().copied).toBe(400);
  await start(true);
  expect(status().copied).toBe(0);
  expectEqual();
});

test('a backfill request copies and sweeps only its tables', async () => {
  fill(10);
  await start(true);
  copy.rows.get('items')?.splice(0, 2, { id: 77, n: 1 });
  await start();
  await state.requestBackfill(address, ['items']);
  await until(async () => status().copied === 10 && (await state.listBackfillRequests(address)).length === 0);
  expectEqual();
});

test('a table whose reads are all spoiled makes way for the others', async () => {
  const [calm, ...spoiled] = ['calm', 'busy', 'busier', 'busiest'].map((name) => tableOf(name));
  database = new MemoryDatabase([...spoiled, calm]);
  database.write(calm, null, { id: 1, n: 0 });
  database.meanwhile = () => {
    if (database.log.length < 3e4)
      database.append({ op: 'stale', table: spoiled[database.log.length % 3], reason: 'xa' });
  };
  await start();
  await until(() => copy.rows.has('calm'));
  expect(database.log.length).toBeLessThan(3e4);
});

test('re-reads that never run out leave room for a copy', async () => {
  const [calm, ...sparse] = ['calm', 'a', 'b', 'c'].map((name) => tableOf(name));
  database = new MemoryDatabase([calm, ...sparse]);
  for (let id = 0; id < 100; id++) database.write(calm, null, { id, n: 0 });
  await start(true);
  const target = copy.target();
  const open = target.open.bind(target);
  target.open = async (context) => {
    const writer = await open(context);
    const reread = () => sparse.map((table) => ({ table, key: { id: database.log.length } }));
    const write: typeof writer.write = (load) =>
      writer.write({ ...load, seal: (outcome) => load.seal({ ...outcome, reread: reread() }) });
    return { ...writer, write };
  };
  database.meanwhile = () => {
    if (database.log.length < 3000) database.write(sparse[0], null, { id: 0, n: 0 });
  };
  await state.requestBackfill(address, ['calm']);
  await start(false, target);
  await until(() => status().copies.length === 0);
  expect(database.log.length).toBeLessThan(3000);
});

test('a sweep that falls due while chunks wait for the rate is not passed over', async () => {
  const first = tableOf('first');
  database = new MemoryDatabase([first, items]);
  await start(false, copy.target({ backfillRate: 5 }));
  await until(() => status().copies.some(({ table, phase }) => table === 'db.items' && phase === 'copying'));
  for (const id of [1, 2, 3, 4, 5]) database.write(items, null, { id, n: 0 });
  rowsOf(items).length = 0;
  database.append({ op: 'stale', table: items, reason: 'rows' });
  await until(() => status().delivered === 6 && status().exact);
  expect(copy.rows.get('items')).toEqual([]);
});

test('a sweep ends although the table keeps growing', async () => {
  fill(40);
  copy.rows.set('items', [{ id: -5, n: 0 }]);
  let next = 40;
  database.meanwhile = () => database.write(items, null, { id: next++, n: 0 });
  await start();
  await until(() => database.scannedRows > 0 || next > 2000);
  database.meanwhile = () => {};
  expect(next).toBeLessThan(2000);
  await until(() => status().exact && status().lagMs === 0 && copy.rows.get('items')?.length === next);
  expectEqual();
});

test('a read that a failover overtakes is not used', async () => {
  fill(5);
  const source = database.source();
  // The first server has a row that its successor never got.
  const lost = { id: 20, n: 0 };
  rowsOf(items).push(lost);
  let changedAt: string | null = null;
  const open: Source['open'] = async (context) => {
    const opened = await source.open(context);
    const snapshots = opened.snapshots as Snapshots;
    const scan: Snapshots['scan'] = async (...what) => {
      const chunk = await snapshots.scan(...what);
      if (chunk.rows.includes(lost)) {
        rowsOf(items).pop();
        database.write(items, null, { id: 6, n: 0 });
        changedAt = (await opened.head?.()) ?? null;
      }
      return chunk;
    };
    const isSameLog = (left: string, right: string) => changedAt === null || left < changedAt === right < changedAt;
    return { ...opened, isSameLog, snapshots: { ...snapshots, scan } };
  };
  const pipelines = { p: { source: { ...source, open }, targets: { t: copy.target() } } };
  engine = await startEngine({ pipelines, state, logger: quiet, once: true });
  await engine.done;
  expect(changedAt).not.toBeNull();
  expectEqual();
});

test('a target is not exact until its last chunk is committed', async () => {
  database.write(items, null, { id: 1, n: 0 });
  const exactWhileShort: boolean[] = [];
  let isStarted = false;
  copy.fault = () => {
    if (isStarted && !copy.rows.get('items')?.length) exactWhileShort.push(status().exact);
    return null;
  };
  await start(false, copy.target({ wants: ({ name }) => name === 'items' }));
  isStarted = true;
  await until(() => status().exact);
  expect([new Set(exactWhileShort), copy.rows.get('items')]).toEqual([new Set([false]), [{ id: 1, n: 0 }]]);
});

test('a reset overrides the checkpoint that the target holds', async () => {
  fill(10);
  await start(true);
  rowsOf(items).pop();
  await state.forgetCheckpoint(address);
  await start(true);
  expectEqual();
  await start(true);
  expect(status().copied).toBe(0);
});

test('a target with side effects that takes the name of one that held state gets its own copy, once', async () => {
  fill(10);
  await start(true);
  let count = 0;
  const writer = { accepts: () => true, each: () => void count++, async close() {} };
  for (const _ of [1, 2])
    await start(true, { ...copy.target(), kind: 'effects', delivery: {}, open: async () => writer });
  expect(count).toBe(20);
});

test('a refused row is a dirty key, until a later change or a retry mends it', async () => {
  copy.refuses = ({ n }) => n === 13;
  await start();
  for (const id of [1, 2, 3]) database.write(items, null, { id, n: id === 3 ? 0 : 13 });
  await until(() => status().delivered === 3);
  expect(status()).toMatchObject({ deadLetters: 2, exact: false });
  database.write(items, { id: 1, n: 13 }, { id: 1, n: 1 });
  await until(async () => (await state.listLetters({})).length === 1);
  await state.retryLetters({});
  await until(async () => (await state.listLetters({})).map((letter) => letter.state).join() === 'failed');
  await engine.stop();
  copy.refuses = () => false;
  await state.retryLetters({});
  await start(true);
  expectEqual();
  expect([status().exact, await state.listLetters({})]).toEqual([true, []]);
});
