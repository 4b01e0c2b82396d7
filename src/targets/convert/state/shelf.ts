import { plainConstructor } from '../../../core/plain-objects.js';
import type { Records, RecordWrite } from '../../../core/records.js';
import { toBuffer } from '../../../core/values.js';

// A record costs the store far more than its bytes do, so entries whose ids differ only in a last letter or digit share
// one: a bundle, which has each entry's last character and its text, between tabs. This is a stored format.
// An entry stands alone when its bundle has no room, or when a writer that has others beside it has touched its bundle.
// It never goes back into one, so whoever looks in the bundles first misses none that moves meanwhile.

/** A change to one entry reads and writes its whole bundle, which should cost little more than a page of the store. */
const LONGEST_BUNDLE = 3000;
const BUNDLES_A_READ = 500;
const [IN_BUNDLES, ALONE] = ['b', 'a'];

const PlainWrite = plainConstructor<RecordWrite, string | null>(['pipeline', 'kind', 'name', 'value']);

const textIn = (value: Uint8Array): string => toBuffer(value).toString();

function stemOf(id: string): string {
  const last = id.charCodeAt(id.length - 1);
  const isPlain = (last >= 0x30 && last <= 0x39) || ((last | 0x20) >= 0x61 && (last | 0x20) <= 0x7a);
  return isPlain ? id.slice(0, -1) : id;
}

/** No id, and no text that this writes, has a tab. */
export interface Codec<Shape> {
  read(text: string): Shape;
  write(shape: Shape): string;
}

export interface Listed<Shape> {
  readonly id: string;
  readonly shape: Shape;
  /** Where the list goes on after it. */
  readonly cursor: string;
}

class Bundle {
  stored: string | null = null;
  private parts: string[] = [];

  constructor(readonly stem: string) {}

  get text(): string | null {
    return this.parts.join('\t') || null;
  }

  load(value: Uint8Array): this {
    this.stored = textIn(value);
    this.parts = this.stored.split('\t');
    return this;
  }

  entries(): [id: string, text: string][] {
    return this.parts.flatMap((part, at) => (at % 2 === 0 ? [[this.stem + part, this.parts[at + 1]]] : []));
  }

  get(id: string): string | undefined {
    return this.parts[this.placeOf(id) + 1];
  }

  hasRoom(id: string, text: string): boolean {
    let length = text.length - (this.get(id)?.length ?? 0);
    for (const part of this.parts) length += part.length;
    return length <= LONGEST_BUNDLE;
  }

  /** False when that changes nothing. */
  set(id: string, text: string | null): boolean {
    const at = this.placeOf(id);
    if (text === null) return this.parts.splice(at, 2).length > 0;
    this.parts[at] = id.slice(this.stem.length);
    this.parts[at + 1] = text;
    return true;
  }

  /** The end, for an id that isn't there. */
  private placeOf(id: string): number {
    const { parts } = this;
    const ending = id.slice(this.stem.length);
    let at = 0;
    while (at < parts.length && parts[at] !== ending) at += 2;
    return at;
  }
}

/** Many small entries of one kind, by id. */
export class Shelf<Shape> {
  readonly bundled: string;
  readonly alone: string;

  constructor(
    readonly records: Records,
    readonly pipeline: string,
    kind: string,
    readonly codec: Codec<Shape>,
    /** Others may be writing other entries meanwhile. */
    readonly isShared: boolean,
  ) {
    [this.bundled, this.alone] = [`${kind}:bundled`, kind];
  }

  async take(ids: readonly string[]): Promise<Taken<Shape>> {
    const { records, pipeline, codec } = this;
    const bundles = new Map<string, Bundle>();
    for (const id of ids) {
      const stem = stemOf(id);
      if (!bundles.has(stem)) bundles.set(stem, new Bundle(stem));
    }
    const stored = await records.getMany(pipeline, this.bundled, [...bundles.keys()]);
    for (const { name, value } of stored) bundles.get(name)?.load(value);
    const found = new Map<string, Shape>();
    for (const id of stored.length === 0 ? [] : ids) {
      const text = bundles.get(stemOf(id))?.get(id);
      if (text !== undefined) found.set(id, codec.read(text));
    }
    const missing = found.size === 0 ? ids : ids.filter((id) => !found.has(id));
    const isFutile =
      missing.length > BUNDLES_A_READ && (await records.list(pipeline, this.alone, { limit: 1 })).length === 0;
    const alone = isFutile ? [] : await records.getMany(pipeline, this.alone, [...new Set(missing)]);
    for (const { name, value } of alone) found.set(name, codec.read(textIn(value)));
    return new Taken(this, found, bundles, new Set(alone.map(({ name }) => name)));
  }

