import type { ServerVersion } from '../../../clients/mysql/version.js';
import type { Change, RowChange, Update } from '../../../core/change.js';
import { isRowcastError } from '../../../core/errors.js';
import { withSharedParts } from '../../../core/shared-parts.js';
import { type Table, type TableName, tableId } from '../../../core/table.js';
import { type Catalog, unknownTableError } from '../ddl/catalog.js';
import { tableFromMap } from '../rows/mapped-table.js';
import { reconcile } from '../rows/reconcile.js';
import { RowReader, type RowsKind } from '../rows/row-reader.js';
import { readMappedName, readTableMap } from '../rows/table-map.js';
import { type Cascades, causeOf, findCascades, reachedByUpdates } from './cascades.js';
import { damaged } from './errors.js';
import { inflateMariadb } from './event-runs.js';
import * as Type from './event-types.js';
import { type EventView, HEADER_BYTES, hasBytesAt, packedLength, readPacked, TYPE_AT, uint32 } from './event-types.js';
import type { Rules } from './rules.js';
import { EventOrigin, type Transaction } from './transaction.js';

/** Table maps and rows events start with a table id (6 bytes) and flags (2). */
const FLAGS_AT = HEADER_BYTES + 6;
const CONTENT_AT = HEADER_BYTES + 8;
const NO_FOREIGN_KEY_CHECKS = 0x02;
/** From MySQL 9.6: the server itself carried out the cascades, and logged their rows. */
const CASCADES_LOGGED = 0x10;
const MOST_NUMBERS = 10_000;

const KINDS: (RowsKind | undefined)[] = new Array(256).fill(undefined);
// The types for updates and deletes follow each of these.
for (const first of [Type.WRITE_ROWS_V1, Type.WRITE_ROWS, Type.MARIADB_COMPRESSED_WRITE_ROWS]) {
  KINDS.splice(first, 3, 'insert', 'update', 'delete');
}
KINDS[Type.PARTIAL_UPDATE_ROWS] = 'partial-update';

export function isRowsEvent(type: number): boolean {
  return KINDS[type] !== undefined;
}

/** What a table map stands for. */
interface Binding {
  /** The table map, to tell a repeat of it by its bytes. */
  readonly bytes: Buffer;
  readonly name: TableName;
  readonly captured: boolean;
  readonly wanted: boolean;
  readonly cascades: Cascades | null;
  /** Made for the first rows that need it, so that a table which is only mapped stops nothing. */
  reader: RowReader | null;
  /** The turn of the last transaction whose rows were handed over. */
  touchedIn: number;
}

function tableNumber(buffer: Buffer, start: number): number {
  const at = start + HEADER_BYTES;
  return uint32(buffer, at) + (buffer[at + 4] | (buffer[at + 5] << 8)) * 2 ** 32;
}

/** Where a rows event has its column count: after extra data, which only MySQL's second form has. */
function columnCountAt(buffer: Buffer, start: number): number {
  const type = buffer[start + TYPE_AT];
  const at = start + CONTENT_AT;
  return type >= Type.WRITE_ROWS && type <= Type.PARTIAL_UPDATE_ROWS ? at + (buffer[at] | (buffer[at + 1] << 8)) : at;
}

/** Where the row images start, after the column count and one bitmap of columns for each image of a row. */
function imagesAt(buffer: Buffer, start: number): number {
  const kind = KINDS[buffer[start + TYPE_AT]];
  const at = columnCountAt(buffer, start);
  const bitmaps = kind === 'insert' || kind === 'delete' ? 1 : 2;
  return at + packedLength(buffer[at]) + bitmaps * ((readPacked(buffer, at) + 7) >> 3);
}

/** The size of a rows event's images, uncompressed. At least 1, so that every event has an ordinal of its own. */
export function imageBytes({ buffer, start, end }: EventView): number {
  const at = imagesAt(buffer, start);
  if (!(at <= end)) throw damaged('a rows event is too short');
  const compressed = buffer[start + TYPE_AT] >= Type.MARIADB_COMPRESSED_WRITE_ROWS;
  return (compressed ? buffer.readUIntBE(at + 1, buffer[at] & 7) : end - at) || 1;
}

