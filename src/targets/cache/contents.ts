import { RedisClient } from '../../clients/redis.js';
import type { RedisAddress } from '../../clients/redis-address.js';
import { type Collection, type Contents, type ContentsContext, entriesOf } from '../../core/contents.js';
import { messageOf } from '../../core/errors.js';
import type { Row } from '../../core/values.js';
import { JsonWriter } from '../../formats/json-writer.js';
import { slicesOf } from '../shared/batches.js';
import { idsOfEntries, mendBy, sortedJson } from '../shared/comparing.js';
import { type Reader, readerOf } from '../shared/reading.js';
import { idOfRow } from '../shared/row-ids.js';
import type { Entry } from './calls.js';
import { Entries, readEntries } from './entries.js';
import { placementOf, readState } from './holder.js';
import { Layout } from './layout.js';
import type { CacheOptions } from './options.js';

const KEYS_AT_ONCE = 500;

/** For each key: nothing, a string, a hash's fields and values, or the name of another type. */
const READ = `local found = {}
for index, key in ipairs(KEYS) do
  local type = redis.call('TYPE', key).ok
  if type == 'string' then found[index] = redis.call('GET', key)
  elseif type == 'hash' then found[index] = redis.call('HGETALL', key)
  else found[index] = type ~= 'none' and '(a ' .. type .. ')' end
end
return found`;

const out = new JsonWriter();

/** Told from a string with the same members, which is the wrong form. */
function hashText(members: readonly string[]): string {
  const pairs = members.flatMap((name, index) => (index % 2 === 0 ? [[name, members[index + 1]]] : []));
  return `hash ${sortedJson(JSON.stringify(Object.fromEntries(pairs)))}`;
}

function expectedOf(layout: Layout, { as }: CacheOptions, { id, row, error }: Entry): Row[] {
  try {
    if (error !== undefined) throw new Error(error);
    const key = row && layout.keyOf(row);
    if (row === null || key === null) return [];
    // What the application stores is its own business, as long as the row is there.
    if (as === 'invalidate') return [{ id, key, value: null }];
    out.clear();
    layout.writeValue(out, row);
    const line = out.takeText();
    return line === '' ? [] : [{ id, key, value: as === 'hash' ? hashText(JSON.parse(line)) : sortedJson(line) }];
  } catch (failure) {
    return [{ id, key: null, value: messageOf(failure) }];
  }
}

async function collectionOf(
  client: RedisClient,
  entries: Entries,
  options: CacheOptions,
  context: ContentsContext,
): Promise<Collection> {
  const reader = readerOf(context) as Reader;
  const layout = new Layout(options, { tables: context.tables, areLive: true });
  const { table, narrow } = layout.root;
  const { placement } = await readState(client, entries);

  const heldOf = async (ids: readonly string[], keys: readonly (string | null)[]): Promise<Row[]> => {
    const noted = ids.flatMap((id, index) => (keys[index] === null ? [] : [{ id, key: keys[index] }]));
    const values = await client.call<(string | string[] | null)[]>(
      'EVAL',
      READ,
      noted.length,
      noted.map(({ key }) => key),
    );
    return noted.flatMap((entry, index): Row[] => {
      const value = values[index];
      if (value === null) return [];
      if (options.as === 'invalidate') return [{ ...entry, value: null }];
      return [{ ...entry, value: Array.isArray(value) ? hashText(value) : sortedJson(value) }];
    });
  };
  const ofRows = (page: readonly Row[]): Row[] =>
    page.flatMap((row) => expectedOf(layout, options, { id: idOfRow(table, row), row }));
  const rows = entriesOf(context.snapshots, narrow, ofRows);
  const isPlaced = placement === placementOf(options, layout, true);

  return {
    name: typeof options.key === 'string' ? options.key : options.from,
    tables: [table],
    key: ['id'],
    fields: ['id', 'key', 'value'],
    mayLack: options.as === 'invalidate' || options.ttlSeconds !== undefined || options.backfill === false,
    ofRows,
    expected: {
      scan: rows.scan,
      async lookup(asked: readonly Row[]): Promise<Row[]> {
        const found: Row[][] = [];
        for await (const page of readEntries(reader, layout, idsOfEntries(asked))) {
          for (const entry of page) found.push(expectedOf(layout, options, entry));
        }
        return found.flat();
      },
    },
    held: {
      async *scan(): AsyncIterable<Row[]> {
        for await (const { ids, keys } of entries.scan()) yield await heldOf(ids, keys);
      },
      async lookup(asked: readonly Row[]): Promise<Row[]> {
        const found: Row[][] = [];
        for (const ids of slicesOf(idsOfEntries(asked), KEYS_AT_ONCE)) {
          found.push(await heldOf(ids, await client.call('HMGET', entries.rowsKey, ids)));
        }
        return found.flat();
      },
    },
    offLimits: isPlaced ? undefined : 'Its pipeline has yet to fill the cache by this definition. Run that first.',
    mend: mendBy((ids) => entries.refresh(reader, layout, ids, false)),
  };
}

export async function openContents(
  address: RedisAddress,
  options: CacheOptions,
  context: ContentsContext,
): Promise<Contents> {
  const client = await RedisClient.connect(address, options.caFile);
  const entries = new Entries(client, options, context);
  return {
    collections: async () => [await collectionOf(client, entries, options, context)],
    checkpoint: async () => (await readState(client, entries)).checkpoint,
    close: async () => client.close(),
  };
}
