import { expect, it, onTestFinished } from 'vitest';
import type { Table } from '../../src/core/table.js';
import { packRow, type Row } from '../../src/core/values.js';
import { openSqliteStore } from '../../src/state/sqlite-store.js';
import { keyIn, keyTextOf, rowIn, textOf } from '../../src/targets/convert/state/kept-rows.js';
import { idOf } from '../../src/targets/convert/state/memory.js';
import { Shelf } from '../../src/targets/convert/state/shelf.js';
import { Random } from '../support/random.js';

async function shelves() {
  const state = await openSqliteStore(':memory:', { exclusive: true });
  onTestFinished(() => state.close());
  const shelfOf = (isShared: boolean) =>
    new Shelf<string>(state.records, 'p', 'k', { read: String, write: String }, isShared);
  return { records: state.records, own: shelfOf(false), shared: shelfOf(true) };
}

async function save(shelf: Shelf<string>, entries: Iterable<readonly [string, string | null]>) {
  const changes = new Map(entries);
  for (;;) {
    const taken = await shelf.take([...changes.keys()]);
    for (const [id, text] of changes) taken.set(id, text);
    if (await shelf.records.write(taken.writes())) return;
  }
}

async function listed(shelf: Shelf<string>, limit: number, between = async () => {}) {
  const all: [string, string][] = [];
  for (let cursor: string | null = null; ; await between()) {
    const page = await shelf.page('t', cursor, limit);
    all.push(...page.map(({ id, shape }): [string, string] => [id, shape]));
    if (page.length < limit) return all;
    cursor = page[limit - 1].cursor;
  }
}

const ODD_KEYS = ['', 'a', 'aZ', 'a-', 'a-1', 'a\0', 'a\x001', '中', '中1', '😀', '😀x', '~'];
const IDS = [...ODD_KEYS, ...Array.from({ length: 1300 }, (_, n) => n)].map((key) => `t:${key}`);

it.each([1, 2, 3])('holds what a map would, through lone and concurrent writers (seed %i)', async (seed) => {
  const random = new Random(seed);
  const { own, shared } = await shelves();
  await save(own, [
    ['s:1', 'before'],
    ['u:1', 'after'],
  ]);
  const model = new Map<string, string>();
  for (let round = 0; round < 8; round++) {
    const share = random.pick([0.05, 0.5, 1]);
    const changes = IDS.filter(() => random.chance(share)).map((id) => {
      const text = `${round}\n${id}`.padEnd(round > 1 && random.chance(0.02) ? 2900 : 0);
      return [id, random.chance(0.3) ? null : text] as const;
    });
    const shards = [0, 1, 2].map((shard) => changes.filter((_, at) => at % 3 === shard));
    await (round % 4 === 3 ? Promise.all(shards.map((some) => save(shared, some))) : save(own, changes));
    for (const [id, text] of changes) text === null ? model.delete(id) : model.set(id, text);
    expect([...(await own.take(IDS)).found].sort()).toEqual([...model].sort());
    expect((await listed(own, random.pick([7, 100, 5000]))).sort()).toEqual([...model].sort());
  }
});

it('keeps ten neighbours in one record, and lists those that leave it meanwhile', async () => {
  const { records, own, shared } = await shelves();
  const ids = Array.from({ length: 100 }, (_, n) => `t:${100 + n}`);
  await save(
    own,
    ids.map((id) => [id, 'x']),
  );
  expect([(await records.list('p', own.bundled)).length, await records.list('p', own.alone)]).toEqual([10, []]);
  const random = new Random(1);
  const all = await listed(own, 7, () => save(shared, [[random.pick(ids), 'y']]));
  expect([...new Set(all.map(([id]) => id))].sort()).toEqual(ids);
});

it('spells any key and row without the marks that part a record', () => {
  const texts = ['', 'a"b', 'a\\', '\t', '\n', '\0', '\ud800', '😀', '中', '\u2028'];
  for (const value of [...texts, null, 1.5, 1e21, Number.NaN, -(2n ** 63n), Uint8Array.of(9, 10), ['a', '\t']]) {
    const row: Row = { 'a"\t': value, b: 1 };
    const key = Object.keys(row);
    const table = { database: 'd', name: 't', columns: key.map((name) => ({ name })), key } as unknown as Table;
    const [text, keyText] = [textOf(table, row), keyTextOf(table, row)];
    expect([rowIn(text), keyIn(keyText)]).toEqual([row, packRow(row)]);
    expect(text + keyText + idOf(table, row)).not.toMatch(/[\t\n\p{Cs}]/u);
  }
});
