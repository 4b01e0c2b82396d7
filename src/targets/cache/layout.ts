import { messageOf, RowcastError } from '../../core/errors.js';
import { qualifiedName, type Table } from '../../core/table.js';
import { hasHalfCharacter } from '../../core/utf8.js';
import { type Row, toJson } from '../../core/values.js';
import type { JsonWriter } from '../../formats/json-writer.js';
import type { View } from '../shared/holder.js';
import { Projection, requireKey, type Shapes } from '../shared/projection.js';
import { shaped } from '../shared/reading.js';
import { idOfRow, keyText } from '../shared/row-ids.js';
import type { CacheOptions } from './options.js';

export const OWN_PREFIX = '_rowcast:';

/** In a template, it stands for the row's id: all columns of its key, in a form that no other row's has. */
const WHOLE_KEY = '*';

/** As in the JSON form, without quotes. The server's JSON reader refuses half of a surrogate pair. */
function fieldText(value: unknown): string {
  if (typeof value === 'string') return value.toWellFormed();
  const json = toJson(value);
  return json.startsWith('"') ? JSON.parse(json) : json;
}

function tellsRowsApart({ key, indexes }: Table, columns: readonly string[]): boolean {
  const unique = indexes.filter(({ kind }) => kind === 'unique').map(({ parts }) => parts.map(({ column }) => column));
  return [key, ...unique].some((names) => names.every((name) => columns.includes(name as string)));
}

/** What one shape of the table gives: each row's key and value. */
export class Layout implements View {
  readonly root: Projection;
  readonly projections: readonly Projection[];
  /** A row's key can change while it stays the same row, and can pass to another. */
  readonly keysMove: boolean;
  /** Writing a row's value is all there is to do, and SET does it. */
  readonly isPlain: boolean;
  /** Text and columns' names in turn. */
  private readonly pieces: readonly string[];

  constructor(
    private readonly options: CacheOptions,
    shapes: Shapes,
  ) {
    const { from, key, fields, as = 'json', ttlSeconds } = options;
    const isTemplate = typeof key === 'string';
    this.pieces = isTemplate ? key.split(/[{}]/) : [];
    const names = this.pieces.filter((_, index) => index % 2 === 1);
    const reads = isTemplate ? names.filter((name) => name !== WHOLE_KEY) : 'all';
    this.root = new Projection({ table: from, fields, reads }, shapes);
    this.projections = [this.root];
    requireKey(this.root);
    const { table } = this.root;
    const columns = names.flatMap((name) => (name === WHOLE_KEY ? table.key : name));
    // Messages tell of no unique index but the key.
    if (isTemplate && as !== 'invalidate' && shapes.areLive && !tellsRowsApart(table, columns)) {
      throw new RowcastError(
        'config',
        `Several rows of ${qualifiedName(table)} could have the key "${key}".`,
        `Put in it all columns of a unique index, such as ${table.key.map((name) => `{${name}}`).join(':')}.`,
      );
    }
    this.keysMove = !isTemplate || [...new Set(columns)].sort().join() !== table.key.toSorted().join();
    this.isPlain = as === 'json' && ttlSeconds === undefined && !this.keysMove;
  }

  /** Null when the row has no entry. Throws when it can't have one. */
  keyOf(row: Row): string | null {
    const key = typeof this.options.key === 'string' ? this.fill(row) : this.ask(this.options.key, row);
    if (key?.startsWith(OWN_PREFIX)) throw new Error(`Keys that start with "${OWN_PREFIX}" are Rowcast's own.`);
    if (key === null || !hasHalfCharacter(key)) return key;
    // Removing an entry that other rows share does no harm.
    if (this.options.as === 'invalidate') return key.toWellFormed();
    throw new Error('Its key has half a character, and the server stores all halves alike.');
  }

  /** For where a row whose key can't be made is reported later. */
  keyOrNull(row: Row): string | null {
    try {
      return this.keyOf(row);
    } catch {
      return null;
    }
  }

  /** Writes the value as one line of JSON, a hash as its fields and values in turn. Nothing when there is none. */
  writeValue(out: JsonWriter, row: Row): void {
    const { as = 'json', shape } = this.options;
    if (as === 'invalidate') return;
    if (as === 'json' && shape === undefined) {
      this.root.writeJson(out, row);
      return;
    }
    const value = shape ? shaped(shape, this.root.pick(row)) : this.root.pick(row);
    if (value === null) return;
    const members = as === 'hash' ? Object.entries(value).filter(([, member]) => (member ?? null) !== null) : null;
    if (members === null) out.raw(toJson(value));
    else if (members.length > 0) out.raw(JSON.stringify(members.flat().map(fieldText)));
  }

  private fill(row: Row): string | null {
    const { pieces } = this;
    let key = pieces[0];
    for (let index = 1; index < pieces.length; index += 2) {
      const name = pieces[index];
      const value = name === WHOLE_KEY ? idOfRow(this.root.table, row) : (row[name] ?? null);
      if (value === null) return null;
      key += keyText(value) + pieces[index + 1];
    }
    return key;
  }

  private ask(keyOf: (row: Row) => unknown, row: Row): string | null {
    let key: unknown;
    try {
      key = keyOf(row);
    } catch (error) {
      throw new Error(`"key" failed: ${messageOf(error)}`);
    }
    if (key === null || typeof key === 'string') return key;
    throw new Error('"key" must return text, or null for no entry.');
  }
}
