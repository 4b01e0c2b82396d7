import { holdsAll } from '../../clients/tables/column-types.js';
import type { Dialect } from '../../clients/tables/dialect.js';
import type { SqlColumn, SqlIndex, SqlTable } from '../../clients/tables/sql-table.js';
import { RowcastError } from '../../core/errors.js';
import { shortHash } from '../../core/hash.js';
import { perForm, shared } from '../../core/shared-parts.js';
import { type Column, type Index, OWN_PREFIX, qualifiedName, type Table } from '../../core/table.js';
import type { Mask } from './options.js';
import type { Lineage, Rules, TableRules } from './rules.js';

export interface MirrorColumn extends SqlColumn {
  /** Tells one mask from another. */
  readonly mask?: string;
  /** The source has dropped it, and it is no longer written. */
  readonly kept?: true;
}

/** What a table looks like in the target. This is a stored format. */
export interface Shape extends SqlTable {
  readonly columns: readonly MirrorColumn[];
}

type Parts = Pick<Shape, 'columns' | 'indexes'>;

const own = (name: string): Pick<SqlColumn, 'name' | 'field'> => ({ name, field: name });

/** In a merged table, the table that the row came from. */
export const SOURCE_COLUMN: SqlColumn = { ...own('_rowcast_source'), type: 'varchar', length: 129, nullable: false };
export const DELETED_COLUMN: SqlColumn = { ...own('_rowcast_deleted_at'), type: 'timestamp', scale: 3, nullable: true };

export function withSharedLists<Whole extends Parts>(shape: Whole): Whole {
  return { ...shape, columns: shared(shape.columns), indexes: shared(shape.indexes) };
}

export function isMerged(shape: SqlTable): boolean {
  return shape.columns.some(({ name }) => name === SOURCE_COLUMN.name);
}

export function isOwnColumn({ name }: SqlColumn): boolean {
  return name === SOURCE_COLUMN.name || name === DELETED_COLUMN.name;
}

export function fingerprint(...parts: readonly unknown[]): string {
  return shortHash(parts.join('\n'), 8);
}

/** Without what only a column in use can have. */
export function loosened({ default: _, autoIncrement, inKey, ...column }: MirrorColumn): MirrorColumn {
  return { ...column, nullable: true };
}

/** With only these of its columns, and the indexes that need no others. */
export function withOnly(shape: Shape, columns: readonly MirrorColumn[]): Shape {
  const has = ({ column }: { column: string }): boolean => columns.some(({ name }) => name === column);
  return { ...shape, columns, indexes: shape.indexes.filter(({ parts }) => parts.every(has)) };
}

function refusal(table: Table, problem: string, remedy: string): RowcastError {
  return new RowcastError('config', `${qualifiedName(table)} ${problem}.`, remedy);
}

function masked(column: Column, mask: Mask, secret: string | undefined): Omit<MirrorColumn, 'name' | 'field'> {
  return mask === 'hash'
    ? { type: 'varchar', length: 64, nullable: column.nullable, mask: fingerprint(mask, secret) }
    : { type: 'longtext', nullable: true, mask: fingerprint(mask) };
}

/** The source's own index for its key, which may be a unique one. */
function keyIndexOf({ indexes, key }: Table): Index | undefined {
  const isKey = ({ kind, parts }: Index): boolean =>
    (kind === 'primary' || kind === 'unique') &&
    JSON.stringify(parts.map(({ column }) => column)) === JSON.stringify(key);
  return indexes.find((index) => index.kind === 'primary' && isKey(index)) ?? indexes.find(isKey);
}

/** Works out target tables from source tables and options. */
export class Shaper {
  private readonly plainParts = perForm((): { parts?: Parts } => ({}));

  constructor(
    readonly rules: Rules,
    private readonly dialect: Dialect,
    /** Different rows' changes may overtake each other, so two can have one unique value for a while. */
    private readonly isUnordered = false,
  ) {}

  /** The columns and indexes that one table has by itself. */
  single(table: Table, source: Lineage): Parts {
    const rules = this.rules.of(source);
    const known = rules.keepsColumns ? this.plainParts(table) : {};
    known.parts ??= withSharedLists(this.partsOf(table, rules));
    return known.parts;
  }

