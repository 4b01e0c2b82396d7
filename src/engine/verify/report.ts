import type { Collection, Difference } from '../../core/contents.js';
import { type Row, toBuffer, type Value } from '../../core/values.js';
import { MASKED } from '../privacy.js';
import { sameIn } from './pairs.js';

/** Characters or bytes of a value that a sample shows. */
const LONGEST_SHOWN = 200;

/** One entry that differs. A long value is cut short, and ends in "…". */
export interface Sample {
  readonly kind: Difference['kind'];
  /** Empty without a key. */
  readonly key: Row;
  /** How many equal entries are missing or extra. Above 1 only without a key. */
  readonly count: number;
  /** The whole entry when it is missing or extra, and otherwise the fields that differ. */
  readonly expected: Row | null;
  readonly held: Row | null;
}

/** The counts are exact, however few samples are kept. */
export interface Findings extends Record<Difference['kind'], number> {
  /** What is wrong with the whole, such as a missing table or column. */
  readonly faults: readonly string[];
  readonly samples: Sample[];
}

export interface TableReport extends Findings {
  readonly name: string;
  /**
   * - `behind`: it differs, and has changes yet to get, which may be all that is wrong.
   * - `changing`: some entries changed too fast to be compared, and the others are equal.
   * - `copying`: it was not compared, because its copy isn't finished.
   * - `failed`: it could not be compared. `notes` says why.
   */
  outcome: 'equal' | 'different' | 'behind' | 'changing' | 'copying' | 'failed';
  /** Entries that the source gives, and that the target holds. Under writes they are counted at different moments. */
  expectedRows: number;
  heldRows: number;
  /** Entries that both sides rewrote too fast for them to be compared. */
  changing: number;
  readonly notes: string[];
  /** What a repair found. The rest is then about the comparison that followed it. */
  beforeRepair?: Findings;
}

export interface VerifyReport {
  /** `undecided`: nothing is proven wrong, but not every table is proven equal. */
  readonly verdict: 'equal' | 'different' | 'undecided';
  readonly tables: readonly TableReport[];
  readonly notes: readonly string[];
}

export function emptyReport({ name, faults = [] }: Collection): TableReport {
  const counts = { expectedRows: 0, heldRows: 0, missing: 0, extra: 0, different: 0, changing: 0 };
  return { name, outcome: 'equal', ...counts, faults, samples: [], notes: [] };
}

export function verdictOf(tables: readonly TableReport[]): VerifyReport['verdict'] {
  if (tables.some(({ outcome }) => outcome === 'different')) return 'different';
  return tables.every(({ outcome }) => outcome === 'equal') ? 'equal' : 'undecided';
}

/** Where two long values part, so that what is shown of them isn't the same. */
function partingPlace(left: Value, right: Value, longest: number): number {
  if (typeof left !== 'string' || typeof right !== 'string') return 0;
  let at = 0;
  while (at < left.length && left[at] === right[at]) at++;
  return at < longest ? 0 : at - longest / 2;
}

/** Cuts a long value short, around where it differs from `other`. */
export function shortened(value: Value, other: Value, longest = LONGEST_SHOWN): Value {
  if (value instanceof Uint8Array) {
    return value.length > longest ? `${toBuffer(value).toString('base64', 0, longest)}…` : new Uint8Array(value);
  }
  if (typeof value !== 'string' || value.length <= longest) return value;
  const start = partingPlace(value, other, longest);
  const part = value.slice(start, start + longest);
  // A slice would keep the whole text in memory.
  return Buffer.from(`${start > 0 ? '…' : ''}${part}${start + part.length < value.length ? '…' : ''}`).toString();
}

export function sampleOf({ key, fields, concealed = [] }: Collection, difference: Difference): Sample {
  const { kind, count, expected, held } = difference;
  const shown = expected && held ? fields.filter((field) => !sameIn(field, expected, held)) : fields;
  const show = (names: readonly string[], entry: Row, other: Row | null): Row =>
    Object.fromEntries(
      names.map((name) => [
        name,
        concealed.includes(name) ? MASKED : shortened(entry[name] ?? null, other?.[name] ?? null),
      ]),
    );
  return {
    kind,
    key: show(key, expected ?? held, null),
    count,
    expected: expected && show(shown, expected, held),
    held: held && show(shown, held, expected),
  };
}
