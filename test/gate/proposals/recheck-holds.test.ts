import { describe, expect, it, vi } from 'vitest';
import { listDueHoldIds } from '../../../src/gate/proposals/recheck-batches.ts';
import { recheckHolds } from '../../../src/gate/proposals/recheck-holds.ts';
import { RecheckSchedule } from '../../../src/gate/proposals/recheck-schedule.ts';
import { loadPolicy } from '../../../src/policy/load.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../src/util/time.ts';
import {
  AGENT,
  ALICE,
  ATTACKER,
  buildBruteForceFlows,
  createGateFixture,
  GATEWAY,
  OTHER_AGENT,
  START,
} from '../../support/gate.ts';
import { extendCoverage, openHold } from '../support.ts';

describe('holds', () => {
  it('on one target merge, however many alerts repeat it, and expire', async () => {
    const fixture = await createGateFixture();
    const all = await Promise.all(
      Array.from({ length: 200 }, () =>
        fixture.propose({ target: ATTACKER, alert: fixture.buildOldAlert() }),
      ),
    );
    expect(new Set(all.map(({ state, holdId }) => `${state} ${holdId}`)).size).toBe(1);
    expect(await fixture.gate.queue.list()).toMatchObject([
      { proposals: 200, group: 'not-seen', attention: false },
    ]);
    await fixture.advanceTime(24 * HOUR_MS);
    expect(await fixture.gate.queue.list()).toEqual([]);
    expect((await fixture.getStatus(all[77].proposalId)).state).toBe('expired');
  });

  it('are evaluated again only when their evidence or the policy has changed', async () => {
    const fixture = await createGateFixture();
    await fixture.propose({ target: ATTACKER, alert: fixture.buildOldAlert() });
    const readBaseline = vi.spyOn(fixture.store, 'readBaseline');
    const isEvaluated = async () => {
      readBaseline.mockClear();
      await fixture.advanceTime(10 * MINUTE_MS);
      return readBaseline.mock.calls.length > 0;
    };
    expect([await isEvaluated(), await isEvaluated(), await isEvaluated()]).toEqual([true, false, false]);
    // Until `recent` has passed, the EDR may have a new detection for an address that has traffic.
    await fixture.advanceTime(HOUR_MS);
    fixture.addFlows(buildBruteForceFlows(ATTACKER, fixture.clock.now - 2 * HOUR_MS).slice(0, 2));
    expect([await isEvaluated(), await isEvaluated()]).toEqual([true, false]);
    await fixture.gate.usePolicy(await loadPolicy({ overrides: { learn: '11h' } }));
    expect([await isEvaluated(), await isEvaluated()]).toEqual([true, false]);
  });

  it('are not evaluated again merely because the oldest coverage has expired', async () => {
    const fixture = await createGateFixture();
    extendCoverage(fixture, 37);
    fixture.clock.now = START + 36 * DAY_MS;
    await openHold(fixture, ATTACKER);
    await fixture.advanceTime(10 * MINUTE_MS);
    const readBaseline = vi.spyOn(fixture.store, 'readBaseline');
    await fixture.advanceTime(10 * MINUTE_MS);
    expect(readBaseline).not.toHaveBeenCalled();
  });

  it('on busy hosts wait for each other, and delay no other', () => {
    const schedule = new RecheckSchedule();
    const reserve = (connectionCount) => schedule.reserve(START, connectionCount, START) - START;
    expect([40_000, 40_000, 100, 40_000, 1e7].map(reserve)).toEqual([
      10_000,
      20_000,
      10_000,
      30_000,
      10 * MINUTE_MS,
    ]);
  });

  it('are approved when new traffic corroborates them', async () => {
    const fixture = await createGateFixture();
    const { proposalId } = await fixture.propose({ target: ATTACKER });
    await fixture.advanceTime(20 * MINUTE_MS);
    expect((await fixture.getStatus(proposalId)).state).toBe('held');
    fixture.addBruteForce();
    await fixture.advanceTime(MINUTE_MS);
    expect(await fixture.getStatus(proposalId)).toMatchObject({
      state: 'approved',
      verdict: 'approve',
      done: true,
    });
    expect(await fixture.gate.queue.list({ state: 'approved' })).toMatchObject([{ settledBy: 'sensorgate' }]);
  });

  it('cost a bounded number of look-ups at each step', async () => {
    const fixture = await createGateFixture();
    await Promise.all(
      Array.from({ length: 300 }, (_, i) =>
        fixture.propose({ target: `2001:db8::${i + 1}`, alert: fixture.buildOldAlert() }),
      ),
    );
    const readNames = vi.spyOn(fixture.store, 'readNames');
    await fixture.advanceTime(MINUTE_MS);
    expect(readNames).toHaveBeenCalledTimes(20);
  });

  it('that are unchanged are rescheduled in one commit', async () => {
    const fixture = await createGateFixture();
    for (let host = 1; host <= 10; host++) await openHold(fixture, `2001:db8:${host}::1`);
    const { ledger } = fixture.gate.context;
    let commitCount = 0;
    ledger.commitListeners.add(() => commitCount++);
    fixture.clock.now += MINUTE_MS;
    await recheckHolds(fixture.gate.context);
    expect(commitCount).toBe(1);
    expect(await listDueHoldIds(ledger.db, fixture.clock.now)).toEqual([]);
  });

  it('are due again within seconds when a proposal joins them during a re-check', async () => {
    const fixture = await createGateFixture();
    const holdId = await openHold(fixture, ATTACKER);
    const { context } = fixture.gate;
    const readEvents = fixture.store.readEvents.bind(fixture.store);
    vi.spyOn(fixture.store, 'readEvents').mockImplementationOnce(async (query) => {
      await openHold(fixture, ATTACKER, {}, OTHER_AGENT);
      return readEvents(query);
    });
    fixture.clock.now += HOUR_MS;
    await recheckHolds(context);
    const listDue = (delayMs) => listDueHoldIds(context.ledger.db, fixture.clock.now + delayMs);
    expect([await listDue(0), await listDue(10_000)]).toEqual([[], [holdId]]);
  });

  it('keep their rank after the finding has aged out, or when junk is merged in', async () => {
    const fixture = await createGateFixture();
    const { holdId } = await fixture.attackAndPropose(GATEWAY);
    await fixture.advanceTime(8 * HOUR_MS);
    await fixture.propose({ target: GATEWAY, alert: fixture.buildOldAlert() }, OTHER_AGENT);
    await fixture.advanceTime(HOUR_MS);
    expect(await fixture.gate.queue.list()).toMatchObject([
      { holdId, group: 'attack', proposals: 2, agent: AGENT.name },
    ]);
  });

  it('that a reviewer denied are not overturned by a re-check or a retry, but new behaviour is judged anew', async () => {
    const fixture = await createGateFixture();
    const { proposalId } = await fixture.propose({ target: ATTACKER });
    await fixture.advanceTime(7 * MINUTE_MS);
    await fixture.gate.review.decide(ALICE, (await fixture.getStatus(proposalId)).holdId, {
      decision: 'deny',
    });
    fixture.addBruteForce();
    await fixture.advanceTime(MINUTE_MS);
    expect((await fixture.getStatus(proposalId)).state).toBe('denied');
    expect(await fixture.propose({ target: ATTACKER })).toMatchObject({
      state: 'held',
      summary: expect.stringContaining('alice denied'),
    });
    await fixture.advanceTime(MINUTE_MS);
    expect(fixture.firewall.changes).toEqual([]);

    fixture.clock.now += 3 * HOUR_MS;
    fixture.addFlows(buildBruteForceFlows(ATTACKER, fixture.clock.now, GATEWAY));
    expect((await fixture.propose({ target: ATTACKER })).state).toBe('approved');
  });
});

