import { Spacing } from '../core/spacing.js';

/** A few reads are under way at once. Larger ones outlive the young generation, which doubles the memory for little gain. */
const MOST_ROWS = 2000;
const FEWEST_ROWS = 20;

/** How many rows to read at a time, and when. */
export class Pace {
  private readonly mostRows: number;
  private readonly spacing: Spacing;
  rows: number;
  /** A target's own limit on a copy's chunks. */
  chunkRows = Number.POSITIVE_INFINITY;

  constructor(
    rowsPerSecond: number | undefined,
    private readonly signal: AbortSignal,
  ) {
    this.mostRows = Math.min(MOST_ROWS, Math.ceil((rowsPerSecond ?? Number.POSITIVE_INFINITY) / 5));
    this.rows = this.mostRows;
    this.spacing = new Spacing(rowsPerSecond);
  }

  /** Waits until `rows` more fit the rate. */
  admit(rows: number): Promise<void> {
    return this.spacing.take(this.signal, rows);
  }

  /** A smaller read has a shorter window, which is less likely to be spoiled. */
  adjust(wasSound: boolean): void {
    const wanted = wasSound ? this.rows * 2 : Math.max(FEWEST_ROWS, this.rows >> 1);
    this.rows = Math.min(this.mostRows, wanted);
  }
}
