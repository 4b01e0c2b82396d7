import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { type Collection, entriesOf } from '../../src/core/contents.js';
import type { Source } from '../../src/core/source.js';
import type { Table } from '../../src/core/table.js';
import type { StateTarget } from '../../src/core/target.js';
import type { Row, Value } from '../../src/core/values.js';
import { startEngine } from '../../src/engine/engine.js';
import { Fingerprint } from '../../src/engine/verify/fingerprint.js';
import { type VerifyOptions, verify } from '../../src/engine/verify/verify.js';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import { MemoryCopy, MemoryDatabase, quiet, sorted, tableOf } from '../engine/memory.js';
import { Random } from '../support/random.js';

const address = { pipeline: 'p', target: 't' };

function sourceOf(database: MemoryDatabase): Source {
  const source = database.source();
  return {
    ...source,
    open: async (context) => ({ ...(await source.open(context)), tablesNow: async () => database.tables }),
  };
}

/** Like a cache: no transactions, no look-ups, and a checkpoint that the engine keeps. */
function targetOf(copy: MemoryCopy, table: Table, changes: Partial<Collection> = {}): StateTarget {
  const rows = () => copy.rows.get(table.name) as Row[];
  const plain = copy.target();
  return {
    ...plain,
    open: async (context) => ({ ...(await plain.open(context)), claim: undefined }),
    contents: async ({ snapshots }) => ({
      close: async () => {},
      collections: async () => [
        {
          ...{ name: table.name, tables: [table], key: table.key, fields: ['id', 'n'] },
          expected: entriesOf(snapshots, table, async (found) => found),
          held: {
            async *scan() {
              const all = rows().toReversed();
              while (all.length > 0) yield all.splice(0, 50);
            },
          },
          async mend(differences) {
            for (const { expected, held, count } of differences) {
              for (let left = count; left > 0; left--) {
                const at = rows().findIndex(({ id, n }) => id === held?.id && n === held?.n);
                if (at >= 0) rows().splice(at, 1);
                if (expected) rows().push(expected);
              }
            }
          },
          ...changes,
        },
      ],
    }),
  };
}

/** Its position can be seen at once, and not only after the engine's next save. */
function keepingItsCheckpoint(copy: MemoryCopy, table: Table, changes?: Partial<Collection>): StateTarget {
  const target = targetOf(copy, table, changes) as Required<StateTarget>;
  const checkpoint = async () => copy.checkpoint;
  return { ...target, contents: async (context) => ({ ...(await target.contents(context)), checkpoint }) };
}

async function setUp(key: string[], rows: Row[], changes: Partial<Collection> = {}) {
  const table = tableOf('t', key);
  const database = new MemoryDatabase([table]);
  const copy = new MemoryCopy();
  database.rows.set('t', rows);
  const [source, target] = [sourceOf(database), targetOf(copy, table, changes)];
  const state = await openSqliteStore(':memory:', { exclusive: false });
  const run = (once: boolean) =>
    startEngine({ pipelines: { p: { source, targets: { t: target } } }, state, logger: quiet, once });
  await (await run(true)).done;
  const check = (options: Partial<VerifyOptions> = {}) =>
    verify({ source, target, address, state, logger: quiet, ...options });
  return { table, database, copy, run, check, held: () => copy.rows.get('t') as Row[] };
}

const numbered = (count: number) => Array.from({ length: count }, (_, id) => ({ id, n: id % 5 }));

