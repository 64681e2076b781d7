// Seeded records and queries over few addresses, so that keys collide in every way.
import { Random } from '../../src/evaluation/simulation/network/random.ts';
import { getMacKey } from '../../src/evidence/event-index.ts';
import { getAddressBits, parseIp, toPrefix } from '../../src/model/address.ts';
import { CONNECTION_STATES } from '../../src/model/baseline.ts';
import { EVENT_KINDS } from '../../src/model/event.ts';
import { newFlow } from '../../src/model/flow.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../src/util/time.ts';
import { TRAFFIC_PROFILES } from '../support/traffic.ts';

const ADDRESSES = [
  ...['10.0.0.1', '10.0.0.1', '10.0.0.1', '10.0.0.2', '10.0.0.2', '10.0.1.3', '10.0.1.200', '10.255.255.255'],
  ...['203.0.113.7', '203.0.113.8', '198.51.100.9', '255.255.255.255', '0.0.0.0', '0.1.2.3', '127.0.0.1'],
  ...['fd00::1', 'fd00::d800:dc00', 'fd00:0:0:1::1', '2001:db8::7', '2001:db8::ffff:8', '::1'],
].map(parseIp);
const EXPORTERS = ['edge', 'edge', 'core', 'branch', ''];
const PORTS = [22, 53, 123, 443, 443, 8080, 50_000, 65_535];
const NAMES = [
  'example',
  'a.example',
  'b.a.example',
  'x.y.c.b.a.example',
  'z.y.c.b.a.example',
  'ba.example',
  'b.test',
];
const MACS = ['02:00:00:00:00:01', '02:00:00:00:00:02'];

export class RandomRecords {
  #random;

  constructor(seed, now) {
    this.#random = new Random(seed);
    this.now = now;
  }

