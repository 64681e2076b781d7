// The benchmarks' site: 5,000 workstations, 200 servers, a forward proxy, a resolver, and a public server with
// 100,000 clients a day. At 10,000 flows a second it deals with about 30,000 external addresses an hour.
import { Random } from '../src/evaluation/simulation/network/random.ts';
import { type Ip, parseIp } from '../src/model/address.ts';
import type { SensorEvent } from '../src/model/event.ts';
import { ACK, FIN, type Flow, newFlow, PSH, RST, SYN, TCP, UDP } from '../src/model/flow.ts';
import { DAY_MS, HOUR_MS, SECOND_MS } from '../src/util/time.ts';

const WORKSTATION_COUNT = 5000;
const SERVER_COUNT = 200;
const POPULAR_WEBSITE_COUNT = 300;
/** Each workstation also visits `PERSONAL_WEBSITE_COUNT` of these. */
const WEBSITE_COUNT = 18_000;
const PERSONAL_WEBSITE_COUNT = 200;
const NAME_SERVER_COUNT = 2000;
const VISITORS_PER_DAY = 100_000;
const CONCURRENT_VISITORS = 2000;
const SCANNERS_PER_HOUR = 4000;
export const EXPORTERS = ['10.200.0.1', '10.200.0.2', '10.200.0.3', '10.200.0.4'];
const SERVICE_PORTS = [443, 443, 443, 80, 445, 5432, 22, 8080];
const PROBED_PORTS = [22, 23, 80, 443, 445, 3389, 5900, 8080];
/** Records arrive out of order by up to this much. */
export const MAX_EXPORT_DELAY_MS = 15 * SECOND_MS;

function scramble(value: number): number {
  const mixed = Math.imul(value ^ (value >>> 16), 0x45d9f3b);
  return Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b) >>> 0;
}

const WEBSITE_NAMES = Array.from(
  { length: WEBSITE_COUNT },
  (_, rank) => `www.site-${scramble(rank).toString(36)}.example`,
);

const toUnits = (word: number) => String.fromCharCode(word >>> 16, word & 0xffff);

function createInternalRange(ipv4: string, ipv6: string) {
  const [first, prefix] = [parseIp(ipv4) as number, (parseIp(ipv6) as string).slice(0, 4)];
  const cache: Ip[] = [];
  return (rank: number, v6 = false): Ip => {
    if (!v6) return first + rank;
    cache[rank] ??= prefix + toUnits(scramble(first + rank)) + toUnits(rank);
    return cache[rank];
  };
}

/** Scattered over a /5, as external addresses are. An odd factor keeps the ranks distinct. */
function createExternalRange(ipv4: string) {
  const first = parseIp(ipv4) as number;
  const cache = new Map<number, Ip>();
  const getIpv4 = (rank: number) => first | (Math.imul(rank + 1, 0x9e3779b1) & (2 ** 27 - 1));
  const buildIpv6 = (rank: number) =>
    `\u2001\u0db8${toUnits(getIpv4(rank))}${toUnits(scramble(getIpv4(rank)))}${toUnits(scramble(rank))}`;
  return (rank: number, v6 = false): Ip => (v6 ? cache.getOrInsertComputed(rank, buildIpv6) : getIpv4(rank));
}

/** Each function returns the host of a rank, where 0 is the busiest. */
export const HOSTS = {
  workstation: createInternalRange('10.101.0.1', 'fd00:1::'),
  server: createInternalRange('10.102.0.1', 'fd00:2::'),
  website: createExternalRange('32.0.0.0'),
  visitor: createExternalRange('64.0.0.0'),
  scanner: createExternalRange('80.0.0.0'),
};

const infrastructure = createInternalRange('10.103.0.1', 'fd00:3::');
export const BUSY_HOSTS = {
  proxy: (v6 = false) => infrastructure(0, v6),
  resolver: (v6 = false) => infrastructure(1, v6),
  publicServer: (v6 = false) => infrastructure(2, v6),
};

/** The visitor that is `offset` after the first of those active at `time`. Each comes back after ten days. */
export function getVisitor(time: number, offset: number): Ip {
  const rank = (Math.floor((time / DAY_MS) * VISITORS_PER_DAY) + offset) % (10 * VISITORS_PER_DAY);
  return HOSTS.visitor(rank, rank % 10 === 0);
}

export interface SiteConnection {
  kind: 'proxied' | 'direct' | 'lookup' | 'visit' | 'tcp' | 'udp' | 'probe';
  client: Ip;
  server: Ip;
  port: number;
  exporter: number;
  /** The rank of the website that it concerns, or -1. */
  website: number;
}

/** A seeded stream of the site's traffic. One connection in ten is IPv6. */
export class Site {
  readonly #random: Random;

  constructor(seed = 1) {
    this.#random = new Random(seed);
  }

