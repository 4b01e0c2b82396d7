import { fragileKeyName } from '../../../clients/mysql/charsets/keys.js';
import { ByteReader } from '../../../clients/mysql/decoding/byte-reader.js';
import { damaged } from '../../../clients/mysql/decoding/damage.js';
import { TextWindow } from '../../../clients/mysql/decoding/strings.js';
import { type Change, type Origin, rowChange } from '../../../core/change.js';
import { RowcastError } from '../../../core/errors.js';
import { perForm } from '../../../core/shared-parts.js';
import { qualifiedName, type Table } from '../../../core/table.js';
import { type Row, toBuffer, type Value } from '../../../core/values.js';
import type { ImageCursor } from './image-code.js';
import { type ImageReader, ImageReaders } from './image-readers.js';
import { applyJsonDifferences } from './partial-json.js';
import type { TableMap } from './table-map.js';

export type RowsKind = 'insert' | 'update' | 'partial-update' | 'delete';

/** Only reading the rows shows how complete they are. */
export type RowsOrigin = Omit<Origin, 'images'> & { images: Origin['images'] };

const PARTIAL_JSON = 1;
/** An event's rows are in memory together, and a row may take one byte of it. */
const MOST_ROWS = 1_000_000;

/** The row end of a current row: the last TIMESTAMP, which MariaDB 11.5 moved, or the last transaction id. */
const END_OF_TIME: readonly Value[] = ['2038-01-19T03:14:07.999999Z', '2106-02-07T06:28:15.999999Z', 2n ** 64n - 1n];

// Reading is synchronous, so all readers share these.
const cursor: ImageCursor = { at: 0, end: 0, differences: -1, rowEnd: undefined };
const window = new TextWindow();

const jsonColumnsOf = perForm(({ columns }) => columns.filter(({ type }) => type === 'json').map(({ name }) => name));

function tooManyRows(table: Table): RowcastError {
  const cause = `One event has more than ${MOST_ROWS} rows of ${qualifiedName(table)}.`;
  return new RowcastError('fatal', cause, 'Lower binlog_row_event_max_size, and run `rowcast reset`.');
}

export class RowReader {
  private readonly images: ImageReaders;

  /**
   * `table` comes from `reconcile` or `tableFromMap`. For a system-versioned table, `rowEnd` is the index in `map` of
   * the row-end column: history is then left out, and ending a row deletes it.
   */
  constructor(
    readonly table: Table,
    map: TableMap,
    private readonly rowEnd?: number,
  ) {
    const { columns } = table;
    const storages = map.columns.map(({ storage }) => storage);
    const keyNames = columns.map((column) => fragileKeyName(table, column));
    this.images = ImageReaders.of({ server: map.server, columns, keyNames, storages, rowEnd });
  }

  /**
   * Adds the changes of a rows event to `changes`, and lowers `origin.images` if they lack columns. `start` is at the
   * event's column count, and `end` before its checksum. Only a large BLOB may refer to `buffer`.
   */
  read(kind: RowsKind, buffer: Buffer, start: number, end: number, origin: RowsOrigin, changes: Change[]): void {
    const { table, images } = this;
    const header = new ByteReader('a rows event', buffer, start, end);
    const count = header.packed();
    if (count !== images.shape.storages.length) {
      throw damaged(`rows of ${qualifiedName(table)} with ${count} columns, which its table map doesn't have`);
    }
    const first = images.at(buffer, header.skip((count + 7) >> 3));
    const second = kind === 'insert' || kind === 'delete' ? first : images.at(buffer, header.skip((count + 7) >> 3));
    const full = first.full && second.full;
    if (!full) origin.images = 'partial';
    // An insert of nothing but defaults can have an image of no bytes.
    if (header.done && (kind !== 'insert' || first.bitmap.some(Boolean))) return;

    cursor.at = header.at;
    cursor.end = end;
    window.open(buffer, end);
    let index = 0;
    do {
      const rowStart = cursor.at;
      cursor.differences = -1;
      const row = first.read(buffer, cursor, window);
      const before = kind === 'insert' || !this.isCurrent(true) ? null : row;
      let after = kind === 'insert' && this.isCurrent(true) ? row : null;
      if (kind === 'update' || kind === 'partial-update') {
        if (kind === 'partial-update') after = this.readPartial(second, buffer, row, origin);
        else after = second.read(buffer, cursor, window);
        if (!this.isCurrent(before !== null)) after = null;
        else if (!full) after = { ...row, ...after };
      }
      if (cursor.at === rowStart && rowStart < end) throw damaged('a rows event with data but no columns');
      if (before === null && after === null) continue;
      if (index === MOST_ROWS) throw tooManyRows(table);
      changes.push(rowChange(table, before, after, origin, index++));
    } while (cursor.at < end);
    window.close();
  }

  /** Whether the image just read is a row that SELECT shows, and not the history of a system-versioned table. */
  private isCurrent(ifNotLogged: boolean): boolean {
    return this.rowEnd === undefined || cursor.rowEnd === undefined ? ifNotLogged : END_OF_TIME.includes(cursor.rowEnd);
  }

  private readPartial(image: ImageReader, buffer: Buffer, before: Row, origin: RowsOrigin): Row {
    const prefix = new ByteReader('a partial update', buffer, cursor.at, cursor.end);
    const jsonColumns = jsonColumnsOf(this.table);
    const options = prefix.packed();
    if (options > PARTIAL_JSON) throw damaged(`a partial update with unknown options (${options})`);
    if (options === PARTIAL_JSON) cursor.differences = prefix.skip((jsonColumns.length + 7) >> 3);
    cursor.at = prefix.at;
    const after = image.read(buffer, cursor, window);
    for (const name of jsonColumns) {
      const [old, differences] = [before[name], after[name]];
      if (!(differences instanceof Uint8Array)) continue;
      if (typeof old === 'string') {
        after[name] = applyJsonDifferences(old, toBuffer(differences), this.images.shape.server);
      } else if (old === null) {
        throw damaged('a partial update of a JSON value that was NULL');
      } else {
        delete after[name];
        origin.images = 'lossy';
      }
    }
    return after;
  }
}
