import { describe, expect, it } from 'vitest';
import { subscriber } from '../../src/config/subscriber.js';
import { RowcastError } from '../../src/core/errors.js';
import type { Row } from '../../src/core/values.js';
import { COLUMNS, Executor, Listener, people, Rows } from './support.js';

async function setUp(source = new Rows(people(25))) {
  const [executor, target] = [await Executor.open(), new Listener()];
  const job = { source, targets: { target } };
  const first = await executor.run(job);
  return { executor, source, target, job, first, sent: target.take() };
}

describe('a run with a key', () => {
  it('sends every row once, and then only the differences, deletes first', async () => {
    const { executor, source, target, job, first, sent } = await setUp();
    expect(sent).toEqual(people(25).map(({ id }) => `insert ${id}`));
    expect(first).toMatchObject({ status: 'succeeded', trigger: 'once', message: null });
    expect(first.targets.target).toMatchObject({ total: 25, current: 25, written: 25, skipped: 0, batchSize: 10 });
    expect((await executor.run(job)).targets.target).toMatchObject({ written: 0, skipped: 25, failed: 0 });

    source.set(3, { score: 7 });
    source.remove(20);
    source.rows.push(...people(1, 26));
    const report = await executor.run(job);
    expect(target.changes).toMatchObject([
      { op: 'delete', before: { id: 20, name: 'person 20', score: 0 } },
      { op: 'update', before: { id: 3, score: 0 }, after: { id: 3, score: 7 } },
      { op: 'insert', after: { id: 26 } },
    ]);
    expect(report.targets.target).toMatchObject({ current: 25, written: 3, deleted: 1, skipped: 23 });
    target.take();
    source.rows.reverse().push(...people(1, 20));
    await executor.run(job);
    expect(target.take()).toEqual(['insert 20']);
  });

  it('tells apart values that look alike, and gives them back exactly', async () => {
    const values = [null, '', '0', 0, 0.5, 2 ** 32, 1, -1, '\0', 'a', 'a\0', [], [''], ['a', 'b'], ['ab'], 2n ** 63n];
    const long = 'x'.repeat(600);
    const all = [...values, -(2n ** 63n), new Uint8Array(), new Uint8Array(1), long, `${long}y`, '\ud83d\ude00'];
    const { executor, source, target, job } = await setUp(new Rows([{ id: 1, name: 'first', score: 0 }]));
    for (const name of all) {
      source.set(1, { name });
      await executor.run(job);
    }
    expect(target.changes.map((change) => 'before' in change && change.before?.name)).toEqual([
      'first',
      ...all.slice(0, -1),
    ]);
  });

  it('sends everything with send: all, and still deletes', async () => {
    const { executor, source, target, job } = await setUp(new Rows(people(3), { key: ['id'], send: 'all' }));
    source.remove(2);
    source.set(3, { score: 1 });
    await executor.run(job);
    expect(target.take()).toEqual(['delete 2', 'insert 1', 'insert 3']);
  });

  it('fails on a second row with a key, and on a NULL key, and sends the rest', async () => {
    const rows = [...people(3), { id: 2, name: 'twin', score: 1 }, { id: null, name: 'nobody', score: 1 }];
    const { executor, job, first, sent } = await setUp(new Rows(rows));
    expect(sent).toEqual(['insert 1', 'insert 2', 'insert 3']);
    expect(first).toMatchObject({
      status: 'failed',
      message: expect.stringContaining('Two rows have the key {"id":2}'),
    });
    expect((await executor.runs.log(first.id)).map(({ message }) => message)).toContain(
      'A row has NULL in its key: {"id":null}.',
    );
    expect(await executor.run(job)).toMatchObject({ status: 'failed', targets: { target: { failed: 2 } } });
  });

  it('fails on a key with half a character, which a database would store like any other half', async () => {
    const rows = ['\ud83d', '\ud83e', '😀'].map((id) => ({ id, name: '\ud83d', score: 1 }));
    const { first, sent } = await setUp(new Rows(rows));
    expect(sent).toEqual(['insert 😀']);
    expect(first).toMatchObject({ status: 'failed', message: expect.stringContaining('half a character in its key') });
  });

  it('sends every row again when a column is added or renamed, and none when they only move', async () => {
    const { executor, source, target, job } = await setUp(new Rows(people(2)));
    source.columns = COLUMNS.toReversed();
    source.rows = source.rows.map((row) => ({ ...row, id: BigInt(row.id as number) }));
    await executor.run(job);
    expect(target.take()).toEqual([]);
    source.columns = COLUMNS.map((column) => (column.name === 'score' ? { ...column, name: 'points' } : column));
    source.rows = people(2).map(({ score, ...row }) => ({ ...row, points: score }));
    await executor.run(job);
    expect(target.changes).toMatchObject(
      [1, 2].map((id) => ({ before: { id, points: null }, after: { id, points: 0 } })),
    );
  });

  it('starts afresh, and says so, when the key changes', async () => {
    const { executor, source, target, job } = await setUp(new Rows(people(2)));
    source.options = { key: ['name'] };
    const { id } = await executor.run(job);
    expect(target.take()).toEqual(['insert 1', 'insert 2']);
    expect(await executor.runs.log(id)).toContainEqual(expect.objectContaining({ level: 'warn', target: 'target' }));
  });

  it('keeps its record small however often rows change', async () => {
    const { executor, source, target, job } = await setUp(new Rows(people(200)));
    source.pageSize = 200;
    for (let score = 1; score <= 12; score++) {
      source.rows = source.rows.slice(1).map((row) => ({ ...row, score }));
      await executor.run(job);
      expect(target.changes.at(-1)).toMatchObject({ before: { id: 200, score: score - 1 } });
      expect(target.take()).toHaveLength(201 - score);
    }
    const stored = await executor.state.records.list('job', 'sent-prints');
    expect(stored.reduce((bytes, { value }) => bytes + value.length, 0)).toBeLessThan(4 * 200 * 21);
  });
});