  nextIndex(limit: number): number {
    return Math.floor(this.#random.next() * limit);
  }

  nextPowerLawRank(limit: number): number {
    return Math.floor(Math.exp(Math.log(limit + 1) * this.#random.next())) - 1;
  }

  nextConnection(time: number): SiteConnection {
    const v6 = this.nextIndex(10) === 0;
    const roll = this.nextIndex(100);
    const rank = Math.floor(WORKSTATION_COUNT * this.#random.next() ** 2);
    const workstation = HOSTS.workstation(rank, v6);
    const build = (
      kind: SiteConnection['kind'],
      client: Ip,
      server: Ip,
      port: number,
      exporter = 0,
      website = -1,
    ) => ({
      kind,
      client,
      server,
      port,
      exporter,
      website,
    });
    const floor = 1 + (rank % 3);
    if (roll < 20)
      return build('proxied', workstation, BUSY_HOSTS.proxy(v6), 3128, floor, this.#nextWebsite(rank));
    if (roll < 36) return build('tcp', BUSY_HOSTS.proxy(v6), HOSTS.website(this.#nextWebsite(rank), v6), 443);
    if (roll < 58)
      return build('lookup', workstation, BUSY_HOSTS.resolver(v6), 53, floor, this.#nextWebsite(rank));
    if (roll < 62) {
      const nameServer = HOSTS.website(WEBSITE_COUNT + this.nextPowerLawRank(NAME_SERVER_COUNT), v6);
      return build('udp', BUSY_HOSTS.resolver(v6), nameServer, 53);
    }
    if (roll < 80) {
      // Ten servers that everybody uses, and twenty of each workstation's department.
      const choice = this.nextPowerLawRank(30);
      const server = choice < 10 ? choice : 10 + ((rank + 7 * choice) % (SERVER_COUNT - 10));
      return build(
        'tcp',
        workstation,
        HOSTS.server(server, v6),
        SERVICE_PORTS[server % SERVICE_PORTS.length]!,
        floor,
      );
    }
    if (roll < 88) {
      const website = this.nextPowerLawRank(POPULAR_WEBSITE_COUNT / 5);
      return build('direct', workstation, HOSTS.website(website, v6), 443, 0, website);
    }
    if (roll < 94) {
      const visitor = getVisitor(time, this.nextIndex(CONCURRENT_VISITORS));
      return build('visit', visitor, BUSY_HOSTS.publicServer(typeof visitor === 'string'), 443);
    }
    const scanner = this.nextPowerLawRank(SCANNERS_PER_HOUR);
    const turnover = scanner < 100 ? 0 : SCANNERS_PER_HOUR * (Math.floor(time / HOUR_MS) % 1000);
    const probed = HOSTS.server(this.nextIndex(16));
    return build(
      'probe',
      HOSTS.scanner(turnover + scanner),
      probed,
      PROBED_PORTS[(scanner + this.nextIndex(2)) % 8]!,
    );
  }

  /** A record for each direction, with times and counters of its own. Half of the probes get no answer. */
  buildFlows({ kind, client, server, port, exporter }: SiteConnection, end: number): Flow[] {
    const isTcp = kind !== 'lookup' && kind !== 'udp';
    const hasSession = isTcp && kind !== 'probe';
    const clientPort = 32_768 + this.nextIndex(28_000);
    const roundTripMs = this.nextIndex(exporter === 0 ? 80 : 2);
    const start = end - roundTripMs - (hasSession ? 20 + this.nextPowerLawRank(60_000) : 0);
    const packets = hasSession ? 6 + this.nextPowerLawRank(300) : 1;
    const flows =
      kind === 'probe' && this.nextIndex(2) === 0
        ? [newFlow(client, server)]
        : [newFlow(client, server), newFlow(server, client)];
    for (const [reply, flow] of flows.entries()) {
      flow.exporter = EXPORTERS[exporter]!;
      flow.srcPort = reply ? port : clientPort;
      flow.dstPort = reply ? clientPort : port;
      flow.protocol = isTcp ? TCP : UDP;
      flow.start = start + reply * roundTripMs;
      flow.end = end - (1 - reply) * roundTripMs;
      flow.packets = packets + (hasSession && reply ? this.nextIndex(packets) : 0);
      const packetBytes = 60 + this.nextPowerLawRank(reply && hasSession ? 1400 : 200);
      flow.bytes = kind === 'probe' ? 44 : flow.packets * packetBytes + this.nextIndex(flow.packets);
      flow.flags = !isTcp ? null : hasSession ? SYN | ACK | PSH | FIN : reply ? RST | ACK : SYN;
    }
    return flows;
  }

  /** What the resolver, the proxy, the public server and a TLS sensor log of a connection, or null. */
  buildEvent({ kind, client, server, port, website }: SiteConnection, flow: Flow): SensorEvent | null {
    if (kind === 'tcp' || kind === 'udp' || kind === 'probe') return null;
    const name = WEBSITE_NAMES[website] ?? 'www.example.com';
    const { protocol, srcPort: clientPort } = flow;
    const endpoints = {
      sensor: 'sensor',
      time: flow.start!,
      protocol,
      client,
      clientPort,
      server,
      port,
      name,
    };
    if (kind === 'lookup') {
      const answers = [HOSTS.website(website, typeof client === 'string')];
      return { kind: 'dns', ...endpoints, aliases: [], answers };
    }
    if (kind === 'direct') return { kind: 'tls', ...endpoints, selfSigned: null, certificate: null };
    const proxied = kind === 'proxied';
    return {
      kind: 'http',
      ...endpoints,
      method: proxied ? 'CONNECT' : 'GET',
      path: proxied ? null : `/articles/${this.nextPowerLawRank(5000)}`,
      status: this.nextIndex(50) === 0 ? 404 : 200,
      agent: 'browser',
      referrer: null,
      forwardedFor: [],
      uriSignature: null,
      proxied,
    };
  }

  #nextWebsite(workstation: number): number {
    if (this.nextIndex(100) < 85) return this.nextPowerLawRank(POPULAR_WEBSITE_COUNT);
    return (
      scramble(workstation * PERSONAL_WEBSITE_COUNT + this.nextPowerLawRank(PERSONAL_WEBSITE_COUNT)) %
      WEBSITE_COUNT
    );
  }
}
