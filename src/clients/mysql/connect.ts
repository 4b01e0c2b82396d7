import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import type { Connection, ConnectionOptions, SslOptions } from 'mysql2/promise';
import { messageOf, RowcastError } from '../../core/errors.js';
import { type Line, ServerSessions } from '../server-sessions.js';
import { Watchdog } from '../watchdog.js';
import type { MysqlAddress } from './address.js';
import { classifyMysqlError } from './errors.js';
import { MYSQL_SESSIONS } from './session-queries.js';

/** `init_connect`, or a server that ignores what the log-in asks for, may have given the session another character set. */
const SESSION = "SET NAMES utf8mb4 COLLATE utf8mb4_general_ci, time_zone = '+00:00'";

export interface MysqlConnection extends Connection {
  /** Under TLS, the decrypted side. */
  readonly socket: Socket;
  readonly watchdog: Watchdog;
}

/** The driver closes only its own half, so on a stalled connection the socket would keep the process alive. */
export function hangUp(connection: Connection, socket: Socket): void {
  connection.destroy();
  socket.destroy();
}

function lineOf(connection: Connection): Line & { readonly connection: Connection } {
  // Not public in mysql2, which is why its version is pinned.
  const socket = (connection as unknown as { connection: { stream: Socket } }).connection.stream;
  // An idle connection that the server closes must not end the process. Its next query fails instead.
  connection.on('error', () => {});
  return {
    connection,
    socket,
    id: connection.threadId,
    rows: async (sql) => (await connection.query({ sql, rowsAsArray: true }))[0] as unknown[][],
    close: () => hangUp(connection, socket),
  };
}

async function readPem(path: string | null): Promise<string | undefined> {
  if (path === null) return undefined;
  return readFile(path, 'utf8').catch((error: unknown) => {
    throw new RowcastError('config', `Can't read a file named in the URL: ${messageOf(error)}.`, 'Correct its path.');
  });
}

async function tlsOptions(address: MysqlAddress): Promise<SslOptions> {
  return {
    ca: await readPem(address.caFile),
    cert: await readPem(address.certFile),
    key: await readPem(address.keyFile),
    rejectUnauthorized: address.tls === 'verify-ca' || address.tls === 'verify-identity',
    verifyIdentity: address.tls === 'verify-identity',
  };
}

/**
 * Logs in as the mysql client does: over TLS when the server offers it. No digit or microsecond of a result is lost,
 * and the session is in UTF-8 and UTC. The URL's database is not selected unless `options` names it.
 */
export async function connectMysql(address: MysqlAddress, options: ConnectionOptions = {}): Promise<MysqlConnection> {
  const { createConnection } = await import('mysql2/promise');
  const settings: ConnectionOptions = {
    host: address.host,
    port: address.port,
    user: address.user,
    password: address.password,
    charset: 'UTF8MB4_GENERAL_CI',
    supportBigNumbers: true,
    bigNumberStrings: true,
    dateStrings: true,
    jsonStrings: true,
    // Otherwise the driver takes a stack trace for every statement.
    trace: false,
    enableKeepAlive: true,
    keepAliveInitialDelay: 10_000,
    serverPublicKey: await readPem(address.serverPublicKeyFile),
    allowPublicKeyRetrieval: address.allowPublicKeyRetrieval,
    ...options,
  };
  const ssl = address.tls === 'disabled' ? undefined : await tlsOptions(address);
  const dial = (): Promise<ReturnType<typeof lineOf>> =>
    createConnection({ ...settings, ssl })
      .catch((error: { code?: string }) => {
        if (address.tls === 'preferred' && error.code === 'HANDSHAKE_NO_SSL_SUPPORT') return createConnection(settings);
        throw error;
      })
      .then(lineOf);
  const sessions = new ServerSessions(address.description, MYSQL_SESSIONS, dial);
  let line: ReturnType<typeof lineOf> | undefined;
  try {
    line = await dial();
    const { connection, socket } = line;
    const session = await sessions.greet(line, SESSION);
    return Object.assign(connection, { socket, watchdog: new Watchdog(socket, sessions, session) });
  } catch (error) {
    line?.close();
    throw classifyMysqlError(error, address);
  }
}
