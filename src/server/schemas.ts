import { type ZodType, z } from 'zod';
import { PARAM_TYPES } from '../engine/jobs/definition.js';
import type * as Api from './api-types.js';

// The replies, for the OpenAPI document. `satisfies` keeps each in step with its type.

const [text, count, flag] = [z.string(), z.number(), z.boolean()];
const timeMs = z.number().describe('Milliseconds since 1970.');
const failure = text.nullable().describe('The cause and the remedy.');
const byName = <Entry extends ZodType>(entry: Entry): z.ZodRecord<z.ZodString, Entry> => z.record(text, entry);
const paramValue = z.union([text, count, flag]);
const row = byName(z.union([text, count, z.array(text), z.null()])).describe('A masked value is "(masked)".');
const address = { pipeline: text, target: text };

export const apiError = z.object({ error: text, remedy: text }).meta({ id: 'Error' }) satisfies ZodType<Api.ApiError>;

const runProgress = {
  status: z.enum(['queued', 'running', 'paused', 'succeeded', 'failed', 'cancelled']),
  message: text.nullable(),
  startedAtMs: timeMs.nullable(),
  endedAtMs: timeMs.nullable(),
};

export const run = z
  .object({
    id: text,
    pipeline: text,
    trigger: z.enum(['manual', 'once', 'schedule', 'api', 'xxl-job']),
    params: byName(paramValue),
    schedulerJobId: text.nullable(),
    shard: z.object({ index: count, total: count }).nullable(),
    dryRun: flag,
    queuedAtMs: timeMs,
    ...runProgress,
    targets: byName(
      z.object({
        ...runProgress,
        total: count.nullable(),
        ...{ current: count, batchSize: count, written: count, deleted: count, skipped: count, failed: count },
      }),
    ),
  })
  .meta({ id: 'Run' }) satisfies ZodType<Api.RunReport>;

export const logLine = z.object({
  timeMs,
  level: z.enum(['info', 'warn', 'error']),
  target: text.nullable(),
  message: text,
}) satisfies ZodType<Api.RunLogLine>;

const target = z
  .object({
    description: text,
    kind: z.enum(['state', 'effects']),
    state: z.enum(['starting', 'running', 'waiting', 'stalled', 'paused', 'stopped', 'failed']),
    error: failure,
    position: text.nullable(),
    lagMs: count.describe('The age of the oldest change that is not yet durable.'),
    ...{ delivered: count, copied: count, retries: count, deadLetters: count, bufferedBytes: count },
    copies: z.array(
      z.object({
        table: text,
        phase: z.enum(['waiting', 'copying', 'sweeping']),
        rows: count,
        estimatedRows: count.nullable(),
        error: failure,
      }),
    ),
    retention: z.object({ olderFiles: count, secondsLeft: count.nullable(), isPurged: flag }).nullish(),
    exact: flag.describe('False while a copy is due or a dead letter is stored.'),
    differing: z.array(text).optional().describe('Tables that a comparison found different, and none equal since.'),
    unhandled: byName(count),
  })
  .meta({ id: 'Target' }) satisfies ZodType<Api.TargetStatus>;

export const pipeline = z
  .object({
    name: text,
    kind: z.enum(['stream', 'job']),
    source: text,
    state: z.enum(['starting', 'running', 'waiting', 'paused', 'stopped', 'failed']),
    error: failure,
    owner: text.nullable().describe('host:pid of the process that runs it.'),
    standby: flag.describe('This process waits to take over, and shows what the owner reported.'),
    reportedAtMs: timeMs,
    canRewind: flag,
    readers: count,
    unwantedTables: byName(count),
    schedule: z.object({ cron: text, timeZone: text, nextAtMs: timeMs.nullable() }).nullable(),
    lastRun: run.nullable().optional(),
    targets: byName(target),
    abilities: byName(z.array(z.enum(['backfill', 'verify', 'rewind']))),
    params: z
      .array(
        z.object({
          name: text,
          type: z.enum(PARAM_TYPES),
          isRequired: flag,
          default: paramValue.nullable(),
          choices: z.array(paramValue).nullable(),
        }),
      )
      .optional(),
  })
  .meta({ id: 'Pipeline' }) satisfies ZodType<Api.Pipeline>;

export const overview = z.object({
  version: text,
  nowMs: timeMs,
  pipelines: z.array(pipeline),
  leftOut: z.array(text).describe('Plugins and pipelines that could not be loaded, each with its cause.'),
}) satisfies ZodType<Api.Overview>;

export const history = z.object({
  timesMs: z.array(timeMs),
  targets: byName(z.object({ lagMs: z.array(count), rowsPerSecond: z.array(count) })),
}) satisfies ZodType<Api.History>;

const change = z.looseObject({
  op: z.enum(['insert', 'update', 'delete', 'truncate', 'ddl', 'stale']),
  database: text,
  table: text,
  ...{ key: row.nullable(), before: row.nullable(), after: row.nullable() },
  changed: z.array(text).optional(),
  sql: text.optional(),
  position: text,
  time: z.iso.datetime(),
  snapshot: flag.optional(),
}) satisfies ZodType<Api.ShownChange>;

export const feed = z.object({
  changes: z.array(change.extend({ sequence: count })),
  next: count.describe('Give it as "after" next time.'),
  skipped: count.describe('Changes since "after" that are not in the sample.'),
}) satisfies ZodType<Api.Feed>;

export const deadLetter = z
  .object({
    id: count,
    ...address,
    state: z.enum(['failed', 'waiting', 'retry', 'overtaken']),
    attempts: count,
    error: failure,
    storedAt: z.iso.datetime(),
    retryable: flag,
    change,
  })
  .meta({ id: 'DeadLetter' }) satisfies ZodType<Api.DeadLetter>;

const findings = z.object({
  ...{ missing: count, extra: count, different: count },
  faults: z.array(text),
  samples: z.array(
    z.object({
      kind: z.enum(['missing', 'extra', 'different']),
      count,
      ...{ key: row, expected: row.nullable(), held: row.nullable() },
    }),
  ),
});

export const verification = z
  .object({
    ...address,
    status: z.enum(['running', 'finished', 'failed', 'cancelled']),
    repair: flag,
    startedAtMs: timeMs,
    endedAtMs: timeMs.nullable(),
    error: failure,
    verdict: z.enum(['equal', 'different', 'undecided']).nullable(),
    tables: z.array(
      findings.extend({
        name: text,
        outcome: z.enum(['equal', 'different', 'behind', 'changing', 'copying', 'failed']),
        ...{ expectedRows: count, heldRows: count, changing: count },
        notes: z.array(text),
        beforeRepair: findings.optional(),
      }),
    ),
    notes: z.array(text),
  })
  .meta({ id: 'Verification' }) satisfies ZodType<Api.Verification>;
