import { type ASTNode, parse } from '@marcbachmann/cel-js';
import type { Feature } from './features.ts';
import type { RuleDefinition } from './rule.ts';

/** What can be summed over connections without judging them. The rarest in ordinary traffic come first. */
const METRICS = [
  'edr',
  'listed',
  'alerts',
  'uriMatches',
  'serviceCalls',
  'failedLogins',
  'failedRequests',
  'bytes',
  'refusals',
  'requests',
  'connections',
] as const;
export type Metric = (typeof METRICS)[number];

/** A feature is at most the largest of its metrics. One that is absent here bounds nothing. */
const FEATURE_METRICS: Partial<Record<string, Metric[]>> = {
  connections: ['connections'],
  peers: ['connections'],
  ports: ['connections'],
  calls: ['connections', 'requests'],
  failed: ['refusals'],
  failedPeers: ['refusals'],
  failedPorts: ['refusals'],
  bytesOut: ['bytes'],
  alerts: ['alerts'],
  uriMatches: ['uriMatches'],
  requests: ['requests'],
  failedRequests: ['failedRequests'],
  deniedRequests: ['failedRequests'],
  failedPaths: ['failedRequests'],
  failedLogins: ['failedLogins'],
  failedUsers: ['failedLogins'],
  serviceInstalls: ['serviceCalls'],
  indicatorMatches: ['listed'],
  edrDetections: ['edr'],
} satisfies Partial<Record<Feature, Metric[]>>;

export interface Trigger {
  metric: Metric;
  lowerBound: number;
}

const ANY_CONNECTION: Trigger[] = [{ metric: 'connections', lowerBound: 1 }];

/** Ranks alternatives by the one that is reached most often. Lower is rarer. */
const getFrequency = (triggers: readonly Trigger[]): number =>
  Math.max(...triggers.map(({ metric, lowerBound }) => METRICS.indexOf(metric) + 1 / (1 + lowerBound)));

/** A window that matches `when` reaches the lower bound of at least one of these. */
export function listTriggers({ when, params }: Pick<RuleDefinition, 'when' | 'params'>): Trigger[] {
  function visitNode(node: ASTNode): Trigger[] {
    if (node.op === '||') return node.args.flatMap(visitNode);
    if (node.op === '&&')
      return node.args.map(visitNode).sort((a, b) => getFrequency(a) - getFrequency(b))[0]!;
    if (node.op !== '>=' && node.op !== '>') return ANY_CONNECTION;
    const [feature, bound] = node.args;
    const lowerBound = Number(
      bound.op === 'id' ? params[bound.args] : bound.op === 'value' ? bound.args : undefined,
    );
    const metrics =
      feature.op === 'id' && !Object.hasOwn(params, feature.args) && FEATURE_METRICS[feature.args];
    return metrics && lowerBound > 0 ? metrics.map((metric) => ({ metric, lowerBound })) : ANY_CONNECTION;
  }
  return visitNode(parse(when).ast);
}
