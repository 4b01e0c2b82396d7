/** A run, known by the function that wakes it. */
type Sitter = () => void;

/** Each run takes up to three connections, and PostgreSQL allows 100 by default. */
const USUAL_SEATS = 16;
const LONGEST_STANDSTILL_MS = 60_000;

/**
 * Bounds the runs that work at once, and with them connections and memory. Seats go in the order of asking. Unless their
 * number was given, one is added whenever a run has waited a minute in which none came free, so that long runs keep
 * nobody out for good. Added seats go once the usual ones are enough.
 */
export class Seats {
  private readonly seated = new Set<Sitter>();
  private readonly waiting = new Set<Sitter>();
  private added = 0;
  private standstill: NodeJS.Timeout | undefined;

  constructor(private readonly given?: number) {}

  /** After false, `wake` is called once it has a seat. */
  take(wake: Sitter): boolean {
    if (this.seated.has(wake) || this.waiting.has(wake)) return this.seated.has(wake);
    (this.hasRoom ? this.seated : this.waiting).add(wake);
    if (this.waiting.size === 1) this.watch();
    return this.seated.has(wake);
  }

  has(wake: Sitter): boolean {
    return this.seated.has(wake);
  }

  leave(wake: Sitter): void {
    this.waiting.delete(wake);
    if (this.seated.delete(wake) || this.waiting.size === 0) this.seatNext();
    if (this.seated.size < USUAL_SEATS) this.added = 0;
  }

  private get hasRoom(): boolean {
    return this.seated.size < (this.given ?? USUAL_SEATS + this.added);
  }

  private seatNext(): void {
    const [next] = this.waiting;
    this.waiting.delete(next);
    this.watch();
    if (next === undefined) return;
    this.seated.add(next);
    next();
  }

  private watch(): void {
    clearTimeout(this.standstill);
    if (this.given !== undefined || this.waiting.size === 0) return;
    this.standstill = setTimeout(() => {
      this.added++;
      this.seatNext();
    }, LONGEST_STANDSTILL_MS);
  }
}
