import { beforeAll, describe, onTestFinished, test } from 'vitest';
import { has } from '../support/installs.js';
import { hasJava } from '../support/java.js';
import { MysqlServer } from '../support/mysql-server.js';
import { RocketmqServer } from '../support/rocketmq-server.js';
import { survivesFailures } from './crowd.js';
import { nameServerSuite, twoBrokersSuite, version5Suite } from './rocketmq-name-server-suite.js';
import { FIFO, noticesRetention, proxySuite } from './rocketmq-proxy-suite.js';
import { rockets, topicOn } from './rocketmq-support.js';

describe.skipIf(!hasJava())('RocketMQ 4', () => {
  beforeAll(async () => {
    // Version 5 writes its headers as JSON, so this one gets the other encoding.
    const flags = ['-Drocketmq.serialize.type=ROCKETMQ'];
    rockets[4] = await RocketmqServer.start({ version: 4, secure: true, flags });
    return () => rockets[4].stop();
  });

  nameServerSuite(4);
  twoBrokersSuite();
});

describe.skipIf(!hasJava())('RocketMQ 5', () => {
  beforeAll(async () => {
    rockets[5] = await RocketmqServer.start({ secure: true, proxy: true });
    return () => rockets[5].stop();
  });

  describe('through the name server', () => {
    nameServerSuite(5);
    version5Suite();
  });
  describe('through a proxy', proxySuite);
  describe.skipIf(!process.env.ROWCAST_TEST_PROXY_FAILURES)('through a proxy, after retention', () => {
    test('the target stops at every start, until the group is moved', { timeout: 240_000 }, noticesRetention);
  });

  describe.skipIf(!has('mysql-8.4'))('behind MySQL', () => {
    test('three processes share a topic; one is killed and the broker restarted, and every key ends up right', async () => {
      const [server, mysql] = [rockets[5], await MysqlServer.start()];
      onTestFinished(() => mysql.stop());
      await survivesFailures({
        ...{ mysql, url: server.url(await topicOn(server, 6)), source: 'rocketmq' },
        halt: () => server.halt('SIGKILL'),
        boot: () => server.boot(),
      });
    });

    // It takes a minute or more, because a proxy is slow to serve again.
    describe.skipIf(!process.env.ROWCAST_TEST_PROXY_FAILURES)('through a proxy', () => {
      test('three processes survive the same failures', { timeout: 420_000 }, async () => {
        const [server, mysql] = [rockets[5], await MysqlServer.start()];
        onTestFinished(() => mysql.stop());
        const topic = await topicOn(server, 6, 'FIFO');
        const group = { calls: `${topic}-calls`, copy: `${topic}-copy` };
        for (const name of Object.values(group)) await server.createGroup(name, FIFO);
        await survivesFailures({
          ...{ mysql, url: server.proxyUrl(topic), source: 'rocketmq', options: { group }, paceMs: 1000 },
          halt: () => server.halt('SIGKILL'),
          boot: () => server.boot(),
        });
      });
    });
  });
});
