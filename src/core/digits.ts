const ZERO = 0x30;
const MINUS = 0x2d;
const POINT = 0x2e;
/** With ten digits before the point that makes 15, and no two numbers of 15 digits are the same double. */
const FRACTION_SCALE = 100_000;

/** The most that `writeShortNumber` writes. */
export const SHORT_NUMBER_BYTES = 17;

function writeWhole(buffer: Uint8Array, start: number, whole: number): number {
  let end = start + 1;
  for (let power = 10; power <= whole; power *= 10) end++;
  for (let rest = whole, at = end; at > start; rest = (rest / 10) | 0) buffer[--at] = ZERO + (rest % 10);
  return end;
}

/**
 * Writes the text of a number below 2^31 with up to five decimals, several times sooner than `String` makes it, and
 * says where it ends. For any other number, and for -0, it writes nothing and gives -1.
 */
export function writeShortNumber(buffer: Uint8Array, start: number, value: number): number {
  if (value > 0 && value === (value | 0)) return writeWhole(buffer, start, value | 0);
  const size = Math.abs(value);
  const scaled = Math.round(size * FRACTION_SCALE);
  if (!(size < 2 ** 31) || scaled / FRACTION_SCALE !== size || Object.is(value, -0)) return -1;
  if (value < 0) buffer[start] = MINUS;
  let at = writeWhole(buffer, value < 0 ? start + 1 : start, size | 0);
  let fraction = (scaled - (size | 0) * FRACTION_SCALE) | 0;
  if (fraction > 0) buffer[at++] = POINT;
  for (let unit = FRACTION_SCALE / 10; fraction > 0; unit = (unit / 10) | 0) {
    const digit = (fraction / unit) | 0;
    buffer[at++] = ZERO + digit;
    fraction -= digit * unit;
  }
  return at;
}

/** Gives a small bigint's value without the call into the runtime that `Number` makes. */
const cell = new BigInt64Array(1);
const halves = new DataView(cell.buffer);

/** The value of a bigint from 1 to 2^31 - 1, whose digits are found far sooner as a number. 0 for any other. */
export function smallPositive(value: bigint): number {
  cell[0] = value;
  return cell[0] === value && halves.getInt32(4, true) === 0 ? Math.max(0, halves.getInt32(0, true)) : 0;
}
