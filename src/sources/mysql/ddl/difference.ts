import { RowcastError } from '../../../core/errors.js';
import { withSharedParts } from '../../../core/shared-parts.js';
import type { TableName } from '../../../core/table.js';
import type { Database, Entry, Settings } from './catalog.js';
import type { Updates } from './frozen-map.js';

const FORMAT = 1;

/** What leads from one catalog to another. */
export interface Difference extends Settings {
  readonly tables: Updates<Entry>;
  readonly databases: Updates<Database>;
}

/** This is a stored format. */
interface StoredDifference extends Omit<Difference, 'tables'> {
  readonly format: number;
  /** Entries with blank names, each once, however many shards have it. */
  readonly forms: readonly Entry[];
  /** A text is the key of an entry that is gone. */
  readonly tables: readonly (string | readonly [database: string, name: string, form: number])[];
}

export function named<Kind extends Entry>(entry: Kind, { database, name }: TableName): Kind {
  return { ...entry, table: { ...entry.table, database, name } };
}

export function writeDifference({ tables, ...rest }: Difference): string {
  const forms = new Map<string, number>();
  const stored = tables.map(([key, entry]): StoredDifference['tables'][number] => {
    if (entry === null) return key;
    const form = JSON.stringify(named(entry, { database: '', name: '' }));
    if (!forms.has(form)) forms.set(form, forms.size);
    return [entry.table.database, entry.table.name, forms.get(form) as number];
  });
  return `${JSON.stringify({ format: FORMAT, ...rest, tables: stored }).slice(0, -1)},"forms":[${[...forms.keys()]}]}`;
}

function parse(body: string): StoredDifference {
  let parsed: StoredDifference | null = null;
  try {
    parsed = JSON.parse(body);
  } catch {
    // Reported below, like any other body that isn't ours.
  }
  if (parsed?.format === FORMAT && [parsed.tables, parsed.forms, parsed.databases].every(Array.isArray)) return parsed;
  if (Number(parsed?.format) > FORMAT) {
    throw new RowcastError('fatal', 'The stored schema history was written by a newer Rowcast.', 'Upgrade Rowcast.');
  }
  throw new RowcastError(
    'fatal',
    'The stored schema history is damaged.',
    'Restore the state from a backup, or start afresh with `rowcast reset`.',
  );
}

export function readDifference(body: string, keyOf: (name: TableName, settings: Settings) => string): Difference {
  const stored = parse(body);
  const forms = stored.forms.map((form) =>
    form.kind === 'table' ? { ...form, table: withSharedParts(form.table) } : form,
  );
  const tables = stored.tables.map((update): Updates<Entry>[number] => {
    if (typeof update === 'string') return [update, null];
    const [database, name, form] = update;
    return [keyOf({ database, name }, stored), named(forms[form], { database, name })];
  });
  return { foldsCase: stored.foldsCase, complete: stored.complete, tables, databases: stored.databases };
}
