import type { Ddl, RowChange, Update } from '../../core/change.js';
import { RowcastError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import { parseTablePattern } from '../../core/patterns.js';
import { perForm } from '../../core/shared-parts.js';
import { suggestName } from '../../core/suggest.js';
import { perTable, qualifiedName, type Table, tableId } from '../../core/table.js';
import type { ColumnRule } from '../../core/target.js';
import { pickColumns, type Row } from '../../core/values.js';
import { type Changed, compileComparer, compilePicker, compileWatcher } from './columns.js';

export interface ColumnOptions {
  readonly fields?: readonly string[];
  readonly watch?: readonly string[];
}

/** What `fields` and `watch` let through of these tables. */
export function chosenColumns(patterns: readonly string[], { fields, watch = [] }: ColumnOptions): ColumnRule[] {
  return fields === undefined ? [] : patterns.map((table) => ({ table, columns: [...fields, ...watch] }));
}

function columnProblems(table: Table, options: ColumnOptions): string[] {
  const columns = table.columns.map((column) => column.name);
  return (['fields', 'watch'] as const).flatMap((option) =>
    (options[option] ?? [])
      .filter((name) => !columns.includes(name))
      .map(
        (name) =>
          `${qualifiedName(table)} has no column "${name}", which "${option}" names. ${suggestName(name, columns, '')}`,
      ),
  );
}

export function tableProblems(pattern: string, options: ColumnOptions, tables: readonly Table[]): string[] {
  const { matches, exact } = parseTablePattern(pattern);
  const matching = tables.filter(matches);
  // One table's problems stand for those of a thousand shards.
  if (matching.length > 0)
    return matching.map((table) => columnProblems(table, options)).find((found) => found.length) ?? [];
  if (tables.length === 0 && !exact) return [];
  const names = tables.map((table) => (pattern.includes('.') ? qualifiedName(table) : table.name));
  const remedy = suggestName(pattern, names, "The source captures no table: check its URL and its user's grants.");
  return [`No captured table matches "${pattern}". ${remedy}`];
}

interface TablePlan {
  /** Set when the table has lost a column that the target names. */
  readonly fault: RowcastError | null;
  /** Whether this shape of the table has every column that the target names. */
  readonly complete: boolean;
  /** Made at the first update. */
  compare: ((update: Update) => Changed) | null;
  /** Other targets and retries get the same row, so users' code is given one of its own. Faster than a spread. */
  readonly copy: (row: Row) => Row;
}

/** All targets share them, so that V8 sees one function where it is called, and inlines it. */
const copierOf = perForm(({ columns }) => compilePicker(columns.map(({ name }) => name)));

/** What `fields` and `watch` make of the changes that a target with side effects gets. */
export class ColumnChoice {
  private readonly planOf = perTable((table) => this.plan(table));
  private readonly comparerOf = perForm((form) => compileComparer(form, this.options.watch ?? []));
  private readonly pick: ((row: Row) => Row) | undefined;
  private readonly watches: ((update: Update) => boolean) | undefined;
  /** Tables that had the named columns at start. A shape without one is then from before the ALTER that added it. */
  private readonly checkedTables: Set<string>;
  /** In whole seconds, as some servers log times. */
  private readonly startedAtMs = Math.floor(Date.now() / 1000) * 1000;
  private warnedOfAbsentFields = false;

  constructor(
    private readonly options: ColumnOptions,
    private readonly logger: Logger,
    checkedTables: readonly Table[],
  ) {
    this.checkedTables = new Set(options.fields || options.watch ? checkedTables.map(tableId) : []);
    this.pick = options.fields && compilePicker(options.fields);
    this.watches = options.watch && compileWatcher(options.watch);
  }

  isWatched(update: Update): boolean {
    // A watched column that is gone would never change. Taking the update lets the call report that.
    return this.watches === undefined || this.planOf(update.table).fault !== null || this.watches(update);
  }

  changedBy(update: Update): Changed {
    const plan = this.planOf(update.table);
    plan.compare ??= this.comparerOf(update.table);
    return plan.compare(update);
  }

  rowOf(change: RowChange): Row {
    const { fault, complete, copy } = this.planOf(change.table);
    if (fault !== null) throw fault;
    const whole = change.op === 'delete' ? change.before : change.after;
    if (this.pick === undefined) return change.origin.images === 'full' ? copy(whole) : { ...whole };
    if (!complete) return pickColumns(whole, this.options.fields ?? []);
    return change.origin.images === 'full' ? this.pick(whole) : this.pickPresent(change.table, whole);
  }

  private pickPresent(table: Table, whole: Row): Row {
    const { fields = [] } = this.options;
    if (!this.warnedOfAbsentFields && !fields.every((name) => Object.hasOwn(whole, name))) {
      this.warnedOfAbsentFields = true;
      this.logger.warn(
        `The server logs only some columns of ${qualifiedName(table)}, so rows can lack some of "fields". Set binlog_row_image = FULL to get them all.`,
      );
    }
    return pickColumns(whole, fields);
  }

  noticeLostColumns({ next, origin }: Ddl): void {
    if (next && origin.timeMs >= this.startedAtMs && columnProblems(next, this.options).length > 0) {
      this.checkedTables.delete(tableId(next));
    }
  }

  private plan(table: Table): TablePlan {
    const problems = columnProblems(table, this.options);
    const [compare, copy] = [null, copierOf(table)];
    if (problems.length === 0) return { fault: null, complete: true, compare, copy };
    if (!this.checkedTables.has(tableId(table))) {
      const remedy = "Correct the target's columns and start again: it goes on from this change.";
      return { fault: new RowcastError('fatal', problems.join(' '), remedy), complete: false, compare, copy };
    }
    this.logger.warn(
      `Some changes of ${qualifiedName(table)} are older than a column that the target names, so their rows lack it.`,
    );
    return { fault: null, complete: false, compare, copy };
  }
}
