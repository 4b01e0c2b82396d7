import { createHash } from 'node:crypto';
import { crc32, unzipSync } from 'node:zlib';
import { messageOf } from '../../../core/errors.js';
import { toBuffer } from '../../../core/values.js';
import type { ReceivedMessage } from '../../broker.js';
import { LARGEST_UNPACKED_BYTES } from '../../unpack.js';
import type { Definitions, Driver } from './driver.js';

function isIntact(body: Buffer, digest: Definitions.Digest | undefined, { DigestType }: Driver['protocol']): boolean {
  const [type, checksum] = [digest?.getType(), digest?.getChecksum().toLowerCase()];
  if (type === DigestType.MD5) return createHash('md5').update(body).digest('hex') === checksum;
  if (type === DigestType.SHA1) return createHash('sha1').update(body).digest('hex') === checksum;
  // The official clients disagree on how a CRC is written.
  return type !== DigestType.CRC32 || [10, 16].some((base) => Number.parseInt(`${checksum}`, base) === crc32(body));
}

/**
 * The offset that the group had in a message's queue when the broker was asked. The protocol has no field for it, but
 * Apache's receipt handles begin with it. Null for a handle of another make.
 */
export function groupOffsetOf(message: Definitions.Message): number | null {
  const properties = message.getSystemProperties() as Definitions.SystemProperties;
  const [start, , , , , , queue, offset] = (properties.getReceiptHandle() ?? '').split(' ');
  const isApaches = queue === `${properties.getQueueId()}` && offset === `${properties.getQueueOffset()}`;
  return isApaches && /^\d+$/.test(start) ? Number(start) : null;
}

export function readMessage(message: Definitions.Message, protocol: Driver['protocol']): ReceivedMessage {
  const properties = message.getSystemProperties() as Definitions.SystemProperties;
  const keys = properties.getKeysList().join(' ');
  const read = {
    value: toBuffer(message.getBody_asU8()),
    key: keys === '' ? null : Buffer.from(keys),
    headers: Object.fromEntries(message.getUserPropertiesMap().toArray()),
    offset: properties.getQueueOffset() ?? 0,
    timeMs: properties.getStoreTimestamp()?.toDate().getTime() ?? Date.now(),
  };
  if (!isIntact(read.value, properties.getBodyDigest(), protocol)) return { ...read, damage: 'Its checksum is wrong' };
  if (properties.getBodyEncoding() !== protocol.Encoding.GZIP) return read;
  try {
    return { ...read, value: unzipSync(read.value, { maxOutputLength: LARGEST_UNPACKED_BYTES }) };
  } catch (error) {
    return { ...read, damage: `It can't be unpacked: ${messageOf(error)}` };
  }
}
