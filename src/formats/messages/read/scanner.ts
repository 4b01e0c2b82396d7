import { isUtf8 } from 'node:buffer';
import { decodeUtf8 } from '../../../core/utf8.js';
import { isPlainAscii } from '../../json-strings.js';
import type { Fragment } from '../../json-writer.js';
import { damaged } from './errors.js';

/** A JSON column may be 100 deep, inside its message. */
export const MAX_DEPTH = 128;

export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const OPEN_LIST = 0x5b;
export const CLOSE_LIST = 0x5d;
export const OPEN = 0x7b;
export const CLOSE = 0x7d;
const MINUS = 0x2d;
const ZERO = 0x30;
const BACKSLASH = 0x5c;
const NULL_WORD = 0x6c6c756e;

const USUAL_BYTES = 256 * 1024;
/** Zeros after the text end every loop, and let a word be read at any place. */
const PADDING = 8;
const SCALAR = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;

/**
 * Walks JSON as bytes. `JSON.parse` rounds big numbers, reorders columns with numeric names, and builds the type maps
 * that every message repeats.
 */
export class Scanner {
  at = 0;
  /** One character for each byte. ASCII values are slices of it. */
  text = '';
  bytes: Buffer = Buffer.alloc(0);
  private view: DataView = new DataView(this.bytes.buffer);
  private knownUtf8 = false;

  load(message: Buffer): void {
    const { length } = message;
    const size = Math.max(length + PADDING, USUAL_BYTES);
    // One huge message must not hold its memory for ever.
    if (size > this.bytes.length || size * 16 < this.bytes.length) {
      this.bytes = Buffer.allocUnsafeSlow(size + (size >> 2));
      this.view = new DataView(this.bytes.buffer);
    }
    this.bytes.set(message);
    this.view.setFloat64(length, 0);
    this.text = message.toString('latin1');
    this.knownUtf8 = false;
    this.at = 0;
  }

  fail(): never {
    const ended = this.at >= this.text.length;
    throw damaged(ended ? 'its JSON ends too soon' : `it is not JSON at byte ${this.at + 1}`);
  }

  /** The next byte that is not a space. */
  peek(): number {
    let code = this.bytes[this.at];
    while (code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09) code = this.bytes[++this.at];
    return code;
  }

  takeByte(code: number): boolean {
    if (this.peek() !== code) return false;
    this.at++;
    return true;
  }

  expect(code: number): void {
    if (!this.takeByte(code)) this.fail();
  }

  expectEnd(): void {
    this.peek();
    if (this.at < this.text.length) this.fail();
  }

  /** Moves past these very bytes, if they are next. */
  take({ words, rest, length }: Fragment): boolean {
    const { view, bytes, at } = this;
    if (at + length > this.text.length) return false;
    const whole = length >> 3;
    for (let index = 0; index < whole; index++) {
      if (view.getFloat64(at + index * 8, true) !== words[index]) return false;
    }
    for (let index = 0; index < rest.length; index++) if (bytes[at + whole * 8 + index] !== rest[index]) return false;
    this.at = at + length;
    return true;
  }

  takeNull(): boolean {
    if (this.view.getInt32(this.at, true) !== NULL_WORD) return false;
    this.at += 4;
    return true;
  }

  /** A whole number of up to 15 digits in its plainest spelling, bare or in quotes. Else NaN, and it stays put. */
  integer(): number {
    const { bytes } = this;
    let at = this.at;
    const quoted = bytes[at] === QUOTE;
    if (quoted) at++;
    const negative = bytes[at] === MINUS;
    if (negative) at++;
    const first = at;
    let value = 0;
    let code = bytes[at];
    for (; code >= ZERO && code <= ZERO + 9; code = bytes[++at]) value = value * 10 + (code - ZERO);
    if (at === first || at - first > 15 || (bytes[first] === ZERO && (negative || at - first > 1))) return Number.NaN;
    if (quoted ? code !== QUOTE : code === 0x2e || (code | 0x20) === 0x65) return Number.NaN;
    this.at = quoted ? at + 1 : at;
    return negative ? -value : value;
  }

  /** At its opening quote. */
  string(): string {
    const { bytes, view } = this;
    const start = this.at + 1;
    let at = start;
    while (isPlainAscii(view.getInt32(at, true))) at += 4;
    let seen = 0;
    let code = bytes[at];
    for (; code > QUOTE ? code !== BACKSLASH : code >= 0x20 && code !== QUOTE; code = bytes[++at]) seen |= code;
    if (code !== QUOTE) {
      this.skipString();
      return JSON.parse(this.source(start - 1, this.at));
    }
    this.at = at + 1;
    return seen < 0x80 ? this.text.slice(start, at) : this.source(start, at);
  }

  source(start: number, end: number): string {
    this.knownUtf8 ||= isUtf8(this.bytes.subarray(0, this.text.length));
    if (!this.knownUtf8) throw damaged('it is not UTF-8 text');
    return decodeUtf8(this.bytes, start, end);
  }

  /** Moves past one value, checking it. */
  skip(depth = 1): void {
    const first = this.peek();
    if (first === QUOTE) this.skipString();
    else if (first === OPEN || first === OPEN_LIST) {
      if (depth > MAX_DEPTH) throw damaged(`its JSON is nested more than ${MAX_DEPTH} deep`);
      const close = first === OPEN ? CLOSE : CLOSE_LIST;
      this.at++;
      if (this.takeByte(close)) return;
      do {
        if (first === OPEN) {
          if (this.peek() !== QUOTE) this.fail();
          this.skipString();
          this.expect(COLON);
        }
        this.skip(depth + 1);
      } while (this.takeByte(COMMA));
      this.expect(close);
    } else if (!this.takeNull() && Number.isNaN(this.integer())) this.skipPattern(SCALAR);
  }

  private skipString(): void {
    const { bytes } = this;
    let at = this.at + 1;
    for (let code = bytes[at]; code !== QUOTE; code = bytes[at]) {
      if (code >= 0x20 && code !== BACKSLASH) at++;
      else {
        this.at = at;
        at = this.skipPattern(ESCAPE);
      }
    }
    this.at = at + 1;
  }

  private skipPattern(pattern: RegExp): number {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) this.fail();
    this.at = pattern.lastIndex;
    return this.at;
  }
}