/** Turns table maps and rows events into changes, with the schema of their moment. */
export class RowEvents {
  /** By the table map's bytes. A server with more tables than it keeps open gives each a new id at every turn. */
  private readonly bindings = new Map<string, Binding>();
  private readonly byNumber = new Map<number, Binding>();
  /** Shapes that came from table maps, so that the same shape is the same object. */
  private readonly mapped = new Map<string, Table>();
  private latest: Transaction | null = null;
  private turn = 0;
  /** Of the server whose way of spelling values the readers have. */
  private version = 0;

  constructor(
    private readonly rules: Rules,
    private catalog: Catalog,
    private readonly log: { readonly writer: ServerVersion },
  ) {}

  useCatalog(catalog: Catalog): void {
    this.catalog = catalog;
    this.bindings.clear();
    this.byNumber.clear();
  }

  /** Call between transactions. Table ids change whenever the server reopens a table, so old ones pile up. */
  trim(): void {
    if (this.byNumber.size <= MOST_NUMBERS) return;
    this.byNumber.clear();
    if (this.bindings.size > MOST_NUMBERS + this.catalog.entries.roughSize) this.bindings.clear();
  }

  readMap({ buffer, start, end }: EventView): void {
    if (this.log.writer.version !== this.version) {
      this.version = this.log.writer.version;
      this.useCatalog(this.catalog);
    }
    const number = tableNumber(buffer, start);
    const known = this.byNumber.get(number);
    const at = start + CONTENT_AT;
    if (known !== undefined && known.bytes.length === end - at && hasBytesAt(buffer, at, known.bytes)) return;
    const key = buffer.toString('latin1', at, end);
    if (!this.bindings.has(key)) this.bindings.set(key, this.bind(Buffer.from(buffer.subarray(at, end))));
    this.byNumber.set(number, this.bindings.get(key) as Binding);
  }

  /** Whether a rows event could give changes. One that can't is counted as skipped. */
  isOfInterest(event: EventView): boolean {
    const binding = this.bindingOf(event);
    if (binding === null) return false;
    if (binding.wanted || binding.cascades !== null) return true;
    if (binding.captured) this.rules.context.skipped(binding.name);
    return false;
  }

  /** Adds a rows event's changes, and then stale marks for the tables that foreign keys carried them to. */
  readRows(event: EventView, transaction: Transaction, ordinal: number, changes: Change[]): void {
    const binding = this.bindingOf(event);
    if (binding === null) return;
    const { wanted, cascades } = binding;
    if (!wanted && binding.captured) this.rules.context.skipped(binding.name);
    if (!wanted && cascades === null) return;
    const kind = KINDS[event.buffer[event.start + TYPE_AT]] as RowsKind;
    const origin = new EventOrigin(transaction, ordinal, uint32(event.buffer, event.start));
    const first = changes.length;
    binding.touchedIn = this.turnOf(transaction);
    if (wanted) this.decode(event, kind, binding, origin, changes);
    if (cascades === null || kind === 'insert') return;
    if (event.buffer[event.start + FLAGS_AT] & (NO_FOREIGN_KEY_CHECKS | CASCADES_LOGGED)) return;

    if ((kind === 'delete' ? cascades.onDelete : cascades.onUpdate).length === 0) return;
    const rows = wanted ? (changes.slice(first) as RowChange[]) : this.readUnwanted(event, kind, binding, origin);
    const reached = kind === 'delete' ? cascades.onDelete : reachedByUpdates(cascades, rows as Update[] | null);
    const cause = rows?.length && reached.length > 0 ? { cause: causeOf(cascades, rows) } : null;
    origin.cascades = reached.length > 0;
    for (const table of reached) {
      changes.push({ op: 'stale', table, reason: 'cascade', origin, index: changes.length - first, ...cause });
    }
  }

