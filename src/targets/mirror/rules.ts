import { RowcastError } from '../../core/errors.js';
import { matchAny, parseTablePattern, type TableMatcher, type TablePattern } from '../../core/patterns.js';
import { suggestName } from '../../core/suggest.js';
import { isOwnTable, OWN_PREFIX, qualifiedName, type Table, type TableName } from '../../core/table.js';
import type { ColumnRule } from '../../core/target.js';
import type { Row } from '../../core/values.js';
import { type Keep, keptBy, type Mask, type MirrorOptions, type TableOptions } from './options.js';

/** The working tables of gh-ost and pt-online-schema-change, which hold the rows of the table that they name. */
const SHADOW = /^_+(.+?)(?:_\d{14})?_(?:gho|del|new|old)$/s;

/** A source table with its earlier names, so that a RENAME in the source can't bring hidden columns to light. */
export interface Lineage extends TableName {
  readonly formerNames: readonly TableName[];
  /** `now` is null once the column has been dropped. */
  readonly formerColumns: readonly (readonly [now: string | null, before: string])[];
}

/** What the options say about one source table. */
export interface TableRules {
  readonly name: string;
  readonly merged: boolean;
  readonly filters: readonly ((row: Row) => boolean)[];
  /** No column is renamed, left out or masked. */
  readonly keepsColumns: boolean;
  /** The column's name in the target, or null when it is left out. */
  columnName(column: string): string | null;
  mask(column: string): Mask | undefined;
}

interface Entry {
  readonly text: string;
  readonly pattern: TablePattern;
  readonly options: TableOptions;
}

function namedColumns({ rename = {}, omit = [], mask = {} }: TableOptions): string[] {
  return [...Object.keys(rename), ...omit, ...Object.keys(mask)];
}

/** A mirror's checked options, as questions about tables. */
export class Rules {
  readonly keep: Keep;
  private readonly entries: readonly Entry[];
  private readonly included: TableMatcher;
  private readonly excluded: TableMatcher;
  private namesAreChecked = false;

  constructor(readonly options: MirrorOptions) {
    this.keep = keptBy(options);
    this.entries = Object.entries(options.tables ?? {}).map(([text, table]) => ({
      text,
      pattern: parseTablePattern(text),
      options: table,
    }));
    this.included = matchAny(options.include ?? ['*']);
    this.excluded = matchAny(options.exclude ?? []);
  }

  wants(table: TableName): boolean {
    const excluded = withShadowed(table).some(this.excluded);
    return !isOwnTable(table) && this.included(table) && !excluded;
  }

  hiddenColumns(): ColumnRule[] {
    return this.entries.flatMap(({ text, options: { omit = [], mask = {} } }) => {
      const shadows = text.replace(/^((?:\\.|[^.\\])*\.)?(.*)$/s, '$1_*$2_*');
      return [text, shadows].map((table) => ({ table, columns: [...omit, ...Object.keys(mask)] }));
    });
  }

  mentionsTable(table: TableName): boolean {
    return (
      this.matching(withShadowed(table)).length > 0 || (this.options.include !== undefined && this.included(table))
    );
  }

  mentionsColumn(name: string): boolean {
    return this.entries.some(({ options }) => namedColumns(options).includes(name));
  }

  of(source: Lineage): TableRules {
    const own = this.matching([source]);
    const shadowing = this.matching(withShadowed(source));
    const hiding = this.matching([source, ...source.formerNames].flatMap(withShadowed));
    const naming = own.findLast(({ name }) => name !== undefined);
    const renames = new Map(shadowing.flatMap(({ rename = {} }) => Object.entries(rename)));
    const omitted = new Set(hiding.flatMap(({ omit = [] }) => omit));
    const masks = new Map(hiding.flatMap(({ mask = {} }) => Object.entries(mask)));
    const aliases = (column: string): string[] => [
      column,
      ...source.formerColumns.filter(([now]) => now === column).map(([, before]) => before),
    ];
    return {
      name: targetName(source, naming?.name),
      merged: naming?.merge ?? false,
      filters: shadowing.flatMap(({ where }) => where ?? []),
      keepsColumns: renames.size + omitted.size + masks.size === 0,
      columnName: (column) =>
        aliases(column).some((name) => omitted.has(name)) ? null : (renames.get(column) ?? column),
      mask: (column) => aliases(column).flatMap((name) => masks.get(name) ?? [])[0],
    };
  }

  /** A misspelt name would leave a column unmasked. Names that the mirror has followed away are not misspelt. */
  checkNames(tables: readonly Table[], known: readonly Lineage[]): void {
    // A table that was dropped since the start must not stop the mirror when it reconnects.
    if (this.namesAreChecked) return;
    const problems: string[] = [];
    const patterns = [...(this.options.include ?? []), ...this.entries.map(({ text }) => text)];
    const everSeen = [...tables, ...known, ...known.flatMap((source) => source.formerNames)];
    for (const text of tables.length === 0 ? [] : new Set(patterns)) {
      if (everSeen.some(parseTablePattern(text).matches)) continue;
      const names = tables.map((table) => (text.includes('.') ? qualifiedName(table) : table.name));
      problems.push(`No captured table matches "${text}". ${suggestName(text, names, '')}`);
    }
    for (const { text, pattern, options } of this.entries) {
      const columns = tables.filter(pattern.matches).flatMap((table) => table.columns.map(({ name }) => name));
      const former = known.flatMap((source) => source.formerColumns.map(([, before]) => before));
      for (const name of columns.length === 0 ? [] : namedColumns(options)) {
        if (columns.includes(name) || former.includes(name)) continue;
        problems.push(`"${text}" has no column "${name}". ${suggestName(name, columns, '')}`);
      }
    }
    if (problems.length > 0) throw new RowcastError('config', problems.join(' '), "Correct the mirror's options.");
    this.namesAreChecked = true;
  }

  private matching(names: readonly TableName[]): TableOptions[] {
    return this.entries.filter(({ pattern }) => names.some(pattern.matches)).map(({ options }) => options);
  }
}

function withShadowed({ database, name }: TableName): TableName[] {
  const shadowed = SHADOW.exec(name)?.[1];
  return [name, ...(shadowed ? [shadowed] : [])].map((each) => ({ database, name: each }));
}

function targetName(source: TableName, naming: TableOptions['name']): string {
  const name =
    typeof naming === 'function' ? naming({ database: source.database, name: source.name }) : (naming ?? source.name);
  if (typeof name === 'string' && name !== '' && !name.startsWith(OWN_PREFIX)) return name;
  throw new RowcastError(
    'config',
    `The mirror's name for ${qualifiedName(source)} is ${JSON.stringify(name)}.`,
    `Give it a name that doesn't start with ${OWN_PREFIX}.`,
  );
}
