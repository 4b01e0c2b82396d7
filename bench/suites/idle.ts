import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { application, writeConfig } from '../breadth/programs.js';
import type { Bench } from '../harness/bench.js';
import { inMysql, inPostgres } from '../harness/destinations.js';
import { type CommandLine, MeasuredProcess, ROWCAST } from '../harness/measured-process.js';
import { BULK, Orders } from '../harness/orders.js';
import { type Figures, quantile, under } from '../harness/report.js';

const HELP = 'rowcast --help';
const LAUNCHES = 9;
const STARTING_MS = 5000;
/** V8 gives back what start-up left behind in a few full collections, which come 8 to 60 seconds after it. */
const SETTLING_MS = 60_000;
const WATCHING_MS = 30_000;
const HANDLER = "handler('orders', { insert: count })";

async function launch(bench: Bench, command: CommandLine): Promise<Figures> {
  const times: number[] = [];
  while (times.length < LAUNCHES) times.push((await new MeasuredProcess(command, bench.folder()).finished()).seconds);
  return { launchMs: quantile(times, 0.5) * 1000 };
}

/** Of a process, with its threads and its children. */
function usageOf(pid: number): { cpuMs: number; megabytes: number } {
  const family = execFileSync('ps', ['-o', 'pid=,rss=', '--pid', String(pid), '--ppid', String(pid)], {
    encoding: 'utf8',
  });
  const usage = { cpuMs: 0, megabytes: 0 };
  for (const [, member, kibibytes] of family.matchAll(/(\d+) +(\d+)/g)) {
    usage.megabytes += (Number(kibibytes) * 1024) / 1e6;
    for (const thread of readdirSync(`/proc/${member}/task`)) {
      usage.cpuMs += Number.parseInt(readFileSync(`/proc/${member}/task/${thread}/schedstat`, 'utf8'), 10) / 1e6;
    }
  }
  return usage;
}

async function watch(command: CommandLine, folder: string): Promise<Figures> {
  const running = new MeasuredProcess(command, folder);
  const ended = running.failure().then((error) => Promise.reject(error));
  const usageAfter = async (ms: number) => {
    await Promise.race([sleep(ms), ended]);
    return usageOf(running.pid);
  };
  const started = await usageAfter(STARTING_MS);
  const before = await usageAfter(SETTLING_MS - STARTING_MS);
  const after = await usageAfter(WATCHING_MS);
  await running.stop();
  const corePercent = ((after.cpuMs - before.cpuMs) / WATCHING_MS) * 100;
  return { corePercent, startedMb: started.megabytes, restingMb: after.megabytes };
}

export async function run(bench: Bench): Promise<void> {
  await bench.compare({
    title: `Start-up: the median of ${LAUNCHES} launches`,
    once: true,
    contenders: {
      [HELP]: () => launch(bench, [...ROWCAST, '--help']),
      'Node alone': () => launch(bench, [process.execPath, '--eval', '']),
    },
    goals: [under(HELP, 'launchMs', 150)],
  });

  const source = await Orders.start(bench);
  await source.load(BULK, BULK);
  function rest(target: string, config?: string, commandFor = (_: string): CommandLine => [...ROWCAST, 'run']) {
    const folder = bench.folder();
    writeConfig(folder, { source: `binlog('${source.url}')`, target }, config);
    return watch(commandFor(folder), folder);
  }
  const [postgres, mysql] = [await inPostgres(bench), await inMysql(bench)];
  const pipelines = {
    'A handler, in an application': () => rest(HANDLER, undefined, (folder) => application(folder, false)),
    'A handler, by rowcast run': () => rest(HANDLER),
    'The same with a TypeScript config': () => rest(HANDLER, 'rowcast.config.ts'),
    'A mirror in MySQL, by rowcast sync': () => watch([...ROWCAST, 'sync', source.url, mysql.url], mysql.folder),
    'A mirror in PostgreSQL, by rowcast run': () => rest(`mirror('${postgres.url}')`),
  };
  // They use next to nothing, so they can all be watched at once.
  const watched = Object.entries(pipelines)
    .filter(([name]) => bench.isChosen(name))
    .map(([name, start]) => [name, start()] as const);
  await Promise.allSettled(watched.map(([, figures]) => figures));
  await bench.compare({
    title: 'An idle pipeline',
    once: true,
    contenders: Object.fromEntries(watched.map(([name, figures]) => [name, () => figures])),
    goals: watched.flatMap(([name]) => [under(name, 'corePercent', 1), under(name, 'restingMb', 100)]),
  });
}
