import type { Delete, Insert, RowChange, Update } from '../../core/change.js';
import { changesKey, type Identity } from '../../core/identity.js';
import { hasHalfCharacter } from '../../core/utf8.js';
import type { Row } from '../../core/values.js';
import { Misfit, refuseUnfitKey } from './fit.js';
import type { Mapping } from './mapping.js';

/** What a change asks of one row of the target, in the target's columns and values. */
export interface Step {
  /** A patch has only some columns. A move gives the row that has the key `from` the key `row`. */
  readonly kind: 'put' | 'patch' | 'delete' | 'move';
  readonly change: RowChange;
  readonly mapping: Mapping;
  readonly row: Row;
  readonly id: Identity;
  readonly from: Row | null;
}

export const step = (
  kind: Step['kind'],
  change: RowChange,
  mapping: Mapping,
  row: Row,
  from: Row | null = null,
): Step => ({
  kind,
  change,
  mapping,
  row,
  id: mapping.identityOf(row),
  from,
});

/** An absent column must read as undefined, also one called `constructor`. */
const bare = (row: Row): Row => Object.assign(Object.create(null), row);

/** Null when the row can't have been written. */
function writtenAs(map: (row: Row) => Row, row: Row): Row | null {
  try {
    return map(bare(row));
  } catch (error) {
    if (error instanceof Misfit) return null;
    throw error;
  }
}

const isKey = (mapping: Mapping, row: Row | null): row is Row =>
  row !== null &&
  mapping.key.every((name) => row[name] !== null && row[name] !== undefined && !hasHalfCharacter(row[name]));

/** The key that a row gives in the target. Null when it gives none that could have been written. */
export function keyIn(mapping: Mapping, row: Row): Row | null {
  const key = writtenAs(mapping.keyOf, row);
  return isKey(mapping, key) ? key : null;
}

function addMove(steps: Step[], change: Update, mapping: Mapping, isJob: boolean): void {
  const [from, to] = [keyIn(mapping, change.before), keyIn(mapping, change.after)];
  if (from === null || to === null || mapping.identityOf(from) === mapping.identityOf(to)) return;
  // A job's changes come in no order, so another row may have the old key by now. Its values will tell.
  const isCertain: boolean = !isJob || changesKey(change);
  const whole = isCertain ? null : writtenAs(mapping.rowOf, change.before);
  steps.push(step('move', change, mapping, to, whole ?? from));
}

export function addDelete(steps: Step[], change: Delete, mapping: Mapping): void {
  const key = mapping.deletes ? writtenAs(mapping.keyOf, change.before) : null;
  const absent = key && mapping.key.find((name) => key[name] === undefined);
  if (absent) throw new Misfit({ name: absent }, 'is not in the delete, which has only some columns');
  if (isKey(mapping, key)) steps.push(step('delete', change, mapping, key));
}

export function addPut(steps: Step[], change: Insert | Update, mapping: Mapping): boolean {
  const isWhole = change.origin.images === 'full';
  const row = refuseUnfitKey(mapping.key, mapping.rowOf(isWhole ? change.after : bare(change.after)));
  if (isWhole || !Object.values(row).includes(undefined as never)) steps.push(step('put', change, mapping, row));
  else if (change.origin.images === 'lossy' || !isKey(mapping, row)) return false;
  else steps.push(step('patch', change, mapping, row));
  return true;
}

/** Adds the steps of a change. Throws a `Misfit` when the target can't take it. False when the row must be read again. */
export function addSteps(steps: Step[], change: RowChange, mapping: Mapping, isJob: boolean): boolean {
  if (change.op === 'delete') addDelete(steps, change, mapping);
  if (change.op === 'update') addMove(steps, change, mapping, isJob);
  return change.op === 'delete' || addPut(steps, change, mapping);
}
