import { createSocket } from 'node:dgram';
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { CompressionTypes, Kafka, logLevel, Partitioners } from 'kafkajs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { formatIp } from '../../src/model/address.ts';
import {
  buildIpfix,
  buildSet,
  buildTemplateSet,
  concat,
  encodeIp,
  encodeU8,
  encodeU16,
  encodeUint,
} from '../ingest/wire.ts';
import { freePorts } from '../support/daemon.ts';
import { ATTACKER, GATEWAY, office } from '../support/gate.ts';
import { KAFKA_NEEDS, startKafka } from '../support/kafka.ts';
import { needs } from '../support/needs.ts';
import { waitUntil, waitUntilPasses } from '../support/wait.ts';
import {
  buildAttackFlows,
  FILE_SOURCE,
  formatPmacctRecord,
  getReasonMessage,
  Installation,
} from './installation.ts';

const SPOOFED_SOURCE_COUNT = Number(process.env.SENSORGATE_FORGED ?? 1_000_000);
const MEMORY_LIMIT_BYTES = 512 * 2 ** 20;
const MIB = 2 ** 20;
const WEB = formatIp(office.hosts.web);

/** A command that runs another under the cap, in a cgroup below this process's own. Null where none can be made. */
function createCgroupWrapper() {
  const groups = existsSync('/proc/self/cgroup') ? readFileSync('/proc/self/cgroup', 'utf8') : '';
  const [, v1] = /^\d+:memory:(.*)$/m.exec(groups) ?? [];
  const [, v2 = ''] = /^0::(.*)$/m.exec(groups) ?? [];
  const group = joinPath('/sys/fs/cgroup', v1 ? `memory${v1}` : v2, `sensorgate-${process.pid}`);
  try {
    mkdirSync(group);
    onTestFinished(() => waitUntilPasses(() => rmdirSync(group)));
    writeFileSync(joinPath(group, v1 ? 'memory.limit_in_bytes' : 'memory.max'), String(MEMORY_LIMIT_BYTES), {
      flag: 'r+',
    });
    return ['sh', '-c', 'echo $$ > "$0/cgroup.procs" && exec "$@"', group];
  } catch {
    return null;
  }
}

async function startWithMemoryLimit(config = {}) {
  const cgroup = createCgroupWrapper();
  // With no cap to see, Node and the gate are told what they would have chosen.
  const installation = new Installation({ config: { ...config, ...(!cgroup && { memoryMegabytes: 85 }) } });
  await installation.start(cgroup ?? ['env', 'NODE_OPTIONS=--max-old-space-size=256']);
  await installation.waitUntilReady();

  /** The pages of Node's own program are left out, since the kernel can drop those. */
  function expectWithinMemoryLimit(figures = {}) {
    const status = readFileSync(`/proc/${installation.daemon.pid}/status`, 'utf8');
    const [peak, program] = ['VmHWM', 'RssFile'].map((name) => status.match(`${name}:\\s*(\\d+)`)[1] / 1024);
    if (process.env.SENSORGATE_FORGED) console.info({ cgroup: Boolean(cgroup), peak, program, ...figures });
    expect(peak - program).toBeLessThan(MEMORY_LIMIT_BYTES / MIB);
  }
  return { installation, expectWithinMemoryLimit };
}

async function startListening() {
  const [port] = await freePorts(1);
  const udp = { type: 'udp', listen: `127.0.0.1:${port}`, exporters: ['127.0.0.1'] };
  const socket = createSocket('udp4');
  onTestFinished(() => void socket.close());
  const send = (datagram) => promisify(socket.send.bind(socket))(datagram, port, '127.0.0.1');
  const emptyQueue = new RegExp(`0100007F:${port.toString(16).padStart(4, '0')} \\S+ \\S+ \\S+:0{8} `, 'i');
  /** Without it the kernel drops whatever is sent while the source's thread waits for a core. */
  const waitUntilReceived = () =>
    vi.waitUntil(() => emptyQueue.test(readFileSync('/proc/net/udp', 'latin1')), {
      timeout: 90_000,
      interval: 2,
    });
  return { ...(await startWithMemoryLimit({ sources: [FILE_SOURCE, udp] })), send, waitUntilReceived };
}

/** The gateway really does guess passwords, so only what is known of its clients protects it. */
async function expectGatewayHeld(installation) {
  installation.appendFlows(buildAttackFlows(GATEWAY));
  const status = await installation.propose(GATEWAY, { alert: { kind: 'brute-force', victim: WEB } });
  expect(status).toMatchObject({
    state: 'held',
    reasons: expect.arrayContaining([expect.objectContaining({ code: 'shared' })]),
  });
}

