import { checkTargetUrl } from '../../clients/sql-url.js';
import { redactUrl } from '../../clients/url.js';
import type { Contents, ContentsContext } from '../../core/contents.js';
import type { TableName } from '../../core/table.js';
import type { StateTarget, StateWriter, TargetContext } from '../../core/target.js';
import { checkOptions, type MirrorOptions } from './options.js';
import { Rules } from './rules.js';

export type { Keep, Mask, MirrorOptions, TableOptions } from './options.js';

/** Keeps tables in a MySQL, MariaDB, PostgreSQL or SQLite database equal to the source's. */
export function mirror(url: string, options: MirrorOptions = {}): StateTarget {
  checkTargetUrl(url, 'A mirror');
  checkOptions(options);
  const rules = new Rules(options);
  return {
    kind: 'state',
    description: `mirror in ${redactUrl(url)}`,
    backfill: options.backfill ?? true,
    backfillRate: options.backfillRate,
    hiddenColumns: rules.hiddenColumns(),
    namesNoTable: options.include === undefined && options.tables === undefined,
    wants: (table: TableName): boolean => rules.wants(table),
    async open(context: TargetContext): Promise<StateWriter> {
      return (await import('./writer.js')).MirrorWriter.open(url, rules, context);
    },
    async contents(context: ContentsContext): Promise<Contents> {
      return (await import('./contents.js')).MirrorContents.open(url, rules, context);
    },
  };
}
