import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ROOT } from '../../test/support/cli.js';
import type { Bench } from '../harness/bench.js';
import { checkTotals, type Totals } from '../harness/checksums.js';
import { inPostgres, POSTGRES_TABLE } from '../harness/destinations.js';
import { type CommandLine, MeasuredProcess, ROWCAST, type Usage } from '../harness/measured-process.js';
import { type Order, ordersOf } from '../harness/one-target.js';
import { BULK, type Orders } from '../harness/orders.js';
import { zongji } from '../harness/readers.js';
import { cell, type Figures, formatNumber, printTable } from '../harness/report.js';
import { postgresTarget } from '../harness/servers.js';
import { startEndpoint, writeInputs } from './inputs.js';
import { application, runOverRest, writeConfig } from './programs.js';
import { runCounter, totalsIn, totalsQuery } from './runs.js';

type Run = () => Promise<Usage>;
interface Case {
  readonly name: string;
  readonly rowcast: Run;
  readonly beside: readonly [name: string, run: Run];
  /** Where it isn't all of them. */
  readonly rows?: number;
}

/** Other formats carry no types, and ask the source for them. */
const HINTS: Record<string, string> = { rowcast: '', canal: "timeZone: 'UTC'" };
const COUNTED = "handler('*', { insert: count })";
const CONVERTOR = `convertor(
  model('orders', { id: 'bigint', qty: 'int null', amount: 'decimal(12,2) null', note: 'varchar(255) null', created_at: 'datetime(3) null' }, { key: ['id'] }),
  model('orders', { id: 'bigint', is_many: 'boolean', total: 'decimal(12,2) null', note: 'varchar(255) null', created_at: 'datetime(3) null' }, { key: ['id'] }),
  { forward: ({ id, qty, amount, note, created_at }) => ({ id, is_many: qty > 1, total: amount, note, created_at }) })`;

const peer = (file: string, ...args: string[]): CommandLine => [
  process.execPath,
  join(ROOT, 'bench/peers', file),
  ...args,
];

