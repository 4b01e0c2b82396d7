import { isRowcastError, messageOf, RowcastError, withFullStop } from '../../core/errors.js';

/** Lost connections, deadlocks, full disks, shutdowns, lock time-outs, and a read-only server in a switch-over. */
const PASSING_STATES = /^(08|40|53|57|58|55P03|25006|25P03)/;
/** Bad data, broken constraints, an index entry that is too large, and RAISE in a trigger. */
const REJECTING_STATES = /^(22|23|54000|P0001)/;
export const NO_SUCH_DATABASE_REMEDY = 'Check the database in the URL, or create it.';

/** The driver's own error is not kept as the cause, because its detail holds the row. */
export function classifyPostgresError(error: unknown, description: string): RowcastError {
  if (isRowcastError(error)) return error;
  const { code = '', severity, hint = '' } = error as { code?: string; severity?: string; hint?: string };
  const message = `${description}: ${withFullStop(messageOf(error))}`;
  const fromServer = severity !== undefined;
  if (fromServer ? code.startsWith('28') : /SASL|password/i.test(messageOf(error))) {
    return new RowcastError('fatal', message, 'Check the user and password in the URL.');
  }
  if (!fromServer && /certificate|does not support SSL/i.test(messageOf(error))) {
    return new RowcastError('fatal', message, "Check the server's TLS set-up, and sslmode= in the URL.");
  }
  // One write to many thousands of tables holds a lock on each.
  if (hint.includes('max_locks_per_transaction')) {
    return new RowcastError('unreachable', message, "Raise the server's max_locks_per_transaction.");
  }
  // 08P01 is a malformed call, such as one with too few parameters.
  if (!fromServer || (PASSING_STATES.test(code) && code !== '08P01')) {
    return new RowcastError('unreachable', message, 'Check that the server is up, and the host and port in the URL.');
  }
  if (REJECTING_STATES.test(code)) return new RowcastError('rejected', message, 'Mend the row or the table.');
  if (code === '3D000') return new RowcastError('fatal', message, NO_SUCH_DATABASE_REMEDY);
  if (code === '3F000') return new RowcastError('fatal', message, 'Create the schema, and grant the user USAGE on it.');
  if (code === '42501') return new RowcastError('fatal', message, 'Grant the user that privilege.');
  return new RowcastError('fatal', message, `See PostgreSQL's documentation of error ${code}.`);
}
