import { SHORT_NUMBER_BYTES, writeShortNumber } from '../../core/digits.js';

const BUFFER_BYTES = 320 * 1024;
/** Past this, native code wins over a loop although it takes longer to call. */
const LONGEST_LOOPED_TEXT = 128;
/** Up to this, room for the most that a text can take is cheaper than counting its bytes. */
const LONGEST_UNCOUNTED_TEXT = 16 * 1024;
const SPACE = 0x20;
const BACKSLASH = 0x5c;
/** Rows have strings of so many inner kinds that looking the method up on each is slow. */
const { charCodeAt } = String.prototype;

/**
 * Writes values straight as bytes, each with a byte after it. The garbage of joined strings would make the collector
 * move every row that is still waiting.
 */
class FieldWriter {
  length = 0;
  private buffer = Buffer.allocUnsafe(BUFFER_BYTES);

  byte(code: number): void {
    this.reserve(1)[this.length++] = code;
  }

  replaceLast(code: number): void {
    this.buffer[this.length - 1] = code;
  }

  /** False, with nothing written, for a number that must be spelled as text. */
  number(value: number, after: number): boolean {
    const buffer = this.reserve(SHORT_NUMBER_BYTES + 1);
    const end = writeShortNumber(buffer, this.length, value);
    if (end < 0) return false;
    buffer[end] = after;
    this.length = end + 1;
    return true;
  }

  /** Gives up, with nothing written, at long text, at `after`, and at a character that may not stand for itself. */
  plain(given: string, after: number): boolean {
    // This tells V8 once that it has a string, and not at each character.
    const text = `${given}`;
    if (text.length > LONGEST_LOOPED_TEXT) return false;
    const buffer = this.reserve(text.length * 3 + 1);
    let at = this.length;
    for (let index = 0; index < text.length; index++) {
      const code = charCodeAt.call(text, index);
      if (code < SPACE || code === BACKSLASH || code === after) return false;
      if (code < 0x80) {
        buffer[at++] = code;
        continue;
      }
      if (code < 0x800) buffer[at++] = 0xc0 | (code >> 6);
      else {
        // Half of a surrogate pair, or the symbol for a control character.
        if (code >> 11 === 0xd800 >> 11 || code >> 5 === 0x2400 >> 5) return false;
        buffer[at++] = 0xe0 | (code >> 12);
        buffer[at++] = 0x80 | ((code >> 6) & 0x3f);
      }
      buffer[at++] = 0x80 | (code & 0x3f);
    }
    buffer[at++] = after;
    this.length = at;
    return true;
  }

  raw(text: string, after: number): void {
    const buffer = this.reserve(1 + (text.length > LONGEST_UNCOUNTED_TEXT ? Buffer.byteLength(text) : text.length * 3));
    this.length += buffer.write(text, this.length);
    buffer[this.length++] = after;
  }

  take(): Buffer {
    const bytes = Buffer.from(this.buffer.subarray(0, this.length));
    this.length = 0;
    if (this.buffer.length > BUFFER_BYTES) this.buffer = Buffer.allocUnsafe(BUFFER_BYTES);
    return bytes;
  }

  private reserve(count: number): Buffer {
    const needed = this.length + count;
    if (needed > this.buffer.length) this.buffer = Buffer.concat([this.buffer], needed + BUFFER_BYTES);
    return this.buffer;
  }
}

/** All share this, so each fills it without a pause, from a `length` of 0 to `take`. */
export const fields = new FieldWriter();
