// The labs' proposals on the filled site, judged by `serve` and by `check`.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Pool } from 'undici';
import type { Verdict } from '../src/model/verdict.ts';
import { splitIntoBatches } from '../src/util/collections.ts';
import { PACKAGE_ROOT } from '../src/util/package.ts';
import { CLI_PATH, startGate } from './cli.ts';
import { TEMPLATES, toDatagrams } from './ipfix.ts';
import { getLabPolicy, listLabProposals } from './labs.ts';
import { formatFigure, getPeakMemory, printTable } from './measure.ts';
import { postJson } from './proposer.ts';
import { cloneEvidence, type SiteInput } from './site-store.ts';
import { writeTempFile } from './temp-files.ts';
import { generateFlows, type Workload } from './workload.ts';

const DATAGRAMS_PER_WRITE = 200;

const outlineVerdict = ({ id, verdict, reasons }: Verdict): string =>
  [id, verdict, ...reasons.map(({ code }) => code)].join(' ');

async function judgeLabsByServe({ directory }: SiteInput): Promise<string[]> {
  const proposals = listLabProposals();
  const clockFile = writeTempFile('clock', `${Date.parse(proposals[0]!.proposedAt!)}`);
  const env = {
    NODE_OPTIONS: `--import ${join(PACKAGE_ROOT, 'test/scale/clock.js')}`,
    CLOCK_FILE: clockFile,
  };
  const gate = await startGate({ data: cloneEvidence(directory), policy: getLabPolicy(), env });
  const pool = new Pool(gate.url);
  const outlines = [];
  for (const { proposedAt, ...proposal } of proposals) {
    // In place and of one length, so that the gate never reads an empty file.
    writeFileSync(clockFile, `${Date.parse(proposedAt!)}`, { flag: 'r+' });
    outlines.push(
      outlineVerdict(
        JSON.parse(await postJson(pool, '/v1/proposals', proposal, gate.getAuthHeaders('agent'))),
      ),
    );
  }
  await pool.close();
  await gate.stop();
  return outlines;
}

function* encodeIpfixFile(workload: Workload): Generator<Buffer> {
  yield TEMPLATES;
  for (const datagrams of splitIntoBatches(toDatagrams(generateFlows(workload)), DATAGRAMS_PER_WRITE))
    yield Buffer.concat(datagrams.map(({ bytes }) => bytes));
}

/** `check` gets the labs' files, and the site's flows on standard input. */
async function judgeLabsByCheck({ workload, labFiles }: SiteInput) {
  const proposals = writeTempFile(
    'proposals.jsonl',
    listLabProposals()
      .map((proposal) => JSON.stringify(proposal))
      .join('\n'),
  );
  const policy = writeTempFile('policy.yaml', JSON.stringify(getLabPolicy()));
  const options = ['--flows', '-', ...labFiles, '--proposals', proposals, '--policy', policy, '--json'];
  const child = spawn(process.execPath, [CLI_PATH, 'check', ...options], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const [output, exit] = [text(child.stdout), once(child, 'exit')];
  await pipeline(encodeIpfixFile(workload), child.stdin);
  const peakMemory = getPeakMemory(child.pid!);
  strictEqual((await exit)[0], 0);
  return {
    peakMemory,
    outlines: (await output)
      .trim()
      .split('\n')
      .map((line) => outlineVerdict(JSON.parse(line))),
  };
}

export async function compareLabVerdicts(input: SiteInput): Promise<void> {
  const served = await judgeLabsByServe(input);
  const { outlines, peakMemory } = await judgeLabsByCheck(input);
  const differences = served.flatMap((outline, index) =>
    outline === outlines[index] ? [] : [`${outline} / ${outlines[index]}`],
  );
  printTable("The labs' proposals, by `serve` and by `check`", [
    ['proposals', 'approved', 'different', "`check`'s peak MiB while reading"],
    [
      served.length,
      served.filter((outline) => outline.includes(' approve')).length,
      differences.length,
      peakMemory,
    ].map(formatFigure),
  ]);
  deepStrictEqual(differences, []);
}
