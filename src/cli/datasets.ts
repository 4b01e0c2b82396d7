import { type FileFormat, formatOfPath } from '../clients/files/paths.js';
import { isPostgresUrl } from '../clients/url.js';
import { isUrl } from '../config/connectors.js';
import type { FileOptions } from '../config/file.js';
import type { Dataset } from '../core/dataset.js';
import { RowcastError } from '../core/errors.js';
import { matchAny, parseTablePattern } from '../core/patterns.js';
import { suggestName } from '../core/suggest.js';
import type { TableName } from '../core/table.js';
import type { SourceFlags } from './source-options.js';

// The finite sources that a SOURCE on the command line stands for.

const OF_FILES = [
  'name',
  'fileFormat',
  'encoding',
  'sheet',
  'separator',
  'header',
  'footer',
  'list',
  'allowEmpty',
] as const;
const OF_STREAMS = [
  'from',
  'skip',
  'withoutTriggers',
  'inputFormat',
  'origin',
  'binary',
  'decimals',
  'untyped',
  'keepsNulls',
  'group',
] as const;

export interface DatasetFlags extends SourceFlags, Pick<FileOptions, Exclude<(typeof OF_FILES)[number], 'fileFormat'>> {
  readonly fileFormat?: FileFormat;
  readonly quote?: boolean;
  readonly rate?: number;
  readonly group?: string;
}

export interface NamedDataset {
  readonly name: string;
  readonly source: Dataset;
}

function isDataFile(location: string, { inputFormat, fileFormat }: DatasetFlags = {}): boolean {
  if (isUrl(location) || inputFormat !== undefined) return false;
  return (fileFormat ?? formatOfPath(location)) !== undefined || /\.(xls|ods)$/i.test(location);
}

/** These have no log that Rowcast follows. */
export function isReadWhole(location: string, flags: DatasetFlags): boolean {
  return isDataFile(location, flags) || isPostgresUrl(location) || /^sqlite:/i.test(location);
}

export function refuseFlags<Flags>(flags: Flags, names: readonly (keyof Flags & string)[], source: string): void {
  const given = names.find((name) => flags[name] !== undefined);
  if (given === undefined) return;
  const flag = given.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  throw new RowcastError('config', `--${flag} doesn't go with ${source}.`, 'Leave it out.');
}

export function refuseFileFlags(flags: DatasetFlags): void {
  refuseFlags(flags, OF_FILES, 'a source that is no data file');
}

/** What `--key` or `--column` says of a table, the closest pattern first. */
function hintsFor<Hint>(table: TableName, hints: Readonly<Record<string, Hint>> = {}): Hint[] {
  return Object.entries(hints).flatMap(([pattern, hint]) => (parseTablePattern(pattern).matches(table) ? [hint] : []));
}

function keyOf(table: TableName, { key }: DatasetFlags): readonly string[] | undefined {
  const [columns] = hintsFor(table, key as Record<string, string[]> | undefined);
  return columns?.length ? columns : undefined;
}

/** A misspelt name must not pass for a table that needs nothing. */
function checkPatterns(patterns: readonly string[], tables: readonly TableName[]): void {
  const unknown = patterns.find((pattern) => !tables.some(parseTablePattern(pattern).matches));
  if (unknown === undefined) return;
  const names = tables.map(({ name }) => name);
  const remedy = suggestName(unknown, names, "Check the source's database and its user's grants.");
  throw new RowcastError('config', `The source has no table that matches "${unknown}".`, remedy);
}

async function ofFile(path: string, flags: DatasetFlags): Promise<NamedDataset> {
  refuseFlags(flags, ['tables', 'exclude'], 'a data file');
  const { file, tableNameOf } = await import('../config/file.js');
  const {
    name = tableNameOf(path),
    encoding,
    sheet,
    separator,
    header,
    footer,
    list,
    allowEmpty,
    timeZone,
    rate,
  } = flags;
  const table = { database: 'file', name };
  checkPatterns(Object.keys({ ...flags.key, ...flags.column }), [table]);
  const source = file(path, {
    ...{ name, encoding, sheet, separator, header, footer, list, allowEmpty, timeZone, rate },
    format: flags.fileFormat,
    quote: flags.quote === false ? false : undefined,
    key: keyOf(table, flags),
    columns: flags.column && Object.assign({}, ...hintsFor(table, flags.column)),
  });
  return { name, source };
}

async function ofDatabase(url: string, flags: DatasetFlags): Promise<NamedDataset[]> {
  refuseFileFlags(flags);
  refuseFlags(flags, ['column', 'timeZone'], "a database's tables");
  const [{ listTables }, { query }] = await Promise.all([
    import('../clients/tables/list.js'),
    import('../config/query.js'),
  ]);
  const all = await listTables(url);
  const { tables: patterns, exclude = [], rate } = flags;
  checkPatterns([...(patterns ?? []), ...Object.keys(flags.key ?? {})], all);
  const parsed = (patterns ?? ['*']).map((text) => ({ ...parseTablePattern(text), hasSchema: text.includes('.') }));
  const isNamed = (table: (typeof all)[number]): boolean =>
    parsed.some(
      ({ matches, exact, hasSchema }) => matches(table) && (exact || !table.isView) && (table.isAtHand || hasSchema),
    );
  const isExcluded = matchAny(exclude);
  const tables = all.filter((table) => isNamed(table) && !isExcluded(table));
  if (tables.length === 0) {
    const remedy = 'Check the URL, and name the tables of another schema as in --tables sales.orders.';
    throw new RowcastError('config', 'The source has no table to read.', remedy);
  }
  const byName = new Map(tables.map((table) => [table.name, table]));
  const twin = tables.find((table) => byName.get(table.name) !== table);
  if (twin) throw new RowcastError('config', `Two schemas have a table ${twin.name}.`, 'Narrow --tables.');
  return tables.map((table) => ({
    name: table.name,
    source: query(url, table.quoted, { key: keyOf(table, flags), rate }),
  }));
}

/** A data file, or each chosen table of a database. */
export async function datasetsFor(location: string, flags: DatasetFlags): Promise<NamedDataset[]> {
  refuseFlags(flags, OF_STREAMS, 'a source that is read whole');
  return isUrl(location) ? ofDatabase(location, flags) : [await ofFile(location, flags)];
}
