import { resolve } from 'node:path';
import { isBrokerUrl, type SourceOptions } from '../../config/connectors.js';
import { isDataset } from '../../core/dataset.js';
import { RowcastError } from '../../core/errors.js';
import { shortHash } from '../../core/hash.js';
import { parseTablePattern } from '../../core/patterns.js';
import type { Source } from '../../core/source.js';
import { isSharedState } from '../../state/open.js';
import { type DatasetFlags, refuseFlags } from '../datasets.js';
import { type RunningOptions, runUntilStopped } from '../run-until-stopped.js';
import type { StateOptions } from '../stored-targets.js';
import { placeOf, planSync, syncName } from '../sync-plan.js';

interface SyncOptions extends RunningOptions, StateOptions, DatasetFlags {
  readonly takeOver?: boolean;
  readonly backfill: boolean;
  readonly schedule?: string;
  readonly maxErrors?: number;
  readonly dryRun?: boolean;
  readonly confirmDeletes?: boolean;
}

/** Each table is a job with connections and buffers of its own. */
const TABLES_AT_ONCE = 4;

/** Unless a group is named, the sync has one to itself, which goes with its state. */
function groupFor(name: string, { group, state }: SyncOptions): Pick<SourceOptions, 'group' | 'ownsGroup'> {
  const home = isSharedState(state) ? JSON.stringify(placeOf(state)) : resolve(state);
  return { group: group ?? `rowcast-${name}-${shortHash(home, 12)}`, ownsGroup: group === undefined };
}

/** A run that ends can't wait for a table to come. A wildcard may match none, so long as something was copied. */
async function requireTables(source: Source, patterns: readonly string[] = []): Promise<void> {
  if (patterns.length === 0 || source.liveTables === undefined) return;
  const tables = await source.liveTables();
  const isDue = (pattern: string): boolean => tables.length === 0 || !pattern.includes('*');
  const unmatched = patterns.filter((pattern) => isDue(pattern) && !tables.some(parseTablePattern(pattern).matches));
  if (unmatched.length === 0) return;
  throw new RowcastError('config', `No captured table matches "${unmatched.join('" or "')}".`, 'Correct --tables.');
}

export async function sync(from: string, to: string, options: SyncOptions): Promise<void> {
  const { group, schedule, maxErrors, dryRun, confirmDeletes } = options;
  if (group !== undefined && !isBrokerUrl(from)) {
    throw new RowcastError('config', '--group goes with a topic as the source.', 'Leave it out.');
  }
  const plan = await planSync(from, to, options, isBrokerUrl(from) ? groupFor(syncName(from, to), options) : {});
  if (!Object.values(plan).some(({ source }) => isDataset(source))) {
    refuseFlags(options, ['schedule', 'maxErrors', 'dryRun', 'confirmDeletes'], 'a stream');
    await runUntilStopped({ pipelines: plan }, options);
    // Last, so that a table that was dropped since the last run holds up neither its DROP nor the others.
    if (options.once && !process.exitCode) await requireTables(Object.values(plan)[0].source as Source, options.tables);
    return;
  }
  const pipelines = Object.fromEntries(
    Object.entries(plan).map(([name, job]) => [name, { ...job, schedule, maxErrors }]),
  );
  // With no log to follow and no schedule, there is nothing to stay for.
  const once = options.once || dryRun || schedule === undefined;
  await runUntilStopped(
    { pipelines, runsAtOnce: TABLES_AT_ONCE },
    { ...options, once, run: { dryRun, confirmDeletes } },
  );
}