describe('deletes', () => {
  it('are not sent for a read that is not whole, unless they are asked for', async () => {
    const { executor, source, target, job } = await setUp();
    source.isWhole = false;
    source.remove(5);
    await executor.run(job);
    expect(target.take()).toEqual([]);
    source.options = { key: ['id'], deletes: true };
    await executor.run(job);
    expect(target.take()).toEqual(['delete 5']);
  });

  it('never follow from a read that failed, or from a bad row', async () => {
    const { executor, source, target, job } = await setUp();
    source.onPage = (offset) => {
      if (offset === 20) throw new Error('The file ends in the middle of a row');
    };
    expect(await executor.run(job)).toMatchObject({
      status: 'failed',
      message: 'The file ends in the middle of a row',
    });
    source.remove(5);
    source.onPage = (offset) =>
      offset === 0 ? { bad: [{ place: 'people.csv line 6', error: 'Too few cells.' }] } : undefined;
    const report = await executor.run({ ...job, maxErrors: 1 });
    expect(report).toMatchObject({ status: 'succeeded', message: expect.stringContaining('1 row(s) seem to be gone') });
    expect(target.take()).toEqual([]);
    source.onPage = () => undefined;
    await executor.run(job);
    expect(target.take()).toEqual(['delete 5']);
  });

  it.each([true, false])('never follow from an outage (the source can resume: %s)', async (canResume) => {
    const { executor, source, target, job } = await setUp();
    source.canResume = canResume;
    source.set(1, { score: 1 });
    let outages = 1;
    source.onPage = (offset) => {
      if (offset === 10 && outages-- > 0) throw new RowcastError('unreachable', 'The connection broke.', '');
    };
    expect((await executor.run(job)).targets.target).toMatchObject({ status: 'succeeded', current: 25, failed: 0 });
    expect(target.take()).toEqual(['update 1']);
    expect(source.reads.at(-1)?.from).toBe(canResume ? 10 : null);
  });

  it('of most rows stop the run before it sends anything, until they are confirmed', async () => {
    const { executor, source, target, job } = await setUp();
    source.rows = [...people(12), ...people(1, 99)];
    const { status, message } = await executor.run(job);
    expect([status, target.take()]).toEqual(['failed', []]);
    expect(message).toMatch(/delete 13 of the target's 25 rows.*--confirm-deletes/);
    expect((await executor.run(job, { confirmDeletes: true })).targets.target).toMatchObject({ deleted: 13 });
    expect(target.rows).toEqual(source.rows);
  });

  it('of a run with parameters touch only rows that were last read with the same ones', async () => {
    const [executor, target] = [await Executor.open(), new Listener()];
    const source = new Rows(people(8).map((row, at) => ({ ...row, score: at % 2 })));
    source.select = (rows, params): Row[] => rows.filter(({ score }) => score === params.part);
    const run = (part: number) =>
      executor.run({ source, targets: { target }, params: { part: 'integer' } }, { params: { part } });
    await run(0);
    await run(1);
    source.remove(1, 2);
    target.take();
    await run(0);
    expect(target.take()).toEqual([]);
    source.options = { key: ['id'], deletes: true };
    source.set(3, { score: 1 });
    await run(1);
    expect(target.take()).toEqual(['delete 2', 'update 3']);
    await run(0);
    expect(target.take()).toEqual(['delete 1']);
  });
});

describe('without a key', () => {
  it('a run sends every row', async () => {
    const { executor, target, job, sent } = await setUp(new Rows(people(3), {}));
    await executor.run(job);
    expect([sent.length, target.take()]).toEqual([3, sent]);
  });

  it('send: changes counts equal rows', async () => {
    const [one, two] = people(2);
    const { executor, source, target, job, sent } = await setUp(new Rows([one, one, two, one], { send: 'changes' }));
    source.rows = [two, one, two, one];
    await executor.run(job);
    expect([sent.length, target.take()]).toEqual([4, ['delete 1', 'insert 2']]);
  });
});

describe('a cursor', () => {
  const timed = (...times: (string | null)[]): Row[] => times.map((name, at) => ({ id: at + 1, name, score: 0 }));

  it('sends ties and late commits, each once, and no delete', async () => {
    const rows = timed('2020-03-01 08:00:00', '2020-03-01 12:00:00.250', null);
    const { executor, source, target, job } = await setUp(new Rows(rows, { key: ['id'], cursor: 'name' }));
    source.remove(1);
    source.rows.push(
      { id: 4, name: '2020-03-01 12:00:00.250', score: 0 },
      { id: 5, name: '2020-03-01 11:40:00', score: 0 },
    );
    source.set(3, { score: 1 });
    await executor.run(job);
    expect(target.take()).toEqual(['update 3', 'insert 4', 'insert 5']);
    expect(source.reads.map(({ since }) => since)).toEqual([null, '2020-03-01 11:00:00.000']);
  });

  it.each([
    ['2020-03-01', 86_400, '2020-02-29'],
    ['2020-03-01T00:00:05Z', 10, '2020-02-29T23:59:55Z'],
    ['2020-03-01T08:00:00+08:00', 0, '2020-03-01T08:00:00+08:00'],
    ['9007199254740995', 2, '9007199254740993'],
    [2n ** 60n, 1, 2n ** 60n - 1n],
    [50, 5, 45],
  ])('at %s looks back %s to %s', async (name, lookBack, since) => {
    const { executor, source, job } = await setUp(
      new Rows([{ id: 1, name, score: 0 }], { key: ['id'], cursor: 'name', lookBack }),
    );
    await executor.run(job);
    expect(source.reads[1].since).toBe(since);
  });

  it('starts over when the source may give other rows', async () => {
    const source = new Rows(people(5, 3), { key: ['id'], cursor: 'id', lookBack: 0 });
    const { executor, target, job } = await setUp(source);
    Object.assign(source, { rows: people(7), revision: 'a wider WHERE' });
    await executor.run(job);
    expect(target.take()).toEqual(['insert 1', 'insert 2']);
  });

  it.each([5, 1e6])('is not carried off by a row from %i hours ahead', async (hours) => {
    const ahead = new Date(Date.now() + hours * 3_600_000).toISOString().slice(0, 19).replace('T', ' ');
    const rows = timed('2020-03-01 08:00:00', ahead);
    const { executor, source, target, job } = await setUp(new Rows(rows, { key: ['id'], cursor: 'name' }));
    source.set(1, { name: '2020-03-02 08:00:00' });
    await executor.run(job);
    expect(target.take()).toEqual(['update 1']);
  });

  it('stays where it was after a failed run, and starts at the beginning for a new target', async () => {
    const source = new Rows(people(25), { key: ['id'], cursor: 'id', lookBack: 0 });
    const { executor, target, job } = await setUp(source);
    source.rows = people(50).reverse();
    source.onPage = (offset) => {
      if (offset === 10) throw new Error('Cut short');
    };
    await executor.run(job);
    source.onPage = () => undefined;
    const late = new Listener();
    await executor.run({ source, targets: { target, late } });
    expect([target.take().length, target.rows, late.rows]).toEqual([25, people(50), people(50)]);
  });

  it('that is no number or time is refused', async () => {
    const { first } = await setUp(new Rows(people(1), { key: ['id'], cursor: 'name' }));
    expect(first).toMatchObject({ status: 'failed', message: expect.stringContaining('neither a number nor a time') });
  });
});

describe('subscribers', () => {
  it('have their own fields, filter and progress, from one read', async () => {
    const [executor, source] = [await Executor.open(), new Rows(people(5))];
    const [names, winners, late] = [new Listener(), new Listener(), new Listener()];
    const targets = {
      names: subscriber(names, { fields: ['name'] }),
      winners: subscriber(winners, { fields: ['name'], where: ({ score }) => Number(score) > 0 }),
    };
    for (const id of [1, 2, 3]) source.set(id, { score: 1 });
    await executor.run({ source, targets });
    expect(names.rows).toEqual(people(5).map(({ id, name }) => ({ id, name })));
    expect([names.take().length, winners.take().length, source.reads.length]).toEqual([5, 3, 1]);

    source.isWhole = false;
    source.set(1, { score: 0 });
    source.set(2, { score: 2 });
    source.set(4, { score: 1 });
    await executor.run({ source, targets: { ...targets, late } });
    expect([names.take(), winners.take(), late.take().length]).toEqual([[], ['delete 1', 'insert 4'], 5]);
    expect(source.reads).toHaveLength(2);
  });

  it('are refused a field that the source lacks, and the others go on', async () => {
    const [executor, good] = [await Executor.open(), new Listener()];
    const bad = subscriber(new Listener(), { fields: ['nmae'] });
    const { targets } = await executor.run({ source: new Rows(people(2)), targets: { bad, good } });
    expect(targets.bad).toMatchObject({ status: 'failed', message: expect.stringMatching(/"nmae".*name/) });
    expect(good.rows).toEqual(people(2));
  });

  it('lose no row to a filter that throws', async () => {
    const [executor, source, target] = [await Executor.open(), new Rows(people(3)), new Listener()];
    const job = {
      source,
      targets: { target: subscriber(target, { where: ({ name }) => (name as string).length > 0 }) },
    };
    await executor.run(job);
    source.set(2, { name: null });
    expect(await executor.run(job)).toMatchObject({ status: 'failed', targets: { target: { failed: 1, deleted: 0 } } });
    expect(target.rows).toEqual(people(3));
  });

  it('that are down delay nobody, and catch up with the next run', async () => {
    const [executor, source] = [await Executor.open(), new Rows(people(120_000))];
    const [up, down] = [new Listener(), new Listener()];
    source.pageSize = 2000;
    down.onWrite = () => {
      throw new RowcastError('unreachable', 'No answer.', '');
    };
    const job = { source, targets: { down, up } };
    const started = executor.start(job, { request: { trigger: 'once' }, patienceMs: 60_000 });
    await expect.poll(() => started.job.status().lastRun?.targets.up.status).toBe('succeeded');
    expect([up.held.size, started.job.status().targets.down.state]).toEqual([120_000, 'waiting']);
    down.onWrite = () => {};
    await started.done;
    expect([down.take().length, down.held.size, source.reads.length]).toEqual([120_000, 120_000, 1]);

    source.rows = people(3);
    source.isWhole = false;
    source.set(1, { score: 1 });
    down.onWrite = () => {
      throw new RowcastError('unreachable', 'No answer.', '');
    };
    expect((await executor.run(job)).targets).toMatchObject({
      up: { status: 'succeeded' },
      down: { status: 'failed' },
    });
    down.onWrite = () => {};
    expect((await executor.run(job)).targets).toMatchObject({ up: { written: 0 }, down: { written: 1 } });
  });
});
