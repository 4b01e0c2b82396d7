import { isDeepStrictEqual } from 'node:util';
import { parse } from 'lossless-json';
import { familyOf } from '../../clients/tables/column-types.js';
import { type Present, textOf } from '../../clients/tables/value-text.js';
import { shortestDecimal } from '../../core/decimal-text.js';
import { shortestFloat } from '../../core/floats.js';
import type { Column } from '../../core/table.js';
import { hasHalfCharacter } from '../../core/utf8.js';
import type { Row } from '../../core/values.js';
import type { Fit } from './destination.js';

// Every database rounds, trims or guesses at some values without a word. What is merely too large, it refuses itself.

/** Its message names no value, since rows may hold secrets. */
export class Misfit extends Error {
  constructor(column: Pick<Column, 'name'>, problem: string) {
    super(`The value for the column ${column.name} ${problem}.`);
  }
}

export function refuse(column: Column, problem: string): never {
  throw new Misfit(column, problem);
}

export function refuseUnfitKey(key: readonly string[], row: Row): Row {
  for (const name of key) {
    const fault = row[name] === null ? 'is NULL' : hasHalfCharacter(row[name]) && 'has half a character';
    if (fault) throw new Misfit({ name }, `${fault}, and that column is part of the key`);
  }
  return row;
}

export function asText(column: Column, value: Present): string {
  if (typeof value === 'string') return value;
  return value instanceof Uint8Array ? refuse(column, 'is bytes') : textOf(value);
}

function fitDecimal(column: Column, scale: number | undefined): (value: Present) => string {
  const fraction = scale === undefined ? '(\\.\\d*[1-9])?' : scale > 0 ? `\\.\\d{${scale}}` : '';
  const plain = new RegExp(`^(0|-?[1-9]\\d*)${fraction}$`);
  return (value) => {
    const given = asText(column, value);
    if (plain.test(given)) return given;
    const text = shortestDecimal(given, scale) ?? refuse(column, 'is not a number');
    const digits = text.split('.')[1]?.length ?? 0;
    return digits > (scale ?? digits) ? refuse(column, `would be rounded to ${scale} decimal places`) : text;
  };
}

function fitInteger(column: Column): Fit {
  const whole = fitDecimal(column, 0);
  const digits = (value: Present): string => {
    const truth = typeof value === 'string' ? ['false', 'true'].indexOf(value.toLowerCase()) : -1;
    return truth < 0 ? whole(value) : `${truth}`;
  };
  if (column.type === 'bigint' || column.type === 'bit') {
    return (value) => (typeof value === 'bigint' ? value : BigInt(digits(value)));
  }
  const small = (value: Present): number => {
    const number = Number.isInteger(value) ? (value as number) + 0 : Number(digits(value));
    return Number.isSafeInteger(number) ? number : refuse(column, 'is out of range');
  };
  if (column.type !== 'year') return small;
  // MySQL would make 1970 of 70.
  return (value) =>
    small(value) > 0 && small(value) < 100 ? refuse(column, 'is not a year of four digits') : small(value);
}

export function fitFloat(column: Column): (value: Present) => number {
  const { type, scale } = column;
  return (value) => {
    const given =
      typeof value === 'number' ? null : (shortestDecimal(asText(column, value)) ?? refuse(column, 'is not a number'));
    const number = Number(given ?? value);
    const stored = type === 'float' ? shortestFloat(Math.fround(number)) : number;
    const isKept =
      (given === null || given === shortestDecimal(`${number}`)) &&
      (Object.is(stored, number) || Math.fround(number) === number) &&
      (scale === undefined || Number(stored.toFixed(scale)) === stored);
    return isKept ? stored : refuse(column, `has more digits than its ${type} holds`);
  };
}

const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(:\d\d)?(?:\.(\d+))? ?(?:Z|([-+]\d\d):?(\d\d)?)?)?$/;
const CLOCK = /^(-?)(\d{1,3}:[0-5]\d)(:[0-5]\d)?(?:\.(\d+))?$/;

function fitFraction(column: Column, digits = ''): string {
  const { scale = 0 } = column;
  if (/[1-9]/.test(digits.slice(scale))) refuse(column, `would be rounded to ${scale} digits after the second`);
  return scale > 0 ? `.${digits.slice(0, scale).padEnd(scale, '0')}` : '';
}

