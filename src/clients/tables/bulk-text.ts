import { Readable } from 'node:stream';
import { compile } from '../../core/compile.js';
import type { Row } from '../../core/values.js';
import { familyOf } from './column-types.js';
import type { Codec } from './dialect.js';
import { fields } from './field-writer.js';
import type { SqlColumn } from './sql-table.js';

// Tab-separated text with backslash escapes, which both LOAD DATA and COPY read by default.

/** A piece becomes one packet. */
const PIECE_BYTES = 128 * 1024;
/** The backslash comes first. A search for each is ten times quicker than one pattern for all. */
const ESCAPES = Object.entries({ '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r' });
const TAB = 0x09;
const NEWLINE = 0x0a;
const LETTER_N = 0x4e;
const BACKSLASH = 0x5c;

function escaped(text: string): string {
  return ESCAPES.reduce((done, [raw, spelled]) => (done.includes(raw) ? done.replaceAll(raw, spelled) : done), text);
}

function writeText(text: string | null): void {
  if (text === null) {
    fields.byte(BACKSLASH);
    fields.byte(LETTER_N);
    fields.byte(TAB);
  } else if (!fields.plain(text, TAB)) fields.raw(escaped(text), TAB);
}

/** Adds a row to `fields`. */
export type RowEncoder = (row: Row) => void;

/** Code for one table, so that every property read and call in it has one target. */
export function lineEncoder(columns: readonly SqlColumn[], codecOf: (column: SqlColumn) => Codec): RowEncoder {
  const codecs = columns.map(codecOf);
  const steps = columns.map((column, at) => {
    // A number is turned into digits far sooner than a bigint. A bounded or single float has a spelling of its own.
    const isPlainNumber = familyOf(column) === 'integer' || (column.type === 'double' && !column.precision);
    const digits = isPlainNumber
      ? `if (value == null || typeof value === "string" || !out0.number(Number(value), ${TAB})) `
      : '';
    const plain = codecs[at].keepsPlainText ? `if (typeof value !== "string" || !out0.plain(value, ${TAB})) ` : '';
    return `value = row[${JSON.stringify(column.field)}]; ${digits}${plain}write0(value == null ? null : spell${at}(value));`;
  });
  const given = { out: [fields], write: [writeText], spell: codecs.map(({ text }) => text) };
  return compile(given, `(row) => { let value;\n${steps.join('\n')}\nout0.replaceLast(${NEWLINE}); }`);
}

function fill(encode: RowEncoder, rows: readonly Row[], from: number): number {
  let at = from;
  fields.length = 0;
  while (at < rows.length && fields.length < PIECE_BYTES) encode(rows[at++]);
  return at;
}

/**
 * Makes pieces as fast as the socket takes them, so that the server has work while the next rows are read.
 * Node keeps a stream until a full collection. It must let go of its rows, or every row would live that long.
 */
export function bulkText(encode: RowEncoder, given: readonly Row[]): Readable {
  let rows = given;
  let at = 0;
  return new Readable({
    read(): void {
      if (at === rows.length) {
        rows = [];
        this.push(null);
        return;
      }
      at = fill(encode, rows, at);
      const bytes = fields.take();
      // A huge row is cut up.
      for (let start = 0; start < bytes.length; start += 2 * PIECE_BYTES) {
        this.push(bytes.subarray(start, start + 2 * PIECE_BYTES));
      }
    },
  });
}
