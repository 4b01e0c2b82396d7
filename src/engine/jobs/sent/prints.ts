import { hash } from 'node:crypto';
import type { Shard } from '../../../core/dataset.js';
import { hasHalfCharacter } from '../../../core/utf8.js';
import type { Row, Value } from '../../../core/values.js';

// A print stands for one row: 64 bits of hash for its key, 64 for its values, and flags. The hashes and the flags are a
// stored format, and the first word also decides the row's shard.

export const PRINT_WORDS = 5;
export const KEY = 0;
export const VALUES = 2;
export const FLAGS = 4;

/** The row was deleted. */
export const GONE = 1;
/** It was sent as an update. */
export const UPDATED = 2;
/** It was only noted, and nothing was sent. */
export const QUIET = 4;
/** The target may hold anything for this key, or nothing. */
export const DOUBTED = 8;
/** In memory: a later print has the same key. */
export const REPLACED = 16;
/** In memory: this run has read the row. */
export const SEEN = 32;
/** In memory: this run has read the row, and the target's filter left it out. */
export const FILTERED = 64;
/** The bits from here up are 0 for a row of this shard. For another's, they are the number of shards at the time. */
export const SHARDS_SHIFT = 8;

/** Past this length the native hash is quicker than a loop. */
const LONGEST_MIXED = 512;
const TAG = { null: 1, integer: 2, float: 3, text: 4, bytes: 5, labels: 6, long: 7 };

const scratch = new ArrayBuffer(8);
const [double, long, halves] = [new Float64Array(scratch), new BigInt64Array(scratch), new Int32Array(scratch)];
const state = new Int32Array(2);
/** Rows have strings of so many inner kinds that looking the method up on each is slow. */
const { charCodeAt } = String.prototype;

function mix(word: number): void {
  const low = Math.imul(state[0] ^ word, 0x9e3779b1);
  const high = Math.imul((state[1] + word) | 0, 0x85ebca6b);
  state[0] = low ^ (low >>> 15);
  state[1] = high ^ (high >>> 13);
}

/** `mix` for two characters at a time, with the state in registers: most of a row's time goes here. */
function addText(given: string): void {
  // This tells V8 once that it has a string, and not at each use.
  const text = `${given}`;
  const short = text.length > LONGEST_MIXED ? hash('sha256', text) : text;
  const last = short.length - 1;
  let low = state[0];
  let high = state[1];
  for (let at = 0; at <= last; at += 2) {
    const word = charCodeAt.call(short, at) | (at < last ? charCodeAt.call(short, at + 1) << 16 : 0);
    low = Math.imul(low ^ word, 0x9e3779b1);
    high = Math.imul((high + word) | 0, 0x85ebca6b);
    low ^= low >>> 15;
    high ^= high >>> 13;
  }
  state[0] = low;
  state[1] = high;
  mix((text.length << 3) | TAG.text);
}

function addPair(first: number, second: number, tag: number): void {
  mix(first);
  mix(second);
  mix(tag);
}

/** A whole number gives the same as a bigint, so that widening a column changes no row. */
function add(value: Value | undefined): void {
  if (typeof value === 'string') addText(value);
  else if (value === null || value === undefined) mix(TAG.null);
  else if (typeof value === 'number') {
    if (Number.isSafeInteger(value)) addPair(value | 0, Math.floor(value / 2 ** 32) | 0, TAG.integer);
    else {
      double[0] = value;
      addPair(halves[0], halves[1], TAG.float);
    }
  } else if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) {
    long[0] = value;
    addPair(halves[0], halves[1], TAG.integer);
  } else addRare(value);
}

function addRare(value: bigint | Uint8Array | readonly string[]): void {
  if (typeof value === 'bigint') {
    addText(value.toString());
    mix(TAG.long);
  } else if (value instanceof Uint8Array) {
    for (const byte of value.length > LONGEST_MIXED ? hash('sha256', value, 'buffer') : value) mix(byte);
    mix((value.length << 3) | TAG.bytes);
  } else {
    for (const label of value) addText(label);
    mix((value.length << 3) | TAG.labels);
  }
}

function begin(): void {
  state[0] = 0x243f6a88;
  state[1] = 0x13198a2e;
}

/** Makes the key's hash even, and goes on from `seed`. */
function endKey(print: Int32Array, seed: number): void {
  mix(state[1]);
  print[KEY] = state[0];
  print[KEY + 1] = state[1];
  mix(seed);
}

export function hashOfText(text: string): number {
  begin();
  addText(text);
  return state[0];
}

/** Writes a row's two hashes into `print`. False when some of its key is NULL, or has half a character. */
export type Printer = (row: Row, print: Int32Array) => boolean;

/** With no key, all of `columns` stand for it. A print made with another `revision` has other values. */
export function compilePrinter(key: readonly string[], columns: readonly string[], revision = ''): Printer {
  // Names enter the code only as JSON strings.
  const member = (name: string): string => `row[${JSON.stringify(name)}]`;
  const adding = (names: readonly string[]): string => names.map((name) => `add(${member(name)});`).join('\n');
  const sorted = columns.toSorted();
  const others = key.length > 0 ? sorted.filter((name) => !key.includes(name)) : [];
  const source = `'use strict'; return (row, print) => {
    begin();
    ${adding(key.length > 0 ? key : sorted)}
    endKey(print, ${hashOfText(JSON.stringify([sorted, revision]))});
    ${adding(others)}
    print[${VALUES}] = state[0];
    print[${VALUES + 1}] = state[1];
    return ${[...key.map((name) => `${member(name)} != null && !isHalved(${member(name)})`), 'true'].join(' && ')};
  };`;
  return new Function('begin', 'add', 'endKey', 'state', 'isHalved', source)(
    begin,
    add,
    endKey,
    state,
    hasHalfCharacter,
  );
}

/** `keyWord` is a print's first. */
export function isInShard(keyWord: number, shard: Shard | null): boolean {
  return shard === null || (keyWord >>> 0) % shard.total === shard.index;
}
