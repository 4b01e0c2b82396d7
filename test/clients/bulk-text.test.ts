import { text as readAll } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { insertBytes, tupleEncoder } from '../../src/clients/mysql/insert-bytes.js';
import { mysqlCodec } from '../../src/clients/mysql/values.js';
import { postgresCodec } from '../../src/clients/postgres/values.js';
import { bulkText, lineEncoder } from '../../src/clients/tables/bulk-text.js';
import type { SqlColumn } from '../../src/clients/tables/sql-table.js';

const column: SqlColumn = { name: 'note', field: 'note', type: 'longtext', nullable: true };
const codec = postgresCodec(column, () => {});
const encode = lineEncoder([column], () => codec);

describe('bulk text', () => {
  it('has every character as the codec spells it, over many pieces', async () => {
    const escapes: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r', '\\': '\\\\' };
    const notes = Array.from({ length: 0x10100 }, (_, code) => `a${String.fromCodePoint(code)}z`);
    notes.push('', `${'x'.repeat(600_000)}\0`);
    const lines = notes.map((note) => `${codec.text(note)}`.replace(/[\t\n\r\\]/g, (one) => escapes[one]));
    const rows = notes.map((note) => ({ note }));
    const expected = Buffer.from(`${lines.join('\n')}\n`).toString();
    expect((await readAll(bulkText(encode, rows))) === expected).toBe(true);
  });

  it('is spelled in an INSERT as the codec spells it', () => {
    const id: SqlColumn = { name: 'id', field: 'id', type: 'bigint', nullable: true };
    const [ids, notes] = [mysqlCodec(id, true), mysqlCodec(column, true)];
    const rows = Array.from({ length: 0x10100 }, (_, code) => ({
      id: code % 7 === 0 ? null : BigInt(code - 99) ** BigInt(code % 4),
      note: code % 0x1000 === 5 ? "'ü".repeat(9000) : `a${String.fromCodePoint(code)}z`,
    }));
    const tuples = tupleEncoder([id, column], (one) => (one === id ? ids : notes));
    const statements = [...insertBytes('head', tuples, rows, ' tail')];
    expect(statements.length).toBeGreaterThan(3);
    expect(statements.reduce((sum, [, some]) => sum + some.length, 0)).toBe(rows.length);
    for (const [sql, some] of statements) {
      const values = some.map(({ id, note }) => `(${id === null ? 'NULL' : id},${notes.literal(note as string)})`);
      expect(sql.equals(Buffer.from(`head ${values} tail `))).toBe(true);
    }
  });

  it('lets go of its rows once they are sent', async () => {
    setFlagsFromString('--expose-gc');
    const row = new WeakRef({ note: 'sent' });
    const stream = bulkText(encode, [row.deref() ?? {}]);
    expect(await readAll(stream)).toBe('sent\n');
    await nextTurn();
    runInNewContext('gc')();
    expect(row.deref()).toBeUndefined();
    expect(stream.readableEnded).toBe(true);
  });
});