  /** Every column that any of the shards has, in a type that holds them all. */
  merged(name: string, shards: readonly Parts[]): Parts {
    const keys = shards.map(({ indexes }) => indexes.find(({ kind }) => kind === 'primary')?.parts ?? []);
    const keyNames = new Set(keys.map((parts) => parts.map(({ column }) => column).join(', ')));
    if (keyNames.size > 1) {
      throw new RowcastError(
        'config',
        `The tables that are merged into ${name} have different keys: ${[...keyNames].map((text) => `(${text})`).join(' and ')}.`,
        'Merge only tables with the same key. To change the key, change it in all of them, and then reset the target.',
      );
    }
    const columns = new Map<string, MirrorColumn>();
    for (const { default: _, autoIncrement, ...column } of shards.flatMap((shard) => shard.columns)) {
      columns.set(column.name, wider(columns.get(column.name), column.inKey ? column : loosened(column)));
    }
    const indexes = new Map<string, SqlIndex>();
    for (const index of shards.flatMap((shard) => shard.indexes)) {
      const name = index.kind === 'primary' ? '_rowcast_key' : index.name;
      const kind = index.kind === 'primary' || index.kind === 'unique' ? 'plain' : index.kind;
      if (!indexes.has(name)) indexes.set(name, { ...index, name, kind });
    }
    const parts = [{ column: SOURCE_COLUMN.name }, ...keys[0]];
    const keyed = keys[0].length > 0;
    return {
      columns: [...columns.values(), keyed ? { ...SOURCE_COLUMN, inKey: true } : SOURCE_COLUMN],
      indexes: [
        keyed ? { name: 'PRIMARY', kind: 'primary', parts } : { name: '_rowcast_key', kind: 'plain', parts },
        ...indexes.values(),
      ],
    };
  }

  private partsOf(table: Table, rules: TableRules): Parts {
    const columns = this.columns(table, rules);
    const names = new Map(columns.filter(({ mask }) => !mask).map(({ field, name }) => [field, name]));
    const keyIndex = keyIndexOf(table);
    const primary: Index = {
      name: 'PRIMARY',
      kind: 'primary',
      parts: keyIndex?.parts ?? table.key.map((column) => ({ column })),
    };
    const { rows, columns: keepsColumns } = this.rules.keep;
    const indexes = [
      ...(table.key.length > 0 ? [primary] : []),
      ...table.indexes.filter((index) => index !== keyIndex && index.kind !== 'primary'),
    ]
      .filter(({ parts }) => parts.every(({ column }) => column !== null && names.has(column)))
      .map(
        ({ name, kind, parts }): SqlIndex => ({
          name,
          // Deleted rows repeat unique values, and making way for a swap of two would lose what was kept.
          kind: kind === 'unique' && (rows || keepsColumns || this.isUnordered) ? 'plain' : kind,
          parts: parts.map((part) => ({ ...part, column: names.get(part.column as string) as string })),
        }),
      );
    return { columns, indexes };
  }

  private columns(table: Table, rules: TableRules): MirrorColumn[] {
    const columns = table.columns.flatMap((column): MirrorColumn[] => {
      const [wanted, mask, inKey] = [
        rules.columnName(column.name),
        rules.mask(column.name),
        table.key.includes(column.name),
      ];
      if (inKey && (wanted === null || mask)) {
        throw refusal(
          table,
          `has ${column.name} in its key, so it can't be left out or masked`,
          'Mirror that column, or exclude the table.',
        );
      }
      // A mirror of a mirror has Rowcast's columns already.
      const fitted = wanted?.startsWith(OWN_PREFIX) ? `_${wanted}` : wanted;
      if (fitted === null) return [];
      const names = { name: this.dialect.fitName(fitted, 'column'), field: column.name };
      if (mask) return [{ ...names, ...masked(column, mask, this.rules.options.secret) }];
      return [{ ...column, ...names, ...(inKey && { inKey, nullable: false }) }];
    });
    if (columns.length === 0 && table.columns.length > 0)
      throw refusal(table, 'has no column left to mirror', 'Exclude the table.');
    const names = columns.map(({ name }) => name.toLowerCase());
    const twice = columns.find((_, at) => names.indexOf(names[at]) < at);
    if (twice)
      throw refusal(table, `would have two columns called ${twice.name}`, 'Give one another name with "rename".');
    return columns;
  }
}

export function wider(left: MirrorColumn | undefined, right: MirrorColumn): MirrorColumn {
  if (left === undefined) return right;
  const mask = left.mask === right.mask ? left.mask : fingerprint(left.mask, right.mask);
  // Keys that are different under one collation may be the same under another.
  const collation = left.collation === right.collation ? {} : { charset: undefined, collation: undefined };
  if (holdsAll(right, left)) return { ...left, ...collation, mask };
  if (holdsAll(left, right)) return { ...right, ...collation, mask };
  const { name, field, nullable, inKey } = left;
  return { name, field, nullable, inKey, mask, ...(inKey ? { type: 'varchar', length: 191 } : { type: 'longtext' }) };
}
