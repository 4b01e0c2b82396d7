import { expect, test } from 'vitest';
import { createEncoder } from '../../../src/formats/messages/encoders.js';
import { canal, failureOf, imagesOf, reader } from './support.js';

const TYPES = { id: 'varchar(9)', note: 'varchar(9)' };
const REFUSAL = /^rejected: .*its key column id has half a character/;

test('a key with half a character is refused, before or after, and another column may have one', () => {
  const read = reader('canal');
  const row = { id: '😀', note: '\ud83d' };
  expect(imagesOf(read(canal(TYPES, [row])))).toEqual([[null, row]]);
  for (const type of ['INSERT', 'DELETE']) {
    expect(failureOf(() => read(canal(TYPES, [{ id: 'a\ud83d', note: '' }], { type })))).toMatch(REFUSAL);
  }
  expect(failureOf(() => read(canal(TYPES, [row], { type: 'UPDATE', old: [{ id: '\ud83e' }] })))).toMatch(REFUSAL);
});

test("so is one in Rowcast's own format", () => {
  const changes = reader('canal')(canal(TYPES, [{ id: 'HALF', note: '' }]));
  const value = createEncoder('rowcast').value(changes);
  expect(failureOf(() => reader('rowcast')(String(value).replace('HALF', '\\ud83d')))).toMatch(REFUSAL);
});
