import type { SourceOptions } from '../config/connectors.js';
import type { FormatHints } from '../formats/messages/format.js';
import type { InputFormatName } from '../formats/messages/names.js';

/** The flags that say what a command's source is to read, and how. */
export interface SourceFlags
  extends Omit<FormatHints, 'columns'>,
    Pick<SourceOptions, 'tables' | 'exclude' | 'from' | 'skip' | 'withoutTriggers'> {
  readonly inputFormat?: InputFormatName;
  readonly origin?: string;
  readonly column?: FormatHints['columns'];
}

export function sourceOptions(flags: SourceFlags): SourceOptions {
  const { tables, exclude, from, origin, key, timeZone, binary, decimals, untyped, keepsNulls } = flags;
  const { skip, withoutTriggers } = flags;
  const hints = { key, columns: flags.column, timeZone, binary, decimals, untyped, keepsNulls };
  return { tables, exclude, from, skip, withoutTriggers, format: flags.inputFormat, origin, ...hints };
}
