import type { Row } from '../../core/values.js';
import { Fingerprint } from './fingerprint.js';
import { type Matcher, type Pair, SIDES, type Side, type Tally } from './pairs.js';
import { Spill } from './spill.js';

// Two engines sort keys differently, so their key ranges don't line up. An entry falls into a bucket by a hash of its
// key instead, and a bucket's checksum is a sum, which doesn't depend on the order of reading.

const MOST_BUCKETS = 2 ** 18;
/** For no more entries than this, in a few pages. Making all the buckets would take longer than reading those. */
const FEW_BUCKETS = 2 ** 12;
const FEW_PAGES = 8;
const NO_PILE = -1;

export class Checksums {
  readonly counts: Record<Side, number> = { expected: 0, held: 0 };
  /** Two words for each bucket: the expected entries' fingerprints less the held ones'. */
  private sums = new Int32Array();
  private bytes = new Float64Array();
  private buckets = 0;
  /** They wait until it is known how many buckets are needed. */
  private readonly firstPages: [Side, readonly Row[]][] = [];
  private readonly fingerprint: Fingerprint;

  private constructor(
    private readonly matcher: Matcher,
    private readonly signal: AbortSignal,
  ) {
    this.fingerprint = new Fingerprint(matcher.collection);
  }

  /** Reads both sides once. */
  static async of(matcher: Matcher, signal: AbortSignal): Promise<Checksums> {
    const checksums = new Checksums(matcher, signal);
    await checksums.scan((side, page) => checksums.add(side, page));
    if (checksums.buckets === 0) checksums.makeBuckets(FEW_BUCKETS);
    return checksums;
  }

  /** Reads both sides again if any bucket differs, and gives its unequal entries, about `pileBytes` at a time. */
  async *narrow(pileBytes: number): AsyncIterable<Pair[]> {
    const { pileOf, piles } = this.pileUp(pileBytes);
    if (piles === 0) return;
    const { fingerprint, matcher, buckets } = this;
    const spills = { expected: new Spill(pileBytes), held: new Spill(pileBytes) };
    try {
      await this.scan((side, page) => {
        for (const entry of page) {
          fingerprint.locate(entry);
          const pile = pileOf[fingerprint.place & (buckets - 1)];
          if (pile === NO_PILE) continue;
          fingerprint.take(entry);
          spills[side].add(pile, entry, fingerprint.bytes);
        }
        return spills[side].makeRoom();
      });
      for (let pile = 0; pile < piles; pile++) {
        this.signal.throwIfAborted();
        const tallies: Record<Side, Tally> = { expected: new Map(), held: new Map() };
        for (const side of SIDES) for await (const page of spills[side].take(pile)) matcher.count(tallies[side], page);
        const pairs = matcher.unequalPairs(tallies.expected, tallies.held);
        if (pairs.length > 0) yield pairs;
      }
    } finally {
      await Promise.all(SIDES.map((side) => spills[side].close()));
    }
  }

  private add(side: Side, page: readonly Row[]): void {
    const { fingerprint, sums, bytes, buckets } = this;
    if (buckets === 0) {
      const pages = this.firstPages.push([side, page]);
      const entries = this.firstPages.reduce((sum, [, rows]) => sum + rows.length, 0);
      if (pages > FEW_PAGES || entries > FEW_BUCKETS) this.makeBuckets(MOST_BUCKETS);
      return;
    }
    const sign = side === 'expected' ? 1 : -1;
    this.counts[side] += page.length;
    for (const entry of page) {
      fingerprint.take(entry);
      const bucket = fingerprint.place & (buckets - 1);
      sums[bucket * 2] += sign * fingerprint.low;
      sums[bucket * 2 + 1] += sign * fingerprint.high;
      bytes[bucket] += fingerprint.bytes;
    }
  }

  private makeBuckets(count: number): void {
    [this.buckets, this.sums, this.bytes] = [count, new Int32Array(count * 2), new Float64Array(count)];
    for (const [side, page] of this.firstPages.splice(0)) this.add(side, page);
  }

  private pileUp(pileBytes: number): { pileOf: Int32Array; piles: number } {
    const pileOf = new Int32Array(this.buckets).fill(NO_PILE);
    let piles = 0;
    let room = 0;
    for (let bucket = 0; bucket < this.buckets; bucket++) {
      if (this.sums[bucket * 2] === 0 && this.sums[bucket * 2 + 1] === 0) continue;
      if (room <= 0) [piles, room] = [piles + 1, pileBytes];
      room -= this.bytes[bucket];
      pileOf[bucket] = piles - 1;
    }
    return { pileOf, piles };
  }

  /** Both sides at once. When one fails, the other has stopped too by the time this rejects. */
  private async scan(visit: (side: Side, page: readonly Row[]) => unknown): Promise<void> {
    const failure = new AbortController();
    const signal = AbortSignal.any([this.signal, failure.signal]);
    const scanSide = async (side: Side): Promise<void> => {
      for await (const page of this.matcher.collection[side].scan()) {
        if (signal.aborted) return;
        await visit(side, page);
      }
    };
    await Promise.all(SIDES.map((side) => scanSide(side).catch((error: unknown) => failure.abort(error))));
    signal.throwIfAborted();
  }
}