const countTooLarge = (installation) => installation.getMetric('flows_dropped_total{cause="too-large"}');

/** IPFIX datagrams of lone SYNs, each from an address that was never used before. */
function createSpoofedDatagramGenerator(family) {
  const [source, victims] =
    family === 4
      ? [encodeIp('16.0.0.0'), [WEB, GATEWAY]]
      : [encodeIp('2001:db8::'), [formatIp(office.hosts.bastion6)]];
  const fields = (victim) => [
    [family === 4 ? 8 : 27, source],
    [family === 4 ? 12 : 28, encodeIp(victim)],
    [7, encodeU16(40_000)],
    [11, encodeU16(443)],
    [4, encodeU8(6)],
    [6, encodeU8(2)],
    [2, encodeU8(1)],
    [1, encodeU8(60)],
    [153, encodeUint(8, Date.now())],
  ];
  let spoofedCount = 0;
  let turn = 0;
  return () => {
    const record = fields(victims[turn++ % victims.length]);
    const recordBytes = concat(record.map(([, value]) => value));
    const records = Buffer.alloc(1000 * recordBytes.length, recordBytes);
    for (let at = source.length - 4; at < records.length; at += recordBytes.length)
      records.writeUInt32BE(2 ** 28 + spoofedCount++, at);
    return buildIpfix([buildTemplateSet(2, 256, record), buildSet(256, records)]);
  };
}

