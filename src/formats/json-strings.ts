// Strings as JSON has them, in UTF-8. Each function writes one in quotes and says where it ends, or gives -1 at what
// takes a \u escape, which is rare enough to leave to `JSON.stringify`.

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** The most that is written for one UTF-16 unit. */
export const MOST_BYTES_A_UNIT = 3;
/** For the quotes, and for a store of four bytes that begins at the last one. */
export const ESCAPE_SLACK = 6;
export const LONGEST_ESCAPED = 64 * 1024;
/** Past this, native code wins over a loop although it takes longer to call. */
const LONGEST_LOOPED = 40;

/** V8 knows at once that a string of one byte a character has none. */
const WIDE = /[^\0-\xff]/;

/**
 * For each byte: its one or two bytes in JSON, and above them how many they are, or -1. Looking that up is
 * quicker than a branch where quotes come often.
 */
const SPELLINGS = Int32Array.from({ length: 256 }, (_, code) => {
  const text = JSON.stringify(String.fromCharCode(code)).slice(1, -1);
  if (text.length > 2) return -1;
  return text.length === 1 ? code | (1 << 16) : BACKSLASH | (text.charCodeAt(1) << 8) | (2 << 16);
});

const encoded = Buffer.allocUnsafeSlow(2 * LONGEST_ESCAPED);
const encodedWords = new DataView(encoded.buffer);

/** Strings come in so many inner forms that looking this up on each one, for each character, takes longer than all else. */
const { charCodeAt } = String.prototype;

/** Whether four bytes have no quote, backslash, control character or high bit among them. Each test borrows into one. */
export const isPlainAscii = (word: number): boolean =>
  ((word | (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101)) &
    0x80808080) ===
  0;

function spell(out: DataView, at: number, spelling: number): number {
  out.setUint16(at, spelling, true);
  return (at + (spelling >> 16)) | 0;
}

function finishBytes(out: DataView, from: number, source: Buffer, start: number, end: number): number {
  let at = from;
  for (let index = start; index < end; index++) {
    const spelling = SPELLINGS[source[index]];
    if (spelling < 0) return -1;
    at = spell(out, at, spelling);
  }
  out.setUint8(at, QUOTE);
  return at + 1;
}

/** Takes up to twice the room of its source. */
export function writeUtf8String(out: DataView, at: number, source: Buffer, start: number, end: number): number {
  out.setUint8(at, QUOTE);
  return finishBytes(out, at + 1, source, start, end);
}

function finishLatin1(out: DataView, from: number, text: string): number {
  const size = encoded.write(text);
  let at = from;
  let index = 0;
  for (; index + 4 <= size; index += 4) {
    const word = encodedWords.getInt32(index, true);
    if (isPlainAscii(word)) {
      out.setInt32(at, word, true);
      at += 4;
      continue;
    }
    const first = SPELLINGS[word & 0xff];
    const second = SPELLINGS[(word >> 8) & 0xff];
    const third = SPELLINGS[(word >> 16) & 0xff];
    const fourth = SPELLINGS[word >>> 24];
    if ((first | second | third | fourth) < 0) return -1;
    at = spell(out, spell(out, spell(out, spell(out, at, first), second), third), fourth);
  }
  return finishBytes(out, at, encoded, index, size);
}

function finishUnits(out: DataView, from: number, text: string, start: number): number {
  let at = from;
  for (let index = start, { length } = text; index < length; index++) {
    const code = charCodeAt.call(text, index);
    if (code < 0x80) {
      const spelling = SPELLINGS[code];
      if (spelling < 0) return -1;
      at = spell(out, at, spelling);
    } else if (code < 0x800) {
      out.setUint16(at, 0xc080 | ((code >> 6) << 8) | (code & 0x3f));
      at += 2;
    } else if (code >> 11 !== 0xd800 >> 11) {
      out.setInt32(at, 0x8080e0 | (code >> 12) | ((code << 2) & 0x3f00) | ((code & 0x3f) << 16), true);
      at += 3;
    } else {
      const point = text.codePointAt(index++) as number;
      if (point < 0x10000) return -1;
      const sixes = ((point << 6) & 0x7000000) | ((point << 4) & 0x3f0000) | ((point << 2) & 0x3f00) | (point & 0x3f);
      out.setInt32(at, 0xf0808080 | sixes);
      at += 4;
    }
  }
  out.setUint8(at, QUOTE);
  return at + 1;
}

/** For up to `LONGEST_ESCAPED` units. */
export function writeString(out: DataView, start: number, text: string): number {
  const { length } = text;
  const at = start + 1;
  out.setUint8(start, QUOTE);
  if (length > LONGEST_LOOPED && !WIDE.test(text)) return finishLatin1(out, at, text);
  let index = 0;
  for (; index + 4 <= length; index += 4) {
    const first = charCodeAt.call(text, index);
    const second = charCodeAt.call(text, index + 1);
    const third = charCodeAt.call(text, index + 2);
    const fourth = charCodeAt.call(text, index + 3);
    const word = first | (second << 8) | (third << 16) | (fourth << 24);
    if ((first | second | third | fourth) >= 0x80 || !isPlainAscii(word)) break;
    out.setInt32(at + index, word, true);
  }
  return finishUnits(out, at + index, text, index);
}
