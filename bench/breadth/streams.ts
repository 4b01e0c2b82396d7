import { join } from 'node:path';
import pg from 'pg';
import { ROOT } from '../../test/support/cli.js';
import type { Bench } from '../harness/bench.js';
import { checkTotals, type Totals } from '../harness/checksums.js';
import { type Destination, inPostgres } from '../harness/destinations.js';
import { type CommandLine, MeasuredProcess, ROWCAST } from '../harness/measured-process.js';
import type { Orders } from '../harness/orders.js';
import { zongji } from '../harness/readers.js';
import { cell, type Figures, formatNumber, judge, printTable } from '../harness/report.js';
import { NO_TLS, postgresTarget } from '../harness/servers.js';
import { runCounter, timeLines, totalsIn, totalsQuery } from './runs.js';
import { SHAPES, type Shape, type Workload } from './shapes.js';

const PEERS = { handler: 'zongji', tail: 'zongji + JSON.stringify', mirror: 'PostgreSQL alone' } as const;
type Way = keyof typeof PEERS;
type Contenders = Record<Way, readonly [rowcast: () => Promise<Figures>, peer: () => Promise<Figures>]>;

const GROWTH = 10;
const MOST_MB = 300;
const program = (path: string): CommandLine => [process.execPath, join(ROOT, 'bench', path)];
/** A union of many thousands overruns a server's stack. */
const TABLES_A_QUERY = 500;
/** PostgreSQL has room for the locks of no more than a few thousand. */
const TABLES_A_TRANSACTION = 2000;

async function totalsOfTables(tables: readonly string[], totalsOf: (rows: string) => Promise<Totals>): Promise<Totals> {
  const sum = { rows: 0, checksum: 0 };
  for (let at = 0; at < tables.length; at += TABLES_A_QUERY) {
    const selects = tables.slice(at, at + TABLES_A_QUERY).map((table) => `SELECT id, note FROM ${table}`);
    const { rows, checksum } = await totalsOf(selects.join(' UNION ALL '));
    sum.rows += rows;
    sum.checksum += checksum;
  }
  return sum;
}

/** Inserts are copied from files that hold the mirror's rows. Other changes are the source's statements, in one transaction. */
async function postgresAlone(bench: Bench, workload: Workload, { name, folder }: Destination): Promise<number> {
  const server = await bench.shared(postgresTarget);
  const copy = async (direction: string, database: string): Promise<void> => {
    const statements = workload.tables.map(
      (table) => `COPY ${table} ${direction} ${pg.escapeLiteral(join(folder, table))};`,
    );
    while (statements.length > 0) await server.query(statements.splice(0, TABLES_A_TRANSACTION).join(''), database);
  };
  if (!workload.changedRows) await copy('TO', name);
  const startedAt = performance.now();
  await (workload.changedRows ? server.query(workload.changes, `${name}_before`) : copy('FROM', `${name}_before`));
  return (performance.now() - startedAt) / 1000;
}