  /** An integer in `[0, bound)`. */
  below = (bound) => Math.floor(this.#random.next() * bound);
  pick = (items) => this.#random.pick(items);
  shuffle = (items) => this.#random.toShuffled(items);
  pickOrNull = (items) => (this.below(4) === 0 ? null : this.pick(items));
  pickSome = (items, maxCount) => Array.from({ length: this.below(maxCount + 1) }, () => this.pick(items));

  /** Often at the edge of an hour. */
  pickTime(maxAgeMs) {
    const time = this.now - this.below(maxAgeMs);
    return this.below(3) === 0 ? Math.min(this.now, floorTo(time, HOUR_MS) + this.below(3) - 1) : time;
  }

  /** A burst of connections between two addresses. Some lack a direction, are repeated, or are seen twice. */
  buildBurst() {
    const [client, server, port] = [this.pick(ADDRESSES), this.pick(ADDRESSES), this.pick(PORTS)];
    const latest = this.pickTime(this.pick([6 * HOUR_MS, 2.5 * DAY_MS]));
    return Array.from({ length: this.pick([1, 1, 3, 20]) }, () => {
      const shape = this.pick(Object.keys(TRAFFIC_PROFILES));
      const end = latest - this.below(this.pick([1, MINUTE_MS, HOUR_MS]));
      const start = end - this.pick([0, 100, 100, 100, SECOND_MS, MINUTE_MS, 3 * HOUR_MS, 30 * DAY_MS]);
      const clientPort = this.pick([123, 40_000 + this.below(5), 33_000 + this.below(9000)]);
      const exporters = [this.pick(EXPORTERS), ...(this.below(5) === 0 ? [this.pick(EXPORTERS)] : [])];
      const directions = TRAFFIC_PROFILES[shape].map(([flags, packets, bytes], isReply) => ({
        ...(isReply ? newFlow(server, client) : newFlow(client, server)),
        srcPort: isReply ? port : clientPort,
        dstPort: isReply ? clientPort : port,
        protocol: shape === 'datagram' ? 17 : 6,
        start: start + isReply * this.below(2),
        end: Math.min(this.now, end + 2 * isReply),
        inputInterface: this.pickOrNull([1, 1, 1, 2]),
        flags,
        packets,
        bytes: this.pick([bytes, bytes, bytes + this.below(1000), 2 ** 24 + 1, 2 ** 40 + 12_345, 0.5]),
      }));
      return exporters.flatMap((exporter) =>
        directions.filter(() => this.below(8) > 0).map((flow) => ({ ...flow, exporter })),
      );
    }).flat();
  }

  buildHttpRequest() {
    return {
      method: this.pickOrNull(['GET']),
      name: this.pickOrNull(NAMES),
      path: this.pickOrNull(['/', '/\ud800"\n\0ü']),
      status: this.pickOrNull([200, 404]),
      agent: this.pickOrNull(['browser']),
      referrer: this.pickOrNull(NAMES),
      forwardedFor: this.pickSome([null, ...ADDRESSES], 2),
      uriSignature: null,
      proxied: this.below(2) === 0,
    };
  }

  buildEvent() {
    const kind = this.pick(EVENT_KINDS);
    const details = {
      alert: () => ({
        signature: 'ET EXPLOIT',
        signatureId: `1:${this.below(3)}`,
        category: 'attack',
        metadata: this.pickSome(['a:b'], 2),
        sender: this.pickOrNull(['client']),
        matchedOn: 'transaction',
        name: this.pickOrNull(NAMES),
        http: this.pickOrNull([this.buildHttpRequest()]),
      }),
      dns: () => ({
        name: this.pick(NAMES),
        aliases: this.pickSome(NAMES, 1),
        answers: this.pickSome(ADDRESSES, 2),
      }),
      tls: () => ({
        name: this.pickOrNull(NAMES),
        selfSigned: this.pickOrNull([true]),
        certificate: this.pickOrNull(ADDRESSES),
      }),
      certificate: () => ({ selfSigned: true }),
      http: () => this.buildHttpRequest(),
      login: () => ({
        service: 'ssh',
        result: 'failure',
        failureCount: this.below(4),
        userHash: this.pickOrNull([7]),
      }),
      rpc: () => ({ operation: 'smb:write', share: this.pickOrNull(['ADMIN$']), extension: 'exe' }),
      lease: () => ({ mac: this.pick(MACS), durationMs: this.pickOrNull([HOUR_MS]) }),
    }[kind]();
    return {
      kind,
      sensor: this.pick(EXPORTERS),
      time: this.pickTime(this.pick([5 * HOUR_MS, 2.5 * DAY_MS])),
      protocol: this.pickOrNull([0, 6, 17]),
      client: this.pick(ADDRESSES),
      clientPort: this.pickOrNull([0, 65_535]),
      server: this.pickOrNull(ADDRESSES),
      port: this.pickOrNull(PORTS),
      ...details,
    };
  }

  buildRecords(burstCount, eventCount) {
    const flows = Array.from({ length: burstCount }, () => this.buildBurst()).flat();
    return [...flows, ...Array.from({ length: eventCount }, () => this.buildEvent())];
  }

  pickPrefix() {
    const address = this.pick(ADDRESSES);
    const lengths = getAddressBits(address) === 32 ? [32, 32, 32, 24, 8, 0] : [128, 128, 64, 8, 0];
    return toPrefix(address, this.pick(lengths));
  }

  /** One query of each kind, as `[method, query]`. Flows and events are asked for within the window. */
  buildQueries() {
    const sometimes = (build) => (this.below(2) === 0 ? build() : undefined);
    const windowFrom = this.pickTime(5 * HOUR_MS);
    const window = { from: windowFrom, to: this.pick([this.now, windowFrom + this.below(2 * HOUR_MS)]) };
    const firstDay = floorTo(this.now - this.pick([1, 2, 35]) * DAY_MS, DAY_MS);
    const eventKinds = EVENT_KINDS.filter(() => this.below(3) > 0);
    return [
      ['readFlows', { target: this.pickPrefix(), peers: sometimes(() => this.pickPrefix()), ...window }],
      [
        'readBaseline',
        {
          target: this.pickPrefix(),
          role: this.pick(['client', 'server']),
          peers: sometimes(() => Array.from({ length: this.below(4) }, () => this.pickPrefix())),
          states: sometimes(() => CONNECTION_STATES.filter(() => this.below(2) === 0)),
          from: firstDay,
          to: floorTo(this.now - this.below(6 * HOUR_MS), HOUR_MS),
          limit: this.pick([0, 3, 20, 10_000]),
        },
      ],
      [
        'readEvents',
        {
          target: this.below(8) === 0 ? toPrefix(getMacKey(this.pick(MACS))) : this.pickPrefix(),
          kinds: eventKinds,
          peer: sometimes(() => this.pick(ADDRESSES)),
          asClient: sometimes(() => true),
          ...window,
          limit: this.pick([0, 2, 1000]),
        },
      ],
      [
        'readEvents',
        {
          target: this.pickPrefix(),
          kinds: ['lease', 'certificate'],
          from: firstDay,
          to: this.now,
          limit: this.pick([2, 1000]),
        },
      ],
      [
        'readNames',
        {
          ...(this.below(2) === 0 ? { server: this.pick(ADDRESSES) } : { domain: this.pick(NAMES) }),
          from: firstDay,
          to: this.pickTime(2 * DAY_MS),
          limit: 10_000,
        },
      ],
      ['readCoverage', this.now, { target: this.pick(ADDRESSES), peers: this.pickSome(ADDRESSES, 3) }],
    ];
  }
}
