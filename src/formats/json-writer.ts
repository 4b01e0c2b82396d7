import { isAscii } from 'node:buffer';
import { SHORT_NUMBER_BYTES, smallPositive, writeShortNumber } from '../core/digits.js';
import { decodeUtf8 } from '../core/utf8.js';
import { toBuffer, type Value } from '../core/values.js';
import { ESCAPE_SLACK, LONGEST_ESCAPED, MOST_BYTES_A_UNIT, writeString, writeUtf8String } from './json-strings.js';

const QUOTE = 0x22;
const EQUALS = 0x3d;
const BASE64 = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/');
const USUAL_BYTES = 256 * 1024;
/** Past this, native code wins over a loop although it takes longer to call. */
const LONGEST_LOOPED_BYTES = 128;

/** Anything but the characters that stand for themselves. A surrogate does only in a pair. */
const MAY_NEED_ESCAPE = /[^ !#-[\]-\ud7ff\ue000-\uffff]/;

/** A member's string up to this length is written in room that was reserved with its label. */
const SHORT_STRING = 256;
const SHORT_VALUE_BYTES = SHORT_STRING * MOST_BYTES_A_UNIT + ESCAPE_SLACK;

const { charCodeAt } = String.prototype;

/** Text that is written often, laid out to be copied or compared eight bytes at a time. No UTF-8 reads as a NaN, which could change. */
export class Fragment {
  readonly length: number;
  readonly words: number[] = [];
  /** The bytes after the last whole word. */
  readonly rest: number[] = [];

  constructor(text: string) {
    const bytes = Buffer.from(`${text}       `);
    this.length = bytes.length - 7;
    for (let at = 0; at < this.length; at += 8) this.words.push(bytes.readDoubleLE(at));
    for (let at = this.length & ~7; at < this.length; at++) this.rest.push(bytes[at]);
  }
}

const NULL = new Fragment('null');

/** Says where it ends, and may write up to seven bytes past that. */
function writeFragment(view: DataView, at: number, { words, length }: Fragment): number {
  for (let index = 0; index < words.length; index++) view.setFloat64(at + index * 8, words[index], true);
  return at + length;
}

/** In quotes. Says where it ends, or gives -1 when it isn't small. */
function writeSmallBigint(buffer: Buffer, at: number, value: bigint): number {
  const small = smallPositive(value);
  if (small === 0) return -1;
  const end = writeShortNumber(buffer, at + 1, small);
  buffer[at] = buffer[end] = QUOTE;
  return end + 1;
}

/** Builds JSON as UTF-8 in one reused buffer. Punctuation is the caller's business. */
export class JsonWriter {
  length = 0;
  protected buffer: Buffer = Buffer.alloc(0);
  private view: DataView = new DataView(this.buffer.buffer);

  clear(): void {
    this.length = 0;
    // One huge value must not hold its memory for ever.
    if (this.buffer.length > 8 * USUAL_BYTES) this.resize(USUAL_BYTES);
  }

  takeText(): string {
    const { buffer, length } = this;
    const isPlain = isAscii(buffer.subarray(0, length));
    const text = isPlain ? buffer.toString('latin1', 0, length) : decodeUtf8(buffer, 0, length);
    this.clear();
    return text;
  }

  takeBytes(): Buffer {
    const bytes = Buffer.from(this.buffer.subarray(0, this.length));
    this.clear();
    return bytes;
  }

  byte(code: number): void {
    this.reserve(1)[this.length++] = code;
  }

  pair(first: number, second: number): void {
    const buffer = this.reserve(2);
    buffer[this.length++] = first;
    buffer[this.length++] = second;
  }

  fragment(fragment: Fragment): void {
    this.reserve(fragment.length + 7);
    this.length = writeFragment(this.view, this.length, fragment);
  }

  /** As `fragment` and then `value`. A row's code has too many calls for V8 to inline, so each column makes only one. */
  member(label: Fragment, value: Value): void {
    const buffer = this.reserve(label.length + SHORT_VALUE_BYTES);
    const { view } = this;
    const at = writeFragment(view, this.length, label);
    let end = -1;
    if (typeof value === 'string') end = value.length > SHORT_STRING ? -1 : writeString(view, at, value);
    else if (typeof value === 'number') end = writeShortNumber(buffer, at, value);
    else if (typeof value === 'bigint') end = writeSmallBigint(buffer, at, value);
    else if (value === null) end = writeFragment(view, at, NULL);
    this.length = end < 0 ? at : end;
    if (end < 0) this.value(value);
  }

  /** Writes an earlier stretch again. */
  repeat(start: number, end: number): void {
    this.reserve(end - start + 3);
    const { view, length } = this;
    for (let at = 0; at < end - start; at += 4) view.setInt32(length + at, view.getInt32(start + at, true), true);
    this.length = length + end - start;
  }

  /** Short ASCII text, as it is. */
  ascii(text: string): void {
    const { length } = text;
    const buffer = this.reserve(length);
    let at = this.length;
    for (let index = 0; index < length; index++) buffer[at++] = charCodeAt.call(text, index);
    this.length = at;
  }

  /** Any text, as it is. */
  raw(text: string): void {
    const room = text.length < USUAL_BYTES ? text.length * 3 : Buffer.byteLength(text);
    this.length += this.reserve(room).write(text, this.length);
  }

  number(value: number): void {
    const end = writeShortNumber(this.reserve(SHORT_NUMBER_BYTES), this.length, value);
    if (end >= 0) this.length = end;
    else this.ascii(Object.is(value, -0) ? '-0' : Number.isFinite(value) ? `${value}` : `"${value}"`);
  }

  /** In quotes. */
  base64(bytes: Uint8Array, length = bytes.length): void {
    this.byte(QUOTE);
    const buffer = this.reserve(4 * Math.ceil(length / 3));
    if (length > LONGEST_LOOPED_BYTES) {
      this.length += buffer.write(toBuffer(bytes).toString('base64', 0, length), this.length, 'latin1');
    } else {
      for (let at = 0, left = length; left > 0; at += 3, left -= 3) {
        const bits = (bytes[at] << 16) | (left > 1 ? bytes[at + 1] << 8 : 0) | (left > 2 ? bytes[at + 2] : 0);
        for (let place = 0; place < 4; place++)
          buffer[this.length++] = place > left ? EQUALS : BASE64[(bits >> (18 - 6 * place)) & 0x3f];
      }
    }
    this.byte(QUOTE);
  }

  /** A column's value, as Rowcast's JSON has it. */
  value(value: Value): void {
    if (typeof value === 'string') this.string(value);
    else if (typeof value === 'number') this.number(value);
    else if (value === null) this.fragment(NULL);
    else if (typeof value === 'bigint') this.bigint(value);
    else if (value instanceof Uint8Array) this.base64(value);
    else this.raw(JSON.stringify(value));
  }

  /** In quotes, escaped. */
  string(text: string): void {
    if (text.length <= LONGEST_ESCAPED) {
      this.reserve(text.length * MOST_BYTES_A_UNIT + ESCAPE_SLACK);
      const end = writeString(this.view, this.length, text);
      if (end >= 0) this.length = end;
      else this.raw(JSON.stringify(text));
    } else if (MAY_NEED_ESCAPE.test(text)) this.raw(JSON.stringify(text));
    else {
      this.byte(QUOTE);
      this.raw(text);
      this.byte(QUOTE);
    }
  }

  /** As `string`, for text that is UTF-8 already. */
  utf8String(source: Buffer, start: number, end: number): void {
    this.reserve((end - start) * 2 + ESCAPE_SLACK);
    const written = writeUtf8String(this.view, this.length, source, start, end);
    if (written < 0) this.string(source.toString('utf8', start, end));
    else this.length = written;
  }

  /** In quotes. */
  bigint(value: bigint): void {
    const end = writeSmallBigint(this.reserve(SHORT_NUMBER_BYTES), this.length, value);
    if (end >= 0) this.length = end;
    else this.string(`${value}`);
  }

  protected use(buffer: Buffer): void {
    this.buffer = buffer;
    this.view = new DataView(buffer.buffer);
  }

  protected reserve(count: number): Buffer {
    const needed = this.length + count;
    if (needed > this.buffer.length) this.resize(needed + Math.max(needed >> 1, USUAL_BYTES));
    return this.buffer;
  }

  private resize(size: number): void {
    const buffer = Buffer.allocUnsafeSlow(size);
    this.buffer.copy(buffer, 0, 0, this.length);
    this.use(buffer);
  }
}
