import { setImmediate as turn } from 'node:timers/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { type Engine, startEngine } from '../../src/engine/engine.js';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import { Random } from '../support/random.js';
import { MemoryCopy, MemoryDatabase, quiet, sorted, tableOf } from './memory.js';

const [items, notes] = [tableOf('items'), tableOf('notes', [])];
const LARGE_BATCH_BYTES = 600 * 1024;

afterEach(() => vi.useRealTimers());

async function setUp(random: Random) {
  const state = await openSqliteStore(':memory:', { exclusive: true });
  const database = new MemoryDatabase([items, notes], random, LARGE_BATCH_BYTES);
  const copy = new MemoryCopy();
  const start = (once: boolean): Promise<Engine> =>
    startEngine({
      pipelines: { p: { source: database.source(), targets: { t: copy.target() } } },
      ...{ state, logger: quiet, once },
    });
  const expectEqual = () => {
    for (const { name } of [items, notes]) expect(sorted(copy.rows.get(name))).toEqual(sorted(database.rows.get(name)));
  };
  return { state, database, copy, start, expectEqual };
}

test('appends that overlap, fail and are cut short leave every row once', async () => {
  let overlaps = 0;
  for (let seed = 0; seed < 40; seed++) {
    const random = new Random(seed);
    const { state, database, copy, start, expectEqual } = await setUp(random);
    let [next, left, faults] = [0, 600, seed % 10 === 0 ? 1 : 0];
    const mutate = () => {
      const rows = database.rows.get('items') ?? [];
      if (rows.length === 0 || random.chance(0.98)) {
        database.write(random.pick([items, notes]), null, { id: next++, n: 0 });
      } else if (random.chance(0.5)) database.write(items, random.pick(rows), null);
      else {
        rows.pop();
        database.append({ op: 'stale', table: items, reason: 'rows' });
      }
    };
    while (next < 60) mutate();
    database.meanwhile = () => {
      for (let count = 0; count < 3 && left-- > 0; count++) mutate();
    };
    copy.fault = () => (random.chance(0.1) && faults-- > 0 ? random.pick(['before', 'after'] as const) : null);
    copy.takesAppend = async () => {
      for (let turns = random.int(30); turns > 0; turns--) await turn();
      return random.chance(0.9);
    };
    for (let stops = random.int(4); stops > 0; stops--) {
      const engine = await start(false);
      for (let turns = random.int(300); turns > 0; turns--) await turn();
      await engine.stop();
    }
    await (await start(true)).done;
    database.meanwhile = () => {};
    const engine = await start(true);
    await engine.done;
    expectEqual();
    expect(engine.status().pipelines.p.targets.t).toMatchObject({ exact: true, bufferedBytes: 0 });
    expect(copy.mostAppends).toBeLessThanOrEqual(2);
    if (copy.mostAppends === 2) overlaps++;
    await state.close();
  }
  expect(overlaps).toBeGreaterThan(30);
});

test('an append that holds a lock which the one before it needs gives way', async () => {
  const { state, database, copy, start, expectEqual } = await setUp(new Random(1));
  await (await start(true)).done;
  for (let id = 0; id < 200; id++) database.write(notes, null, { id, n: 0 });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  let calls = 0;
  copy.takesAppend = async () => {
    if (calls++ > 0) return true;
    while (calls < 2) await turn();
    while (copy.appends > 1) await vi.advanceTimersByTimeAsync(500);
    vi.useRealTimers();
    return true;
  };
  await (await start(true)).done;
  expect(copy.mostAppends).toBe(2);
  expectEqual();
  await state.close();
});

test('a write tells the target that its copy is finished, though appends follow', async () => {
  const { state, database, copy, start } = await setUp(new Random(1));
  let id = 0;
  database.meanwhile = () => void (id < 600 && database.write(items, null, { id: -++id, n: 0 }));
  copy.takesAppend = async () => true;
  const engine = await start(false);
  while (id < 600 || !engine.status().pipelines.p.targets.t.exact) await turn();
  expect(copy.wasToldExact).toBe(true);
  await engine.stop();
  await state.close();
});

test('appends are as large as their writer likes them', async () => {
  const appendsOf = async (appendBytes?: number) => {
    const { state, database, copy, start, expectEqual } = await setUp(new Random(1));
    await (await start(true)).done;
    for (let id = 0; id < 600; id++) database.write(notes, null, { id, n: 0 });
    copy.appendBytes = appendBytes;
    copy.takesAppend = async () => {
      for (let turns = 0; turns < 100; turns++) await turn();
      return true;
    };
    await (await start(true)).done;
    expectEqual();
    await state.close();
    return copy.appendSizes.length;
  };
  expect(await appendsOf(4 * LARGE_BATCH_BYTES)).toBeLessThan((await appendsOf()) / 2);
});
