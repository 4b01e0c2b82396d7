import type { Change } from '../../core/change.js';
import { RowcastError } from '../../core/errors.js';
import { isModel, type Model } from '../../core/model.js';
import { parseTablePattern } from '../../core/patterns.js';
import { isOwnTable, type TableName } from '../../core/table.js';
import type { Call, EffectTarget, EffectWriter, TargetContext } from '../../core/target.js';
import { mappingOf } from '../../formats/model/mapping.js';
import { chosenColumns, tableProblems } from '../shared/column-choice.js';
import type { ColumnOf, TableArgument } from '../shared/table-types.js';
import { handlerOptionProblems, methodProblems, patternProblems } from './check.js';
import { NO_TRANSACTION } from './context.js';
import { Dispatcher } from './dispatcher.js';
import { type ModelMethods, modelOptionProblems, withModel } from './modelled.js';
import { allowsOneWriter } from './transaction/connect.js';
import { Ledger } from './transaction/ledger.js';
import type { Handler, HandlerMethods, HandlerOptions, ModelHandler, Transaction } from './types.js';

export interface HandlerTarget extends EffectTarget {
  /** What is wrong with its definition. They are kept for the start, which reports those of all targets together. */
  readonly problems: readonly string[];
}

function plainWriter(dispatcher: Dispatcher, batched: boolean): EffectWriter {
  return {
    accepts: (change: Change): boolean => dispatcher.accepts(change),
    ...(batched
      ? {
          write: (changes: readonly Change[], call: Call): unknown =>
            dispatcher.callBatch(changes, call, NO_TRANSACTION),
        }
      : { each: (change: Change, call: Call): unknown => dispatcher.callEach(change, call, NO_TRANSACTION) }),
    close: async (): Promise<void> => {},
  };
}

function transactionalWriter(dispatcher: Dispatcher, batched: boolean, ledger: Ledger): EffectWriter {
  const write = (changes: readonly Change[], call: Call): Promise<void> =>
    ledger.deliverOnce(changes, call.signal, (fresh: readonly Change[], tx: Transaction) =>
      batched ? dispatcher.callBatch(fresh, call, tx) : dispatcher.callEach(fresh[0], call, tx),
    );
  return {
    accepts: (change: Change): boolean => dispatcher.accepts(change),
    ...(batched ? { write } : { each: (change: Change, call: Call): unknown => write([change], call) }),
    forget: (changeIds: readonly string[]): Promise<void> => ledger.forget(changeIds),
    close: (): Promise<void> => ledger.close(),
  };
}

function rowHandler(
  pattern: string,
  methods: HandlerMethods,
  options: HandlerOptions,
  found: readonly string[],
): HandlerTarget {
  const problems = [...patternProblems(pattern), ...found, ...methodProblems(methods)];
  const matches = problems.length === 0 ? parseTablePattern(pattern).matches : null;
  const { transaction, concurrency, attempts, retryDelayMs, timeoutMs, batchSize, maxDeadLetters } = options;
  const delivery = {
    concurrency: problems.length === 0 && transaction && allowsOneWriter(transaction) ? 1 : concurrency,
    ...{ attempts, retryDelayMs, timeoutMs, batchSize, maxDeadLetters },
  };
  return {
    kind: 'effects',
    description: `handler of ${pattern}`,
    problems,
    backfill: options.backfill ?? false,
    backfillRate: options.backfillRate,
    chosenColumns: problems.length === 0 ? chosenColumns([pattern], options) : [],
    takes: problems.length === 0 ? chosenColumns([pattern], options)[0]?.columns : undefined,
    namesNoTable: pattern === '*' && options.fields === undefined && options.watch === undefined,
    delivery: Object.fromEntries(Object.entries(delivery).filter(([, value]) => value !== undefined)),
    // A handler that heard of its own delivery records would never come to rest.
    wants: (table: TableName): boolean => !isOwnTable(table) && (matches?.(table) ?? false),
    async open(context: TargetContext): Promise<EffectWriter> {
      const wrong =
        problems.length === 0 && context.tables ? tableProblems(pattern, options, context.tables) : problems;
      if (wrong.length > 0) {
        throw new RowcastError(
          'config',
          `${context.pipeline}/${context.target}: ${wrong.join(' ')}`,
          'Correct the handler.',
        );
      }
      const dispatcher = new Dispatcher(methods, options, context.logger, context.tables ?? []);
      const batched = methods.batch !== undefined;
      if (transaction === undefined) return plainWriter(dispatcher, batched);
      return transactionalWriter(dispatcher, batched, await Ledger.open(transaction, context));
    },
  };
}

/** What both `handler` and `@onTable` make. `found` has the problems of the form that was used. */
export function handlerTarget(
  table: string | Model,
  methods: HandlerMethods,
  options: HandlerOptions,
  found: readonly string[],
): HandlerTarget {
  if (!isModel(table)) return rowHandler(table, methods, options, found);
  const mapping = mappingOf(table);
  const problems = [...found, ...methodProblems(methods), ...modelOptionProblems(mapping, options)];
  if (problems.length > 0) return { ...rowHandler(table.name, {}, {}, []), problems };
  const modelled = withModel(mapping, methods as ModelMethods, options.watch);
  const target = rowHandler(table.name, modelled, { ...options, watch: undefined }, []);
  return {
    ...target,
    namesNoTable: false,
    async open(context: TargetContext): Promise<EffectWriter> {
      for (const each of context.tables ?? []) if (target.wants(each)) mapping.columnsIn(each);
      return target.open(context);
    },
  };
}

/** Calls your methods with a model's objects when its table's rows change. */
export function handler<Read, Watch extends Extract<keyof Read, string> = never>(
  model: Model<Read>,
  definition: HandlerOptions<never, Watch> & NoInfer<ModelHandler<Read, Watch>>,
): HandlerTarget;
/** Calls your methods when rows change. `table` is `database.table`, a bare name, or a pattern with `*`. */
export function handler<
  Pattern extends string,
  Field extends ColumnOf<Pattern> = never,
  Watch extends ColumnOf<Pattern> = never,
>(
  table: TableArgument<Pattern>,
  definition: HandlerOptions<Field, Watch> & NoInfer<Handler<Pattern, Field, Watch>>,
): HandlerTarget;
export function handler(table: string | Model, definition: HandlerOptions & HandlerMethods = {}): HandlerTarget {
  return handlerTarget(table, definition, definition, handlerOptionProblems(definition, true));
}
