import { toBuffer } from '../../core/values.js';
import { familyOf, isBinary, isOneOf } from '../tables/column-types.js';
import type { Codec } from '../tables/dialect.js';
import type { SqlColumn } from '../tables/sql-table.js';
import { isNumberText, type Present, textOf, valueFromText } from '../tables/value-text.js';
import { jsonLiteral } from './json-literal.js';
import { quoteMysqlName, quoteMysqlText } from './quote.js';

/** From here on base64 is used, so that a value needs as little of max_allowed_packet as it can. */
const LONGEST_HEX_BYTES = 64 * 1024;

export const quoted = (value: Present): string => quoteMysqlText(textOf(value));

function numeral(value: Present): string {
  if (typeof value === 'number' || typeof value === 'bigint') return `${value}`;
  // In quotes a DECIMAL would be compared as a double.
  return isNumberText(textOf(value)) ? textOf(value) : quoted(value);
}

function bytesLiteral(value: Present): string {
  if (!(value instanceof Uint8Array)) return quoted(value);
  return value.length > LONGEST_HEX_BYTES
    ? `FROM_BASE64('${toBuffer(value).toString('base64')}')`
    : `x'${textOf(value)}'`;
}

/** The end of the range of a FLOAT(M,D) or DOUBLE(M,D). Infinity for any other column. */
export function largestFloat(column: SqlColumn): number {
  const { precision, scale } = column;
  const isBounded = familyOf(column) === 'float' && precision && scale !== undefined;
  return isBounded ? 10 ** (precision - scale) - 10 ** -scale : Infinity;
}

/** A FLOAT's short form may be out of range, and isn't equal to what is stored. */
function floatText(column: SqlColumn, clamp: boolean): (value: Present) => string {
  const { type } = column;
  const most = clamp ? largestFloat(column) : Infinity;
  return (value: Present): string => {
    const stored = type === 'float' ? Math.fround(Number(value)) : Number(value);
    // As text, the server refuses the row. As a bare word, it would refuse the statement.
    if (!Number.isFinite(Number(value))) return `'${stored}'`;
    const text = textOf(Math.fround(most) === Math.abs(stored) ? Math.sign(stored) * most : stored);
    return text.includes('e') ? text : `${text}e0`;
  };
}

/** ENUM and SET sort by the places of their labels. */
function labelRank({ type, labels = [] }: SqlColumn): (value: Present) => string {
  if (type === 'enum') return (value) => `${labels.indexOf(value as string) + 1}`;
  return (value) => `${(value as string[]).reduce((bits, label) => bits | (1n << BigInt(labels.indexOf(label))), 0n)}`;
}

export function mysqlCodec(column: SqlColumn, hasJson: boolean): Codec {
  const name = quoteMysqlName(column.name);
  const bytes = `CAST(CONVERT(${name} USING utf8mb4) AS BINARY)`;
  const plain: Codec = {
    text: textOf,
    literal: quoted,
    comparands: [name],
    selected: `CONVERT(${name} USING utf8mb4)`,
    read: (raw) => valueFromText(column, String(raw)),
  };
  if (isBinary(column)) {
    const selected = `CAST(${name} AS BINARY)`;
    const comparands = [familyOf(column) === 'bytes' && column.type !== 'vector' ? name : selected];
    return { ...plain, literal: bytesLiteral, comparands, selected, read: (raw) => new Uint8Array(raw as Buffer) };
  }
  if (isOneOf(column, 'enum', 'set')) return { ...plain, rank: labelRank(column) };
  if (column.type === 'timestamp') {
    const text = (value: Present): string => textOf(value).slice(0, -1);
    return { ...plain, text, literal: (value) => quoteMysqlText(text(value)) };
  }
  switch (familyOf(column)) {
    case 'integer':
    case 'decimal':
      return { ...plain, literal: numeral };
    case 'bit':
      return { ...plain, literal: numeral, selected: `CAST(${name} AS UNSIGNED)` };
    case 'year':
      // The text "0" is the year 2000.
      return { ...plain, text: (value) => textOf(value).padStart(4, '0'), literal: numeral };
    case 'float': {
      const stored = floatText(column, true);
      const selected = `${name} * 1e0`;
      // The largest FLOAT(M,D) is stored rounded up, and the server knows that the column can't be equal to that.
      const most = largestFloat(column);
      const mayUseIndex = column.inKey && !(column.type === 'float' && Math.fround(most) > most);
      const comparands = [column.precision && !mayUseIndex ? selected : name];
      return { ...plain, text: stored, stored, literal: floatText(column, false), comparands, selected };
    }
    case 'json':
      return { ...plain, comparands: [bytes], stored: hasJson ? (value) => jsonLiteral(textOf(value)) : quoted };
    case 'text':
      return { ...plain, comparands: [name, bytes] };
    default:
      return plain;
  }
}
