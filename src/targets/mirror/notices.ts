import { familyOf } from '../../clients/tables/column-types.js';
import { fillOf } from '../../clients/tables/fill.js';
import type { SqlColumn } from '../../clients/tables/sql-table.js';
import type { TableStore } from '../../clients/tables/table-store.js';
import type { Logger } from '../../core/logger.js';
import { qualifiedName } from '../../core/table.js';
import type { Plan } from './plan.js';
import type { Registry, Substitution } from './registry.js';
import type { Rules } from './rules.js';
import { isOwnColumn } from './shape.js';

function standIn(table: string, column: SqlColumn): Substitution {
  const date = `A date that doesn't exist is stored as ${column.inKey ? 'a day after the year 9999' : 'NULL'}.`;
  const text = 'NUL is stored as ␀, and ␀ and ␛ get a ␛ before them.';
  const family = familyOf(column);
  const detail = family === 'date' ? date : family === 'float' ? 'NaN is stored as NULL.' : text;
  return { table, column: column.name, kind: 'value', detail };
}

/** Tells of names and values that the target can't hold: in the log, and in a table beside the rows. */
export class Notices {
  private readonly told = new Set<string>();

  constructor(
    private readonly store: TableStore,
    private readonly registry: Registry,
    private readonly logger: Logger,
  ) {}

  /** Call in the transaction that wrote the rows. */
  async ofRows(store: TableStore): Promise<void> {
    for (const [{ name }, columns] of store.standIns) {
      for (const column of columns) await this.tell(standIn(name, column), store);
    }
    store.standIns.clear();
  }

  async ofPlan(plan: Plan, rules: Rules): Promise<void> {
    const { store } = this;
    for (const { to, sources } of plan.reshaped) {
      for (const column of to.columns.filter((_, at) => sources[at] === null)) {
        const fill = fillOf(column) ?? null;
        if (fill !== null) await store.noting(to, () => store.codec(column).text(fill));
      }
    }
    await this.ofRows(store);
    for (const shape of [...plan.creates, ...plan.reshaped.map(({ to }) => to)]) {
      const [source] = plan.records.get(this.store.dialect.foldName(shape.name))?.sources ?? [];
      const { name, columnName, merged } = rules.of(source);
      const renamed = (column: string, of: string): Promise<void> =>
        this.tell({
          table: shape.name,
          column,
          kind: 'name',
          detail: `This stands for ${of}, a name that the target can't have.`,
        });
      if (name !== shape.name) await renamed('', merged ? name : qualifiedName(source));
      for (const column of shape.columns.filter((each) => !each.kept && !isOwnColumn(each))) {
        const wanted = columnName(column.field) ?? column.name;
        if (!merged && wanted !== column.name) await renamed(column.name, wanted);
      }
    }
  }

  private async tell(substitution: Substitution, store: TableStore = this.store): Promise<void> {
    const { table, column, kind, detail } = substitution;
    const id = JSON.stringify([table, column, kind]);
    if (this.told.has(id)) return;
    this.told.add(id);
    this.logger.warn(`${[table, column].filter(Boolean).join('.')} in ${this.store.client.description}: ${detail}`);
    await this.registry.note(substitution, store);
  }
}
