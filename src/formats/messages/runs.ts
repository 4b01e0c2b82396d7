import { type Change, isRowChange } from '../../core/change.js';

/** Cuts changes into what an encoder takes: neighbouring rows with one table, op and origin, or one other change. */
export function splitRuns(changes: readonly Change[]): Change[][] {
  const runs: Change[][] = [];
  for (let start = 0, end = 1; start < changes.length; end++) {
    const first = changes[start];
    const next = end < changes.length && isRowChange(first) ? changes[end] : null;
    if (next?.origin === first.origin && next.table === first.table && next.op === first.op) continue;
    runs.push(end === start + 1 ? [first] : changes.slice(start, end));
    start = end;
  }
  return runs;
}
