/**
 * The hashes of the tables that have had their first copy. A change touches their text in at most two places, since a
 * target may store only the parts of a checkpoint that have changed.
 */
export class KnownTables {
  private readonly hashes: string[] = [];
  private readonly places = new Map<string, number>();
  private joined: string | null = null;

  get text(): string {
    this.joined ??= this.hashes.join('');
    return this.joined;
  }

  add(hash: string): void {
    if (this.places.has(hash)) return;
    this.places.set(hash, this.hashes.push(hash) - 1);
    if (this.joined !== null) this.joined += hash;
  }

  delete(hash: string): void {
    const place = this.places.get(hash);
    if (place === undefined) return;
    const last = this.hashes[this.hashes.length - 1];
    this.hashes[place] = last;
    this.places.set(last, place).delete(hash);
    this.hashes.pop();
    this.joined = null;
  }
}