  /** Those whose ids go on from `prefix` with a mark that sorts below `~`. Only the last page has fewer than `limit`. */
  async page(prefix: string, cursor: string | null, limit: number): Promise<Listed<Shape>[]> {
    const [place, afterId] = cursor === null ? [IN_BUNDLES, null] : [cursor[0], cursor.slice(1)];
    const before = `${prefix}~`;
    const bundled = place === IN_BUNDLES ? await this.pageOfBundles(prefix, before, afterId, limit) : [];
    if (bundled.length === limit) return bundled;
    const range = { after: (place === ALONE && afterId) || prefix, before, limit: limit - bundled.length };
    const alone = await this.records.list(this.pipeline, this.alone, range);
    return [...bundled, ...alone.map(({ name, value }) => this.listed(ALONE, name, textIn(value)))];
  }

  private async pageOfBundles(
    prefix: string,
    before: string,
    afterId: string | null,
    limit: number,
  ): Promise<Listed<Shape>[]> {
    const { records, pipeline, bundled: kind } = this;
    const page: Listed<Shape>[] = [];
    const add = (stem: string, value: Uint8Array, pastId = ''): void => {
      const entries = new Bundle(stem).load(value).entries();
      for (const [id, text] of entries.sort(([left], [right]) => (left < right ? -1 : 1))) {
        if (id > pastId && page.length < limit) page.push(this.listed(IN_BUNDLES, id, text));
      }
    };
    let after = afterId === null ? prefix : stemOf(afterId);
    const begun = afterId !== null && (await records.get({ pipeline, kind, name: after }));
    if (begun) add(after, begun, afterId);
    while (page.length < limit) {
      const some = await records.list(pipeline, kind, { after, before, limit: Math.min(limit, BUNDLES_A_READ) });
      if (some.length === 0) break;
      for (const { name, value } of some) add(name, value);
      after = some[some.length - 1].name;
    }
    return page;
  }

  private listed(place: string, id: string, text: string): Listed<Shape> {
    return { id, shape: this.codec.read(text), cursor: place + id };
  }
}

/** Some entries as they were read, and the changes to them. */
export class Taken<Shape> {
  private readonly changed = new Set<Bundle>();
  private readonly ofAlone: RecordWrite[] = [];

  constructor(
    private readonly shelf: Shelf<Shape>,
    readonly found: ReadonlyMap<string, Shape>,
    private readonly bundles: ReadonlyMap<string, Bundle>,
    private readonly alone: ReadonlySet<string>,
  ) {}

  /** Once at most, for an id that was asked for. Null removes the entry. */
  set(id: string, shape: Shape | null): void {
    const { codec, isShared, pipeline, alone } = this.shelf;
    const text = shape === null ? null : codec.write(shape);
    const bundle = this.bundles.get(stemOf(id)) as Bundle;
    const isAlone = this.alone.has(id) || (text !== null && (isShared || !bundle.hasRoom(id, text)));
    if (isAlone) this.ofAlone.push(new PlainWrite(pipeline, alone, id, text));
    if (bundle.set(id, isAlone ? null : text)) this.changed.add(bundle);
  }

  /** On a shared shelf they don't hold if another has got to a bundle first. Then take the entries again. */
  writes(): RecordWrite[] {
    const { isShared, pipeline, alone, bundled } = this.shelf;
    const changed = [...this.changed];
    if (!isShared)
      return this.ofAlone.concat(changed.map(({ stem, text }) => new PlainWrite(pipeline, bundled, stem, text)));
    // All lock them in one order.
    changed.sort((left, right) => (left.stem < right.stem ? -1 : 1));
    return this.ofAlone.concat(
      changed.flatMap((bundle) => bundle.entries().map(([id, text]) => new PlainWrite(pipeline, alone, id, text))),
      changed.map(({ stem, stored }) => ({ pipeline, kind: bundled, name: stem, value: null, expected: stored })),
    );
  }
}
