import { plainDecimal } from '../../../core/decimal-text.js';
import { smallPositive } from '../../../core/digits.js';
import type { Column } from '../../../core/table.js';
import { toBuffer } from '../../../core/values.js';
import { daysOf, secondsOf } from '../calendar.js';
import { familyOf } from '../column-type.js';
import { NULL, out, type ValueWriter, writeBase64, writeNumber, writeText } from '../write/rows.js';
import { PRECISION, SOURCE_LENGTH, SOURCE_SCALE, SOURCE_TYPE } from './schema.js';

/** How Debezium sends one column: its part of the schema, and its values. */
interface Encoding {
  readonly type: string;
  readonly name?: string;
  readonly parameters?: Record<string, string>;
  readonly fields?: readonly object[];
  readonly write: ValueWriter;
}

/** Below this, a decimal's digits survive being scaled as a double, and fit six bytes. */
const SMALL = 1e14;
const scratch = Buffer.alloc(8);

function writeSmallSigned(value: number): void {
  let size = 1;
  for (let past = 0x80; value >= past || value < -past; past *= 0x100) size++;
  out.base64(scratch, scratch.writeIntBE(value, 0, size));
}

function writeSigned(value: bigint): void {
  const size = ((value < 0n ? ~value : value).toString(2).length >> 3) + 1;
  writeBase64(
    Buffer.from(
      BigInt.asUintN(size * 8, value)
        .toString(16)
        .padStart(size * 2, '0'),
      'hex',
    ),
  );
}

function decimal(precision: number | undefined, scale: number): Encoding {
  const unit = 10 ** scale;
  return {
    type: 'bytes',
    name: 'org.apache.kafka.connect.data.Decimal',
    parameters: { scale: `${scale}`, ...(precision && { [PRECISION]: `${precision}` }) },
    write(value: string | bigint | number): void {
      const unscaled = Math.round(Number(value) * unit);
      if (Math.abs(unscaled) < SMALL) writeSmallSigned(unscaled);
      else {
        // An untyped column's numbers may print with an exponent.
        const text = typeof value === 'number' ? plainDecimal(`${value}`) : value;
        const [whole, fraction = ''] = `${text}`.split('.');
        writeSigned(BigInt(whole + fraction.padEnd(scale, '0')));
      }
    },
  };
}

function writeLong(value: bigint | number): void {
  const small = typeof value === 'bigint' ? smallPositive(value) : 0;
  if (small > 0) out.number(small);
  else out.ascii(`${value}`);
}

function integer({ type, unsigned }: Column): Encoding {
  if (type === 'year') return { type: 'int32', name: 'io.debezium.time.Year', write: writeNumber };
  if (type === 'tinyint' && !unsigned) return { type: 'int8', write: writeNumber };
  const short = type === 'tinyint' || (type === 'smallint' && !unsigned);
  return { type: short ? 'int16' : type === 'int' && unsigned ? 'int64' : 'int32', write: writeNumber };
}

function bits({ length = 64 }: Column): Encoding {
  if (length === 1) return { type: 'boolean', write: (value: bigint) => out.ascii(value ? 'true' : 'false') };
  function write(value: bigint): void {
    scratch.writeBigUInt64LE(value);
    out.base64(scratch, (length + 7) >> 3);
  }
  return { type: 'bytes', name: 'io.debezium.data.Bits', parameters: { length: `${length}` }, write };
}

