import { isAscii, isUtf8, transcode } from 'node:buffer';

/** Past this, `transcode` wins over a loop although it takes longer to call. */
const LONGEST_LOOPED = 2048;
/** From here on it pays to ask whether the native decoder can take its short cut. */
const SHORTEST_CHECKED = 256;

const utf16 = Buffer.allocUnsafeSlow(LONGEST_LOOPED * 2);
const units = new DataView(utf16.buffer);

/** Undefined for bytes that are not well-formed. */
function decodeByLoop(buffer: Buffer, start: number, end: number): string | undefined {
  let length = 0;
  let at = start;
  for (; at < end; length += 2) {
    let point = buffer[at++];
    if (point >= 0x80) {
      // Each is below 0x40 if it is a continuation byte.
      const second = buffer[at++] ^ 0x80;
      if (point < 0xe0) {
        if (point < 0xc2 || second > 0x3f) return undefined;
        point = ((point & 0x1f) << 6) | second;
      } else if (point < 0xf0) {
        const third = buffer[at++] ^ 0x80;
        point = ((point & 0x0f) << 12) | (second << 6) | third;
        if ((second | third) > 0x3f || point < 0x800 || point >> 11 === 0xd800 >> 11) return undefined;
      } else {
        const third = buffer[at++] ^ 0x80;
        const fourth = buffer[at++] ^ 0x80;
        const above = (((point & 0x0f) << 18) | (second << 12) | (third << 6) | fourth) - 0x10000;
        if ((second | third | fourth) > 0x3f || above < 0 || above > 0xfffff || at > end) return undefined;
        units.setUint16(length, 0xd800 | (above >> 10), true);
        length += 2;
        point = 0xdc00 | (above & 0x3ff);
      }
    }
    units.setUint16(length, point, true);
  }
  return at === end ? utf16.toString('utf16le', 0, length) : undefined;
}

/** As `Buffer.toString`, which is quick for ASCII but takes up to nine times as long over anything else. */
export function decodeUtf8(buffer: Buffer, start: number, end: number): string {
  const size = end - start;
  if (size >= SHORTEST_CHECKED) {
    const bytes = buffer.subarray(start, end);
    if (isAscii(bytes)) return buffer.toString('utf8', start, end);
    if (size > LONGEST_LOOPED)
      return isUtf8(bytes) ? transcode(bytes, 'utf8', 'utf16le').toString('utf16le') : bytes.toString();
  }
  return decodeByLoop(buffer, start, end) ?? buffer.toString('utf8', start, end);
}

/** Whether it is text with half of a surrogate pair, as a cut emoji leaves. All halves are stored alike, so keys would merge. */
export function hasHalfCharacter(value: unknown): boolean {
  return typeof value === 'string' && !value.isWellFormed();
}
