import { type Change, isRowChange, type Version } from '../../core/change.js';
import type { Identity } from '../../core/identity.js';
import { type Table, tableId } from '../../core/table.js';
import type { Row } from '../../core/values.js';
import { Fingerprint } from './fingerprint.js';
import type { Found, Matcher, Pair, Tally } from './pairs.js';

/** Past this, states are no longer noted, and their entries may stay undecided. */
const MOST_STATES = 200_000;

/** How far the number of equal rows has moved from where it began. */
interface Swing {
  readonly now: number;
  readonly least: number;
  readonly most: number;
}

/** The states that the log shows some entries to have gone through. They tell a hot row that is right from a wrong one. */
export class Trail {
  /** The last version at which an entry was in a state, by both. */
  private readonly states = new Map<string, Version>();
  /** Without a key, the log tells only by how much a count moved. */
  private readonly swings = new Map<Identity, Swing>();
  private readonly wanted: ReadonlySet<Identity>;
  private readonly print: Fingerprint;
  private readonly table: Table;

  private constructor(
    private readonly matcher: Matcher,
    private readonly entriesOf: (rows: readonly Row[]) => readonly Row[],
    pairs: readonly Pair[],
  ) {
    this.wanted = new Set(pairs.map(({ identity }) => identity));
    this.print = new Fingerprint(matcher.collection);
    [this.table] = matcher.collection.tables;
  }

  /** Null without pairs, and where a row of the log doesn't tell what is expected. */
  static of(matcher: Matcher, pairs: readonly Pair[]): Trail | null {
    const { ofRows } = matcher.collection;
    return ofRows && pairs.length > 0 ? new Trail(matcher, ofRows, pairs) : null;
  }

  note(changes: readonly Change[]): void {
    let [table, isOurs] = [this.table, true];
    for (const change of changes) {
      if (change.table !== table) [table, isOurs] = [change.table, tableId(change.table) === tableId(this.table)];
      const { images, version } = change.origin;
      if (!isOurs || !isRowChange(change) || images !== 'full' || version === null) continue;
      const [before, after] = [this.tally(change.before), this.tally(change.after)];
      for (const identity of new Set([...before.keys(), ...after.keys()])) {
        const [was, is] = [before.get(identity), after.get(identity)];
        if (this.matcher.collection.key.length === 0) this.swing(identity, (is?.count ?? 0) - (was?.count ?? 0));
        else if (this.states.size < MOST_STATES) {
          for (const found of [was, is]) this.states.set(this.nameOf(identity, found), version);
        }
      }
    }
  }

  /** Whether the source had what the target holds at some moment from `head` on. */
  has({ identity, held }: Pair, head: Version): boolean {
    const version = this.states.get(this.nameOf(identity, held));
    return version !== undefined && version >= head;
  }

  /** Whether equal rows came and went by as many as the two sides differ, so that both may have been right when read. */
  mayExplain({ identity, expected, held }: Pair): boolean {
    const swing = this.swings.get(identity);
    return swing !== undefined && Math.abs((expected?.count ?? 0) - (held?.count ?? 0)) <= swing.most - swing.least;
  }

  private swing(identity: Identity, by: number): void {
    const { now = 0, least = 0, most = 0 } = this.swings.get(identity) ?? {};
    this.swings.set(identity, { now: now + by, least: Math.min(least, now + by), most: Math.max(most, now + by) });
  }

  private tally(row: Row | null): Tally {
    const tally: Tally = new Map();
    if (row !== null) this.matcher.count(tally, this.entriesOf([row]), this.wanted);
    return tally;
  }

  private nameOf(identity: Identity, found: Found | undefined): string {
    if (found === undefined) return `- ${identity}`;
    this.print.take(found.entry);
    return `${this.print.low}/${this.print.high}`;
  }
}
