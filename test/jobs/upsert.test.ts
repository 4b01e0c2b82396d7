import { join } from 'node:path';
import Database from 'libsql';
import { expect, it, onTestFinished } from 'vitest';
import type { DatasetOptions, Shard } from '../../src/core/dataset.js';
import type { Row } from '../../src/core/values.js';
import { type UpsertOptions, upsert } from '../../src/targets/upsert/upsert.js';
import { Random } from '../support/random.js';
import { tempFolder } from '../support/scratch.js';
import { COLUMNS, Executor, people, Rows } from './support.js';

const BY_NAME = { columns: ['name', 'score'], key: ['name'] };
const NAMED = 'CREATE TABLE people (name TEXT PRIMARY KEY, score INT, own TEXT)';
const NUMBERED = 'CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, score INT, own TEXT)';

async function setUp(ddl: string, rows: Row[], options: UpsertOptions = {}, reading?: DatasetOptions) {
  const path = join(tempFolder(), 'crm.db');
  const [executor, source, owner] = [await Executor.open(), new Rows(rows, reading), new Database(path)];
  onTestFinished(() => void owner.close());
  owner.exec(ddl);
  const run = async (given = options, shard?: Shard) => {
    const job = { source, targets: { crm: upsert(`sqlite:${path}`, given) } };
    return (await executor.run(job, { confirmDeletes: true, shard })).targets.crm;
  };
  return { source, owner, run, all: (sql: string) => owner.prepare(sql).raw(true).all() };
}

it("keeps the owner's columns when another row of the source takes over its key", async () => {
  const { source, owner, run, all } = await setUp(NAMED, people(2), BY_NAME);
  await run();
  owner.exec("UPDATE people SET own = 'kept'");
  source.set(1, { id: 9, score: 4 });
  expect(await run()).toMatchObject({ status: 'succeeded', written: 1, deleted: 0 });
  expect(all("SELECT score, own FROM people WHERE name = 'person 1'")).toEqual([[4, 'kept']]);
});

it('refuses a key with half a character, and leaves the row that it would be stored as', async () => {
  const { source, owner, run, all } = await setUp(
    NAMED,
    [{ id: 1, name: 'a\ud83d', score: 1 }, ...people(3).slice(1)],
    BY_NAME,
  );
  owner.exec("INSERT INTO people VALUES ('a\ufffd', 7, 'theirs')");
  expect(await run()).toMatchObject({ failed: 1, message: expect.stringContaining('has half a character') });
  source.remove(1);
  await run();
  expect(all("SELECT score, own FROM people WHERE name LIKE 'a%'")).toEqual([[7, 'theirs']]);
});

it('moves a row to its new key, though another of its columns has half a character', async () => {
  const ddl = 'CREATE TABLE people (score INT PRIMARY KEY, name TEXT, own TEXT)';
  const { source, owner, run, all } = await setUp(ddl, [{ id: 1, name: 'a\ud83d', score: 1 }], {
    ...BY_NAME,
    key: ['score'],
  });
  await run();
  owner.exec("UPDATE people SET own = 'kept'");
  source.set(1, { score: 2 });
  await run();
  expect(all('SELECT * FROM people')).toEqual([[2, 'a\ufffd', 'kept']]);
});

it('updates a changed row of a source without a key', async () => {
  const { source, owner, run, all } = await setUp(NUMBERED, people(3), {}, { send: 'changes' });
  await run();
  owner.exec("UPDATE people SET own = 'kept'");
  source.set(1, { score: 4 });
  source.remove(2);
  expect(await run()).toMatchObject({ written: 2, deleted: 1 });
  expect(all('SELECT id, score, own FROM people')).toEqual([
    [1, 4, 'kept'],
    [3, 0, 'kept'],
  ]);
});

