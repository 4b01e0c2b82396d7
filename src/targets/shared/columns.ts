import type { Update } from '../../core/change.js';
import { compile } from '../../core/compile.js';
import { plainConstructor } from '../../core/plain-objects.js';
import type { Table } from '../../core/table.js';
import { type Row, sameValue, type Value } from '../../core/values.js';
import { Fragment, type JsonWriter } from '../../formats/json-writer.js';

export interface ColumnChange<Type = Value> {
  /** Undefined only where the server doesn't log whole rows. */
  readonly before: Type;
  readonly after: Type;
}

/** The columns that an update changed. */
export type Changed<Whole = Row> = { readonly [Name in keyof Whole]?: ColumnChange<Whole[Name]> };

// V8 reads and writes `row["id"]` several times faster than `row[name]` in a loop, so each table shape gets functions
// of its own. Names enter their code only as JSON strings.

/** In an object literal or an assignment, this name sets the prototype. */
const PROTOTYPE = '__proto__';

/** For whole rows. */
export function compilePicker(fields: readonly string[]): (row: Row) => Row {
  const values = fields.map((name) => `row[${JSON.stringify(name)}]`);
  return compile({ Row: [plainConstructor(fields)] }, `(row) => new Row0(${values.join(', ')})`);
}

/** Writes these columns of a whole row as a JSON object. */
export function compileJsonWriter(fields: readonly string[]): (out: JsonWriter, row: Row) => void {
  const names = fields.map((name) => JSON.stringify(name));
  const labels = names.map((name, index) => new Fragment(`${index > 0 ? ',' : ''}${name}:`));
  const steps = names.map((name, index) => `out.member(label${index}, row[${name}] ?? null);`);
  return compile({ label: labels }, `(out, row) => { out.byte(0x7b); ${steps.join('\n')} out.byte(0x7d); }`);
}

function own(row: Row, name: string): Value | undefined {
  return Object.hasOwn(row, name) ? row[name] : undefined;
}

/** For rows that may lack columns. What can't be shown to be unchanged counts as changed. */
function compareSlowly({ before, after, origin }: Update, watch: readonly string[]): Changed {
  const names = origin.images === 'lossy' ? new Set([...Object.keys(after), ...watch]) : Object.keys(after);
  const pairs = [...names].map((name) => [name, { before: own(before, name), after: own(after, name) }] as const);
  return Object.fromEntries(
    pairs.filter(([, pair]) => pair.before === undefined || !sameValue(pair.before, pair.after)),
  ) as Changed;
}

export function compileComparer(table: Pick<Table, 'columns'>, watch: readonly string[]): (update: Update) => Changed {
  const names = table.columns.map((column) => column.name);
  if (names.includes(PROTOTYPE)) return (update: Update): Changed => compareSlowly(update, watch);
  const steps = names.map((name) => {
    const member = `[${JSON.stringify(name)}]`;
    return `was = before${member}; is = after${member};
      if (was !== is && !same0(was, is)) changed${member} = { before: was, after: is };`;
  });
  const compare = compile<(before: Row, after: Row) => Changed>(
    { same: [sameValue] },
    `(before, after) => { const changed = {}; let was, is; ${steps.join('\n')} return changed; }`,
  );
  return (update: Update): Changed =>
    update.origin.images === 'full' ? compare(update.before, update.after) : compareSlowly(update, watch);
}

/** Whether an update changed any of the watched columns. */
export function compileWatcher(watch: readonly string[]): (update: Update) => boolean {
  const tests = watch.map((name) => `!same0(before[${JSON.stringify(name)}], after[${JSON.stringify(name)}])`);
  const differs = compile<(before: Row, after: Row) => boolean>(
    { same: [sameValue] },
    `(before, after) => ${tests.join(' || ')}`,
  );
  return (update: Update): boolean => {
    if (update.origin.images === 'full') return differs(update.before, update.after);
    const changed = compareSlowly(update, watch);
    return watch.some((name) => Object.hasOwn(changed, name));
  };
}