describe('a merged proposal', () => {
  const buildAlert = (port) => ({ kind: 'brute-force', port });

  async function holdDuringFault(fixture, bodies) {
    fixture.addBruteForce();
    fixture.faults.push('Kafka is down');
    const statuses = [];
    for (const body of bodies) {
      statuses.push(await fixture.propose({ target: ATTACKER, ...body }));
      // The first one becomes the hold's lead.
      if (statuses.length === 1) await fixture.advanceTime(7 * MINUTE_MS);
    }
    await fixture.advanceTime(7 * MINUTE_MS);
    fixture.faults.pop();
    return statuses;
  }

  it('is approved on its own terms when a fault ends, though the first alert has the wrong port', async () => {
    const fixture = await createGateFixture();
    const [, right] = await holdDuringFault(fixture, [
      { alert: buildAlert(3389), ttl: '24h' },
      { alert: buildAlert(22), ttl: '1h' },
    ]);
    expect(await fixture.gate.queue.list()).toMatchObject([{ proposals: 2 }]);
    await fixture.advanceTime(MINUTE_MS);
    expect(await fixture.getStatus(right.proposalId)).toMatchObject({ verdict: 'approve', done: true });
    expect(fixture.firewall.contents()).toMatchObject([{ until: fixture.clock.now + HOUR_MS }]);
  });

  it('is found among many wrong ones', async () => {
    const fixture = await createGateFixture();
    const ports = [3389, 22, ...Array.from({ length: 120 }, (_, i) => 1000 + i)];
    await holdDuringFault(
      fixture,
      ports.map((port) => ({ alert: buildAlert(port) })),
    );
    for (let i = 0; i < 3; i++) await fixture.advanceTime(MINUTE_MS);
    expect(fixture.firewall.blocks(ATTACKER)).toBe(true);
  });

  it('is not approved if every alert is wrong', async () => {
    const fixture = await createGateFixture();
    await holdDuringFault(fixture, [{ alert: buildAlert(3389) }, { alert: buildAlert(445) }]);
    await fixture.advanceTime(MINUTE_MS);
    expect(fixture.firewall.changes).toEqual([]);
  });

  const proposeStale = (fixture) =>
    fixture.gate.proposals.propose(AGENT, { action: 'block', target: ATTACKER }, { sentAt: START - HOUR_MS });

  it('is approved although the lead proposal is stale', async () => {
    const fixture = await createGateFixture();
    fixture.addBruteForce();
    await proposeStale(fixture);
    await holdDuringFault(fixture, [{ alert: buildAlert(22) }]);
    await fixture.advanceTime(MINUTE_MS);
    expect(fixture.firewall.blocks(ATTACKER)).toBe(true);
  });

  it('does not revive a stale one', async () => {
    const fixture = await createGateFixture();
    fixture.addBruteForce();
    await proposeStale(fixture);
    await holdDuringFault(fixture, [{ alert: buildAlert(3389) }]);
    await fixture.advanceTime(MINUTE_MS);
    expect(fixture.firewall.changes).toEqual([]);
  });

  it('that a budget held waits for an incident, not for the budget to free up', async () => {
    const fixture = await createGateFixture({ policy: { budgets: { per: '20m', block: { agent: 1 } } } });
    await fixture.attackAndPropose('203.0.113.8');
    await holdDuringFault(fixture, [{ alert: buildAlert(3389) }, { alert: buildAlert(22) }]);
    await fixture.advanceTime(MINUTE_MS);
    await fixture.advanceTime(20 * MINUTE_MS);
    expect(fixture.firewall.blocks(ATTACKER)).toBe(false);
    await fixture.gate.controls.declareIncident(ALICE, { reason: 'a worm', for: '1h' });
    await fixture.advanceTime();
    expect(fixture.firewall.blocks(ATTACKER)).toBe(true);
  });
});
