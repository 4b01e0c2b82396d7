import type { Collection } from '../../core/contents.js';
import { describeError, isRowcastError } from '../../core/errors.js';
import { Checksums } from './checksums.js';
import { checkUnaltered, Mender, patiently, type Session } from './mender.js';
import { differenceOf, Matcher, type Pair } from './pairs.js';
import { type Rechecked, recheck } from './recheck.js';
import { emptyReport, sampleOf, type TableReport } from './report.js';
import type { Mark } from './standing.js';

export interface Limits {
  /** Samples kept for each collection. */
  readonly samples: number;
  /** Entries held in memory at once, for each side. */
  readonly memoryBytes: number;
}

/** One comparison of one collection, which may mend what it finds. */
export class Comparison {
  readonly report: TableReport;
  /** It was rebuilt, and its entries were left for the next comparison. */
  isRebuilt = false;
  readonly mender: Mender | null;
  private readonly matcher: Matcher;

  constructor(
    private readonly session: Session,
    private readonly collection: Collection,
    private readonly limits: Limits,
    repair: boolean,
  ) {
    this.matcher = new Matcher(collection);
    this.mender = repair ? new Mender(session, this.matcher) : null;
    this.report = emptyReport(collection);
  }

  async run(): Promise<void> {
    const { session, report } = this;
    try {
      // A read that DDL broke fails in ways that say less than this does.
      await this.compare().finally(() => checkUnaltered(session, this.matcher));
    } catch (error) {
      if (session.signal.aborted || isRowcastError(error, 'unreachable')) throw error;
      report.outcome = 'failed';
      report.notes.push(describeError(error));
    }
  }

  private async compare(): Promise<void> {
    const { session, collection, report, matcher, mender } = this;
    const mark = await session.standing.catchUp(collection.tables);
    if (mark.state === 'copying') return this.blame('copying');
    const checksums = await Checksums.of(matcher, session.signal);
    report.expectedRows = checksums.counts.expected;
    report.heldRows = checksums.counts.held;
    const isFaulty = report.faults.length > 0;
    if (isFaulty) this.blame(mark.state);

    let isExact: boolean | undefined;
    for await (const suspects of checksums.narrow(this.limits.memoryBytes)) {
      // Both sides have been read by now. If nothing was written meanwhile, what differs is wrong.
      isExact ??= await this.stoodStill(mark);
      const { pairs, changing, state }: Rechecked =
        isExact || mark.state === 'behind'
          ? { pairs: suspects, changing: [], state: mark.state }
          : await recheck(matcher, session.standing, suspects, report.outcome === 'different');
      if (state === 'copying') return this.blame(state);
      const wrong = [...pairs, ...(await this.wrongAmongChanging(changing))];
      this.record(wrong, state);
      if (!isFaulty) await mender?.mend(wrong, state);
    }
    if (report.outcome === 'equal' && report.changing > 0) report.outcome = 'changing';
    if (isFaulty && mender) this.isRebuilt = await mender.rebuild(mark.state);
  }

  /** A total that is off by as much while it keeps growing is among them. */
  private async wrongAmongChanging(changing: readonly Pair[]): Promise<Pair[]> {
    const { collection, matcher, session } = this;
    const holdStill = collection.holdStill?.bind(collection);
    let wrong: Pair[] = [];
    const look = async (): Promise<void> => {
      wrong = await matcher.unequalNow(changing);
    };
    if (holdStill === undefined) this.report.changing += changing.length;
    else if (changing.length > 0) await patiently(session, () => holdStill(look));
    return wrong;
  }

  private async stoodStill({ head, state }: Mark): Promise<boolean> {
    const { standing } = this.session;
    const { tables } = this.collection;
    if (state !== 'current' || !(await standing.isQuiet(tables, head))) return false;
    // An operator's backfill rewrites a table with no word in the log.
    return (await standing.catchUp(tables)).state === 'current';
  }

  private record(pairs: readonly Pair[], state: Mark['state']): void {
    const { report } = this;
    if (pairs.length > 0) this.blame(state);
    for (const pair of pairs) {
      const difference = differenceOf(pair);
      report[difference.kind] += difference.count;
      if (report.samples.length < this.limits.samples) report.samples.push(sampleOf(this.collection, difference));
    }
  }

  /** Notes that the sides are unequal while the target stands so. */
  private blame(state: Mark['state']): void {
    if (this.report.outcome !== 'different') this.report.outcome = state === 'current' ? 'different' : state;
  }
}
