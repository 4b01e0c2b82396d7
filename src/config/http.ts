import type { Dataset, DatasetContext, OpenDataset } from '../core/dataset.js';
import { RowcastError } from '../core/errors.js';
import {
  ANYTHING,
  COLUMN_TYPES,
  COUNT,
  checkOptions,
  DATASET_RULES,
  isObject,
  NAMES,
  type Rule,
  type Rules,
  TEXT,
  wholeNumber,
} from '../core/option-rules.js';
import { areHeaders, type HttpOptions, type Paging } from '../sources/http/options.js';
import { checkUrl, tableNameOf } from '../sources/http/url.js';

export type { HttpOptions, Paging };

const ANY_PAGING = { by: ANYTHING, size: COUNT, sizeParam: TEXT, total: TEXT, more: TEXT };
const PAGING_RULES: Record<Paging['by'], Record<string, Rule>> = {
  page: { ...ANY_PAGING, param: TEXT, first: wholeNumber(0) },
  offset: { ...ANY_PAGING, param: TEXT },
  cursor: { ...ANY_PAGING, param: TEXT, next: TEXT },
  link: { ...ANY_PAGING, next: TEXT },
};

const RULES: Rules<HttpOptions> = {
  ...DATASET_RULES,
  list: TEXT,
  paging: [
    (value) => value === false || (isObject(value) && Object.hasOwn(PAGING_RULES, `${value.by}`)),
    'false, or an object whose "by" is page, offset, cursor or link',
  ],
  headers: [
    (value) => typeof value === 'function' || areHeaders(value),
    'a function, or an object whose values are each one line of text. Check that their variables are set',
  ],
  fields: NAMES,
  columns: COLUMN_TYPES,
  timeZone: TEXT,
  sinceParam: TEXT,
  requestsPerSecond: DATASET_RULES.rate,
  attempts: COUNT,
  retryDelayMs: wholeNumber(0),
  timeoutMs: COUNT,
  maxPages: COUNT,
  caFile: TEXT,
};

function checkTogether({ paging, sinceParam, cursor, fields }: HttpOptions): void {
  if (paging) checkOptions('http paging', paging, PAGING_RULES[paging.by]);
  if (paging && paging.by === 'cursor' && paging.next === undefined) {
    throw new RowcastError(
      'config',
      'http(): Paging by cursor needs "next".',
      "Give the path of the next page's cursor in a reply.",
    );
  }
  if (sinceParam !== undefined && (cursor === undefined || fields === undefined)) {
    throw new RowcastError(
      'config',
      'http(): "sinceParam" needs "cursor" and "fields".',
      "A few new rows don't show all the columns.",
    );
  }
}

/** The rows of a JSON API. `{name}` in the URL's path or query stands for a run's parameter. */
export function http(url: string, options: HttpOptions = {}): Dataset {
  const address = checkUrl(url);
  checkOptions('http', options, RULES);
  checkTogether(options);
  const name = { database: 'http', name: options.name ?? tableNameOf(address) };
  return {
    kind: 'dataset',
    description: `${name.name} at ${address.origin}`,
    options,
    revision: url,
    open: async (context: DatasetContext): Promise<OpenDataset> =>
      (await import('../sources/http/open.js')).openApi(url, name, options, context),
  };
}
