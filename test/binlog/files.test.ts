import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { isRowcastError } from '../../src/core/errors.js';
import type { Batch } from '../../src/core/source.js';
import { has } from '../support/installs.js';
import { MysqlServer } from '../support/mysql-server.js';
import { Random } from '../support/random.js';
import { brief, catchUp, closeSources, exact, failure, open, readAll } from './support.js';

const folder = mkdtempSync(join(tmpdir(), 'rowcast-binlog-'));
afterEach(closeSources);
afterAll(() => rmSync(folder, { recursive: true }));

function save(bytes: Buffer | string) {
  const path = join(folder, 'binlog.000002');
  writeFileSync(path, bytes);
  return path;
}

function split(file: Buffer) {
  const events: Buffer[] = [];
  for (let at = 4; at < file.length; at += events.at(-1).length) {
    events.push(Buffer.from(file.subarray(at, at + file.readUInt32LE(at + 9))));
  }
  return events;
}

/** A file of these events, with right sizes and checksums. */
function assemble(events: Buffer[]) {
  for (const event of events) {
    event.writeUInt32LE(event.length, 9);
    event.writeUInt32LE(crc32(event.subarray(0, -4)), event.length - 4);
  }
  return Buffer.concat([Buffer.from('fe62696e', 'hex'), ...events]);
}

function makeEvent(type: number, body: string, flags = 0) {
  const event = Buffer.concat([Buffer.alloc(19), Buffer.from(body), Buffer.alloc(4)]);
  event[4] = type;
  event[17] = flags;
  return event;
}

test('what is not a binlog is named as such', async () => {
  expect(await failure(readAll(join(folder, 'absent')))).toMatchObject({ kind: 'config' });
  expect(await failure(readAll(folder))).toMatchObject({ kind: 'config' });
  expect((await failure(readAll(save('')))).message).toContain('not a binlog file');
  expect((await failure(readAll(save('./binlog.000001\n')))).message).toContain('not a binlog file');
  expect((await failure(readAll(save(Buffer.from('fd62696e01', 'hex'))))).message).toContain('encrypted');
});

test.skipIf(!has('mysql-8.4'))(
  'a value is spelled as its own server does, in a log that spans an upgrade',
  async () => {
    const server = await MysqlServer.start('mysql-8.4');
    await server.query('CREATE DATABASE d; CREATE TABLE d.t (j JSON); FLUSH BINARY LOGS');
    const [{ File }] = await server.query('SHOW BINARY LOG STATUS');
    await server.query(`INSERT INTO d.t VALUES ('[1.0]'); INSERT INTO d.t VALUES ('[2.0]')`);
    const [format, ...events] = split(readFileSync(join(server.dataFolder, File)));
    await server.stop();
    format[17] = 0;
    const older = Buffer.from(format).fill(0, 21, 71).fill('5.7.44', 21, 27);
    const second = events.findIndex((event) => event[4] === 16) + 1;
    const { changes } = await readAll(save(assemble([older, ...events.toSpliced(second, 0, format)])));
    expect(changes.map(brief)).toEqual(['insert t [1]', 'insert t [2.0]']);
  },
);

