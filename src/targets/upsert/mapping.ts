import { suggestInAnyCase } from '../../clients/existing-table.js';
import { rowMaker } from '../../clients/fields.js';
import { familyOf } from '../../clients/tables/column-types.js';
import { compile } from '../../core/compile.js';
import { RowcastError } from '../../core/errors.js';
import { type Identity, identityOf, type Keyed } from '../../core/identity.js';
import { type Column, qualifiedName, type Table } from '../../core/table.js';
import type { OwnKey } from '../../core/target.js';
import { type Row, sameValue } from '../../core/values.js';
import type { DescribedTable, Fit, HeldTable, Slot } from './destination.js';
import { refuseUnfitKey } from './fit.js';
import { columnPairs, type UpsertTable } from './options.js';

type Pair = readonly [own: string, incoming: string];

function wrong(problem: string, remedy: string): RowcastError {
  return new RowcastError('config', `upsert: ${problem}`, remedy);
}

/** Names in another case are the same column, unless the table has both. */
function ownName(target: DescribedTable, name: string, remedy: string): string {
  const { columnNames } = target;
  const alike = columnNames.filter((one) => one.toLowerCase() === name.toLowerCase());
  if (alike.includes(name) || alike.length === 1) return alike.length === 1 ? alike[0] : name;
  throw wrong(`${target.name} has no column "${name}".`, `${suggestInAnyCase(name, columnNames, '')} ${remedy}`.trim());
}

function pairsOf(table: Table, target: DescribedTable, entry: UpsertTable): Pair[] {
  const names = table.columns.map(({ name }) => name);
  const given = columnPairs(entry);
  const isComputed = ([own]: Pair): boolean => target.computed?.includes(own) ?? false;
  const pairs = (given ?? names.map((name) => [name, name])).map(([own, incoming]): Pair => {
    if (names.includes(incoming))
      return [ownName(target, own, given ? '' : 'Say what to write with "columns".'), incoming];
    throw wrong(`${qualifiedName(table)} has no column "${incoming}".`, suggestInAnyCase(incoming, names, ''));
  });
  const computed = given && pairs.find(isComputed);
  if (computed) throw wrong(`${target.name} fills its column ${computed[0]} itself.`, 'Take it out of "columns".');
  const twice = pairs.find(([own], at) => pairs.findIndex(([other]) => other === own) !== at);
  if (twice) throw wrong(`Two columns are written to ${twice[0]} of ${target.name}.`, 'Choose one with "columns".');
  return pairs.filter((pair) => !isComputed(pair));
}

function keyOf(table: Table, target: DescribedTable, entry: UpsertTable, pairs: readonly Pair[]): readonly string[] {
  const isWritten = (name: string | undefined): name is string => pairs.some(([own]) => own === name);
  const filled = table.key.map((name) => pairs.find(([, incoming]) => incoming === name)?.[0]);
  if (!entry.key && filled.length > 0 && filled.every(isWritten)) {
    if (filled.length >= target.key.length || !filled.every((name) => target.key.includes(name))) return filled;
    const problem = `${filled.join(', ')} is only a part of the key of ${target.name}, so it may find other rows than ours.`;
    throw wrong(
      problem,
      `Fill all of ${target.key.join(', ')}, and name them in "key". Or name the part, if it is unique.`,
    );
  }
  const key = entry.key?.map((name) => ownName(target, name, '')) ?? (table.key.length === 0 ? target.key : []);
  if (key.length > 0 && key.every(isWritten)) return key;
  const problem = `No key that tells the rows of ${target.name} apart is among the columns written to it.`;
  throw wrong(problem, 'Name such columns of it in "key", and fill them in "columns".');
}

/**
 * Gives the row itself when it has each value as the target wants it. A copy would live as long as its batch, and so
 * cost the collector more than all the rest. Names enter the code only as JSON strings.
 */
function sparingly(
  copyOf: (row: Row) => Row,
  parts: readonly { readonly name: string; readonly read: Fit }[],
): (row: Row) => Row {
  const checks = parts.map(
    ({ name }, at) =>
      `((value = row[${JSON.stringify(name)}]) === null || (value !== undefined && read${at}(value) === value))`,
  );
  const source = `(row) => { let value; return ${checks.join(' && ')} ? row : copy0(row); }`;
  return compile({ copy: [copyOf], read: parts.map(({ read }) => read) }, source);
}

/** How one shape of an incoming table is written to its table in the target. */
export class Mapping {
  readonly held: HeldTable;
  readonly deletes: boolean;
  /** These throw a `Misfit`. A column that the row lacks is undefined. */
  readonly rowOf: (row: Row) => Row;
  readonly keyOf: (row: Row) => Row;
  readonly key: readonly string[];
  /** The incoming columns that fill the key. */
  readonly keyFrom: readonly string[];
  /** Null when no two incoming keys give the same one here. */
  readonly ownKey: OwnKey | null;
  /** Equal for all that write to one table. */
  readonly place: string;
  private readonly keyed: Keyed;

  constructor(table: Table, target: DescribedTable, entry: UpsertTable) {
    const pairs = pairsOf(table, target, entry);
    this.key = keyOf(table, target, entry, pairs);
    this.keyed = { key: this.key, columns: [] };
    this.held = target.hold(
      pairs.map(([own]) => own),
      this.key,
    );
    this.deletes = entry.deletes ?? true;
    this.place = target.quoted;
    const parts = pairs.map(([name, from], at) => ({ name, from, read: this.held.slots[at].fit }));
    const copyOf = rowMaker<Row>(parts);
    const keepsNames = pairs.length === table.columns.length && pairs.every(([own, incoming]) => own === incoming);
    this.rowOf = keepsNames ? sparingly(copyOf, parts) : copyOf;
    this.keyOf = rowMaker(parts.filter(({ name }) => this.key.includes(name)));
    // As '7' and '007' are one integer, 'a' and 'a ' are one CHAR, and a UUID has no case.
    const staysApart = (incoming: Column): boolean =>
      this.held.slots.some(({ column }, at) => {
        const isKey = pairs[at][1] === incoming.name && this.key.includes(column.name);
        const isLoose = (column.type === 'char' && incoming.type !== 'char') || familyOf(column) === 'address';
        return isKey && (familyOf(incoming) === 'integer' || (familyOf(column) === familyOf(incoming) && !isLoose));
      });
    const incomingKey = table.columns.filter(({ name }) => table.key.includes(name));
    const from = this.key.map((name) => (pairs.find(([own]) => own === name) as Pair)[1]);
    this.keyFrom = from;
    const of = (row: Row): Row => refuseUnfitKey(this.key, this.keyOf(row));
    this.ownKey = incomingKey.length > 0 && incomingKey.every(staysApart) ? null : { columns: this.key, from, of };
  }

  identityOf(row: Row): Identity {
    return identityOf(this.keyed, row);
  }

  isSame(held: Row, wanted: Row): boolean {
    for (const slot of this.held.slots) if (!isSameIn(slot, held, wanted)) return false;
    return true;
  }
}

function isSameIn({ column: { name }, isSame }: Slot, held: Row, wanted: Row): boolean {
  const [left, right] = [held[name], wanted[name]];
  if (sameValue(left, right)) return true;
  if (Number.isNaN(right)) return `${left}` === 'NaN';
  if (typeof left !== 'string' || typeof right !== 'string') return false;
  // Half a character is stored as U+FFFD.
  const stored = right.toWellFormed();
  return left === stored || (isSame?.(left, stored) ?? false);
}
