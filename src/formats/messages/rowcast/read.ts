import type { Change, Origin, StaleReason } from '../../../core/change.js';
import { qualifiedName, type Table, type TableName } from '../../../core/table.js';
import type { Row } from '../../../core/values.js';
import type { Message } from '../format.js';
import { type Spelling, textCellReader } from '../read/cells.js';
import { checkedChange, MessageOrigin } from '../read/changes.js';
import type { MessageReader } from '../read/decoder.js';
import { damaged, missing } from '../read/errors.js';
import { type Members, readCell, readDocument, readList, readRestOfDocument } from '../read/json.js';
import { Openings } from '../read/openings.js';
import { OPEN_LIST, Scanner } from '../read/scanner.js';
import { columnReader, Shape } from '../read/shape.js';
import type { Shapes } from '../read/shapes.js';
import { checkTable } from './table-schema.js';
import { FORMAT_VERSION } from './write.js';

const SPELLING: Spelling = { binary: 'base64', timeZone: 'UTC', numberedLabels: false, gap: () => {} };
const IMAGES: readonly Origin['images'][] = ['full', 'partial', 'lossy'];
const REASONS: readonly StaleReason[] = ['alter', 'rows', 'cascade', 'xa'];
const OPS: readonly Change['op'][] = ['insert', 'update', 'delete', 'truncate', 'ddl', 'stale'];

function choice<Choice extends string>(
  envelope: Members,
  name: string,
  choices: readonly Choice[],
  usual?: Choice,
): Choice {
  const chosen = (envelope.string(name) ?? usual) as Choice;
  if (!choices.includes(chosen)) throw damaged(`its "${name}" is none of ${choices.join(', ')}`);
  return chosen;
}

function shapeOf(schema: string, name: TableName, shapes: Shapes): Shape {
  return shapes.cached(name, schema, () => {
    const table = shapes.intern(checkTable({ ...name, ...JSON.parse(schema), ...name }));
    return new Shape(
      () => table,
      table.columns.map((column) => columnReader(column, textCellReader(column, SPELLING))),
    );
  });
}

function originOf(envelope: Members, op: Change['op'], table: Table, message: Message): MessageOrigin {
  const timeMs = Date.parse(envelope.required('time'));
  if (Number.isNaN(timeMs)) throw damaged('its "time" is not a time');
  const origin = new MessageOrigin(message, timeMs, envelope.isTrue('snapshot'));
  // A key change travels as a delete and an insert with one id, and servers without GTIDs may use the same ids.
  const id = `${envelope.required('id')}/${op}/${timeMs}/${qualifiedName(table)}`;
  origin.first = { id, position: envelope.required('position') };
  origin.images = choice(envelope, 'images', IMAGES, 'full');
  origin.cascades = envelope.isTrue('cascades');
  return origin;
}

function readDdl(envelope: Members, table: Table, origin: Origin, index: number, shapes: Shapes): Change[] {
  const earlier = envelope.json('previous', 'object');
  const before = earlier ? shapes.intern(checkTable(JSON.parse(earlier.source))) : null;
  const previous = before && shapes.wants(before) ? before : null;
  const next = envelope.isTrue('dropped') || !shapes.wants(table) ? null : table;
  const sources = envelope.json('columnSources', 'list')?.map(readCell) ?? [];
  if (next && sources.length !== next.columns.length) throw damaged('its "columnSources" doesn\'t match its columns');
  const columnSources = next ? sources.map((source) => (previous && typeof source === 'string' ? source : null)) : [];
  const subject = next ?? previous;
  if (subject === null) return [];
  const ddl: Change = {
    op: 'ddl',
    table: subject,
    origin,
    index,
    sql: envelope.required('sql'),
    previous,
    next,
    columnSources,
  };
  return next && before && !previous ? [ddl, { op: 'stale', table, origin, index: -1 - index, reason: 'rows' }] : [ddl];
}

type Sides = { before?: Row[]; after?: Row[] };

function changesOf(envelope: Members, shape: Shape, sides: Sides, message: Message, shapes: Shapes): Change[] {
  const { table } = shape;
  const op = choice(envelope, 'op', OPS);
  const origin = originOf(envelope, op, table, message);
  const indexes = envelope.json('indexes', 'list')?.map(readCell) ?? [];
  if (indexes.length === 0 || !indexes.every((index) => typeof index === 'number'))
    throw damaged('it has no "indexes"');
  const [index] = indexes;
  if (op === 'ddl') return readDdl(envelope, table, origin, index, shapes);
  if (op === 'truncate')
    return [{ op, table, origin, index, ...(envelope.has('sql') && { sql: envelope.string('sql') }) }];
  if (op === 'stale') {
    const columns = envelope.strings('columns');
    return [{ op, table, origin, index, reason: choice(envelope, 'reason', REASONS), ...(columns && { columns }) }];
  }

  const rowsOf = (side: keyof Sides): Row[] => {
    const rows = sides[side] ?? envelope.json(side, 'list')?.map(shape.scanRow) ?? [];
    if (rows.length !== indexes.length) throw damaged(`its "${side}" and "indexes" differ in length`);
    const mayLack = origin.images !== 'full' || (origin.snapshot && op === 'delete');
    if (!mayLack && !rows.every((row) => shape.isWhole(row))) throw damaged(`a row in its "${side}" lacks a column`);
    return rows;
  };
  const befores = op === 'insert' ? null : rowsOf('before');
  const afters = op === 'delete' ? null : rowsOf('after');
  return indexes.map((index, at) => checkedChange(table, befores?.[at] ?? null, afters?.[at] ?? null, origin, index));
}

export function rowcastReader(shapes: Shapes): MessageReader {
  const scanner = new Scanner();
  const openings = new Openings<Shape>(',"op":');
  let { generation } = shapes;

  function readKnown(shape: Shape, message: Message): Change[] {
    const sides: Sides = {};
    const envelope = readRestOfDocument(scanner, (_, name) => {
      if ((name !== 'before' && name !== 'after') || scanner.peek() !== OPEN_LIST) return readCell(scanner);
      sides[name] = readList(scanner, shape.scanRow);
      return null;
    });
    return changesOf(envelope, shape, sides, message, shapes);
  }

  return (value, message) => {
    if (generation !== shapes.generation) openings.clear();
    generation = shapes.generation;
    scanner.load(value);
    const known = openings.take(scanner);
    if (known) return readKnown(known, message);

    const envelope = readDocument(scanner);
    const version = envelope.number('rowcast');
    if (version === undefined) {
      throw damaged(
        'it has no "rowcast"',
        'Such messages come from publish(), or from `rowcast tail --format rowcast`.',
      );
    }
    if (version > FORMAT_VERSION) throw missing(`it is in version ${version} of the format`, 'Upgrade Rowcast.');
    const name = { database: envelope.required('database'), name: envelope.required('table') };
    if (envelope.get('op') !== 'ddl' && !shapes.takes(name)) return [];
    const schema = envelope.json('schema', 'object');
    if (schema === undefined) throw damaged('it has no "schema"');
    const shape = shapeOf(schema.source, name, shapes);
    const isUsual = envelope.names.join().startsWith('rowcast,database,table,schema,');
    if (isUsual && shapes.wants(name)) openings.learn(scanner, schema.end, shape);
    return changesOf(envelope, shape, {}, message, shapes);
  };
}