describe.skipIf(!has('mysql-8.4'))('a binlog file', () => {
  let file: Buffer;
  const ALL = [
    'insert old 1,a',
    'ddl old',
    'truncate old',
    'ddl t',
    'insert t 1,one,{"a": [1]}',
    'update t 1,one,{"a": [1]} > 1,uno,{"a": [1]}',
    'insert t 2,two,null',
    'insert t 3,xa,null',
    'delete t 1,uno,{"a": [1]}',
  ];

  beforeAll(async () => {
    const server = await MysqlServer.start('mysql-8.4', { gtid: true });
    await server.query(`CREATE DATABASE d; USE d; CREATE TABLE old (id INT PRIMARY KEY, v CHAR(1)); FLUSH BINARY LOGS`);
    const [{ File }] = await server.query('SHOW BINARY LOG STATUS');
    await server.query(`INSERT INTO old VALUES (1, 'a'); ALTER TABLE old ADD n INT; TRUNCATE old;
      CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), j JSON);
      INSERT INTO t VALUES (1, 'one', '{"a": [1]}');
      BEGIN; UPDATE t SET v = 'uno'; SAVEPOINT s; INSERT INTO t VALUES (2, 'two', NULL); COMMIT;
      XA START 'x'; INSERT INTO t VALUES (3, 'xa', NULL); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
      SET binlog_transaction_compression = ON; DELETE FROM t WHERE id = 1; FLUSH BINARY LOGS`);
    file = readFileSync(join(server.dataFolder, File));
    await server.stop();
  });

  test('is read to its end, with names where it has the DDL and numbers where not', async () => {
    const { changes } = await readAll(save(file));
    expect(changes.map(brief)).toEqual(ALL);
    expect(changes[0]).toMatchObject({ after: { '@1': 1, '@2': 'a' } });
    expect(changes[4]).toMatchObject({ after: { id: 1, v: 'one' } });
  });

  test('resumes from every position, also with no stored schema', async () => {
    const source = await open(save(file));
    const { batches } = await catchUp(source, await source.start());
    for (const [at, { position }] of batches.entries()) {
      const rest = batches.slice(at + 1).flatMap((batch) => batch.changes.map(exact));
      expect((await catchUp(source, position)).changes.map(exact)).toEqual(rest);
      expect((await catchUp(await open(save(file)), position)).changes.map(exact)).toEqual(rest);
    }
  });

  test('starts at an offset, a GTID set or a time, and still knows the DDL before it', async () => {
    const { origin } = (await readAll(save(file))).changes[5];
    const [uuid, number] = origin.id.split(/[:@/]/);
    for (const from of [origin.position, `${uuid}:1-${Number(number) - 1}`]) {
      const { changes } = await readAll(save(file), { from });
      expect(changes.map(brief)).toEqual(ALL.slice(5));
      expect(changes[0]).toMatchObject({ after: { v: 'uno' } });
    }
    expect((await readAll(save(file), { from: '2001-01-01' })).changes).toHaveLength(ALL.length);
    expect((await readAll(save(file), { from: '2101-01-01' })).changes).toEqual([]);
  });

  test('that was cut short gives what is whole, and then says so', async () => {
    const events = split(file);
    const lastCommit = events.findLastIndex((event) => event[4] === 16);
    for (const [bytes, cause] of [
      [file.subarray(0, -60), 'ends inside an event'],
      [assemble(events.slice(0, lastCommit)), 'ends inside a transaction'],
    ] as const) {
      const source = await open(save(bytes));
      const batches: Batch[] = [];
      expect((await failure(catchUp(source, await source.start(), batches))).message).toContain(cause);
      expect(batches.flatMap((batch) => batch.changes.map(brief)).slice(0, 5)).toEqual(ALL.slice(0, 5));
    }
  });

  test.each([
    ['an unknown event', makeEvent(77, 'new'), 'unknown type 77'],
    ['an incident', makeEvent(26, '\x01\x00\x0bLOST_EVENTS'), 'incident, so changes may be missing: "LOST_EVENTS"'],
  ])('stops at %s until told to skip it', async (_, event, cause) => {
    const events = split(file);
    const path = save(assemble(events.toSpliced(events.findIndex((other) => other[4] === 16) + 1, 0, event)));
    const { message, remedy } = await failure(readAll(path));
    expect(message).toContain(cause);
    const [, position] = /skip: \['(.*?)'\]/.exec(remedy);
    expect((await readAll(path, { skip: [position] })).changes.map(brief)).toEqual(ALL);
  });

  test('passes an unknown event that is flagged ignorable, and events with no position', async () => {
    const events = split(file).toSpliced(4, 0, makeEvent(77, 'new', 0x80));
    for (const event of events) event.writeUInt32LE(0, 13);
    expect((await readAll(save(assemble(events)))).changes.map(brief)).toEqual(ALL);
  });

  test('marks a table whose logged rows are then rolled back', async () => {
    const events = split(file);
    const begin = events.find((event) => event[4] === 2);
    const rollback = Buffer.concat([begin.subarray(0, -9), Buffer.from('ROLLBACK....')]);
    const path = save(
      assemble(
        events.with(
          events.findIndex((event) => event[4] === 16),
          rollback,
        ),
      ),
    );
    expect((await readAll(path)).changes.map(brief)).toEqual(['stale old rows', ...ALL.slice(1)]);
  });

  test('with any bit flipped is refused, or reads the same', async () => {
    const random = new Random(1);
    for (let round = 0; round < 300; round++) {
      const bytes = Buffer.from(file);
      bytes[random.int(bytes.length)] ^= 1 << random.int(8);
      const outcome = await readAll(save(bytes)).catch((error) => error);
      if (outcome instanceof Error) expect(isRowcastError(outcome, 'fatal'), outcome.stack).toBe(true);
      else expect(outcome.changes.map(brief)).toEqual(ALL);
    }
  });

  test('with malformed events under right checksums never crashes or hangs', async () => {
    const random = new Random(2);
    let refused = 0;
    for (let round = 0; round < 1200; round++) {
      const events = split(file);
      const at = 1 + random.int(events.length - 1);
      if (random.chance(0.1)) events.splice(at, 1);
      else if (random.chance(0.15)) events[at] = events[at].subarray(0, 23 + random.int(events[at].length - 23));
      else
        events[at][random.chance(0.1) ? 4 : random.int(events[at].length)] = random.pick([
          0,
          255,
          random.int(256),
          random.int(43),
        ]);
      await readAll(save(assemble(events))).catch((error) => {
        expect(isRowcastError(error, 'fatal'), error.stack).toBe(true);
        expect(error.message).toMatch(/^At binlog\.000002:\d+: /);
        refused++;
      });
    }
    expect(refused).toBeGreaterThan(100);
  });
});
