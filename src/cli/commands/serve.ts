import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { type Command, Option } from 'commander';
import { loadConfig } from '../../server/config.ts';
import type { PathOptions } from '../../server/paths.ts';
import { startService } from '../../server/service.ts';
import { addPathOptions } from '../options/common.ts';
import { parseListenOption } from '../options/listen.ts';
import { runUntilSignalled } from '../signals.ts';

async function runGate(options: PathOptions & { listen?: string; policy?: string }): Promise<void> {
  // A verdict's objects live for milliseconds, but V8 would learn to allocate them in the old generation. On a busy
  // host, that costs a full garbage collection every hundred verdicts.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Left to itself, V8 may set the next limit one young generation above the live heap, and then collects all the time.
  setFlagsFromString('--heap-growing-percent=150');
  const config = await loadConfig(options);
  if (options.listen !== undefined) config.listen = parseListenOption(options.listen);
  if (options.policy !== undefined) config.policy = resolve(options.policy);
  await runUntilSignalled(() => startService(config));
}

export function define(command: Command): void {
  addPathOptions(command)
    .description('Runs the gate. The first start makes its tokens, and writes them to DIR/tokens.')
    .addOption(
      new Option('--listen <host:port>', 'where to listen (default: 127.0.0.1:8470)').env(
        'SENSORGATE_LISTEN',
      ),
    )
    .option('--policy <file>', "a policy, in place of the configuration's")
    .action(runGate);
}
