import { createHash } from 'node:crypto';
import type { SchemaStore } from '../../../core/source.js';
import { Catalog } from '../ddl/catalog.js';

/** A chain of differences this long is replaced by one whole version, so that the old ones can go. */
const LONGEST_CHAIN = 200;
/** A large schema has longer chains, so that storing it whole costs each statement no more than this many tables. */
const TABLES_PER_STEP = 10;

/** Targets that start from one place share its tables, and all that is worked out for each of them. */
const lastLoaded = new WeakMap<SchemaStore, SchemaHistory>();

/** The schema at one point of the log, as a stored chain of versions that are named by their content. */
export class SchemaHistory {
  private constructor(
    private readonly store: SchemaStore,
    readonly catalog: Catalog,
    readonly id: string | null,
    /** How many versions the chain has. */
    readonly depth: number,
  ) {}

  static async begin(store: SchemaStore, catalog: Catalog): Promise<SchemaHistory> {
    const history = await new SchemaHistory(store, catalog, null, 0).append(catalog);
    lastLoaded.set(store, history);
    return history;
  }

  /** The version that is `stepsBack` before `id`. Null when the store lacks it. */
  static async load(store: SchemaStore, id: string | null, stepsBack = 0): Promise<SchemaHistory | null> {
    const stored = id === null ? [] : await store.load(id);
    if (stored.length <= stepsBack) return null;
    const chain = stored.slice(0, stored.length - stepsBack);
    const last = chain[chain.length - 1].id;
    let history = lastLoaded.get(store);
    if (history?.id !== last) {
      history = new SchemaHistory(store, Catalog.restore(chain.map((version) => version.body)), last, chain.length);
      lastLoaded.set(store, history);
    }
    return history;
  }

  /** Resolves once it is saved. `standalone` says that no position will have to step back from it. */
  async next(catalog: Catalog, standalone: boolean): Promise<SchemaHistory> {
    if (catalog === this.catalog) return this;
    const longest = Math.max(LONGEST_CHAIN, catalog.entries.roughSize / TABLES_PER_STEP);
    return standalone && this.depth >= longest ? SchemaHistory.begin(this.store, catalog) : this.append(catalog);
  }

  private async append(catalog: Catalog): Promise<SchemaHistory> {
    const body = catalog.differenceFrom(this.id === null ? null : this.catalog);
    const id = createHash('sha256').update(`${this.id}\n`).update(body).digest('hex').slice(0, 32);
    await this.store.save({ id, parent: this.id, body });
    return new SchemaHistory(this.store, catalog, id, this.depth + 1);
  }
}
