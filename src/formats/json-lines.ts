import { type Change, type Ddl, isRowChange, type Origin, type RowChange } from '../core/change.js';
import { type Form, perForm } from '../core/shared-parts.js';
import { perTable, tableId } from '../core/table.js';
import type { Row } from '../core/values.js';
import { Fragment } from './json-writer.js';
import { MessageWriter, type Slab } from './messages/write/message-writer.js';

const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN = 0x7b;
const CLOSE = 0x7d;

const NULL = new Fragment('null');
const [INSERT, UPDATE, DELETE] = ['insert', 'update', 'delete'].map((op) => new Fragment(`{"op":"${op}",`));
const BEFORE = new Fragment('},"before":');
const ONLY_AFTER = new Fragment('},"before":null,"after":');
const AFTER = new Fragment(',"after":');
const POSITION = new Fragment(',"position":');
const TIME = new Fragment(',"time":"');

const out = new MessageWriter();

const labelOf = (name: string): Fragment => new Fragment(`${JSON.stringify(name)}:`);

/** Holds, ready to copy, everything that the lines of tables of one form have in common. */
class FormEncoder {
  private readonly names: readonly string[];
  /** Each with the punctuation that comes before it in a whole row. */
  private readonly labels: readonly Fragment[];
  private readonly labelsByName: ReadonlyMap<string, Fragment>;
  private readonly key: readonly { name: string; label: Fragment }[];

  constructor({ columns, key }: Form) {
    this.names = columns.map(({ name }) => name);
    this.labels = this.names.map((name, index) => new Fragment(`${index === 0 ? '{' : ','}${JSON.stringify(name)}:`));
    this.labelsByName = new Map(this.names.map((name) => [name, labelOf(name)]));
    this.key = key.map((name) => ({ name, label: labelOf(name) }));
  }

  write(change: RowChange): void {
    const row = change.op === 'delete' ? change.before : change.after;
    const start = out.length;
    for (const { name, label } of this.key) {
      if (change.origin.images !== 'full' && !Object.hasOwn(row, name)) continue;
      if (out.length > start) out.byte(COMMA);
      out.member(label, row[name] ?? null);
    }
    if (change.before === null) out.fragment(ONLY_AFTER);
    else {
      out.fragment(BEFORE);
      this.writeRow(change.before);
      out.fragment(AFTER);
    }
    this.writeRow(change.after);
  }

  private writeRow(row: Row | null): void {
    if (row === null) {
      out.fragment(NULL);
      return;
    }
    const { names, labels } = this;
    let index = 0;
    // The quickest way through an object whose shape varies from table to table.
    for (const name in row) {
      if (name === names[index]) out.member(labels[index], row[name]);
      else {
        out.byte(index === 0 ? OPEN : COMMA);
        out.member(this.labelsByName.get(name) ?? labelOf(name), row[name]);
      }
      index++;
    }
    if (index === 0) out.byte(OPEN);
    out.byte(CLOSE);
  }
}

const encoderOf = perForm((form) => new FormEncoder(form));

const partsOf = perTable((table) => ({
  names: new Fragment(`${JSON.stringify({ database: table.database, table: table.name }).slice(1, -1)},"key":{`),
  encoder: encoderOf(table),
}));

function writeRowChange(change: RowChange): void {
  const { names, encoder } = partsOf(change.table);
  out.fragment(change.op === 'insert' ? INSERT : change.op === 'update' ? UPDATE : DELETE);
  out.fragment(names);
  encoder.write(change);
}

function ddlFields({ sql, previous, next }: Ddl): object {
  if (previous === null || next === null) return { sql, action: next === null ? 'drop' : 'create' };
  if (tableId(previous) === tableId(next)) return { sql, action: 'alter' };
  return { sql, action: 'rename', from: { database: previous.database, table: previous.name } };
}

function writeOther(change: Exclude<Change, RowChange>): void {
  const { op, table } = change;
  const line = { op, database: table.database, table: table.name, key: null, before: null, after: null };
  if (change.op === 'ddl') Object.assign(line, ddlFields(change));
  if (change.op === 'stale') Object.assign(line, { reason: change.reason, columns: change.columns });
  out.raw(JSON.stringify(line).slice(0, -1));
}

let lastTimeMs = Number.NaN;
let lastTime = NULL;

function writeOrigin({ position, timeMs, snapshot, images }: Origin): void {
  if (timeMs !== lastTimeMs) [lastTimeMs, lastTime] = [timeMs, new Fragment(new Date(timeMs).toISOString())];
  out.fragment(POSITION);
  out.string(position);
  out.fragment(TIME);
  out.fragment(lastTime);
  out.byte(QUOTE);
  if (snapshot) out.ascii(',"snapshot":true');
  if (images !== 'full') out.ascii(`,"images":"${images}"`);
  out.pair(CLOSE, 0x0a);
}

/** One line of UTF-8 for each change, in a buffer of its own or else in a slab. */
export function encodeJsonLines(changes: readonly Change[], slab?: Slab): Buffer {
  if (slab) return out.fill(slab, () => encodeJsonLines(changes));
  out.clear();
  let lastOrigin: Origin | null = null;
  let [start, end] = [0, 0];
  for (const change of changes) {
    if (isRowChange(change)) writeRowChange(change);
    else writeOther(change);
    if (change.origin === lastOrigin) out.repeat(start, end);
    else {
      lastOrigin = change.origin;
      start = out.length;
      writeOrigin(lastOrigin);
      end = out.length;
    }
  }
  return out.takeBytes();
}

/** With its line end. */
export function encodeJsonLine(change: Change): string {
  return encodeJsonLines([change]).toString();
}
