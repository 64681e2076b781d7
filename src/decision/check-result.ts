import { CHECKS, type CheckName, type Reason, type ReasonCode, type Verdict } from '../model/verdict.ts';

/** What a check found. It failed if there is a code. */
export interface CheckResult {
  code?: ReasonCode;
  message: string;
  /** It is about the target or the gate, and would be the same for any finding. */
  general?: boolean;
}

/** A check that is left out, or has no results, was skipped. */
export type CheckResults = Partial<Record<CheckName, CheckResult[]>>;

const CHECK_NAMES = Object.keys(CHECKS) as CheckName[];

export function listReasons(results: CheckResults): Reason[] {
  const reasons: Reason[] = [];
  for (const check of CHECK_NAMES) {
    for (const { code, message } of results[check] ?? []) if (code) reasons.push({ check, code, message });
  }
  return reasons;
}

/** The codes that keep one finding from justifying the action. */
export const listFindingFailures = (results: CheckResults): ReasonCode[] =>
  CHECK_NAMES.flatMap((check) =>
    (results[check] ?? []).flatMap(({ code, general }) => (code && !general ? [code] : [])),
  );

export const listChecks = (results: CheckResults): Verdict['checks'] =>
  CHECK_NAMES.map((check) => {
    const all = results[check] ?? [];
    const failures = all.filter(({ code }) => code);
    const result = failures.length > 0 ? 'fail' : all.length > 0 ? 'pass' : 'skip';
    return {
      check,
      result,
      detail: (failures.length > 0 ? failures : all).map(({ message }) => message).join(' '),
    };
  });
