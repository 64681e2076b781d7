import { z } from 'zod';
import { createPrefixMatcher, type Ip } from '../model/address.ts';
import { type Action, actionSchema } from '../model/proposal.ts';
import { signalNameSchema } from '../model/signal.ts';
import { durationSchema } from '../util/time.ts';
import { compileCondition, FEATURE_TYPES, SERVICE_TYPES } from './condition.ts';
import { requiresSchema } from './corroboration.ts';
import { FEATURES, type Feature, type Features, type Service } from './features.ts';
import { parameterSchema, ruleRangesShape, windowSchema } from './settings.ts';
import { listTriggers, type Trigger } from './triggers.ts';

const exampleSchema = z.strictObject({
  name: z.string(),
  match: z.boolean(),
  direction: z.enum(['inbound', 'outbound', 'internal']).default('inbound'),
  listed: z.boolean().default(false).describe('The server is in an indicator list.'),
  edrDetections: z.int().min(0).max(100).default(0),
  traffic: z
    .array(
      z.strictObject({
        connections: z.int().min(1).max(100_000),
        every: durationSchema.prefault('1s'),
        jitter: z.number().min(0).max(1).default(0).describe('Gaps vary by up to this share.'),
        protocol: z.enum(['tcp', 'udp']).default('tcp'),
        port: z.int().min(1).max(65535).default(443),
        ports: z.int().min(1).default(1).describe('Spread over this many ports, counting up from `port`.'),
        peers: z.int().min(1).default(1),
        refused: z.boolean().default(false),
        bytesOut: z.number().min(0).default(1000),
        bytesBack: z.number().min(0).default(1000),
        events: z
          .array(z.looseObject({ kind: z.enum(['alert', 'http', 'login', 'rpc']) }))
          .default([])
          .describe(
            "Each connection has these. In `path` and `userHash`, `#` stands for the connection's index.",
          ),
      }),
    )
    .min(1),
});
export type Example = z.output<typeof exampleSchema>;

/** One behaviour of a client toward servers. Verification, novelty and impact apply to every rule, and are not in it. */
export const ruleSchema = z
  .strictObject({
    kind: z.string().describe('The kind of alert that its findings match.'),
    alertKinds: z.array(z.string()).default([]).describe('Other kinds of alert that they match too.'),
    title: z.string().describe('What the behaviour is called in a sentence, such as "password guessing".'),
    window: windowSchema,
    groupBy: z
      .array(z.enum(['peer', 'port']))
      .min(1)
      .describe('What its connections have in common.'),
    where: z.string().default('true').describe('CEL over protocol, port, clientInside and serverInside.'),
    ...ruleRangesShape,
    when: z.string().describe('CEL over the features of a group in a window.'),
    params: z.record(z.string().regex(/^[a-z]\w*$/i), parameterSchema).default({}),
    size: z.enum(['connections', 'bytes']).default('connections').describe('What is compared with history.'),
    accuses: z
      .enum(['client', 'far-end', 'device'])
      .default('client')
      .describe(
        '`far-end` is for what our hosts do toward an outside server, which is then the one to block. `device` is for what an EDR saw on one of our hosts, whatever its traffic.',
      ),
    signal: signalNameSchema
      .extract(['pattern', 'signature', 'failures', 'indicator', 'edr'])
      .default('pattern')
      .describe('The signal that a match is.'),
    requires: requiresSchema
      .partial()
      .default({})
      .describe('Replaces rows of the table of required signals.'),
    needsCorroboration: z
      .boolean()
      .default(false)
      .describe('Its pattern is too common to suffice even under `profile: flows-only`.'),
    proof: z
      .enum(['each', 'three-services'])
      .default('each')
      .describe('`three-services` is for scans, where most probes are refused.'),
    actions: z
      .array(actionSchema)
      .describe('What a finding can justify. An empty list makes the rule hold-only.'),
    examples: z.array(exampleSchema).default([]),
  })
  .refine(
    (rule) => rule.proof === 'each' || (new Set(rule.groupBy).size === 1 && rule.accuses === 'client'),
    {
      path: ['proof'],
      message:
        'three-services is for scans: a rule that accuses the client, and groups by peer or by port but not both',
    },
  );
export type RuleDefinition = z.output<typeof ruleSchema>;

export interface Rule extends Omit<RuleDefinition, 'actions'> {
  name: string;
  actions: readonly Action[];
  /** The features that its condition uses. */
  features: Feature[];
  /** A window that matches reaches at least one of these. */
  triggers: Trigger[];
  appliesToService(service: Service): boolean;
  appliesToHosts(ends: { client: Ip; server: Ip }): boolean;
  matches(features: Features): boolean;
}

export function compileRule(name: string, definition: RuleDefinition): Rule {
  const { params, clients, servers } = definition;
  const where = compileCondition(definition.where, 'where', SERVICE_TYPES, params);
  const when = compileCondition(definition.when, 'when', FEATURE_TYPES, params);
  const [isClient, isServer] = [clients, servers].map((ranges) => ranges && createPrefixMatcher(ranges));
  const cache = new Map<number, boolean>();
  return {
    ...definition,
    name,
    features: (Object.keys(FEATURES) as Feature[]).filter(
      (feature) => !(feature in params) && new RegExp(`\\b${feature}\\b`).test(definition.when),
    ),
    triggers: listTriggers(definition),
    matches: when,
    appliesToHosts: ({ client, server }) => (isClient?.(client) ?? true) && (isServer?.(server) ?? true),
    appliesToService(service) {
      const { protocol, port, clientInside, serverInside } = service;
      const key =
        port * 16 +
        ['tcp', 'udp', 'other'].indexOf(protocol) * 4 +
        (clientInside ? 2 : 0) +
        (serverInside ? 1 : 0);
      return cache.getOrInsertComputed(key, () => where({ ...service, port: BigInt(port) }));
    },
  };
}
