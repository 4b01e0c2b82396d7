import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import fc from 'fast-check';
import { publish, rocketmq } from 'rowcast';
import { expect, onTestFinished, test } from 'vitest';
import { parseRocketmqUrl } from '../../src/clients/rocketmq/address.js';
import { rocketmqBroker } from '../../src/clients/rocketmq/broker.js';
import { type Placement, Placements } from '../../src/clients/rocketmq/placement.js';
import { loadDriver } from '../../src/clients/rocketmq/proxy/driver.js';
import type { Feed, GroupCalls } from '../../src/clients/rocketmq/proxy/group-calls.js';
import { ProxyMember } from '../../src/clients/rocketmq/proxy/member.js';
import { readMessage } from '../../src/clients/rocketmq/proxy/received.js';
import { shareOf } from '../../src/clients/rocketmq/remoting/shared-session.js';
import { quiet } from '../engine/memory.js';
import { keptLogger } from '../mirror/support.js';
import { topicMemory } from './support.js';

test('a URL gives hosts, topics and a log-in, and options win over it', () => {
  const url = 'rocketmq://key:se%2Fcret@a:1;b,[::1]:3/x,y?namespace=n&channel=CLOUD&ssl=true';
  expect(parseRocketmqUrl(url)).toMatchObject({
    ...{ description: 'rocketmq://a:1;b,[::1]:3', servers: ['a:1', 'b:9876', '[::1]:3'], topics: ['x', 'y'] },
    ...{ accessKey: 'key', secretKey: 'se/cret', namespace: 'n', accessChannel: 'cloud', tls: true, proxy: false },
  });
  expect(parseRocketmqUrl(url, { secretKey: 's', proxy: true })).toMatchObject({
    secretKey: 's',
    servers: ['a:1', 'b:8081', '[::1]:3'],
  });
  expect(parseRocketmqUrl('rocketmq://MQ_INST_17_Bx.example.test:80/x').namespace).toBe('MQ_INST_17_Bx');
});

test.each([
  [() => rocketmq('rocketmq://key:s3cret@host'), 'names no topic'],
  [() => rocketmq('rocketmq:///x'), 'not a valid URL'],
  [() => rocketmq('rocketmq://key:s3cret/x@host/x'), 'not valid'],
  [() => rocketmq('rocketmq://key@host/x'), 'both an access key and a secret key'],
  [() => rocketmq('rocketmq://key:s3cret@host/x?prxy=true'), 'no parameter "prxy"'],
  [() => rocketmq('rocketmq://host/x?proxy=1'), 'proxy=1'],
  [() => rocketmq('rocketmq://host/x', { tag: 't' } as never), 'no option "tag"'],
  [() => publish('rocketmq://host/x', { tag: 'a||b' }), "can't be a tag"],
  [() => publish('rocketmq://host/x', { acks: 1 }), 'no option "acks"'],
])('a wrong call is refused, with no secret shown (%#)', (call, cause) => {
  expect(call).toThrow(cause);
  expect(call).not.toThrow('s3cret');
});

test('names that RocketMQ cannot have, and a proxy without a group, are refused before anything connects', async () => {
  const broker = rocketmqBroker('rocketmq://127.0.0.1?proxy=true');
  await expect(broker.group('g', ['shop.orders'], quiet)).rejects.toThrow('a topic named "shop.orders"');
  await expect(broker.group('a b', ['t'], quiet)).rejects.toThrow('a group named "a b"');
  await expect(broker.group(null, ['t'], quiet)).rejects.toThrow('only to a group');
});

