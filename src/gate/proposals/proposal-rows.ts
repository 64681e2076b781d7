import { alertReferenceSchema } from '../../model/proposal.ts';
import { sha256 } from '../database/ledger.ts';
import { prepareQuery } from '../database/prepared.ts';
import type { ProposalRow } from '../database/tables.ts';
import type { ProposalStatus } from '../schemas.ts';

export const selectProposalByKey = prepareQuery((db, agent: string, key: string) =>
  db.selectFrom('proposals').selectAll().where('agent', '=', agent).where('key', '=', key),
);
export const selectProposalById = prepareQuery((db, id: number) =>
  db.selectFrom('proposals').selectAll().where('id', '=', id),
);

export const hashIdempotencyKey = (id: string) => sha256(JSON.stringify(id)).slice(0, 32);

/** The severity, rule and URL of a proposal's alert, if it has any. */
export function readAlertReference({ body }: Pick<ProposalRow, 'body'>): Pick<ProposalStatus, 'untrusted'> {
  const { alert } = JSON.parse(body);
  const untrusted = alert ? alertReferenceSchema.parse(alert) : {};
  return Object.keys(untrusted).length > 0 ? { untrusted } : {};
}
