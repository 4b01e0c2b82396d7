import { shortHash } from './hash.js';
import type { ForeignKey, Table } from './table.js';

const NO_FOREIGN_KEYS: readonly ForeignKey[] = [];

const inUse = new Map<string, WeakRef<object>>();
const forgetting = new FinalizationRegistry((digest: string) => {
  if (inUse.get(digest)?.deref() === undefined) inUse.delete(digest);
});

/**
 * The one object that stands for all plain JSON equal to this, for as long as anything refers to it. So a thousand
 * shards hold one list of columns, and what is cached by that list is worked out once.
 */
export function shared<Part extends object>(part: Part): Part {
  const text = JSON.stringify(part);
  const digest = shortHash(text, 32, 'base64url');
  const known = inUse.get(digest)?.deref();
  if (known !== undefined) return known as Part;
  // The names in the original may be slices, which would keep a whole statement alive.
  const copy: Part = JSON.parse(text);
  inUse.set(digest, new WeakRef(copy));
  forgetting.register(copy, digest);
  return copy;
}

export function withSharedParts({ database, name, columns, key, indexes, foreignKeys }: Table): Table {
  return {
    database,
    name,
    columns: shared(columns),
    key: shared(key),
    indexes: shared(indexes),
    foreignKeys: foreignKeys.length === 0 ? NO_FOREIGN_KEYS : foreignKeys,
  };
}

/** All of a table that its shards have in common. */
export type Form = Pick<Table, 'columns' | 'key' | 'indexes'>;

/** As `perTable`, but once for all tables that share their parts. `derive` gets the first of them. */
export function perForm<Derived, Given extends Form = Form>(
  derive: (form: Given) => Derived,
): (form: Given) => Derived {
  const cache = new WeakMap<Form['columns'], WeakMap<Form['indexes'], { key: Form['key']; derived: Derived }>>();
  return (form: Given): Derived => {
    const { columns, key, indexes } = form;
    const known = cache.get(columns)?.get(indexes);
    if (known?.key === key) return known.derived;
    const derived = derive(form);
    cache.set(columns, (cache.get(columns) ?? new WeakMap()).set(indexes, { key, derived }));
    return derived;
  };
}
