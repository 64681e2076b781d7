import { isRefused } from '../evidence/verification.ts';
import { type Connection, FlowFlags } from '../model/connection.ts';
import { MAX_PAUSE_MS } from '../model/episode.ts';
import type { Rule } from '../policy/rule.ts';
import type { Trigger } from '../policy/triggers.ts';
import { sum } from '../util/collections.ts';
import { memoize } from '../util/memoize.ts';
import { MINUTE_MS } from '../util/time.ts';
import { type FeatureContext, FeatureExtractor } from './features.ts';
import type { RecentActivity } from './recent-activity.ts';
import { filterGroups, listConnections, partitionForRule, type ServiceGroup } from './service-groups.ts';

const MAX_STEP_MS = 5 * MINUTE_MS;

export interface Match {
  /** Those of all the overlapping windows that matched, by end time. */
  connections: Connection[];
  /** Of the window with the most connections. */
  features: FeatureExtractor;
}

/** One rule's match on one set of an address's service groups. */
export interface RuleMatch extends Match {
  rule: Rule;
  groups: ServiceGroup[];
  context: FeatureContext;
  /** `by-services` is for scans, whose probes are verified by a few completed ones among them. */
  verification: 'verified' | 'unverified' | 'by-services';
}

/** A proxy's connection has the shape of all its clients together, so only its events describe one of them. */
const listOwnGroups = memoize(({ connections, groups }: RecentActivity): ServiceGroup[] => {
  const isOwn = ({ clientFlags }: Connection) => !(clientFlags & FlowFlags.forwarded);
  return connections.every(isOwn) ? groups : filterGroups(groups, isOwn);
});

/** The rules that have any input. */
export function listApplicableRules(activity: RecentActivity): Rule[] {
  const { policy, now, evidence, connections } = activity;
  if (!connections.some(({ end }) => end >= now - policy.settings.recent)) return [];
  const hasInput = {
    pattern: true,
    signature: activity.hasBoundEvents,
    failures: activity.hasBoundEvents,
    indicator: evidence.listedIn !== null,
    edr: activity.edrDetections.length > 0,
  };
  return policy.rules.filter(({ signal, accuses }) => hasInput[signal] && accuses !== 'device');
}

export const matchRule = memoize((activity: RecentActivity, rule: Rule): RuleMatch[] =>
  partitionForRule(
    rule,
    rule.signal === 'pattern' ? listOwnGroups(activity) : activity.groups,
    activity.now - activity.policy.settings.recent,
  )
    .filter((groups) => rule.triggers.some((trigger) => mayReach(trigger, groups, activity)))
    .flatMap((groups) => matchGroups(rule, groups, activity)),
);

/** False only if no window of these groups can reach the trigger. Most of a host's groups are that small. */
function mayReach(
  { metric, lowerBound }: Trigger,
  groups: ServiceGroup[],
  activity: RecentActivity,
): boolean {
  if (metric === 'listed' || metric === 'edr') return true;
  let total = 0;
  for (const { connections } of groups) {
    if (metric === 'connections') total += connections.length;
    else if (metric === 'bytes') total += sum(connections, ({ clientBytes }) => clientBytes);
    else if (metric === 'refusals') total += sum(connections, (connection) => Number(isRefused(connection)));
    else if (activity.hasBoundEvents && connections.some((each) => activity.getEvents(each).length > 0))
      return true;
  }
  return total >= lowerBound;
}

/** Every rule's matches on an address's recent connections. The baseline plays no part in this. */
export const findRuleMatches = memoize((activity: RecentActivity): RuleMatch[] =>
  listApplicableRules(activity).flatMap((rule) => matchRule(activity, rule)),
);

function matchGroups(rule: Rule, allGroups: ServiceGroup[], activity: RecentActivity): RuleMatch[] {
  const context: FeatureContext = {
    activity,
    role: allGroups[0]!.role,
    accused: rule.accuses === 'far-end' ? 'server' : 'client',
  };
  const match = (groups: ServiceGroup[], verification: RuleMatch['verification']) =>
    slideWindow(rule, listConnections(groups), context).map((found) => ({
      ...found,
      rule,
      groups,
      context,
      verification,
    }));

  if (rule.proof === 'three-services' && !activity.isSourceVerified) return match(allGroups, 'by-services');
  if (allGroups.every(({ connections }) => connections.every(activity.isVerified)))
    return match(allGroups, 'verified');
  // Verified connections are judged by themselves, so that nothing spoofed can add to them.
  const verified = match(filterGroups(allGroups, activity.isVerified), 'verified');
  return verified.length > 0 ? verified : match(allGroups, 'unverified');
}

/**
 * Slides a rule's window over connections sorted by end, and returns each matched interval that reaches into the
 * policy's `recent`. The window moves a tenth of its length at a time, so the work is linear.
 */
export function slideWindow(
  rule: Rule,
  connections: readonly Connection[],
  context: FeatureContext,
  alsoRequired: (window: Connection[]) => boolean = () => true,
): Match[] {
  const { now, policy } = context.activity;
  const since = now - policy.settings.recent;
  const step = Math.min(rule.window / 10, MAX_STEP_MS);

  const intervals: {
    first: number;
    last: number;
    minStart: number;
    peakCount: number;
    features: FeatureExtractor;
  }[] = [];
  let first = 0;
  for (let last = 0; last < connections.length; last++) {
    const { end } = connections[last]!;
    if (last > 0 && end - connections[last - 1]!.end > MAX_PAUSE_MS) first = last;
    const next = connections[last + 1];
    if (end < since || (next && Math.floor(next.end / step) === Math.floor(end / step))) continue;
    const windowStart = end - rule.window;
    while (connections[first]!.end < windowStart) first++;

    // A pool of old connections that close together is no burst. Bytes and events count when they are reported.
    const minStart = rule.size === 'connections' && rule.signal === 'pattern' ? windowStart : 0;
    const window = selectWindow(connections, first, last, minStart);
    if (window.length === 0) continue;
    const features = new FeatureExtractor(window, context, windowStart);
    if (!rule.matches(features) || !alsoRequired(window)) continue;
    const interval = intervals.at(-1);
    if (!interval || first > interval.last) {
      intervals.push({ first, last, minStart, peakCount: window.length, features });
      continue;
    }
    interval.last = last;
    if (window.length >= interval.peakCount) Object.assign(interval, { peakCount: window.length, features });
  }
  return intervals.map(({ first, last, minStart, features }) => ({
    connections: selectWindow(connections, first, last, minStart),
    features,
  }));
}

function selectWindow(connections: readonly Connection[], first: number, last: number, minStart: number) {
  const selected = [];
  for (let index = first; index <= last; index++) {
    if (connections[index]!.start >= minStart) selected.push(connections[index]!);
  }
  return selected;
}
