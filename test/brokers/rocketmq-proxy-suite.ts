import { setTimeout as sleep } from 'node:timers/promises';
import { deflateSync } from 'node:zlib';
import { publish, type RocketmqOptions } from 'rowcast';
import { expect, onTestFinished, test, vi } from 'vitest';
import { REQUEST } from '../../src/clients/rocketmq/remoting/frames.js';
import { MemoryDatabase, tableOf } from '../engine/memory.js';
import { range } from '../support/lists.js';
import { freePort, until } from '../support/processes.js';
import { ROCKETMQ_USER, RocketmqServer } from '../support/rocketmq-server.js';
import { newProject } from '../support/scratch.js';
import { canalAt, parkedBytes, readOnce, rockets, sendUntilReplaced, topicOn, write } from './rocketmq-support.js';
import { canal, collector, inserts, launch, rowOf, runOnce } from './support.js';

const DELETE_EXPIRED = 329;
const items = tableOf('items');
export const FIFO = { consumeMessageOrderly: true, retryMaxTimes: 1_000_000_000 };

/** A topic, and a group of the same name. */
async function prepare(queues: number, type: 'NORMAL' | 'FIFO' = 'NORMAL', group: Record<string, unknown> = FIFO) {
  const topic = await topicOn(rockets[5], queues, type);
  await rockets[5].createGroup(topic, group);
  return topic;
}

const source = (topic: string, options: RocketmqOptions = {}) =>
  canalAt(rockets[5].proxyUrl(topic), { group: topic, from: undefined, ...options });