describe('verify', () => {
  afterEach(() => vi.unstubAllEnvs());

  it.each([1, 2, 3])('counts and mends random damage exactly, through temporary files (seed %i)', async (seed) => {
    const random = new Random(seed);
    const folder = mkdtempSync(join(tmpdir(), 'rowcast-spill-'));
    vi.stubEnv('TMPDIR', folder);
    const files: number[] = [];
    const { database, copy, check, held } = await setUp(['id'], numbered(300));
    const planted = { missing: 0, extra: 0, different: 0 };
    const damaged = held().flatMap((row) => {
      const kind = random.pick(['missing', 'extra', 'different', null] as const);
      if (kind) planted[kind]++;
      if (kind === 'extra') return [row, { id: Number(row.id) + 1000, n: 0 }];
      return kind === 'missing' ? [] : kind === 'different' ? { ...row, n: -1 } : row;
    });
    copy.rows.set('t', damaged);
    database.meanwhile = () => files.push(readdirSync(folder).length);

    const [found] = (await check({ memoryBytes: 2000, samples: 7 })).tables;
    expect(found).toMatchObject({ ...planted, outcome: 'different', expectedRows: 300, heldRows: damaged.length });
    expect(found.samples).toHaveLength(7);
    expect(Math.max(...files)).toBe(2);
    const repaired = await check({ memoryBytes: 8000, repair: true });
    expect(repaired).toMatchObject({ verdict: 'equal', tables: [{ beforeRepair: planted }] });
    expect(sorted(held())).toEqual(sorted(database.rows.get('t')));
    expect(readdirSync(folder)).toEqual([]);
    rmSync(folder, { recursive: true });
  });

  it.each([1, 2, 3])('finds a row that was altered by hand while others are written (seed %i)', async (seed) => {
    const random = new Random(seed);
    const { table, database, copy, check, run, held } = await setUp(['id'], numbered(20));
    const running = await run(false);
    held()[held().findIndex(({ id }) => id === 0)] = { id: 0, n: -1 };
    database.meanwhile = () => {
      const before = random.pick(database.rows.get('t') as Row[]);
      if (before.id !== 0 && random.chance(0.2)) database.write(table, before, { ...before, n: random.int(1000) });
    };
    const { tables } = await check({ target: keepingItsCheckpoint(copy, table), stallMs: 60_000 });
    await running.stop();
    expect(tables).toMatchObject([{ outcome: 'different', different: 1, samples: [{ key: { id: 0 } }] }]);
  });

  it.each([0, 5])(
    'judges a total that never stops growing, and is off by %i, while it is held still',
    async (error) => {
      let [total, isStill] = [0, false];
      const side = (off: number) => ({
        async *scan() {
          if (!isStill) total += 100;
          yield [{ id: 0, n: total + off }];
        },
      });
      const { table, database, copy, check, run } = await setUp(['id'], numbered(1));
      const holdStill = async (work: () => Promise<void>) => {
        isStill = true;
        await work();
      };
      const running = await run(false);
      database.meanwhile = () => database.write(table, { id: 0, n: 0 }, { id: 0, n: 0 });
      const target = keepingItsCheckpoint(copy, table, { expected: side(0), held: side(error), holdStill });
      const { tables } = await check({ target, stallMs: 60_000 });
      await running.stop();
      expect(tables).toMatchObject([{ outcome: error === 0 ? 'equal' : 'different', changing: 0 }]);
    },
  );

  it.each([
    ['right, and the log shows its states', 0, true, 'equal'],
    ['wrong, and the log shows its states', 0.5, true, 'changing'],
    ['right, and the log tells nothing of it', 0, false, 'changing'],
  ])('compares a row that changes between any two reads, when it is %s', async (_, error, isTold, outcome) => {
    const { table, database, copy, check, run } = await setUp(['id'], numbered(1));
    let n = 0;
    const count = () => database.write(table, { id: 0, n }, { id: 0, n: ++n });
    const held = {
      async *scan() {
        count();
        const seen = n;
        count();
        yield [{ id: 0, n: seen + error }];
      },
    };
    const running = await run(false);
    const target = keepingItsCheckpoint(copy, table, { held, ofRows: isTold ? (rows) => rows : undefined });
    const { verdict, tables } = await check({ target, stallMs: 60_000 });
    await running.stop();
    expect(tables).toMatchObject([{ outcome, changing: outcome === 'equal' ? 0 : 1 }]);
    expect(verdict).toBe(outcome === 'equal' ? 'equal' : 'undecided');
  });

  it('takes no row for wrong that has another value only while the source is read', async () => {
    const [usual, brief] = [
      { id: 0, n: 0 },
      { id: 0, n: 1 },
    ];
    const { table, database, copy, check, run } = await setUp(['id'], [usual]);
    const held = {
      async *scan() {
        yield [usual];
      },
    };
    const expected = {
      async *scan() {
        database.write(table, usual, brief);
        database.write(table, brief, usual);
        yield [brief];
      },
    };
    const running = await run(false);
    const target = keepingItsCheckpoint(copy, table, { held, expected, ofRows: (rows) => rows });
    const { verdict } = await check({ target, stallMs: 60_000 });
    await running.stop();
    expect(verdict).toBe('equal');
  });

  it.each([
    ['that is there only while the target is read', 0, 'changing'],
    ['of which the target has more than ever came', 2, 'different'],
  ])('compares a row without a key %s', async (_, surplus, outcome) => {
    const { table, database, copy, check, run } = await setUp([], []);
    const row = { id: 1, n: 1 };
    const held = {
      async *scan() {
        database.write(table, null, row);
        database.write(table, row, null);
        yield Array(1 + surplus).fill(row);
      },
    };
    const running = await run(false);
    const target = keepingItsCheckpoint(copy, table, { held, ofRows: (rows) => rows });
    const { tables } = await check({ target, stallMs: 60_000 });
    await running.stop();
    expect(tables).toMatchObject([{ outcome }]);
  });

  it('counts equal rows of a table without a key', async () => {
    const [one, two] = [
      { id: 1, n: 1 },
      { id: 2, n: 2 },
    ];
    const { copy, check, held } = await setUp([], [one, one, one, two]);
    copy.rows.set('t', [one, two, two, two, two]);
    const { verdict, tables } = await check({ repair: true });
    expect(verdict).toBe('equal');
    expect(tables[0].beforeRepair).toMatchObject({ missing: 2, extra: 3, different: 0 });
    expect(sorted(held())).toEqual(['1:1', '1:1', '1:1', '2:2']);
  });

  it('lets entries be absent where they expire', async () => {
    const { copy, check } = await setUp(['id'], numbered(4), { mayLack: true });
    copy.rows.set('t', [{ id: 0, n: 0 }]);
    expect((await check()).verdict).toBe('equal');
    copy.rows.set('t', [{ id: 0, n: 9 }]);
    expect((await check()).tables[0]).toMatchObject({ missing: 0, different: 1 });
  });

  it('takes the position of a target that keeps none from the state store', async () => {
    const { table, database, check, run } = await setUp(['id'], numbered(3));
    database.write(table, null, { id: 7, n: 7 });
    expect(await check({ stallMs: 50 })).toMatchObject({
      verdict: 'undecided',
      tables: [{ outcome: 'behind', missing: 1 }],
      notes: [expect.stringContaining('stopped')],
    });
    expect((await check({ waitMs: 50 })).notes).toEqual([expect.stringContaining("didn't catch up")]);
    await (await run(true)).done;
    expect(await check()).toMatchObject({ verdict: 'equal', notes: [] });
  });

  it('mends again, with no lock, an entry that changed while it was being mended', async () => {
    const written: Value[] = [];
    const shop = await setUp(['id'], numbered(1), {
      async mend([{ expected }]) {
        if (written.push(expected?.n ?? null) === 1) shop.database.write(shop.table, { id: 0, n: 0 }, { id: 0, n: 1 });
        shop.copy.rows.set('t', [expected as Row]);
      },
    });
    shop.copy.rows.set('t', []);
    expect((await shop.check({ repair: true, stallMs: 50 })).verdict).toBe('equal');
    expect(written).toEqual([0, 1]);
  });

  it('neither judges nor mends a table that is altered meanwhile', async () => {
    const { table, database, copy, check, held } = await setUp(['id'], numbered(20));
    copy.rows.set('t', []);
    const scannedBefore = database.scannedRows;
    database.meanwhile = () => {
      if (database.scannedRows === scannedBefore || database.log.length > 0) return;
      database.append({ op: 'ddl', table, previous: table, next: table, sql: '', columnSources: ['n', 'id'] });
    };
    expect(await check({ repair: true, stallMs: 50 })).toMatchObject({
      verdict: 'undecided',
      tables: [{ outcome: 'failed', notes: expect.arrayContaining([expect.stringContaining('altered')]) }],
    });
    expect(held()).toEqual([]);
  });

  it('stops when told to', async () => {
    const { database, check } = await setUp(['id'], numbered(100));
    const stopping = new AbortController();
    const scannedBefore = database.scannedRows;
    database.meanwhile = () => database.scannedRows > scannedBefore && stopping.abort(new Error('Enough.'));
    await expect(check({ signal: stopping.signal })).rejects.toThrow('Enough.');
    expect(database.scannedRows - scannedBefore).toBeLessThan(100);
  });

  it('refuses a name that matches no table, and a target with no contents', async () => {
    const { copy, check } = await setUp(['id'], numbered(1));
    await expect(check({ tables: ['tt'] })).rejects.toMatchObject({
      kind: 'config',
      remedy: expect.stringContaining('"t"'),
    });
    await expect(check({ target: copy.target() })).rejects.toThrow('holds nothing that can be compared');
  });
});

describe('a fingerprint', () => {
  const fingerprint = new Fingerprint({ key: [], fields: ['a', 'b'] });
  const of = (a: Value, b: Value) => {
    fingerprint.take({ a, b });
    return `${fingerprint.low} ${fingerprint.high}`;
  };

  it('tells apart values that print alike, and their places', () => {
    const long = 'x'.repeat(600);
    const bytes = (text: string) => new Uint8Array(Buffer.from(text));
    const texts = ['', '1', 'null', 'a', 'A', 'a ', 'aa', '\0', long, `${long}a`, `${long}b`];
    const values: Value[] = [null, 0, 1, 1n, 0.1, 2n ** 63n, [], [''], ['a', 'a'], ...texts, ...texts.map(bytes)];
    expect(new Set(values.flatMap((a) => values.map((b) => of(a, b)))).size).toBe(values.length ** 2);
    expect(of(-0, Buffer.from('a'))).toBe(of(0, bytes('a')));
  });
});
