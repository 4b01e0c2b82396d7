import type { ResultSetHeader } from 'mysql2/promise';
import type { MysqlConnection } from './connect.js';

const HEADER_BYTES = 4;
const COM_QUERY = 0x03;

// Not public in mysql2, which is why its version is pinned.
interface Query {
  start(): unknown;
  readonly resultsetHeader: unknown;
}

interface Driver {
  readonly constructor: {
    createQuery(sql: string, done: (error: Error | null, result: ResultSetHeader) => void): Query;
  };
  query(query: Query): void;
  writePacket(packet: { buffer: Buffer; length(): number; writeHeader(sequence: number): void }): void;
}

/**
 * Runs a statement that is UTF-8 already and gives no rows, on a connection without CLIENT_QUERY_ATTRIBUTES. The driver
 * takes only strings, which it searches and encodes while the server waits.
 */
export function queryBytes(connection: MysqlConnection, sql: Buffer): Promise<ResultSetHeader> {
  const driver = (connection as unknown as { connection: Driver }).connection;
  const buffer = Buffer.concat([Buffer.of(0, 0, 0, 0, COM_QUERY), sql]);
  const writeHeader = (sequence: number): void => {
    buffer.writeUIntLE(buffer.length - HEADER_BYTES, 0, 3);
    buffer[3] = sequence;
  };
  return new Promise((resolve, reject) => {
    const query = driver.constructor.createQuery('', (error, result) => (error ? reject(error) : resolve(result)));
    query.start = (): unknown => {
      driver.writePacket({ buffer, length: () => buffer.length, writeHeader });
      return query.resultsetHeader;
    };
    driver.query(query);
  });
}