export function proxySuite() {
  test('what is published comes back with each key in order, and only once', async () => {
    // A closed port of our own: had gRPC gone through it, nothing would arrive.
    vi.stubEnv('grpc_proxy', `http://127.0.0.1:${await freePort()}`);
    for (const name of ['no_grpc_proxy', 'no_proxy']) vi.stubEnv(name, '');
    onTestFinished(() => void vi.unstubAllEnvs());
    const topic = await prepare(4, 'FIFO');
    const { target, changes } = collector();
    const options = { state: newProject().path('state.db'), pipeline: topic };
    await runOnce(source(topic, { format: 'debezium' }), target, options);
    const database = new MemoryDatabase([items]);
    const run = await launch(
      database.source(),
      publish(rockets[5].proxyUrl(topic), { format: 'debezium', tag: 'cdc' }),
    );
    for (const n of range(5)) for (const id of range(30)) database.write(items, n ? { id, n: n - 1 } : null, { id, n });
    await until(() => run.target().delivered === 150);
    for (const _ of range(2)) await runOnce(source(topic, { format: 'debezium' }), target, options);
    const storyOf = (key: number) => changes.map(rowOf).flatMap(({ id, n }) => (id === key ? [n] : []));
    expect(range(30).map(storyOf)).toEqual(range(30).map(() => range(5)));
    expect(new Set(changes.map(({ origin }) => origin.partition)).size).toBeGreaterThan(1);
    expect(new Set((await rockets[5].read(topic)).map(({ properties }) => properties.TAGS))).toEqual(new Set(['cdc']));
  });

  test('a process that has lost its lease sends no further request', async () => {
    const topic = await prepare(1, 'FIFO');
    await expect(sendUntilReplaced(rockets[5].proxyUrl(), topic)).rejects.toThrow('Replaced');
    await until(async () => (await rockets[5].read(topic)).length === 1);
  });

  test('junk is parked, a failing change is not, and a message that unpacks to more than a broker would take is read', async () => {
    const topic = await prepare(1);
    const state = newProject().path('state.db');
    let failures = 0;
    const each = () => {
      if (++failures < 4) throw new Error('boom');
    };
    const { target, ids } = collector(each, { delivery: { attempts: 1, retryDelayMs: 5 } });
    await launch(source(topic), target, { state });
    const junk = Buffer.of(0xff, 0, 0x7b);
    const large = canal('INSERT', [{ id: 1, text: 'x'.repeat(6_000_000) }], { types: { text: 'longtext' } });
    await rockets[5].write(topic, [{ value: deflateSync(large), flags: 1 }, { value: junk }, { value: inserts(2)[0] }]);
    await until(async () => ids().length === 2 && (await parkedBytes(state)).length === 1);
    expect([ids().sort(), await parkedBytes(state)]).toEqual([[1, 2], [junk]]);
  });

  test('a queue is kept from other members during a long call, and passed on by one that stops', async () => {
    const topic = await prepare(1);
    const seen: unknown[] = [];
    let hasCompany = false;
    // Long enough for the message's invisibility to be renewed.
    const longCall = () => Promise.all([sleep(6000), until(() => hasCompany)]);
    const join = () =>
      launch(source(topic), collector((change) => seen.push(rowOf(change).id) === 1 && longCall()).target);
    const first = await join();
    await write(rockets[5], topic, inserts(1));
    await until(() => seen.length === 1);
    await write(rockets[5], topic, inserts(2));
    await join();
    expect(seen).toEqual([1]);
    hasCompany = true;
    await until(() => seen.length === 2);
    await first.stop();
    await write(rockets[5], topic, inserts(3));
    await until(() => seen.length === 3);
    expect(seen).toEqual([1, 2, 3]);
  });

  test.each([
    ['is not FIFO', { ...FIFO, consumeMessageOrderly: false }, 'is not a FIFO group'],
    ['gives messages up', { consumeMessageOrderly: true }, 'after 17 deliveries'],
  ])('a group that %s is refused with the command that mends it', async (_, settings, cause) => {
    const topic = await prepare(1, 'NORMAL', settings);
    await expect(runOnce(source(topic), collector().target)).rejects.toMatchObject({
      kind: 'config',
      message: expect.stringContaining(cause),
      remedy: expect.stringContaining(`-g ${topic} -o true`),
    });
  });

  test('a start at the earliest message is refused', async () => {
    const topic = await prepare(1);
    await expect(readOnce(rockets[5].proxyUrl(topic), { group: topic })).rejects.toThrow("can't start a group");
  });

  test('a topic that is not FIFO is not published to', async () => {
    const [topic, database] = [await prepare(2), new MemoryDatabase([items])];
    const { done } = await launch(database.source(), publish(rockets[5].proxyUrl(topic)));
    database.write(items, null, { id: 1, n: 0 });
    await expect(done).rejects.toThrow('is not a FIFO topic');
  });

  test('a wrong secret key is refused at once', async () => {
    const wrong = source(await prepare(1), { ...ROCKETMQ_USER, secretKey: 'wrong-key' });
    await expect(runOnce(wrong, collector().target)).rejects.toMatchObject({
      kind: 'config',
      remedy: expect.stringContaining('access key'),
    });
  });
}

/** A broker first deletes messages a minute after its start. */
export async function noticesRetention() {
  const properties = { mappedFileSizeCommitLog: 1024 * 1024, fileReservedTime: 0, cleanResourceInterval: 500 };
  const server = await RocketmqServer.start({ proxy: true, properties });
  onTestFinished(() => server.stop());
  const topic = await topicOn(server);
  await server.createGroup(topic, FIFO);
  const { target, ids } = collector();
  const options = { state: newProject().path('state.db'), pipeline: topic };
  const run = () => runOnce(canalAt(server.proxyUrl(topic), { group: topic, from: undefined }), target, options);
  await run();
  await write(server, topic, inserts(1, 2));
  await write(server, await topicOn(server), Array(6).fill('x'.repeat(400_000)));
  await write(server, topic, inserts(3));
  await sleep(60_000);
  await until(async () => {
    await server.ask(DELETE_EXPIRED, {});
    return (await server.ask(REQUEST.earliestOffset, { topic, queueId: 0 })).fields.offset === '2';
  });
  for (const _ of range(2)) await expect(run()).rejects.toThrow('/0:0, and the broker no longer has that');
  await server.ask(REQUEST.updateOffset, { consumerGroup: topic, topic, queueId: 0, commitOffset: 2 });
  await until(() => run().then(() => ids().length > 0));
  expect(ids()).toEqual([3]);
}