function temporal({ type, scale = 6, nullable }: Column): Encoding {
  // The format has no zero dates: Debezium sends NULL, or 1970 where that isn't allowed.
  const writeZero = (epoch: string): void => (nullable ? out.fragment(NULL) : out.ascii(epoch));
  const named = (name: string, type: string, write: (value: string) => void): Encoding => ({
    type,
    name: `io.debezium.time.${name}`,
    write,
  });
  if (type === 'date') {
    return named('Date', 'int32', (value) =>
      Number.isNaN(daysOf(value)) ? writeZero('0') : out.number(daysOf(value)),
    );
  }
  if (type === 'timestamp') {
    return named('ZonedTimestamp', 'string', (value) =>
      value.startsWith('0000') ? writeZero('"1970-01-01T00:00:00Z"') : out.string(value),
    );
  }
  if (type === 'time') {
    return named('MicroTime', 'int64', (value) => {
      const [hours, minutes, seconds, fraction = ''] = value.replace('-', '').split(/[:.]/);
      const micros = (+hours * 3600 + +minutes * 60 + +seconds) * 1e6 + +fraction.padEnd(6, '0');
      out.number(value[0] === '-' && micros > 0 ? -micros : micros);
    });
  }
  const digits = scale > 3 ? 6 : 3;
  return named(scale > 3 ? 'MicroTimestamp' : 'Timestamp', 'int64', (value) => {
    const seconds = secondsOf(value);
    const fraction = value.slice(20).padEnd(digits, '0');
    if (Number.isNaN(seconds)) writeZero('0');
    else if (seconds <= 0) out.ascii(`${BigInt(seconds) * 10n ** BigInt(digits) + BigInt(fraction)}`);
    else {
      out.number(seconds);
      out.ascii(fraction);
    }
  });
}

function geometry({ type }: Column): Encoding {
  const isPoint = type === 'point';
  const coordinates = isPoint ? ['x', 'y'].map((field) => ({ type: 'double', optional: false, field })) : [];
  const fields = [
    ...coordinates,
    { type: 'bytes', optional: isPoint, field: 'wkb' },
    { type: 'int32', optional: true, field: 'srid' },
  ];
  function write(value: Uint8Array): void {
    const bytes = toBuffer(value);
    const point = isPoint && { x: bytes.readDoubleLE(9), y: bytes.readDoubleLE(17) };
    out.raw(JSON.stringify({ ...point, wkb: bytes.toString('base64', 4), srid: bytes.readUInt32LE() || null }));
  }
  return { type: 'struct', name: `io.debezium.data.geometry.${isPoint ? 'Point' : 'Geometry'}`, fields, write };
}

export function encodingOf(column: Column): Encoding {
  const allowed = column.labels && { allowed: column.labels.map((label) => label.replaceAll(',', '\\,')).join(',') };
  switch (familyOf(column)) {
    case 'integer':
      return integer(column);
    case 'bigint':
      // Debezium's own default would wrap the upper half round.
      return column.unsigned ? decimal(undefined, 0) : { type: 'int64', write: writeLong };
    case 'decimal':
      return column.scale === undefined
        ? { type: 'string', write: writeText }
        : decimal(column.precision, column.scale);
    case 'float':
    case 'double':
      return { type: column.type, write: writeNumber };
    case 'bit':
      return bits(column);
    case 'date':
    case 'time':
    case 'datetime':
    case 'timestamp':
      return temporal(column);
    case 'enum':
      return { type: 'string', name: 'io.debezium.data.Enum', parameters: allowed, write: writeText };
    case 'set':
      return { type: 'string', name: 'io.debezium.data.EnumSet', parameters: allowed, write: writeText };
    case 'json':
      return { type: 'string', name: 'io.debezium.data.Json', write: writeText };
    case 'bytes':
      return { type: 'bytes', write: writeBase64 };
    case 'geometry':
      return geometry(column);
    case 'text':
      return { type: 'string', write: writeText };
  }
}

/** With the column's own type, as `column.propagate.source.type` adds it. */
export function fieldSchema(column: Column): object {
  const { type, fields, name, parameters } = encodingOf(column);
  const length = column.length ?? column.precision ?? column.scale;
  const source = {
    [SOURCE_TYPE]: `${column.type}${column.unsigned ? ' unsigned' : ''}`.toUpperCase(),
    [SOURCE_LENGTH]: length?.toString(),
    [SOURCE_SCALE]: column.precision === undefined ? undefined : column.scale?.toString(),
  };
  const version = name && 1;
  return {
    type,
    fields,
    optional: column.nullable,
    name,
    version,
    parameters: { ...parameters, ...source },
    field: column.name,
  };
}