it('fails the second of two spellings of one key, and keeps the row when either goes', async () => {
  const rows = ['7', '007'].map((id) => ({ id, name: id, score: 0 }));
  const { source, run, all } = await setUp(NUMBERED, rows);
  source.columns = COLUMNS.with(0, { name: 'id', type: 'varchar', nullable: false });
  expect((await run()).message).toContain('The row {"id":"007"} is not sent. An earlier row has the same id');
  expect(all('SELECT id, name FROM people')).toEqual([[7, '7']]);
  source.rows = rows.slice(1);
  expect(await run()).toMatchObject({ status: 'succeeded', deleted: 0 });
  expect(all('SELECT id, name FROM people')).toEqual([[7, '007']]);
});

it.each([2, 3])('ends equal to a source whose rows share, trade and lack its keys (seed %i)', async (seed) => {
  const random = new Random(seed);
  const { source, run, all } = await setUp(NAMED, [], BY_NAME);
  source.pageSize = 2;
  const names = [...'abcdef'];
  for (let round = 0; round < 24; round++) {
    const isSound = round % 3 === 2;
    const rows: Row[] = [];
    for (let id = 0; id < 5; id++) {
      const free = names.filter((name) => !rows.some((row) => row.name === name));
      const fresh = { id, name: random.pick(isSound ? free : [...names, null]), score: random.pick([0, 1]) };
      const earlier = source.rows.find((row) => row.id === id && (!isSound || free.includes(row.name as string)));
      const row = random.pick([fresh, earlier, earlier ?? fresh]);
      if (row) rows.push(row);
    }
    source.rows = rows;
    const { status } = await run();
    if (!isSound) continue;
    const wanted = rows.map(({ name, score }) => [name, score]).sort();
    expect([round, status, all('SELECT name, score FROM people ORDER BY name')]).toEqual([round, 'succeeded', wanted]);
  }
});

it('refuses shards where its key may pass from row to row', async () => {
  const { run, all } = await setUp(NAMED, people(4), BY_NAME);
  expect((await run(BY_NAME, { index: 0, total: 2 })).message).toContain('give the source key: ["name"]');
  expect(all('SELECT * FROM people')).toEqual([]);
});

it('loses no row whose key is respelled while shards take turns', async () => {
  const spelled = (zeros: string, score: number) => people(12).map((row) => ({ ...row, id: zeros + row.id, score }));
  const { source, run, all } = await setUp(NUMBERED, []);
  source.columns = COLUMNS.with(0, { name: 'id', type: 'varchar', nullable: false });
  const turn = (index: number, rows: Row[]) => {
    source.rows = rows;
    return run({}, { index, total: 2 });
  };
  for (const index of [0, 1]) await turn(index, spelled('', 0));
  await turn(0, spelled('0', 1));
  for (const index of [0, 1]) await turn(index, spelled('', 0));
  expect(all('SELECT count(*), sum(score) FROM people')).toEqual([[12, 0]]);
});

it('deletes nothing in another table than the one that it wrote to', async () => {
  const { source, owner, run, all } = await setUp(NUMBERED, people(2));
  await run();
  owner.exec(`${NUMBERED.replace('people', 'staff')}; INSERT INTO staff (id, name) VALUES (2, 'theirs')`);
  source.remove(2);
  await run({ table: 'staff' });
  expect(all('SELECT name FROM staff')).toEqual([['person 1'], ['theirs']]);
});

it('changes no rows that share a key, and takes a part of the primary key only when it is named', async () => {
  const ddl = `CREATE TABLE people (tenant INT DEFAULT 0, id INT, name TEXT, score INT, PRIMARY KEY (tenant, id));
    INSERT INTO people VALUES (1, 1, 'theirs', 0), (2, 1, 'theirs', 0)`;
  const { source, run, all } = await setUp(ddl, people(2));
  expect((await run()).message).toContain('id is only a part of the key of people');
  expect(await run({ key: ['id'] })).toMatchObject({ failed: 1 });
  source.remove(1);
  await run({ key: ['id'] });
  expect(all('SELECT name FROM people ORDER BY tenant').flat()).toEqual(['person 2', 'theirs', 'theirs']);
});
