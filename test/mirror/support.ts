import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'libsql';
import { binlog, type MirrorOptions, mirror, start } from 'rowcast';
import type { Logger } from '../../src/core/logger.js';
import type { Append, StateTarget, Write } from '../../src/core/target.js';
import type { MysqlServer } from '../support/mysql-server.js';
import type { PostgresServer } from '../support/postgres-server.js';

/** A database for a mirror to write to, reached by its own driver. */
export interface Place {
  readonly dialect: 'mysql' | 'postgres' | 'sqlite';
  readonly name: string;
  readonly url: string;
  /** Rows as arrays. Names are quoted with double quotes in every dialect. */
  query(sql: string): Promise<unknown[][]>;
  /** Without Rowcast's own. */
  tables(): Promise<string[]>;
  /** For a test that must put something there before the mirror does. */
  create(): Promise<void>;
}

let places = 0;
const usersTables = (rows: unknown[][]) =>
  rows
    .map(([name]) => String(name))
    .filter((name) => !/^_rowcast_(checkpoints|tables|substitutions)$/.test(name))
    .sort();

export function mysqlPlace(server: MysqlServer): Place {
  const name = `copy_${++places}`;
  const query = async (sql: string) => {
    const connection = await server.connect(name);
    try {
      await connection.query("SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES'), time_zone = '+00:00'");
      const [rows] = await connection.query({ sql, rowsAsArray: true });
      return Array.isArray(rows) ? (rows as unknown[][]) : [];
    } finally {
      connection.destroy();
    }
  };
  return {
    ...{ dialect: 'mysql', name, url: server.rootUrl(name), query },
    tables: async () => usersTables(await query('SHOW TABLES')),
    create: async () => void (await server.query(`CREATE DATABASE ${name}`)),
  };
}

/** A schema, because a new database takes PostgreSQL far longer. */
export async function postgresPlace(server: PostgresServer): Promise<Place> {
  const name = `copy_${++places}`;
  await server.query(`CREATE SCHEMA ${name}`);
  const query = async (sql: string) => {
    const client = await server.connect();
    try {
      await client.query(`SET search_path = ${name}; SET TimeZone = 'UTC'`);
      const types = { getTypeParser: () => (text: string) => text };
      return (await client.query({ text: sql, rowMode: 'array', types } as never)).rows as unknown[][];
    } finally {
      await client.end();
    }
  };
  return {
    ...{ dialect: 'postgres', name, url: `${server.url()}?options=-csearch_path%3D${name}`, query },
    tables: async () => usersTables(await query(`SELECT tablename FROM pg_tables WHERE schemaname = '${name}'`)),
    create: async () => {},
  };
}

export class Scratch {
  readonly folder = mkdtempSync(join(tmpdir(), 'rowcast-mirror-'));

  sqlitePlace(): Place {
    const name = join(this.folder, `copy_${++places}.db`);
    const query = async (sql: string) => {
      const database = new Database(name);
      try {
        if (/^\s*(SELECT|PRAGMA)/.test(sql))
          return database.prepare(sql).safeIntegers(true).raw(true).all() as unknown[][];
        database.exec(sql);
        return [];
      } finally {
        database.close();
      }
    };
    return {
      ...{ dialect: 'sqlite', name, url: `sqlite:${name}`, query },
      tables: async () => usersTables(await query("SELECT name FROM sqlite_master WHERE type = 'table'")),
      create: async () => {},
    };
  }

  remove() {
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Each row as its values between bars, sorted. */
export async function lines(place: Place, sql: string) {
  return (await place.query(sql)).map((row) => row.map((value) => String(value ?? 'NULL')).join('|')).sort();
}

export function keptLogger() {
  const warnings: string[] = [];
  const keep = (...parts: unknown[]) => void warnings.push(parts.filter((part) => typeof part === 'string').join(' '));
  const logger: Logger = { debug() {}, info() {}, warn: keep, error: keep, child: () => logger };
  return { logger, warnings };
}

/** Notes the tables whose rows reach the target by a copy. */
function watched(target: StateTarget, copied: Set<string>): StateTarget {
  return {
    ...target,
    async open(context) {
      const writer = await target.open(context);
      const [write, append] = [writer.write.bind(writer), writer.append?.bind(writer)];
      const noted = <Load extends Write | Append>(load: Load) => {
        for (const { op, origin, table } of load.changes)
          if (op === 'insert' && origin.snapshot) copied.add(table.name);
        return load;
      };
      writer.write = (load) => write(noted(load));
      writer.append = append && ((load) => append(noted(load)));
      return writer;
    },
  };
}

export interface RunOptions extends MirrorOptions {
  readonly live?: boolean;
  readonly state?: string;
  readonly captured?: string[];
}

/** Starts a pipeline with a mirror in each place. The targets are named after their dialects. */
export async function startMirrors(source: string, into: Place[], { live, state, captured, ...options }: RunOptions) {
  const { logger, warnings } = keptLogger();
  const copied = Object.fromEntries(into.map(({ dialect }) => [dialect, new Set<string>()]));
  const targets = Object.fromEntries(
    into.map(({ dialect, url }) => [dialect, watched(mirror(url, options), copied[dialect])]),
  );
  const running = await start(
    { pipelines: { shop: { source: binlog(source, { tables: captured }), targets } } },
    { once: !live, state: state ?? ':memory:', logger },
  );
  return {
    running,
    warnings,
    copied: ({ dialect }: Place) => [...copied[dialect]].sort(),
    status: ({ dialect }: Place) => running.status().pipelines.shop.targets[dialect],
  };
}

export async function runMirrors(source: string, into: Place[], options: RunOptions = {}) {
  const run = await startMirrors(source, into, options);
  await run.running.done;
  return run;
}
