import { setImmediate as turn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { MemoryCopy } from '../engine/memory.js';
import { Executor, people, Rows } from './support.js';

async function setUp(source: Rows, params = {}) {
  const [executor, copy] = [await Executor.open(), new MemoryCopy()];
  copy.takesAppend = () => turn(true);
  const job = { source, params, targets: { copy: copy.target({ backfill: false }) } };
  return { copy, run: (request = {}) => executor.run(job, request) };
}

it('a write tells a target that appends that it has all of the run', async () => {
  const source = Object.assign(new Rows(people(1000)), { pageSize: 500, rowBytes: 500 });
  const { copy, run } = await setUp(source);
  expect((await run()).status).toBe('succeeded');
  expect(copy.rows.get('people')).toHaveLength(1000);
  expect(copy.wasToldExact).toBe(true);
});

it('pages that are only noted, and not sent, make no append', async () => {
  const source = Object.assign(new Rows(people(3000), { key: ['id'], deletes: true }), {
    pageSize: 1000,
    rowBytes: 500,
  });
  const { run } = await setUp(source, { day: 'integer' });
  await run({ params: { day: 1 } });
  // Each page comes late enough for a position that moved with no changes to be written.
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  source.onPage = () => void vi.setSystemTime(Date.now() + 3000);
  expect(await run({ params: { day: 2 } })).toMatchObject({ status: 'succeeded' });
});
