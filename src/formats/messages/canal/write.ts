import {
  type Change,
  type Ddl,
  isRowChange,
  type Origin,
  type RowChange,
  type Truncate,
} from '../../../core/change.js';
import { type Column, perTable, type Table } from '../../../core/table.js';
import { type Row, sameValue, type Value } from '../../../core/values.js';
import { Fragment } from '../../json-writer.js';
import { columnTypeText, type Family, familyOf } from '../column-type.js';
import type { Encoder, EncoderOptions } from '../format.js';
import { timeZoneNamed } from '../time-zone.js';
import {
  keyRow,
  NULL,
  out,
  RowWriter,
  repeatedNumber,
  type ValueWriter,
  writeBigint,
  writeEach,
  writeText,
} from '../write/rows.js';
import { statementType } from './statement-type.js';
import { presentText } from './text.js';

const QUOTE = 0x22;
const SPACE = 0x20;
const DATA = new Fragment('{"data":[');
const GTID = new Fragment(',"gtid":');
const ID = new Fragment(',"id":');
const ENDINGS = {
  insert: new Fragment(',"type":"INSERT"}'),
  update: new Fragment(',"type":"UPDATE"}'),
  delete: new Fragment(',"type":"DELETE"}'),
};

/** JDBC's numbers for types. */
const SQL_TYPES: Partial<Record<Column['type'] | Family, number>> = {
  ...{ tinyint: -6, smallint: 5, integer: 4, year: 12, bigint: -5, bit: -7, decimal: 3, float: 7, double: 8 },
  ...{ date: 91, time: 92, datetime: 93, timestamp: 93, char: 1, varchar: 12, text: 2005, uuid: 1, inet4: 1, inet6: 1 },
  ...{ enum: 4, set: -7, json: 12, bytes: 2004, geometry: 2004 },
};
/** The number that Canal gives instead for NULL, or for an unsigned value from some size on. */
const SQL_TYPES_OF_NULL: Partial<Record<Column['type'], number>> = { set: 2004, json: 1111 };
const SQL_TYPES_OF_LARGE: Partial<Record<Column['type'], [from: number, type: number]>> = {
  tinyint: [2 ** 7, 5],
  smallint: [2 ** 15, 4],
  int: [2 ** 31, -5],
  bigint: [2 ** 63, 3],
};
const MOST_SQL_TYPE_MAPS = 64;

const variesInSqlType = ({ type, unsigned }: Column): boolean =>
  type in SQL_TYPES_OF_NULL || (unsigned === true && type in SQL_TYPES_OF_LARGE);

function sqlTypeOf(column: Column, value: Value): number {
  const [from, large] = (column.unsigned && SQL_TYPES_OF_LARGE[column.type]) || [];
  const special =
    value === null ? SQL_TYPES_OF_NULL[column.type] : from && (value as number) >= from ? large : undefined;
  return special ?? SQL_TYPES[column.type] ?? (SQL_TYPES[familyOf(column)] as number);
}

function writeQuotedNumber(value: number): void {
  out.byte(QUOTE);
  out.number(value);
  out.byte(QUOTE);
}

/** Takes the T and the Z out of what was written, which spares joining two slices. */
function writeUtcTimestamp(value: string): void {
  const start = out.length;
  out.string(value);
  out.overwrite(start + '"0000-00-00'.length, SPACE);
  out.overwrite(--out.length - 1, QUOTE);
}

/** The commonest types are written without making their text first. */
function valueWriter(column: Column, timeZone: string): ValueWriter {
  const family = familyOf(column);
  if (family === 'integer' && column.type !== 'year') return writeQuotedNumber;
  if (family === 'bigint') return writeBigint;
  if (family === 'timestamp' && timeZoneNamed(timeZone).isUtc) return writeUtcTimestamp;
  if (['text', 'decimal', 'date', 'time', 'datetime', 'json'].includes(family)) return writeText;
  const textOf = presentText(column, timeZone);
  return (value: NonNullable<Value>) => out.string(textOf(value));
}

const objectText = (columns: readonly Column[], value: (column: Column) => unknown): string =>
  `{${columns.map((column) => `${JSON.stringify(column.name)}:${JSON.stringify(value(column))}`).join(',')}}`;

/** Holds, ready to copy, everything that one table's messages have in common. */
class TableParts {
  readonly rows: RowWriter;
  readonly database: Fragment;
  readonly types: Fragment;
  private readonly varying: readonly Column[];
  private readonly closings = new Map<string, Fragment>();

