// The composition root of a gate.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Logger } from 'pino';
import { getForwardedActions, getForwardedTargets } from '../api/mcp/settings.ts';
import { Metrics } from '../api/metrics.ts';
import { createServer } from '../api/server.ts';
import type { Route } from '../gate/containments/routing.ts';
import { lockDirectory, startCheckpointThread } from '../gate/database/sqlite.ts';
import { Gate } from '../gate/gate.ts';
import type { Source } from '../model/source.ts';
import { IndicatorLists } from '../policy/indicators/lists.ts';
import { loadPolicy } from '../policy/load.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import { isSqliteError } from '../util/sqlite.ts';
import type { Config } from './config.ts';
import { createRoutes } from './connectors.ts';
import { openEvidence } from './evidence.ts';
import { EXTENSION_FACTORIES, type ExtensionContext } from './extensions.ts';
import { startApiListener, stopApiListener } from './http-listener.ts';
import { addIndicatorMetrics, watchIndicators } from './indicator-watcher.ts';
import { trackInfrastructure } from './infrastructure.ts';
import { type Daemon, startDaemon } from './lifecycle.ts';
import { createLogger } from './logger.ts';
import { getTokenPath, getUrlPath } from './paths.ts';
import { watchPolicy } from './policy-watcher.ts';
import { createSecretReader } from './secrets.ts';
import { generateProcessName, openLedger } from './stores.ts';

export interface Service extends Daemon {
  gate: Gate;
  /** The URL at which this host reaches the API. */
  url: string;
}

/** Components that no configuration names, for the demo and tests. */
export interface ServiceExtras {
  sources?: readonly Source[];
  routes?: readonly Route[];
}

/** Assembles a gate from its configuration and starts it. */
export async function startService(config: Config, extras: ServiceExtras = {}): Promise<Service> {
  const log = createLogger(config.logLevel);
  return startDaemon(log, (resources) => assembleService(config, extras, log, resources)).catch((error) => {
    throw error.syscall || isSqliteError(error)
      ? new InputError(`cannot start: ${getErrorMessage(error)}`)
      : error;
  });
}

async function assembleService(
  config: Config,
  extras: ServiceExtras,
  log: Logger,
  resources: AsyncDisposableStack,
) {
  const { data } = config;
  const indicatorLists = new IndicatorLists();
  const initialPolicy = await loadPolicy({ file: config.policy, indicatorLists });
  const routes = [...(await createRoutes(config, initialPolicy)), ...(extras.routes ?? [])];
  for (const { connector } of routes) resources.defer(() => connector.close?.());

  const lock = lockDirectory(data);
  resources.defer(() => lock.release());
  const ledger = await openLedger(config, { create: true });
  resources.defer(() => ledger.close());
  if (!config.postgres)
    resources.use(
      startCheckpointThread(data, (err) => log.warn({ err }, "the ledger's checkpoint thread failed")),
    );
  // The store reads the policy before the gate exists.
  let policyHolder = { policy: initialPolicy };
  const indicatorWatcher = await watchIndicators(indicatorLists, () => policyHolder.policy, {
    log,
    resources,
  });
  const evidence = await openEvidence(config, {
    getPolicy: () => policyHolder.policy,
    log,
    resources,
    extraSources: extras.sources,
  });
  const infrastructure = await trackInfrastructure(config, routes, log, resources);

  const gate = await Gate.open({
    ledger,
    store: evidence.store,
    ...(config.postgres && { name: generateProcessName() }),
    policy: initialPolicy,
    routes,
    forwardedActions: getForwardedActions(config.proxies),
    forwardedTargets: getForwardedTargets(config.proxies),
    settings: config.gate,
    log,
    getFaults: evidence.getFaults,
    getInfrastructure: () => infrastructure.addresses,
  });
  policyHolder = gate;
  await writeInitialTokens(gate, data, log);
  await evidence.start();

  const metrics = new Metrics(gate, evidence.getStats);
  const policyWatcher = watchPolicy(gate, config.policy, indicatorLists, { log, metrics, resources });
  addIndicatorMetrics(metrics, () => gate.policy);
  metrics.gauge('source_up', '0 while a source may be missing records.', ['source'], () =>
    evidence.getSourceStatuses().map(({ name, isUp }) => [Number(isUp), { source: name }]),
  );

  let url = '';
  const context: ExtensionContext = {
    config,
    gate,
    log,
    metrics,
    readSecret: createSecretReader(config.directory),
    url: () => config.api.publicUrl?.replace(/\/$/, '') ?? url,
  };
  const extensions = await Promise.all(EXTENSION_FACTORIES.map(async (create) => create(context)));
  const app = await createServer({
    ...context,
    policyMistake: () => policyWatcher?.error ?? indicatorWatcher.getError(),
    settings: { ...config.api, hosts: [...config.api.hosts, config.listen.host] },
    plugins: extensions.flatMap(({ plugin }) => plugin ?? []),
    authenticators: extensions.flatMap(({ authenticator }) => authenticator ?? []),
  });
  resources.defer(() => gate.stop());
  resources.defer(() => stopApiListener(app));
  url = await startApiListener(app, config, log);
  writeFileSync(getUrlPath(data), `${config.api.tls ? context.url() : url}\n`);
  resources.defer(() => rmSync(getUrlPath(data), { force: true }));
  gate.start();
  for (const extension of extensions) {
    resources.defer(() => extension.stop?.());
    await extension.start?.();
  }

  if (evidence.getSourceStatuses().length === 0)
    log.warn(
      {},
      'no source of flows is configured, so every proposal is held. Name one under `sources` in the configuration, which `sensorgate init` writes.',
    );
  log.info(
    { url, data, policy: initialPolicy.digest, observing: gate.queries.listObservedActions() },
    'the gate is running',
  );
  async function reloadPolicy(): Promise<void> {
    await policyWatcher?.reload();
    await indicatorWatcher.reload();
  }
  return { gate, url, reloadPolicy };
}

async function writeInitialTokens(gate: Gate, dataDirectory: string, log: Logger): Promise<void> {
  const directory = dirname(getTokenPath(dataDirectory, 'admin'));
  const wereCreated = await gate.tokens.createInitial((role, token) => {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    writeFileSync(getTokenPath(dataDirectory, role), `${token}\n`, { mode: 0o600, flush: true });
  });
  if (wereCreated)
    log.info({ directory }, 'tokens for an agent, a reviewer and an admin were written to files');
}
