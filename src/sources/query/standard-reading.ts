import type { ExistingTable } from '../../clients/existing-table.js';
import { type Field, rowReader, sizeOfCells } from '../../clients/fields.js';
import { quoteStandardName } from '../../clients/sql-client.js';
import type { BadRow, DatasetRead, Page } from '../../core/dataset.js';
import { messageOf, RowcastError } from '../../core/errors.js';
import { type Column, keyShape, type Table } from '../../core/table.js';
import type { Json, Row } from '../../core/values.js';
import type { Connect, Database, FoundTable, Keyset, Values } from './database.js';
import {
  isPaged,
  oneAhead,
  PAGE_BYTES,
  PAGE_ROWS,
  type Reading,
  type Request,
  sinceClause,
  UNNAMED,
} from './reading.js';

const PLACE_VERSION = 1;
/** Nothing is known of the rows' size yet. */
const FIRST_LIMIT = 32;

/** This is a stored format. */
type Place = { readonly version: number; readonly key: string; readonly after: readonly string[] };

/** A few longer VARCHARs would be too many for one row of a MySQL table. */
const LONGEST_VARCHAR = 1024;

function portable(column: Column, found: ExistingTable | undefined): Column {
  const nullable = column.nullable && !found?.notNull?.includes(column.name);
  const isLong = column.type === 'varchar' && (column.length ?? 0) > LONGEST_VARCHAR;
  return isLong ? { name: column.name, type: 'longtext', nullable } : { ...column, nullable };
}

/** Reads every database but MySQL, whose results are decoded from its packets. */
export class StandardReading<Own extends Field> implements Reading {
  readonly estimatedRows: number | undefined;
  readonly confirmWhole: Reading['confirmWhole'];
  private readonly toRow: (cells: readonly unknown[]) => Row;
  private readonly mostRows: number;

  private constructor(
    private readonly connect: Connect<Own>,
    private readonly request: Request,
    private readonly source: { readonly from: string; readonly values: Values; readonly found?: FoundTable },
    private readonly fields: readonly Own[],
    readonly table: Table,
  ) {
    this.estimatedRows = source.found?.estimatedRows;
    this.confirmWhole = source.found?.confirmWhole;
    this.toRow = rowReader(fields);
    this.mostRows = request.options.batchSize ?? PAGE_ROWS;
  }

  static async open<Own extends Field>(connect: Connect<Own>, request: Request): Promise<Reading> {
    const { url, what, params, signal } = request;
    const database = await connect(url, signal);
    try {
      const values: Values = [];
      const found = typeof what === 'string' ? await database.find(what) : undefined;
      const statement = typeof what === 'string' ? '' : what.bind(params, (value) => database.bind(value, values));
      const from = found?.quoted ?? `(${statement})`;
      const fields = await database.fields(from, values);
      const table: Table = {
        database: found?.schema ?? database.name,
        name: found?.name ?? UNNAMED,
        columns: fields.map(({ column }) => portable(column, found)),
        key: found?.key ?? [],
        indexes: [],
        foreignKeys: [],
      };
      return new StandardReading(connect, request, { from, values, found }, fields, table);
    } finally {
      await database.close();
    }
  }

  async *read(options: DatasetRead): AsyncIterable<Page> {
    const { table, fields, request, source } = this;
    const database = await this.connect(request.url, options.signal);
    try {
      options.signal.throwIfAborted();
      const key = table.key.map((name) => fields.find(({ column }) => column.name === name) as Own);
      const keyset = source.found && isPaged(table, request.options) && database.keyset?.(source.found, key, fields);
      yield* keyset ? oneAhead(this.paged(keyset, options.from)) : this.streamed(database, options);
    } finally {
      await database.close();
    }
  }

  private async *streamed(database: Database<Own>, { since }: DatasetRead): AsyncIterable<Page> {
    const { fields, source, table, request } = this;
    const where = sinceClause(table, request.options.cursor, since, quoteStandardName);
    const sql = `SELECT ${fields.map(({ selected }) => selected)} FROM ${source.from} q${where}`;
    for await (const results of database.stream(sql, source.values, fields)) yield* this.pagesOf(results, () => null);
  }

  /** Each statement has ended before its rows are handed on, so a slow target keeps no lock or snapshot. */
  private async *paged(keyset: Keyset, from: Json): AsyncGenerator<Page> {
    const selected = this.fields.map((field) => field.selected);
    selected.push(...keyset.places.filter((place) => !selected.includes(place)));
    const cellsOfPlace = keyset.places.map((place) => selected.indexOf(place));
    const key = keyShape(this.table);
    const placeOf = (cells: unknown[]): Place => ({
      version: PLACE_VERSION,
      key,
      after: cellsOfPlace.map((at) => String(cells[at])),
    });
    let place = from as Place | null;
    if (place !== null && (place.version !== PLACE_VERSION || place.key !== key)) {
      const message = `The key of ${this.table.name} has changed since the run began.`;
      throw new RowcastError('fatal', message, 'Start another run.');
    }
    for (let limit = Math.min(FIRST_LIMIT, this.mostRows); ; ) {
      const values: Values = [];
      const where = place ? `WHERE ${keyset.after(place.after, values)}` : '';
      const results = await keyset.select(
        selected,
        `FROM ${this.source.from} q ${where} ${keyset.ending(limit)}`,
        values,
      );
      const pages = [...this.pagesOf(results, placeOf)];
      yield* pages;
      if (results.length < limit) return;
      place = placeOf(results[results.length - 1]);
      const bytes = pages.reduce((sum, page) => sum + page.bytes, 0);
      limit = Math.min(limit * 4, this.mostRows, Math.ceil((0.9 * PAGE_BYTES * limit) / bytes));
    }
  }

  private *pagesOf(results: readonly unknown[][], placeOf: (cells: unknown[]) => Json): Generator<Page> {
    for (let at = 0; at < results.length; ) {
      const rows: Row[] = [];
      const bad: BadRow[] = [];
      let bytes = 0;
      while (at < results.length && bytes < PAGE_BYTES && rows.length < this.mostRows) {
        const cells = results[at++];
        bytes += sizeOfCells(cells);
        try {
          rows.push(this.toRow(cells));
        } catch (error) {
          bad.push({ place: this.nameRow(cells), error: messageOf(error) });
        }
      }
      yield { rows, bytes, next: placeOf(results[at - 1]), ...(bad.length > 0 && { bad }) };
    }
  }

  private nameRow(cells: readonly unknown[]): string {
    const { name, columns, key } = this.table;
    const parts = (this.request.options.key ?? key).map(
      (part) => `${part} = ${cells[columns.findIndex((column) => column.name === part)]}`,
    );
    return parts.length > 0 ? `${name} where ${parts.join(' and ')}` : `a row of ${name}`;
  }
}