  /** For a rows event that an earlier read handed over. */
  passRows(event: EventView, transaction: Transaction): void {
    const binding = this.bindingOf(event);
    if (binding !== null) binding.touchedIn = this.turnOf(transaction);
  }

  /** The wanted tables that the rows which a transaction has given so far belong to, or may have reached. */
  touchedBy(transaction: Transaction): Table[] {
    const tables: Table[] = [];
    for (const binding of this.bindings.values()) {
      if (binding.touchedIn !== this.turnOf(transaction)) continue;
      if (binding.wanted) tables.push((binding.reader ?? this.makeReader(binding)).table);
      if (binding.cascades) tables.push(...binding.cascades.onDelete, ...reachedByUpdates(binding.cascades, null));
    }
    return [...new Set(tables)];
  }

  /** A number for the open transaction, so that thousands of bindings don't each keep an old one alive. */
  private turnOf(transaction: Transaction): number {
    if (transaction !== this.latest) this.turn++;
    this.latest = transaction;
    return this.turn;
  }

  private bind(bytes: Buffer): Binding {
    const name = readMappedName(bytes);
    const captured = this.rules.captures(name) && !this.catalog.isRowless(name);
    const wanted = captured && this.rules.context.wants(name);
    const cascades = findCascades(this.catalog, name, (table) => this.matters(table));
    return { bytes, name, captured, wanted, cascades, reader: null, touchedIn: 0 };
  }

  /** Null when the rows can't be read, which is no reason to stop for a table that nobody wants. */
  private readUnwanted(event: EventView, kind: RowsKind, binding: Binding, origin: EventOrigin): RowChange[] | null {
    if (this.catalog.table(binding.name) === undefined) return null;
    const rows: RowChange[] = [];
    try {
      this.decode(event, kind, binding, origin, rows);
    } catch (error) {
      if (isRowcastError(error)) return null;
      throw error;
    }
    return rows;
  }

  private matters(table: TableName): boolean {
    return this.rules.captures(table) && this.rules.context.wants(table);
  }

  /** Null for the empty event with which a server may end a statement. */
  private bindingOf({ buffer, start, end }: EventView): Binding | null {
    const binding = this.byNumber.get(tableNumber(buffer, start));
    if (binding !== undefined) return binding;
    if (imagesAt(buffer, start) === end) return null;
    throw damaged('rows came without their table map');
  }

  private decode(event: EventView, kind: RowsKind, binding: Binding, origin: EventOrigin, changes: Change[]): void {
    const { buffer, start, end } = event;
    binding.reader ??= this.makeReader(binding);
    const { reader } = binding;
    const at = columnCountAt(buffer, start);
    if (buffer[start + TYPE_AT] < Type.MARIADB_COMPRESSED_WRITE_ROWS) {
      reader.read(kind, buffer, at, end, origin, changes);
    } else {
      const images = imagesAt(buffer, start);
      const plain = Buffer.concat([buffer.subarray(at, images), inflateMariadb(buffer.subarray(images, end))]);
      reader.read(kind, plain, 0, plain.length, origin, changes);
    }
  }

  private makeReader({ bytes, name }: Binding): RowReader {
    const map = readTableMap(bytes, this.log.writer);
    const known = this.catalog.table(name);
    if (known === undefined && !map.named && this.rules.withoutHistory !== 'numbered') {
      throw unknownTableError(
        name,
        this.catalog.whyUnknown(name) ?? 'it was not among the tables that the user can see',
      );
    }
    let table = known === undefined ? tableFromMap(map) : reconcile(known, map, this.catalog.hiddenColumns(name));
    if (table !== known) {
      const earlier = this.mapped.get(tableId(name));
      table = earlier && JSON.stringify(earlier) === JSON.stringify(table) ? earlier : withSharedParts(table);
      this.mapped.set(tableId(name), table);
    }
    return new RowReader(table, map, this.catalog.rowEnd(name));
  }
}
