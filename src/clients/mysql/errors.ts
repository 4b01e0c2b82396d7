import { isRowcastError, messageOf, RowcastError, withFullStop } from '../../core/errors.js';
import type { MysqlAddress } from './address.js';

const PASSING_ERRNOS = new Set([
  1021, // disk full
  1040, // too many connections
  1053, // shutdown in progress
  1114, // table full
  1158,
  1159,
  1160,
  1161, // network read and write errors
  1203, // too many connections for this user
  1205, // lock wait time-out
  1213, // deadlock
  1226, // a limit of the account's own, as on its connections
  1290, // read-only, as during a switch-over
  1317, // query interrupted
  1927, // connection killed (MariaDB)
  4031, // closed for being idle
]);
const DENIED_ERRNOS = new Set([1044, 1142, 1143, 1227]);

export function mysqlErrno(error: unknown): number | undefined {
  return (error as { errno?: number } | null)?.errno;
}

/**
 * Says what a driver's error means for a pipeline. The driver's own error is not kept as the cause, because it holds
 * the statement with its values.
 */
export function classifyMysqlError(error: unknown, address: MysqlAddress): RowcastError {
  if (isRowcastError(error)) return error;
  const { code = '', errno = 0, fatal = false } = error as { code?: string; errno?: number; fatal?: boolean };
  const message = `${address.description}: ${withFullStop(messageOf(error))}`;
  if (errno === 1045 || errno === 1698)
    return new RowcastError('fatal', message, 'Check the user and password in the URL.');
  if (errno === 1049) return new RowcastError('fatal', message, 'Check the database in the URL, or create it.');
  if (DENIED_ERRNOS.has(errno)) return new RowcastError('fatal', message, 'Grant the user that privilege.');
  if (code === 'PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED') {
    return new RowcastError(
      'fatal',
      `${address.description} wants the password, and the connection has no TLS to protect it.`,
      'Turn TLS on, or add ?serverPublicKey=FILE to the URL, or on a network that you trust ?allowPublicKeyRetrieval=true.',
    );
  }
  if (code === 'HANDSHAKE_NO_SSL_SUPPORT' || (code === 'HANDSHAKE_SSL_ERROR' && /cert/i.test(message))) {
    return new RowcastError('fatal', message, "Check the server's TLS set-up, and ssl= and ssl-ca= in the URL.");
  }
  // The driver marks whatever ends the connection as fatal. For us that is the passing kind.
  if (PASSING_ERRNOS.has(errno) || (errno <= 0 && (fatal || /closed state/.test(message)))) {
    return new RowcastError('unreachable', message, 'Check that the server is up, and the host and port in the URL.');
  }
  return new RowcastError('fatal', message, "See the server's documentation of this error.");
}
