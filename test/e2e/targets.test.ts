// The sensors' records are generated. The service, the resolver, the firewall and the traffic through them are real.
import { Resolver } from 'node:dns/promises';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { formatIsoTime, HOUR_MS, SECOND_MS } from '../../src/util/time.ts';
import { connectMcp, startTestService } from '../api/support.ts';
import { createHostPair } from '../connectors/namespaces.ts';
import { freePorts, startDaemon } from '../support/daemon.ts';
import { withEvents } from '../support/events.ts';
import { AGENT, ALICE, BASTION, DESKS, GATEWAY, office } from '../support/gate.ts';
import { needs } from '../support/needs.ts';
import {
  buildNamedBeacon,
  buildRotatingBruteForce,
  C2_DOMAIN,
  C2_SERVER,
  CLIENT_PREFIX,
  IPV6_SERVER,
  ROTATING_ADDRESS,
} from '../support/targets.ts';
import { buildConnection, buildSeries } from '../support/traffic.ts';
import { waitUntil } from '../support/wait.ts';

/** Without `flows-only` or a protected gateway. */
const DEFAULT_POLICY = { profile: [], protected: [] };
const NAMES = [C2_DOMAIN, `x.y.${C2_DOMAIN}`, 'hosted.example', 'notc2.hosted.example'];

/** On loopback. It resolves from its own copy of a root zone, and may query no server. */
async function startUnbound(directory, zoneUrl) {
  const [port] = await freePorts(1);
  const records = NAMES.map((name) => `${name}. 60 IN A ${C2_SERVER}`);
  const rootZone = ['. 60 IN SOA localhost. test. 1 60 60 60 60', '. 60 IN NS localhost.', ...records, ''];
  await writeFile(join(directory, 'root.zone'), rootZone.join('\n'));
  await writeFile(
    join(directory, 'unbound.conf'),
    `server:
      interface: 127.0.0.1@${port}
      outgoing-interface: 127.0.0.1
      do-ip6: no
      do-not-query-address: 0.0.0.0/0
      directory: "${directory}"
      chroot: ""
      username: ""
      pidfile: ""
      use-syslog: no
      module-config: "respip iterator"
    auth-zone:
      name: "."
      zonefile: root.zone
      for-downstream: no
    rpz:
      name: sensorgate.rpz
      url: ${zoneUrl}
    `,
  );
  const unbound = startDaemon(['unbound', '-d', '-c', join(directory, 'unbound.conf')]);
  onTestFinished(() => unbound.stop());
  await unbound.printed(/start of service/);
  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${port}`]);
  return () => Promise.all(NAMES.map((name) => resolver.resolve4(name).then(String, ({ code }) => code)));
}

needs('unbound')('Unbound', () => {
  it('stops resolving an approved domain, and resolves it again after its expiry', async () => {
    const service = await startTestService({
      buildRecords: (now) => buildNamedBeacon(DESKS[0], now),
      config: { feeds: [{ name: 'dns', contains: 'domains', allowFrom: ['127.0.0.1'] }] },
      policy: DEFAULT_POLICY,
    });
    const resolveNames = await startUnbound(service.directory, `${service.url}/feeds/dns/zone.rpz`);
    const unblocked = NAMES.map(() => C2_SERVER);
    await waitUntil(resolveNames).toEqual(unblocked);

    const { containment } = await service.gate.proposals.propose(AGENT, {
      action: 'block',
      domain: C2_DOMAIN,
    });
    await waitUntil(resolveNames).toEqual(['ENOTFOUND', 'ENOTFOUND', C2_SERVER, C2_SERVER]);

    await service.gate.containments.setDuration(ALICE, containment.containmentId, '1s');
    await waitUntil(resolveNames).toEqual(unblocked);
    expect((await service.gate.containments.get(containment.containmentId)).state).toBe('expired');
  }, 240_000);
});

needs(
  'root',
  'nft',
  'ip',
)('nftables', () => {
  async function startFirewall(addresses, buildRecords) {
    const hosts = await createHostPair(addresses);
    onTestFinished(() => hosts.close());
    const connectors = [{ type: 'nftables', name: 'edge', command: hosts.buildCommand('near', 'nft') }];
    const service = await startTestService({
      buildRecords,
      config: { connectors },
      policy: DEFAULT_POLICY,
      firewall: null,
    });
    return { hosts, service };
  }

  it("stops the compromised gateway's SSH while its payment traffic goes on", async () => {
    const [processor, shop] = ['198.18.0.10', '10.0.1.80'];
    const { hosts, service } = await startFirewall(
      { near: [BASTION, processor, shop], far: [GATEWAY] },
      (now) => [
        // Steady use takes three hours of the clock, which the service's two hours of traffic do not always touch.
        ...office
          .generateFlows(now - 3 * HOUR_MS, now - 2 * HOUR_MS)
          .filter(({ src, dst }) => [src, dst].includes(office.hosts.gateway)),
        ...buildSeries(40, 2 * SECOND_MS, now, (time) =>
          withEvents(buildConnection(GATEWAY, BASTION, 22, time), ['login', { result: 'failure' }]),
        ),
      ],
    );
    await waitUntil(() => hosts.canConnect(GATEWAY, BASTION, 22)).toBe(true);

    const { call } = await connectMcp(service);
    const { structuredContent: held } = await call('propose', { action: 'block', target: GATEWAY });
    expect(held).toMatchObject({ state: 'held', reasons: [{ code: 'shared' }] });
    const { structuredContent: approved } = await call('propose', { ...held.offers[0], waitSeconds: 50 });
    expect(approved).toMatchObject({ done: true, scope: { client: GATEWAY, server: BASTION, port: 22 } });

    expect(await hosts.canConnect(GATEWAY, BASTION, 22)).toBe(false);
    await waitUntil(() => hosts.canConnect(GATEWAY, processor, 80)).toBe(true);
    await waitUntil(() => hosts.canConnect(shop, GATEWAY, 80)).toBe(true);
  }, 240_000);

  const senders = {
    'an agent': (service) =>
      service.gate.proposals.propose(AGENT, { action: 'block', target: ROTATING_ADDRESS }),
    'a Suricata alert': (service) =>
      service.post('/v1/alerts/suricata', {
        event_type: 'alert',
        timestamp: formatIsoTime(Date.now()),
        src_ip: ROTATING_ADDRESS,
        dest_ip: IPV6_SERVER,
        alert: { signature_id: 1, severity: 2 },
      }),
  };

  it.each(Object.keys(senders))(
    'stops an attacker who rotates within a /64, when %s names one address',
    async (sender) => {
      const [unusedAddress, neighbour] = ['2001:db8:1:2::beef', '2001:db8:1:3::5'];
      const { hosts, service } = await startFirewall(
        { near: [IPV6_SERVER], far: [unusedAddress, neighbour] },
        buildRotatingBruteForce,
      );
      await senders[sender](service);
      await waitUntil(service.proposals).toMatchObject([
        { done: true, target: CLIENT_PREFIX, containment: { reviewer: null } },
      ]);
      await waitUntil(() => hosts.canConnect(neighbour, IPV6_SERVER)).toBe(true);
      expect(await hosts.canConnect(unusedAddress, IPV6_SERVER)).toBe(false);

      const [{ containment }] = await service.proposals();
      await service.gate.containments.lift(ALICE, containment.containmentId);
      await waitUntil(() => hosts.canConnect(unusedAddress, IPV6_SERVER)).toBe(true);
    },
    240_000,
  );
});