describe.runIf(process.platform === 'linux')('within 512 MB, with default settings', () => {
  it.for([4, 6])(
    `${SPOOFED_SOURCE_COUNT} spoofed IPv%i sources leave the gate answering, and the gateway held`,
    { timeout: 120_000 + SPOOFED_SOURCE_COUNT / 10 },
    async (family, { signal }) => {
      const { installation, expectWithinMemoryLimit, send, waitUntilReceived } = await startListening();
      installation.appendFlows(buildAttackFlows(ATTACKER));
      await waitUntilPasses(async () =>
        expect((await installation.call(`/v1/addresses/${ATTACKER}`)).evidence.peers).toHaveLength(1),
      );

      const next = createSpoofedDatagramGenerator(family);
      const before = await installation.getMetric('flows_total');
      const startedAt = performance.now();
      let maxLatencyMs = 0;
      // What the gate drops while it makes room is sent again, as new addresses, until the test's timeout.
      for (let sent = 0; (await installation.getMetric('flows_total')) - before < SPOOFED_SOURCE_COUNT;) {
        signal.throwIfAborted();
        for (const until = sent + 500_000; sent < until; sent += 5000) {
          for (let i = 0; i < 5; i++) await send(next());
          const requestedAt = performance.now();
          expect(
            await installation.call('/healthz').catch(() => installation.daemon.output().slice(-3000)),
          ).toEqual({
            alive: true,
          });
          maxLatencyMs = Math.max(maxLatencyMs, performance.now() - requestedAt);
          await waitUntilReceived();
        }
        await expectGatewayHeld(installation);
      }

      // The attack from before the flood is still known, or its loss is named. It is never "not seen".
      const earlier = await installation.propose(ATTACKER);
      expect(earlier.findings.length > 0 || getReasonMessage(earlier, 'sensor-blind')).toBeTruthy();
      // After dropping a datagram the gate is unready for a minute, which only the full run waits out.
      if (process.env.SENSORGATE_FORGED || (await installation.call('/readyz')).ready) {
        await installation.waitUntilReady();
        await expectGatewayHeld(installation);
        await installation.block('203.0.113.8');
      }
      const seconds = (performance.now() - startedAt) / 1000;
      expectWithinMemoryLimit({ family, slowest: maxLatencyMs, seconds });
    },
  );

  it('each oversized input is refused, and the gate goes on', { timeout: 180_000 }, async () => {
    const { installation, expectWithinMemoryLimit, send, waitUntilReceived } = await startListening();
    const proposal = (fields) => ({ action: 'block', target: ATTACKER, ...fields });
    const statuses = await Promise.all(
      [
        ['/v1/proposals', proposal({ alert: { text: 'x'.repeat(16_385) } })],
        ['/v1/proposals', proposal({ target: '1'.repeat(1025) })],
        ['/v1/proposals', `${'['.repeat(60_000)}${']'.repeat(60_000)}`],
        ['/v1/proposals?wait=11m', proposal()],
        ['/v1/proposals?limit=501'],
        ['/v1/holds/decisions', { decision: 'deny', holdIds: Array(10_001).fill(1) }, 'reviewer'],
        ['/v1/proposals', proposal({ padding: 'x'.repeat(128 * 1024) })],
        [`/v1/proposals?id=${'x'.repeat(20_000)}`],
      ].map(async (request) => (await installation.request(...request)).status),
    );
    expect(statuses).toEqual([400, 400, 400, 400, 400, 400, 413, 431]);
    // The gate may hang up before the client has sent all of it.
    const huge = Array.from({ length: 4 }, () => installation.request('/v1/proposals', 'x'.repeat(64 * MIB)));
    for (const { value } of await Promise.allSettled(huge)) expect(value?.status ?? 413).toBe(413);

    const records = {
      'a record larger than the cap': ['{"a":"', ...Array(40).fill('x'.repeat(16 * MIB)), '"}'],
      'deep nesting': ['{"a":', '['.repeat(4 * MIB), ']'.repeat(4 * MIB), '}'],
      'as many objects as fit in a record': ['{"a":[', '{},'.repeat(5_000_000), '{}]}'],
      'the same inside a string': ['{"message":"{\\"a\\":[', '{},'.repeat(5_000_000), '{}]}"}'],
      "an exporter's name": [
        formatPmacctRecord({ ...buildAttackFlows(ATTACKER)[0], exporter: 'x'.repeat(MIB) }),
      ],
    };
    for (const [i, [description, parts]] of Object.entries(records).entries()) {
      const before = await countTooLarge(installation);
      for (const part of [...parts, '\n']) appendFileSync(installation.getPath('flows.jsonl'), part);
      await installation
        .block(`203.0.113.${10 + i}`)
        .catch((error) =>
          expect.fail(`${description}: ${error} ${installation.daemon.output().slice(-2000)}`),
        );
      await waitUntilPasses(async () =>
        expect(await countTooLarge(installation), description).toBeGreaterThan(before),
      );
      await expectGatewayHeld(installation);
    }

    // More templates than the limits allow, and 36 MB of data whose template never comes.
    const widest = buildTemplateSet(2, 256, Array(512).fill([1, encodeU8(0)])).subarray(6);
    for (let n = 0; n < 600; n++) {
      const templates = Array.from({ length: 16 }, (_, i) => [encodeU16(256 + 16 * n + i), widest]);
      await send(buildIpfix([buildSet(2, templates)], n % 300));
      await send(buildIpfix([buildSet(60_000, Buffer.alloc(60_000))]));
      await waitUntilReceived();
    }
    for (const cause of ['too-many-templates', 'no-template'])
      await waitUntil(() => installation.getMetric(`flows_dropped_total{cause="${cause}"}`)).toBeGreaterThan(
        0,
      );
    await expectGatewayHeld(installation);
    await installation.block('203.0.113.20');
    expectWithinMemoryLimit();
  });

  needs(...KAFKA_NEEDS)('from Kafka', () => {
    it('what expands too far is dropped, and the gate goes on', { timeout: 180_000 }, async () => {
      const broker = await startKafka({ heap: 512 });
      onTestFinished(() => broker.stop());
      const client = new Kafka({
        brokers: broker.brokers,
        logLevel: logLevel.NOTHING,
        retry: { retries: 12 },
      });
      const producer = client.producer({ createPartitioner: Partitioners.DefaultPartitioner });
      await producer.connect();
      const topic = 'flow-messages';
      const overMemoryLimit = Buffer.concat(Array(40).fill(gzipSync(Buffer.alloc(16 * MIB))));
      const withinTheLimit = gzipSync(`{"a":"€${'x'.repeat(31 * MIB)}"}`);
      await producer.send({ topic, messages: [{ value: overMemoryLimit }] });
      await producer.send({ topic, messages: Array(3).fill({ value: withinTheLimit }) });
      await producer.send({
        topic,
        compression: CompressionTypes.GZIP,
        messages: [{ value: Buffer.alloc(65 * MIB) }],
      });
      await producer.disconnect();

      const { installation, expectWithinMemoryLimit } = await startWithMemoryLimit({
        sources: [FILE_SOURCE, { type: 'kafka', brokers: broker.brokers }],
      });
      expect(await countTooLarge(installation)).toBe(5);
      await expectGatewayHeld(installation);
      await installation.block(ATTACKER);
      expectWithinMemoryLimit();
    });
  });
});