async function casesFor(bench: Bench, source: Orders, rows: number): Promise<Case[]> {
  const { from } = await source.load(rows, BULK);
  const few = Math.ceil(rows / 10);
  await source.write(
    `SET sql_log_bin = 0; CREATE TABLE shop.few (PRIMARY KEY (id)) SELECT * FROM shop.orders WHERE id <= ${few}`,
  );
  const totalsOf = async (table: string): Promise<Totals> =>
    totalsIn(await source.server.query(totalsQuery(`TABLE shop.${table}`)));
  const expected = await totalsOf('orders');
  const orders: Order[] = [];
  for await (const page of ordersOf(source)) orders.push(...page);
  const files = bench.folder();
  const path = (name: string): string => join(files, name);
  writeInputs(files, orders);
  const endpoint = bench.own(await startEndpoint(orders));
  const postgres = await bench.shared(postgresTarget);
  const table = `query('${source.url}', 'orders')`;
  const start = `${from.file}:${from.offset}`;

  const finish = (command: CommandLine, folder = bench.folder()): Promise<Usage> =>
    new MeasuredProcess(command, folder).finished();
  function configured(source: string, target: string): string {
    const folder = bench.folder();
    writeConfig(folder, { source, target });
    return folder;
  }
  function library(source: string, target: string): Promise<Usage> {
    const folder = configured(source, target);
    return finish(application(folder, true), folder);
  }
  function counted(source: string, target = COUNTED): Promise<Usage> {
    const folder = configured(source, target);
    return runCounter(application(folder, true), folder, expected);
  }
  const bare = (...args: string[]): Promise<Usage> => runCounter(peer('bare.mjs', ...args), bench.folder(), expected);
  const reading = (name: string, source: string, beside: string, ...args: string[]): Case => ({
    name: `${name} to a handler`,
    rowcast: () => counted(source),
    beside: [beside, () => bare(...args)],
  });

  const zongjiLines: Run = () =>
    finish(peer('zongji/changes.mjs', source.url, from.file, String(from.offset), String(rows)));

  /** What Rowcast writes is checked when it and the bare reader have read it back. */
  function messages(format: string, property: string): Case[] {
    const file = path(`${format}.jsonl`);
    async function tail(): Promise<Usage> {
      const args = ['--from', start, '--once', '--format', format, ...(format === 'debezium' ? ['--no-schemas'] : [])];
      const running = new MeasuredProcess([...ROWCAST, 'tail', source.url, ...args], files);
      await pipeline(running.stdout, createWriteStream(file));
      return running.finished();
    }
    const written: Case = {
      name: `Messages: \`tail --format ${format}\``,
      rowcast: tail,
      beside: ['zongji + JSON.stringify', zongjiLines],
    };
    const read = `messagesFile('${file}', { format: '${format}', ${HINTS[format] ?? `origin: '${source.url}'`} })`;
    const readBack = reading(`Messages: a file of ${format}`, read, 'JSON.parse', 'lines', file, property);
    return format === 'maxwell' ? [readBack] : [written, readBack];
  }

  function dataFile(ending: string, beside: string, reader: string): Case[] {
    const file = path(`orders.${ending}`);
    const writer = peer('bare.mjs', ending === 'parquet' ? 'toParquet' : 'toFile', source.url, `orders.${ending}`);
    const written: Case = {
      name: `Files: MySQL to ${ending}`,
      rowcast: () => library(table, `toFile('${file}')`),
      beside: [ending === 'parquet' ? 'mysql2 + DuckDB' : 'mysql2 + writeSync', () => finish(writer)],
    };
    const readBack = reading(`Files: ${ending}`, `file('${file}')`, beside, reader, file);
    return ending === 'json' || ending === 'xlsx' ? [readBack] : [written, readBack];
  }

  function posted(name: string, from: string, batchSize: number, concurrency = 1): Case {
    const checked = (run: Run) => async (): Promise<Usage> => {
      endpoint.received();
      const usage = await run();
      checkTotals(endpoint.received(), await totalsOf(from));
      return usage;
    };
    const target = `webhook('${endpoint.url}', { batch: ${batchSize > 1}, concurrency: ${concurrency} })`;
    const poster = peer('bare.mjs', 'webhook', source.url, from, endpoint.url, String(batchSize));
    return {
      name,
      rows: from === 'few' ? few : rows,
      rowcast: checked(() => library(`query('${source.url}', '${from}')`, target)),
      beside: ['mysql2 + undici', checked(() => finish(poster))],
    };
  }

  let lastCopy = '';
  const intoPostgres = (write: (url: string) => Promise<Usage>, hasTable = false) =>
    async function run(): Promise<Usage> {
      const { name, url } = await inPostgres(bench);
      if (hasTable) await postgres.query(POSTGRES_TABLE, name);
      const usage = await write(url);
      checkTotals(totalsIn(await postgres.query(totalsQuery('TABLE orders'), name)), expected);
      lastCopy = url;
      return usage;
    };
  const pagedCopy = intoPostgres((url) => finish(peer('paged-copy.mjs', source.url, url)), true);
  const copying = (name: string, write: (url: string) => Promise<Usage>, hasTable = false): Case => ({
    name,
    rowcast: intoPostgres(write, hasTable),
    beside: ['paged read, batched inserts', pagedCopy],
  });
  const job = (url: string): string => configured(table, `mirror('${url}')`);
  const stream = `binlog('${source.url}', { tables: ['orders'], from: '${start}' })`;
  const sqlite = path('orders.db');

  return [
    ...messages('rowcast', 'after'),
    ...messages('canal', 'data'),
    ...messages('debezium', 'after'),
    ...messages('maxwell', 'data'),
    ...dataFile('csv', 'String.split', 'csv'),
    ...dataFile('jsonl', 'JSON.parse', 'lines'),
    ...dataFile('json', 'JSON.parse', 'json'),
    ...dataFile('xlsx', 'yauzl + saxes', 'xlsx'),
    ...dataFile('parquet', 'DuckDB', 'parquet'),
    reading('HTTP: an API', `http('${endpoint.url}', { paging: { by: 'page' } })`, 'undici', 'http', endpoint.url),
    posted('HTTP: MySQL to a webhook', 'few', 1),
    posted('HTTP: MySQL to a webhook, in batches', 'orders', 100),
    posted('HTTP: MySQL to a webhook, 8 at once', 'few', 1, 8),
    posted('HTTP: MySQL to a webhook, 8 batches at once', 'orders', 100, 8),
    copying('Tables: a job into PostgreSQL, by the library', (url) => library(table, `mirror('${url}')`)),
    copying('Tables: the same by the command', (url) => finish([...ROWCAST, 'run', '--once'], job(url))),
    copying('Tables: the same by REST', (url) => runOverRest(job(url))),
    copying('Tables: the binlog to upsert', (url) => library(stream, `upsert('${url}', { backfill: false })`), true),
    reading('Tables: MySQL', table, 'mysql2', 'mysql', source.url),
    {
      name: 'Tables: PostgreSQL to a handler',
      rowcast: () => counted(`query('${lastCopy}', 'orders')`),
      beside: ['pg', () => bare('postgres', lastCopy)],
    },
    {
      name: 'Tables: MySQL to SQLite',
      rowcast: () => library(table, `mirror('sqlite:${sqlite}')`),
      beside: ['mysql2 + libsql', () => finish(peer('bare.mjs', 'toSqlite', source.url))],
    },
    reading('Tables: SQLite', `query('sqlite:${sqlite}', 'orders')`, 'libsql', 'sqlite', sqlite),
    {
      name: 'Convertors: MySQL to a handler',
      rowcast: () => counted(table, `convert(${CONVERTOR}, ${COUNTED})`),
      beside: ['mysql2', () => bare('mysql', source.url)],
    },
    copying('Convertors: MySQL into PostgreSQL', (url) => library(table, `convert(${CONVERTOR}, mirror('${url}'))`)),
  ];
}

