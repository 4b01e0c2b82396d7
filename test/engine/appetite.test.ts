import { expect, test } from 'vitest';
import type { StateTarget } from '../../src/core/target.js';
import { startEngine } from '../../src/engine/engine.js';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import { Random } from '../support/random.js';
import { MemoryCopy, MemoryDatabase, quiet, sorted, tableOf } from './memory.js';

const BATCH_BYTES = 50_000;
/** The source's batches have at most so many. */
const ROWS_A_BATCH = 20;

test('a writer gets no more than its appetite, though it has fallen behind another target', async () => {
  const items = tableOf('items');
  const state = await openSqliteStore(':memory:', { exclusive: true });
  const database = new MemoryDatabase([items], new Random(1), BATCH_BYTES);
  const [quick, slow] = [new MemoryCopy(), new MemoryCopy()];
  const sizes: number[] = [];
  const hasAll = (copy: MemoryCopy) =>
    expect.poll(() => sorted(copy.rows.get('items'))).toEqual(sorted(database.rows.get('items')));
  const inner = slow.target({ backfill: false });
  const sparing: StateTarget = {
    ...inner,
    async open(context) {
      const writer = await inner.open(context);
      return {
        ...writer,
        appetiteBytes: 2 * BATCH_BYTES,
        async write(write) {
          if (write.changes.length > 0) await hasAll(quick);
          sizes.push(write.changes.length);
          await writer.write(write);
        },
      };
    },
  };
  const targets = { quick: quick.target({ backfill: false }), sparing };
  const engine = await startEngine({ pipelines: { p: { source: database.source(), targets } }, state, logger: quiet });
  try {
    await expect.poll(() => [quick.checkpoint, slow.checkpoint]).not.toContain(null);
    for (let id = 0; id < 300; id++) database.write(items, null, { id, n: 0 });
    await hasAll(slow);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(2 * ROWS_A_BATCH);
  } finally {
    await engine.stop();
    await state.close();
  }
});
