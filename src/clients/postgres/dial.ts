import type { Socket } from 'node:net';
import type { Client } from 'pg';
import { messageOf, RowcastError } from '../../core/errors.js';
import type { Line } from '../server-sessions.js';
import { redactUrl } from '../url.js';

/** json, date, timestamp, timestamptz, interval and jsonb, which the driver would parse with a loss. */
const TYPES_KEPT_AS_TEXT = [114, 1082, 1114, 1184, 1186, 3802];

export interface PostgresLine extends Line {
  readonly client: Client;
}

/** Prisma and JDBC name a schema so. The driver would pass over it, and use another schema's tables. */
function refuseSchemaParameter(url: string): void {
  const [, name, schema] = /[?&](schema|current_?schema|search_?path)=([^&]*)/i.exec(url) ?? [];
  if (name === undefined || schema === 'public') return;
  const remedy = `Write options=-csearch_path%3D${schema} in its place.`;
  throw new RowcastError('config', `${redactUrl(url)}: PostgreSQL has no parameter "${name}".`, remedy);
}

export async function dialPostgres(url: string): Promise<PostgresLine> {
  refuseSchemaParameter(url);
  const { default: pg } = await import('pg');
  let client: Client;
  try {
    client = new pg.Client({ connectionString: url, keepAlive: true, connectionTimeoutMillis: 10_000 });
  } catch (error) {
    throw new RowcastError('config', `${redactUrl(url)}: ${messageOf(error)}.`, "Correct the URL's parameters.");
  }
  for (const type of TYPES_KEPT_AS_TEXT) client.setTypeParser(type, (text: string) => text);
  // An idle connection that the server closes must not end the process. Its next query fails instead.
  client.on('error', () => {});
  const close = (): void => {
    // With a query under way this destroys the socket. Otherwise it would wait for the server to close its half.
    client.end().catch(() => {});
    (client.connection.stream as Socket).destroySoon();
  };
  await client.connect().catch((error: unknown) => {
    close();
    throw error;
  });
  return {
    client,
    close,
    socket: client.connection.stream as Socket,
    id: (client as unknown as { processID: number }).processID,
    rows: async (text) => (await client.query({ text, rowMode: 'array' })).rows ?? [],
  };
}