/** The word before the colon in a case's name is its group. Its later cases read what the earlier ones wrote. */
const GROUPS = ['Messages', 'Files', 'HTTP', 'Tables', 'Convertors'];

export async function compareConnectors(bench: Bench, source: Orders): Promise<void> {
  const groups = GROUPS.filter((group) => bench.isChosen(`connectors: ${group}`));
  if (groups.length === 0) return;
  await bench.shared(zongji);
  const all = bench.scaled(200_000);
  const peers = new Map<Run, Figures>();
  const lines: string[][] = [];
  for (const { name, rowcast, beside, rows = all } of await casesFor(bench, source, all)) {
    if (!groups.includes(name.split(':')[0])) continue;
    const [peerName, runPeer] = beside;
    const own = await bench.attempt(name, rowcast);
    const other = peers.get(runPeer) ?? (await bench.attempt(`${name}, beside ${peerName}`, runPeer));
    peers.set(runPeer, other);
    const rate = ({ seconds }: Figures): string => cell(rows / Number(seconds));
    lines.push([
      ...[name, rate(own), peerName, rate(other), cell(Number(other.seconds) / Number(own.seconds), 2, '×')],
      `${cell(own.cpuSeconds, 1)} / ${cell(other.cpuSeconds, 1)}`,
      `${cell(own.peakMb)} / ${cell(other.peakMb)}`,
    ]);
  }
  const headings = ['Work', 'Rows/s', 'Beside', 'Rows/s', 'Ratio', 'CPU, s / its', 'Peak RSS, MB / its'];
  printTable(`Connectors, from launch to exit: ${formatNumber(all)} rows`, headings, lines);
}
