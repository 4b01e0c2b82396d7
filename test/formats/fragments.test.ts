import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toJson } from '../../src/core/values.js';
import { LONGEST_ESCAPED } from '../../src/formats/json-strings.js';
import { Fragment, JsonWriter } from '../../src/formats/json-writer.js';
import { readDocument } from '../../src/formats/messages/read/json.js';
import { Scanner } from '../../src/formats/messages/read/scanner.js';

test('a fragment is written as its text, and matches that text alone', () => {
  const [writer, scanner] = [new JsonWriter(), new Scanner()];
  const holds = fc.property(fc.string({ unit: 'binary', maxLength: 30 }), fc.nat(), (value, place) => {
    const text = JSON.stringify(value);
    const fragment = new Fragment(text);
    writer.fragment(fragment);
    const bytes = writer.takeBytes();
    expect(bytes.toString()).toBe(text);
    scanner.load(bytes);
    expect([scanner.take(fragment), scanner.at]).toEqual([true, bytes.length]);
    bytes[place % bytes.length] ^= 1;
    scanner.load(bytes);
    expect([scanner.take(fragment), scanner.at]).toEqual([false, 0]);
  });
  fc.assert(holds, { seed: 1, numRuns: 500 });
});

test('a number is written as JavaScript spells it', () => {
  const writer = new JsonWriter();
  const decimals = fc.tuple(fc.maxSafeInteger(), fc.nat(16), fc.nat(8)).map(([digits, length, scale]) => {
    return Number(`${digits % 10 ** length}e-${scale}`);
  });
  const edges = fc.constantFrom(0, -0, 1e-5, 1e-6, 2 ** 31, -(2 ** 31), 2147483647.99999, 0.1 + 0.2, 0.999999);
  const holds = fc.property(fc.oneof(decimals, edges, fc.double({ noNaN: true, noDefaultInfinity: true })), (value) => {
    writer.number(value);
    expect(writer.takeText()).toBe(Object.is(value, -0) ? '-0' : `${value}`);
  });
  fc.assert(holds, { seed: 1, numRuns: 5000 });
});

test('bytes of any length are written in base64', () => {
  const writer = new JsonWriter();
  const holds = fc.property(fc.uint8Array({ maxLength: 140, size: 'max' }), fc.nat(3), (bytes, spare) => {
    const length = Math.max(0, bytes.length - spare);
    writer.base64(bytes, length);
    expect(writer.takeText()).toBe(`"${Buffer.from(bytes).toString('base64', 0, length)}"`);
  });
  fc.assert(holds, { seed: 1, numRuns: 1000 });
});

test('a string of any length is written as JSON.stringify has it', () => {
  const writer = new JsonWriter();
  const edges = [0xd7ff, 0xd800, 0xdfff, 0xe000, 0xffff, 0x2028, 0x1f989];
  for (const point of [...Array(256).keys(), ...edges]) {
    for (const text of [0, 200].map((length) => `${'界'.repeat(length)}${String.fromCodePoint(point)}.`)) {
      writer.string(text);
      expect(writer.takeText()).toBe(JSON.stringify(text));
    }
  }
});

test('any mix of characters is escaped alike by every way of writing a string', () => {
  const [writer, label] = [new JsonWriter(), new Fragment(',"界":')];
  const latin1 = fc.constantFrom('plain text', 'a', '"', '\\', '\n', '\x7f', 'é');
  const wide = fc.oneof(latin1, fc.constantFrom('я', '\u07ff', '\u0800', '界', '\u{10000}', '\u{10ffff}'));
  const rare = fc.constantFrom('', '', '', '\x00', '\x1f', '\ud800', '\udc00');
  const pieces = fc.oneof(...[latin1, wide].map((piece) => fc.array(piece, { maxLength: 120, size: 'max' })));
  const holds = fc.property(pieces, rare, fc.nat(120), (some, odd, place) => {
    const text = some.toSpliced(place, 0, odd).join('');
    const bytes = Buffer.from(`.${text}.`);
    writer.string(text);
    writer.member(label, text);
    writer.utf8String(bytes, 1, bytes.length - 1);
    const json = JSON.stringify(text);
    expect(writer.takeText()).toBe(`${json},"界":${json}${JSON.stringify(bytes.toString().slice(1, -1))}`);
  });
  fc.assert(holds, { seed: 1, numRuns: 1500 });
});

test.each(['a', '"', 'é', '界', '\x01'])('a string of %j fits at the limit of each way of writing it', (unit) => {
  for (const length of [256, 257, LONGEST_ESCAPED, LONGEST_ESCAPED + 1]) {
    const [writer, text] = [new JsonWriter(), unit.repeat(length)];
    for (let count = 0; count < 3; count++) writer.member(new Fragment(':'), text);
    expect(writer.takeText() === `:${JSON.stringify(text)}`.repeat(3)).toBe(true);
  }
});

test("a member's value is written as Rowcast's JSON has it", () => {
  const [writer, label] = [new JsonWriter(), new Fragment('"a":')];
  const bigints = [0n, 2n ** 31n, 2n ** 32n, 2n ** 63n, 2n ** 64n].flatMap((edge) => [edge - 1n, edge, edge + 1n]);
  for (const value of [...bigints, ...bigints.map((one) => -one), 0, -1.5, 1e21, null, ['b'], Buffer.from('c')]) {
    writer.member(label, value);
    writer.value(value);
    expect(writer.takeText()).toBe(`"a":${toJson(value)}${toJson(value)}`);
  }
});

test("an object's names are read alike, whatever objects came before", () => {
  const scanner = new Scanner();
  const name = fc.constantFrom('"a"', '"\\u0061"', '"ab"', '"a\\""', '""', '"界"', '"1"', `"${'long'.repeat(20)}"`);
  const holds = fc.property(fc.array(name, { maxLength: 7 }), (spelled) => {
    const names = spelled.map((text) => JSON.parse(text));
    scanner.load(Buffer.from(`{${spelled.map((text, at) => `${text} :${at}`)}}`));
    if (new Set(names).size < names.length) expect(() => readDocument(scanner)).toThrow(/twice/);
    else expect(readDocument(scanner)).toMatchObject({ names, cells: names.map((_, at) => at) });
  });
  fc.assert(holds, { seed: 1, numRuns: 3000 });
});
