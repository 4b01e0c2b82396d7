import { RowcastError } from '../../core/errors.js';
import { parseTablePattern } from '../../core/patterns.js';
import { type RecordAddress, type Records, readJson, recordName } from '../../core/records.js';
import type { Table } from '../../core/table.js';
import type { TargetContext } from '../../core/target.js';
import { KINDS, kindOf } from './claim-store.js';
import type { Mappings } from './mappings.js';

const VERSION = 1;

/** What decides where and how rows are written, as fingerprints. */
export interface Definition {
  readonly server: string;
  readonly entries: readonly (readonly [pattern: string, revision: string])[];
}

interface Stored extends Definition {
  readonly version: number;
  readonly shared: readonly string[];
}

function revisionsOf({ entries }: Definition): (table: Table) => string | undefined {
  const parsed = entries.map(([pattern, revision]) => ({ matches: parseTablePattern(pattern).matches, revision }));
  return (table) => parsed.find(({ matches }) => matches(table))?.revision;
}

/** The definition under which a stream wrote its rows. */
export class KeptDefinition {
  private readonly address: RecordAddress;
  private storedText = '';

  constructor(
    private readonly context: TargetContext & { readonly records: Records },
    private readonly definition: Definition,
    private readonly mappings: Mappings,
  ) {
    this.address = { pipeline: context.pipeline, kind: 'upsert', name: recordName(context.target) };
  }

  /** The tables whose rows are to be written in another way than they were. */
  async outdated(tables: readonly Table[]): Promise<readonly Table[]> {
    const { records, pipeline, target } = this.context;
    const stored = await records.get(this.address).then((bytes) => bytes && readJson<Stored>(bytes));
    if (stored && stored.version !== VERSION) {
      throw new RowcastError('fatal', 'The state of an upsert was written by a newer Rowcast.', 'Upgrade this one.');
    }
    this.storedText = JSON.stringify(stored);
    // The position may be that of another kind of target under this name.
    if (stored === null) return tables;
    if (stored.server !== this.definition.server) {
      // The rows that have the remembered keys there are someone else's.
      for (const kind of KINDS) await records.clear(pipeline, kindOf(kind, target));
      return tables;
    }
    const [then, now] = [revisionsOf(stored), revisionsOf(this.definition)];
    const newlyShared = this.mappings.sharedPlaces.filter((place) => !stored.shared.includes(place));
    return tables.filter((table) => then(table) !== now(table) || newlyShared.includes(this.mappings.placeOf(table)));
  }

  /** Call once the copies that `outdated` called for are in the checkpoint, and after DDL. */
  async save(): Promise<void> {
    const value = JSON.stringify({ version: VERSION, ...this.definition, shared: this.mappings.sharedPlaces });
    if (value !== this.storedText) await this.context.records.write([{ ...this.address, value }]);
    this.storedText = value;
  }
}
