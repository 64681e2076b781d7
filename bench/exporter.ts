import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { type Datagram, TEMPLATES } from './ipfix.ts';

/** A sender that falls behind catches up in steps, because real exporters do not send a backlog in one burst. */
const MAX_BURST_DATAGRAMS = 512;

/** Sends at least `flowCount` records to `port` on loopback at `flowsPerSecond`, cycling through `datagrams`. */
export async function sendDatagrams(
  datagrams: readonly Datagram[],
  port: number,
  flowCount: number,
  flowsPerSecond: number,
) {
  const socket = createSocket('udp4');
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  socket.connect(port, '127.0.0.1');
  await once(socket, 'connect');
  socket.send(TEMPLATES);
  await sleep(100);

  const start = performance.now();
  const getElapsedSeconds = () => (performance.now() - start) / 1000;
  let [sent, datagramIndex] = [0, 0];
  for (; sent < flowCount; await sleep(1)) {
    const dueCount = Math.min(flowCount, flowsPerSecond * getElapsedSeconds());
    for (let burst = 0; sent < dueCount && burst < MAX_BURST_DATAGRAMS; burst++) {
      const datagram = datagrams[datagramIndex++ % datagrams.length]!;
      socket.send(datagram.bytes);
      sent += datagram.flowCount;
    }
  }
  const achievedRate = sent / getElapsedSeconds();
  await once(socket.close(), 'close');
  return { sent, rate: achievedRate };
}

/** `sendDatagrams` on a thread of its own, so that it delays no request that this one times. */
export async function startExporter(datagrams: readonly Datagram[]) {
  const workerData = datagrams.map(({ bytes, flowCount }) => ({ bytes: new Uint8Array(bytes), flowCount }));
  const worker = new Worker(new URL('exporter-worker.js', import.meta.url), { workerData });
  await once(worker, 'message');
  return {
    async send(
      ...args: [port: number, flowCount: number, flowsPerSecond: number]
    ): ReturnType<typeof sendDatagrams> {
      worker.postMessage(args);
      return (await once(worker, 'message'))[0];
    },
    [Symbol.asyncDispose]: () => worker[Symbol.asyncDispose](),
  };
}
