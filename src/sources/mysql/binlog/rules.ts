import type { Change, Origin } from '../../../core/change.js';
import type { TableMatcher } from '../../../core/patterns.js';
import type { SourceContext } from '../../../core/source.js';
import type { DdlStatement } from '../ddl/statement.js';

/** For a reader that passes the log on as another program would. */
export interface Imitation {
  /** Fills in `Origin.gtids`, which takes time with every transaction. */
  readonly countsGtids?: boolean;
  /** The changes that stand for a DDL statement, in place of what it did to each table. */
  statementChanges?(sql: string, statement: DdlStatement, origin: Origin): Change[];
}

/** What stays the same through every read of a source. */
export interface Rules extends Imitation {
  readonly context: SourceContext;
  readonly captures: TableMatcher;
  /** The user vouches that a statement on one of these changes no captured table. */
  readonly withoutTriggers: TableMatcher;
  /** Positions and GTIDs of transactions that the user has dealt with. */
  readonly skip: ReadonlySet<string>;
  readonly lowerCaseTableNames: number;
  /** Where a table's columns come from when the history lacks them: nowhere, named table maps, or any table map. */
  readonly withoutHistory: 'stop' | 'named' | 'numbered';
}