test('a server of another protocol is named as such', async () => {
  const server = createServer((socket) => socket.on('error', () => {}).end('HTTP/1.1 400 Bad Request\r\n\r\n'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const producer = await rocketmqBroker(`rocketmq://127.0.0.1:${(server.address() as AddressInfo).port}`).producer(
    quiet,
    topicMemory(),
  );
  await expect(producer.topic('t')).rejects.toThrow('does not answer as a name server');
  await producer.close();
});

test('keys keep their brokers, whichever are up, until the user names others', async () => {
  const [a, b, c] = (['a', 'b', 'c'] as const).map((name) => [name, 2] as const);
  const memory = topicMemory();
  const { logger, warnings } = keptLogger();
  const start = (listed: Placement, brokers?: string[], isFixed = false) =>
    new Placements(brokers, memory, logger).settle('t', listed, isFixed);
  expect(await start([])).toEqual([]);
  await expect(start([a], ['a', 'b'])).rejects.toMatchObject({
    kind: 'unreachable',
    message: expect.stringMatching(/no queue to write to on b/),
  });
  for (const listed of [[a, b], [a], [b], []]) expect(await start(listed)).toEqual([a, b]);
  expect(warnings).toEqual([]);
  for (const listed of [
    [a, b, c],
    [a, c],
  ])
    expect(await start(listed)).toEqual([a, b]);
  expect(warnings[0]).toContain('now also on c');
  expect(await start([['a', 4], b])).toEqual([['a', 4], b]);
  expect(await start([a, b, c], ['c', 'a'])).toEqual([a, c]);
  expect(await start([a], ['c', 'a'])).toEqual([a, c]);
  expect(await start([b], undefined, true)).toEqual([b]);
});

test("without the proxy's client, the install command is given", () => {
  expect(() => loadDriver('file:///no-project/app.js')).toThrow(
    expect.objectContaining({ kind: 'config', remedy: expect.stringContaining('npm install rocketmq-client-nodejs') }),
  );
});

test.each([
  ['MD5', '900150983CD24FB0D6963F7D28E17F72'],
  ['SHA1', 'A9993E364706816ABA3E25717850C26C9CD0D89D'],
  ['CRC32', '352441C2'],
  ['CRC32', '891568578'],
] as const)("a proxy's message that fails its %s digest is marked as damaged", (type, checksum) => {
  const { protocol } = loadDriver();
  const digest = new protocol.Digest().setType(protocol.DigestType[type]).setChecksum(checksum);
  const message = new protocol.Message().setSystemProperties(new protocol.SystemProperties().setBodyDigest(digest));
  const damageOf = (body: string) => readMessage(message.setBody(Buffer.from(body)), protocol).damage;
  expect([damageOf('abc'), damageOf('abd')]).toEqual([undefined, 'Its checksum is wrong']);
});

test('members share queues out whole and evenly, in whatever order a broker lists them', () => {
  const members = fc.uniqueArray(fc.string(), { minLength: 1, maxLength: 12 });
  const property = fc.property(fc.nat(40), members, (length, names) => {
    const queues = Array.from({ length }, (_, at) => at);
    const shares = names.toSorted().map((name) => shareOf(queues, names, name));
    expect(shares.flat()).toEqual(queues);
    const sizes = shares.map((share) => share.length);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThan(2);
  });
  fc.assert(property, { seed: 4 });
});

test.each([
  ['goes on from where the group stood', '7 1700000000000 30000 999 0 broker-a 1 OFFSET 4096', [7, 8]],
  ['stops when the broker has jumped', '3 1700000000000 30000 999 0 broker-a 1 OFFSET 4096', 't/broker-a/1:3, and'],
  ["makes nothing of another maker's receipts", '3 b3BhcXVl', [7, 8]],
])('a member behind a proxy %s', async (_, handle, expected) => {
  const driver = loadDriver();
  const { Message, SystemProperties } = driver.protocol;
  const messages = [7, 8].map((offset) =>
    new Message().setSystemProperties(
      new SystemProperties()
        .setQueueId(1)
        .setQueueOffset(offset)
        .setReceiptHandle(handle.replace('OFFSET', `${offset}`)),
    ),
  );
  const calls = { driver, receive: async () => messages.splice(0), handBack: async () => {} };
  const member = new ProxyMember(calls as unknown as GroupCalls, [{ topic: 't', brokerName: 'broker-a' } as Feed]);
  const fetched = member.fetch().finally(() => member.leave());
  if (typeof expected === 'string') await expect(fetched).rejects.toThrow(expected);
  else expect((await fetched)[0].messages.map(({ offset }) => offset)).toEqual(expected);
});
