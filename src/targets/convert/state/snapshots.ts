import { RowcastError } from '../../../core/errors.js';
import type { Matches, Snapshots } from '../../../core/source.js';
import type { Table } from '../../../core/table.js';
import type { Value } from '../../../core/values.js';
import { rowIn } from './kept-rows.js';
import { idOf, type Memory } from './memory.js';

type Reads = Pick<Required<Snapshots>, 'plan' | 'scan' | 'lookup' | 'match' | 'freeze'>;

/** The source, with `converted` answering for the models' tables. What it leaves out is refused. */
export function withModels(source: Snapshots, converted: Partial<Reads>, refusal: RowcastError): Snapshots {
  const either = <Name extends keyof Reads>(name: Name): Reads[Name] =>
    (async (table: Table, ...rest: unknown[]): Promise<unknown> => {
      const reader = table.converted ? converted : source;
      const read = reader[name];
      if (read === undefined) throw refusal;
      return Reflect.apply(read, reader, [table, ...rest]);
    }) as Reads[Name];
  return {
    ...{ plan: either('plan'), scan: either('scan'), lookup: either('lookup'), freeze: either('freeze') },
    match: source.match && either('match'),
    visibleHead: source.visibleHead.bind(source),
    visibleTime: source.visibleTime?.bind(source),
    folding: source.folding?.bind(source),
    serverIdentity: source.serverIdentity?.bind(source),
  };
}

/** A writer that reads a converted row again gets it from the memory, which is never behind what that writer has seen. */
export function withMemory(source: Snapshots, memory: Memory): Snapshots {
  const refusal = new RowcastError(
    'config',
    "A model's rows can be looked up only by their key, so they can't be joined.",
    'Join inside the convertor, or mirror the model and follow that table.',
  );
  const match = async (
    table: Table,
    columns: readonly string[],
    values: readonly (readonly Value[])[],
  ): Promise<Matches> => {
    if (JSON.stringify(columns) !== JSON.stringify(table.key)) throw refusal;
    const ids = values.map((key) => idOf(table, Object.fromEntries(columns.map((name, index) => [name, key[index]]))));
    const { found } = await memory.outputs.take(ids);
    const texts = ids.map((id) => found.get(id)?.owners.at(-1)?.row);
    return {
      groups: texts.map((text) => (text === undefined ? [] : [rowIn(text) ?? []].flat())),
      bytes: texts.reduce((bytes, text) => bytes + (text?.length ?? 0), 0),
    };
  };
  return withModels(source, { match }, refusal);
}
