import { withSharedParts } from '../../../../core/shared-parts.js';
import type { Table, TableName } from '../../../../core/table.js';
import type { Session } from '../session.js';
import { NotUnderstood, type TableEdits } from '../syntax.js';
import { chooseCollation } from './collation.js';
import { mayBeMangled, tidyColumn } from './column.js';
import { ColumnFinder, editColumns, type Slot } from './column-list.js';
import type { Definition } from './definition.js';
import { editForeignKeys } from './foreign-keys.js';
import { editIndexes } from './indexes.js';
import { editPeriods, withPeriodParts } from './periods.js';
import { engineChangeMovesRows, rewrittenColumns } from './stale.js';

export interface Surroundings {
  readonly session: Session;
  readonly databaseCollation: string;
  readonly findTable: (name: TableName) => Table | undefined;
}

export interface Reshaped {
  readonly definition: Definition;
  readonly columnSources: readonly (string | null)[];
  readonly rewrittenColumns: readonly string[];
  readonly movesRows: boolean;
}

// No server accepts more. They bound the work of the steps that compare each thing with each.
const MOST_COLUMNS = 4096;
const MOST_KEYS = 1024;
const MOST_KEY_PARTS = 64;

function checkSize(edits: TableEdits): void {
  if (Math.max(edits.columns.length, edits.tweaks.length, edits.drops.length) > MOST_COLUMNS) {
    throw new NotUnderstood(`it names more than ${MOST_COLUMNS} columns`);
  }
  if (Math.max(edits.indexes.length, edits.indexRenames.length) > MOST_KEYS) {
    throw new NotUnderstood(`it names more than ${MOST_KEYS} keys`);
  }
  if (edits.indexes.some(({ parts }) => parts.length > MOST_KEY_PARTS)) {
    throw new NotUnderstood(`a key has more than ${MOST_KEY_PARTS} columns`);
  }
}

function checkLabels(slots: readonly Slot[]): void {
  const doubtful = slots.find(({ column }) => column.labels?.some((label) => mayBeMangled(column, label)));
  if (doubtful) {
    throw new NotUnderstood(
      `the server wrote the labels of "${doubtful.column.name}" with a ? that may stand for an emoji`,
    );
  }
}

/** Makes a statement's edits to one table, short of renaming it. */
export function reshape(old: Definition, edits: TableEdits, surroundings: Surroundings): Reshaped {
  checkSize(edits);
  const { session, databaseCollation } = surroundings;
  const forcedCollation =
    edits.convertTo && chooseCollation(edits.convertTo, old.collation, session, databaseCollation);
  const collation = chooseCollation(edits.defaults, forcedCollation ?? old.collation, session, databaseCollation);
  const engine = edits.engine ?? old.engine;

  const slots = editColumns(old.table.columns, edits, { session, tableCollation: collation, forcedCollation });
  if (edits.isServerWritten) checkLabels(slots);
  const columns = new ColumnFinder(slots);
  const periods = editPeriods(old, edits, slots, columns);
  const keyEdits = { ...edits, indexes: edits.indexes.map((index) => withPeriodParts(index, periods)) };
  const { indexes, key, impliedIndexes, indexColumns } = editIndexes(old, keyEdits, { session, columns, engine });
  const { database, name } = old.table;
  const table = {
    database,
    name,
    columns: slots.map(({ column }) => tidyColumn(column)),
    key,
    indexes,
    foreignKeys: [],
  };

  const findTable = (parent: TableName): Table | undefined =>
    parent.database === database && parent.name === name ? table : surroundings.findTable(parent);
  // Other engines read a foreign key, make its index and forget the rest.
  const keepsForeignKeys = engine === 'innodb' || engine.startsWith('ndb');
  const foreignKeys = keepsForeignKeys ? editForeignKeys(old, edits, { session, columns, findTable }) : [];
  const definition = {
    table: withSharedParts({ ...table, foreignKeys }),
    collation,
    engine,
    impliedIndexes,
    indexColumns,
    ...periods,
  };
  return {
    definition,
    columnSources: slots.map(({ source }) => source?.name ?? null),
    rewrittenColumns: rewrittenColumns(old, definition, slots, session),
    movesRows: edits.movesRows === true || engineChangeMovesRows(old.engine, engine),
  };
}
