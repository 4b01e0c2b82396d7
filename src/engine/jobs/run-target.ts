import { type Change, isRowChange } from '../../core/change.js';
import { RowcastError } from '../../core/errors.js';
import type { Table } from '../../core/table.js';
import type { StateTarget, StateWriter, Target, TargetContext, TargetRun } from '../../core/target.js';
import type { Row } from '../../core/values.js';
import type { Conveyor } from './conveyor.js';
import type { Sender } from './sender.js';
import type { Setting } from './setting.js';

/** Each append of a run that records its rows also waits for the state's disk, so fewer and larger ones are faster. */
const RECORDED_APPEND_BYTES = 1024 * 1024;

export interface TargetHost {
  readonly setting: Setting;
  readonly sender: Sender;
  readonly conveyor: Conveyor;
  readonly run: TargetRun;
  /** The rows are being compared, or have been. */
  hasBegun(): boolean;
  opened(writer: StateWriter): void;
  /** The writer is about to be closed. */
  closing(writer: StateWriter): Promise<void>;
}

/** A dead letter that is tried again brings the shape of its own day, which the target must not go back to. */
function inShape(table: Table, change: Change): Change {
  if (change.table === table || !isRowChange(change)) return change;
  const reshape = (row: Row | null): Row | null =>
    row && Object.fromEntries(table.columns.map(({ name }) => [name, Object.hasOwn(row, name) ? row[name] : null]));
  return { ...change, table, before: reshape(change.before), after: reshape(change.after) } as Change;
}

function stateTarget(target: StateTarget, host: TargetHost, inRun: (context: TargetContext) => TargetContext): Target {
  const { setting, sender, conveyor } = host;
  const lostRows = (): RowcastError =>
    new RowcastError('fatal', 'The target was reached again, without rows that it had taken.', 'Run the job again.');
  return {
    ...target,
    wants: (table) => target.wants(table),
    async open(context): Promise<StateWriter> {
      if (target.everyRow && host.hasBegun()) throw lostRows();
      // Shards write side by side, as the members of a consumer group do.
      const grouped = setting.shard !== null;
      const writer = await target.open({ ...inRun(context), ...(grouped && { grouped, lease: undefined }) });
      host.opened(writer);
      return {
        appetiteBytes: writer.appetiteBytes,
        appendBytes: writer.appendBytes ?? (setting.compares ? RECORDED_APPEND_BYTES : undefined),
        claim: grouped ? undefined : writer.claim?.bind(writer),
        async prepare(tables) {
          if ((await writer.prepare(tables)).length === 0) return [];
          await sender.doubt(true);
          if (host.hasBegun()) throw lostRows();
          return [];
        },
        async write(write): Promise<void> {
          const isLast = conveyor.isCompletedBy(write.changes.length);
          const { table } = setting;
          const isPresent = write.changes.length === 0 || write.changes[0].table === table;
          await sender.flush();
          await writer.write({
            ...write,
            changes: isPresent ? write.changes : write.changes.map((change) => inShape(table, change)),
            isExact: (name) => isLast && write.isExact(name),
          });
        },
        append({ changes, seal }): Promise<boolean> | null {
          // Only a write can tell the target that it has all of the run.
          if (writer.append === undefined || conveyor.isLastPosted || changes[0].table !== setting.table) return null;
          const flushing = async (): Promise<string | null> => {
            const checkpoint = await seal();
            if (checkpoint !== null) await sender.flush();
            return checkpoint;
          };
          return writer.append({ changes, seal: flushing });
        },
        keys: (table, after, limit) => writer.keys(table, after, limit),
        close: () => host.closing(writer).finally(() => writer.close()),
      };
    },
  };
}

/** The target as its lane gets it for one run. */
export function targetInRun(host: TargetHost): Target {
  const { target, name, subscription } = host.setting;
  const inRun = (context: TargetContext): TargetContext => ({ ...context, target: name, run: host.run });
  if (target.kind === 'state') return stateTarget(target, host, inRun);
  const { batchSize, concurrency } = subscription;
  return {
    ...target,
    // A target that names its concurrency may be unable to take another.
    delivery: { ...(concurrency && { concurrency }), ...target.delivery, ...(batchSize && { batchSize }) },
    wants: (table) => target.wants(table),
    open: (context) => target.open(inRun(context)),
  };
}