  constructor(
    private readonly table: Table,
    timeZone: string,
  ) {
    this.rows = new RowWriter(table.columns, (column) => valueWriter(column, timeZone));
    this.database = new Fragment(`],"database":${JSON.stringify(table.database)},"es":`);
    this.types = new Fragment(`,"isDdl":false,"mysqlType":${objectText(table.columns, columnTypeText)},"old":`);
    this.varying = table.columns.filter(variesInSqlType);
  }

  readonly writeImage = (change: RowChange): void => this.rows.image(keyRow(change), change);

  /** From the key to the table's name. An event's last row decides its `sqlType`. */
  closing(row: Row): Fragment {
    let variant = '';
    for (const column of this.varying) variant += `${sqlTypeOf(column, row[column.name])},`;
    let closing = this.closings.get(variant);
    if (closing === undefined) {
      const { columns, key, name } = this.table;
      const keyNames = columns.map((column) => column.name).filter((column) => key.includes(column));
      const sqlTypes = objectText(columns, (column) => sqlTypeOf(column, row[column.name]));
      const pkNames = JSON.stringify(key.length > 0 ? keyNames : null);
      closing = new Fragment(
        `,"pkNames":${pkNames},"sql":"","sqlType":${sqlTypes},"table":${JSON.stringify(name)},"ts":`,
      );
      if (this.closings.size === MOST_SQL_TYPE_MAPS) this.closings.clear();
      this.closings.set(variant, closing);
    }
    return closing;
  }
}

/** For each column, the first row that changes it. Canal lists the column in `old` from there to the event's end. */
function firstChanges(run: readonly Change[]): number[] {
  return run[0].table.columns.map(({ name }) => {
    for (let at = 0; at < run.length; at++) {
      const { before, after } = run[at] as RowChange;
      if (!sameValue((before as Row)[name], (after as Row)[name])) return at;
    }
    return run.length;
  });
}

function statementText(change: Ddl | Truncate, id: number): string {
  const { table, origin } = change;
  return JSON.stringify({
    data: null,
    database: table.database,
    es: 1000 * eventSeconds(origin),
    gtid: origin.gtids ?? '',
    id,
    isDdl: true,
    mysqlType: null,
    old: null,
    pkNames: null,
    sql: change.sql ?? `TRUNCATE TABLE \`${table.name.replaceAll('`', '``')}\``,
    sqlType: null,
    table: table.name,
    ts: Date.now(),
    type: statementType(change),
  });
}

/** Canal gives the time at which the statement began, not that of the commit. */
const eventSeconds = ({ statementTime, timeMs }: Origin): number => statementTime ?? Math.floor(timeMs / 1000);

export function canalEncoder({ timeZone = 'UTC' }: EncoderOptions): Encoder {
  timeZoneNamed(timeZone);
  const partsOf = perTable((table) => new TableParts(table, timeZone));
  const writeEventTime = repeatedNumber((seconds) => `${1000 * seconds}`);
  const writeTimeNow = repeatedNumber();
  let lastRun: readonly Change[] | undefined;
  let changedFrom: readonly number[] = [];
  let id = 0;

  function writeOld(run: readonly Change[], rows: readonly number[] | undefined, writer: RowWriter): void {
    let row = 0;
    const hasChanged = (column: number): boolean => changedFrom[column] <= row;
    out.ascii('[');
    writeEach(run, rows, (change, at) => {
      row = at;
      writer.some(change.before as Row, hasChanged);
    });
    out.ascii(']');
  }

  function writeRows(run: readonly Change[], rows: readonly number[] | undefined): void {
    const last = run[run.length - 1] as RowChange;
    const parts = partsOf(last.table);
    out.fragment(DATA);
    writeEach(run, rows, parts.writeImage);
    out.fragment(parts.database);
    writeEventTime(eventSeconds(last.origin));
    out.member(GTID, last.origin.gtids ?? '');
    out.member(ID, id);
    out.fragment(parts.types);
    if (last.op === 'update') writeOld(run, rows, parts.rows);
    else out.fragment(NULL);
    out.fragment(parts.closing(keyRow(last)));
    writeTimeNow(Date.now());
    out.fragment(ENDINGS[last.op]);
  }

  return {
    manyRows: true,
    tombstones: false,
    accepts: (change) => change.op !== 'stale',
    key: () => null,
    value(run, rows): Buffer {
      const [first] = run;
      if (run !== lastRun) {
        lastRun = run;
        id++;
        if (first.op === 'update') changedFrom = firstChanges(run);
      }
      out.clear();
      if (isRowChange(first)) writeRows(run, rows);
      else out.raw(statementText(first as Ddl | Truncate, id));
      return out.takeBytes();
    },
  };
}
