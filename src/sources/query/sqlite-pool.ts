import { existsSync, statSync } from 'node:fs';
import { SqliteClient, sqlitePath } from '../../clients/sqlite/client.js';

// A new connection parses the definitions of all tables, so the jobs of a file with thousands hand theirs on.

const KEPT_MS = 1000;

/** Those that nobody uses, by their file as it was when they were opened. */
const idle = new Map<string, Map<SqliteClient, NodeJS.Timeout>>();

/** A file that was replaced or written over is another. */
function editionOf(url: string): string {
  const path = sqlitePath(url);
  const found = existsSync(path) ? statSync(path, { bigint: true }) : null;
  return [url, found?.dev, found?.ino, found?.size, found?.ctimeNs].join();
}

function takeOut(edition: string, client: SqliteClient): SqliteClient {
  const clients = idle.get(edition);
  clearTimeout(clients?.get(client));
  clients?.delete(client);
  if (clients?.size === 0) idle.delete(edition);
  return client;
}

/** A connection that only reads. Give it back once, with no statement under way. */
export async function borrow(url: string): Promise<{ client: SqliteClient; giveBack(): void }> {
  const edition = editionOf(url);
  const [spare] = idle.get(edition)?.keys() ?? [];
  const client = spare ? takeOut(edition, spare) : await SqliteClient.connectExisting(url);
  // The read makes a kept connection notice a table that was altered.
  client.execute('PRAGMA query_only = ON; SELECT 1 FROM sqlite_master LIMIT 0');
  const giveBack = (): void => {
    const timer = setTimeout(() => takeOut(edition, client).destroy(), KEPT_MS).unref();
    idle.set(edition, (idle.get(edition) ?? new Map()).set(client, timer));
  };
  return { client, giveBack };
}
