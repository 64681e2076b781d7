// Writes the site's events as Suricata does.
import { formatIp } from '../src/model/address.ts';
import type { SensorEvent } from '../src/model/event.ts';
import { TCP } from '../src/model/flow.ts';
import { formatIsoTime } from '../src/util/time.ts';

function describeEvent(event: SensorEvent): object {
  if (event.kind === 'dns') {
    const answers = event.answers.map((address) => ({
      rrname: event.name,
      rrtype: typeof address === 'number' ? 'A' : 'AAAA',
      ttl: 300,
      rdata: formatIp(address),
    }));
    return { version: 2, type: 'answer', rrname: event.name, rcode: 'NOERROR', answers };
  }
  if (event.kind === 'tls') return { sni: event.name, version: 'TLS 1.3' };
  if (event.kind !== 'http') throw new Error(`the site has no ${event.kind} events`);
  return {
    hostname: event.name,
    url: event.path ?? `${event.name}:443`,
    http_user_agent: 'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0',
    http_method: event.method,
    status: event.status,
  };
}

export const formatEveLine = (event: SensorEvent): string =>
  `${JSON.stringify({
    timestamp: formatIsoTime(event.time),
    host: event.sensor,
    event_type: event.kind,
    src_ip: formatIp(event.client),
    src_port: event.clientPort,
    dest_ip: formatIp(event.server!),
    dest_port: event.port,
    proto: event.protocol === TCP ? 'TCP' : 'UDP',
    [event.kind]: describeEvent(event),
  })}\n`;