/** Rowcast's figures and its peer's, for each way. The changes are the last in the binlog, so every reader ends by itself. */
async function measure(
  bench: Bench,
  source: Orders,
  shape: Shape,
  ways: readonly Way[],
  size: number,
): Promise<Figures[][]> {
  const { server } = source;
  const postgres = await bench.shared(postgresTarget);
  const workload = shape.workload(bench.scaled(shape.rows) * size);
  const copy = await inPostgres(bench);
  const database = copy.name;
  const url = server.url(database) + NO_TLS;
  const totalsOf = async (rows: string) => totalsIn(await server.query(totalsQuery(rows)));
  const sync = () => new MeasuredProcess([...ROWCAST, 'sync', url, copy.url, '--once'], copy.folder).finished();

  bench.progress(`Loading ${shape.name}, size ${size}`);
  await server.query(`CREATE DATABASE ${database}; USE ${database}`);
  // A new file, so that no reader wades through another workload's changes.
  await server.script(`${workload.setUp} FLUSH BINARY LOGS`, database);
  if (ways.includes('mirror')) {
    await bench.attempt(`${shape.name}: setting up a mirror`, sync);
    await postgres.query(`CREATE DATABASE ${database}_before TEMPLATE ${database} STRATEGY FILE_COPY`);
  }
  const changed = workload.changedRows && (await totalsOf(workload.changedRows));
  const from = await source.logEnd();
  await source.write(`USE ${database}; ${workload.changes} DO 0`);
  const left = await totalsOfTables(workload.tables, totalsOf);
  const changes = changed || left;

  const { handlers = 1 } = shape;
  const stream = [url, from.file, from.offset, changes.rows].map(String);
  const calls = { rows: changes.rows * handlers, checksum: changes.checksum * handlers };
  const handled = async (path: string): Promise<Figures> => {
    const usage = await runCounter([...program(path), ...stream, String(handlers)], bench.folder(), calls);
    return { ...usage, rowsPerSecond: changes.rows / usage.timedSeconds };
  };
  const mirrored = async (name: string, usage: Figures & { seconds: number }): Promise<Figures> => {
    const inCopy = async (rows: string) => totalsIn(await postgres.query(totalsQuery(rows), name));
    checkTotals(await totalsOfTables(workload.tables, inCopy), left);
    return { ...usage, rowsPerSecond: changes.rows / usage.seconds };
  };
  const tail: CommandLine = [...ROWCAST, 'tail', url, '--from', `${from.file}:${from.offset}`, '--once'];
  const contenders: Contenders = {
    handler: [() => handled('readers/rowcast-changes.mjs'), () => handled('peers/zongji/changes.mjs')],
    tail: [
      () => timeLines(tail, bench.folder(), changes),
      () => timeLines([...program('peers/zongji/changes.mjs'), ...stream], bench.folder(), changes),
    ],
    mirror: [
      async () => mirrored(database, await sync()),
      async () => mirrored(`${database}_before`, { seconds: await postgresAlone(bench, workload, copy) }),
    ],
  };

  const figures: Figures[][] = [];
  for (const way of ways) {
    const [rowcast, peer] = contenders[way];
    const name = `${shape.name}, ${formatNumber(changes.rows)} changes, ${way}`;
    figures.push([await bench.attempt(name, rowcast), size > 1 ? await bench.attempt(`${name}'s peer`, peer) : {}]);
  }
  await copy.drop();
  await postgres.query(`DROP DATABASE IF EXISTS ${database}_before`);
  return figures;
}

export async function compareStreams(bench: Bench, source: Orders): Promise<void> {
  const rows: string[][] = [];
  const growths: number[] = [];
  const peaks: number[] = [];
  for (const shape of SHAPES) {
    const possible = shape.handlers ? (['handler'] as const) : (Object.keys(PEERS) as Way[]);
    const ways = possible.filter((way) => bench.isChosen(`${shape.name} ${way}`));
    if (ways.length === 0) continue;
    await bench.shared(zongji);
    const usual = await measure(bench, source, shape, ways, 1);
    const tenfold = await measure(bench, source, shape, ways, GROWTH);
    for (const [place, way] of ways.entries()) {
      const [[small], [large, peer]] = [usual[place], tenfold[place]];
      const growth = Number(large.seconds) / Number(small.seconds);
      growths.push(growth);
      peaks.push(Number(large.peakMb));
      rows.push([
        ...[shape.name, way, cell(large.rowsPerSecond), PEERS[way], cell(peer.rowsPerSecond)],
        cell(Number(large.rowsPerSecond) / Number(peer.rowsPerSecond), 2, '×'),
        `${cell(large.cpuSeconds, 1)} / ${cell(peer.cpuSeconds, 1)}`,
        cell(growth, 1, '×'),
        `${cell(small.peakMb)} → ${cell(large.peakMb)} / ${cell(peer.peakMb)}`,
      ]);
    }
  }
  if (rows.length === 0) return;
  const headings = ['Input', 'To', 'Rows/s', 'Beside', 'Rows/s', 'Ratio', 'CPU, s / its', 'Time for 10× the input'];
  printTable('Streams that nothing was tuned to', [...headings, 'Peak RSS, MB: 1× → 10× / its'], rows);
  const [growth, peak] = [Math.max(...growths), Math.max(...peaks)];
  bench.judge(judge('time grows no faster than the input', growth, growth <= GROWTH, `${cell(growth, 1)}× at most`));
  bench.judge(judge(`every run under ${MOST_MB} MB`, peak, peak < MOST_MB, `${cell(peak)} at most`));
}