/** A time with an offset is stored in UTC, and one without is taken to be in UTC. */
function readMoment(column: Column, text: string): string {
  const [, day, minutes = '00:00', seconds = ':00', fraction, offset, offsetMinutes = '00'] =
    MOMENT.exec(text) ?? refuse(column, 'is not a date or time as in 2026-01-31 23:59:59');
  let whole = `${day}T${minutes}${seconds}`;
  if (offset !== undefined) {
    // Date would make March of February the 30th.
    if (!new Date(`${whole}Z`).toJSON()?.startsWith(whole)) refuse(column, 'is a time that does not exist');
    whole =
      new Date(`${whole}${offset}:${offsetMinutes}`).toJSON()?.slice(0, -5) ?? refuse(column, 'has a wrong offset');
  }
  if (column.type === 'timestamp') return `${whole}${fitFraction(column, fraction)}Z`;
  if (column.type === 'datetime') return whole.replace('T', ' ') + fitFraction(column, fraction);
  return /[1-9]/.test(whole.slice(10) + (fraction ?? ''))
    ? refuse(column, 'would lose its time of day')
    : whole.slice(0, 10);
}

function fitMoment(column: Column): Fit {
  const { type, scale = 0 } = column;
  const clock = `\\d\\d:\\d\\d:\\d\\d${scale > 0 ? `\\.\\d{${scale}}` : ''}`;
  const rest = type === 'date' ? '' : type === 'datetime' ? ` ${clock}` : `T${clock}Z`;
  const plain = new RegExp(`^\\d{4}-\\d\\d-\\d\\d${rest}$`);
  return (value) =>
    typeof value === 'string' && plain.test(value) ? value : readMoment(column, asText(column, value));
}

function fitClock(column: Column): Fit {
  return (value) => {
    const [, sign, minutes, seconds = ':00', fraction] =
      CLOCK.exec(asText(column, value)) ?? refuse(column, 'is not a time as in 23:59:59');
    return sign + minutes.padStart(5, '0') + seconds + fitFraction(column, fraction);
  };
}

function fitText(column: Column): Fit {
  const { type, length = Number.POSITIVE_INFINITY } = column;
  return (value) => {
    let text = asText(column, value);
    // To a CHAR they are padding.
    if (type === 'char' && text.endsWith(' ')) text = text.replace(/(?<! ) +$/, '');
    // Spaces past the length would be cut off.
    return text.length > length && [...text].length > length
      ? refuse(column, `is longer than ${length} characters`)
      : text;
  };
}

/** MySQL would take a label in another case, or a number for the label in that place. */
function fitLabels(column: Column): Fit {
  const { labels = [] } = column;
  const known = (label: string): string =>
    labels.includes(label) ? label : refuse(column, 'is not one of its labels');
  if (column.type === 'enum') return (value) => known(asText(column, value));
  return (value) => {
    const members = asText(column, value).split(',').filter(Boolean).map(known);
    return labels.filter((label) => members.includes(label));
  };
}

function fitBytes(column: Column): Fit {
  return (value) => {
    if (!(value instanceof Uint8Array)) refuse(column, 'is not bytes');
    return column.type === 'binary' && value.length !== column.length
      ? refuse(column, `is not ${column.length} bytes long`)
      : value;
  };
}

export function fitOf(column: Column): Fit {
  switch (familyOf(column)) {
    case 'integer':
    case 'bit':
    case 'year':
      return fitInteger(column);
    case 'decimal':
      return fitDecimal(column, column.scale);
    case 'float':
      return fitFloat(column);
    case 'date':
      return fitMoment(column);
    case 'time':
      return fitClock(column);
    case 'enum':
    case 'set':
      return fitLabels(column);
    case 'bytes':
    case 'geometry':
      return fitBytes(column);
    case 'address':
      return (value) => asText(column, value).toLowerCase();
    case 'json':
      return (value) => (Array.isArray(value) ? JSON.stringify(value) : asText(column, value));
    default:
      return fitText(column);
  }
}

/** For a type that keeps a document, and not its text. */
export function isSameJson(held: string, wanted: string): boolean {
  // A box, so that no string is equal to a number.
  const read = (text: string): unknown => parse(text, null, (number) => Object(shortestDecimal(number) ?? number));
  try {
    return isDeepStrictEqual(read(held), read(wanted));
  } catch {
    return false;
  }
}
