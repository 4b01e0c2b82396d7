import type { Change, StaleMark } from '../../core/change.js';
import { isRowcastError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import type { Snapshots } from '../../core/source.js';
import { qualifiedName, tableId } from '../../core/table.js';
import type { WriteOutcome } from '../../core/target.js';
import { overtakenRows } from '../copy/confirm.js';
import type { Copier } from '../copy/copier.js';

function needsSweep({ reason, columns, table }: StaleMark): boolean {
  return reason !== 'alter' || columns === undefined || columns.some((name) => table.key.includes(name));
}

/** Has the copier read again what a write left wrong in the target. */
export function oweAfterWrite(copier: Copier, changes: readonly Change[], outcome: WriteOutcome, logger: Logger): void {
  const absorbed = new Set(outcome.absorbed);
  for (const change of changes) {
    if (change.op !== 'stale' || absorbed.has(change)) continue;
    if (!copier.ledger.owes(tableId(change.table))) {
      logger.info(`${qualifiedName(change.table)} is stale (${change.reason}), and will be copied again.`);
    }
    copier.recopy(change.table, needsSweep(change));
  }
  for (const table of outcome.stale ?? []) copier.recopy(table, true);
  for (const { table, key } of outcome.reread ?? []) copier.reread(table, key);
}

export async function oweOvertaken(copier: Copier, snapshots: Snapshots, chunk: readonly Change[]): Promise<void> {
  const { table } = chunk[0];
  try {
    for (const row of await overtakenRows(snapshots, chunk)) copier.reread(table, row);
  } catch (error) {
    if (!isRowcastError(error, 'rejected')) throw error;
    copier.recopy(table, true);
  }
}
