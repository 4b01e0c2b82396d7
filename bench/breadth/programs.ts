import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { RunReport } from '../../src/engine/run-report.js';
import { ROOT } from '../../test/support/cli.js';
import { freePort, until } from '../../test/support/processes.js';
import { type CommandLine, MeasuredProcess, ROWCAST, type Usage } from '../harness/measured-process.js';

// One pipeline, given as code, and the ways to run it. The code may call `count`, and anything that Rowcast exports.

const TOKEN = 'a-token-for-the-benchmark-only';
const POLL_MS = 50;
const moduleAt = (path: string): string => JSON.stringify(pathToFileURL(join(ROOT, path)));

export interface Pipeline {
  readonly source: string;
  readonly target: string;
}

/** The folder gets Rowcast under its name, as a project has it. */
export function writeConfig(folder: string, { source, target }: Pipeline, name = 'rowcast.config.mjs'): void {
  const installed = join(folder, 'node_modules', 'rowcast');
  mkdirSync(dirname(installed), { recursive: true });
  if (!existsSync(installed)) symlinkSync(ROOT, installed);
  writeFileSync(
    join(folder, name),
    `import * as rowcast from 'rowcast';
    import { count } from ${moduleAt('bench/readers/count.mjs')};
    const { binlog, convert, convertor, file, handler, http, messagesFile, mirror, model, query, toFile, upsert, webhook } = rowcast;
    export default { pipelines: { orders: { source: ${source}, targets: { only: ${target} } } } };`,
  );
}

/** An application that runs the folder's config. With `once` it ends by reporting what it counted. */
export function application(folder: string, once: boolean): CommandLine {
  writeFileSync(
    join(folder, 'application.mjs'),
    `import { start } from 'rowcast';
    import { report } from ${moduleAt('bench/readers/count.mjs')};
    import config from './rowcast.config.mjs';
    await (await start(config, { once: ${once} })).done;
    report();`,
  );
  return [process.execPath, 'application.mjs'];
}

/** Launches a server with the folder's config, starts the job and waits for its report. */
export async function runOverRest(folder: string): Promise<Usage> {
  const address = `127.0.0.1:${await freePort()}`;
  const command: CommandLine = ['env', `ROWCAST_TOKEN=${TOKEN}`, ...ROWCAST, 'run', '--listen', address];
  const server = new MeasuredProcess(command, folder);
  async function call<Reply>(method: string, path: string): Promise<Reply> {
    const headers = { authorization: `Bearer ${TOKEN}` };
    const reply = await fetch(`http://${address}/api/pipelines/orders/${path}`, { method, headers });
    if (!reply.ok) throw new Error(`${path}: ${await reply.text()}`);
    return (await reply.json()) as Reply;
  }
  try {
    await until(async () => (await fetch(`http://${address}/readyz`).catch(() => null))?.ok, 'the server');
    let { run } = await call<{ run: RunReport }>('POST', 'start');
    for (; run.status === 'queued' || run.status === 'running'; await sleep(POLL_MS)) {
      run = await call<RunReport>('GET', `runs/${run.id}`);
    }
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server.stop();
}
