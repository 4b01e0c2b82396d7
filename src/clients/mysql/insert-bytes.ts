import { compile } from '../../core/compile.js';
import type { Row } from '../../core/values.js';
import type { RowEncoder } from '../tables/bulk-text.js';
import { familyOf } from '../tables/column-types.js';
import type { Codec } from '../tables/dialect.js';
import { fields } from '../tables/field-writer.js';
import type { SqlColumn } from '../tables/sql-table.js';
import { STATEMENT_CHARACTERS } from '../tables/statement-queue.js';
import { quoted } from './values.js';

const [SPACE, QUOTE, OPENING, CLOSING, COMMA] = Buffer.from(" '(),");

function writeSql(sql: string): void {
  if (!fields.plain(sql, COMMA)) fields.raw(sql, COMMA);
}

function writePlainText(text: string): boolean {
  fields.byte(QUOTE);
  const isPlain = fields.plain(text, QUOTE);
  if (isPlain) fields.byte(COMMA);
  else fields.length--;
  return isPlain;
}

/** Writes a row's values as the codecs spell them, in brackets and with a comma after. */
export function tupleEncoder(columns: readonly SqlColumn[], codecOf: (column: SqlColumn) => Codec): RowEncoder {
  const spell = columns.map(codecOf).map(({ literal, stored = literal }) => stored);
  const steps = columns.map((column, at) => {
    const digits =
      familyOf(column) === 'integer'
        ? `if (value == null || typeof value === "string" || !out0.number(Number(value), ${COMMA})) `
        : '';
    const plain = spell[at] === quoted ? 'if (typeof value !== "string" || !text0(value)) ' : '';
    return `value = row[${JSON.stringify(column.field)}]; ${digits}${plain}sql0(value == null ? "NULL" : spell${at}(value));`;
  });
  return compile(
    { out: [fields], sql: [writeSql], text: [writePlainText], spell },
    `(row) => { let value; out0.byte(${OPENING});\n${steps.join('\n')}\nout0.replaceLast(${CLOSING}); out0.byte(${COMMA}); }`,
  );
}

/** INSERTs for the rows, each made when it is asked for. */
export function* insertBytes(
  head: string,
  encode: RowEncoder,
  rows: readonly Row[],
  tail: string,
): Generator<[sql: Buffer, rows: Row[]]> {
  for (let at = 0; at < rows.length; ) {
    const start = at;
    fields.length = 0;
    fields.raw(head, SPACE);
    do encode(rows[at++]);
    while (at < rows.length && fields.length < STATEMENT_CHARACTERS);
    fields.length--;
    fields.raw(tail, SPACE);
    yield [fields.take(), rows.slice(start, at)];
  }
}
