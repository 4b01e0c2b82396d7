import { expect, test } from 'vitest';
import type { Value } from '../../src/core/values.js';
import { Packer } from '../../src/engine/jobs/parcel.js';
import { columnsEncoder, decodeColumns } from '../../src/engine/jobs/sent/columns.js';

const VALUES: Value[] = [
  ...[null, '', 'a', '\0', '\0\0', '\x1f', '\n', '\ufeff中', '😀', '\ud83d', '\ude00', 1, 0.1, Number.NaN],
  ...[0n, -(2n ** 63n), 2n ** 63n - 1n, 2n ** 63n, Uint8Array.of(0, 10), ['a']],
];

test('any two values in a column of sent rows come back as they were', () => {
  const encode = columnsEncoder(['a"\n', 'id']);
  for (const pair of VALUES.flatMap((first) => VALUES.map((second) => [first, second]))) {
    const columns = decodeColumns(encode(pair.map((value, at) => ({ 'a"\n': value, id: BigInt(at) }))));
    expect([...columns.values()].map((valueAt) => [valueAt(0), valueAt(1)])).toEqual([pair, [0n, 1n]]);
  }
});

test('rows that are copied away from their page stay as they were', () => {
  const rows = VALUES.map((value) => Object.fromEntries([['__proto__', value]]));
  const packer = new Packer(1000);
  for (const row of rows) packer.add(row, new Int32Array(5), 0);
  const copies = packer.parcel(0).rows;
  expect(copies[0]).not.toBe(rows[0]);
  expect(copies.map(Object.entries)).toStrictEqual(rows.map(Object.entries));
});
