import { printable } from '../core/printable.js';
import type { Status, SupervisedStatus, TargetStatus } from '../engine/status.js';
import { grouped } from './output.js';
import { duration, table, time } from './table.js';

const HEADINGS = ['TARGET', 'STATE', 'LAG', 'DELIVERED', 'COPIED', 'DEAD LETTERS', 'POSITION'];
const PURGE_NOTICE_SECONDS = 24 * 3600;

function targetRow([name, target]: [string, TargetStatus]): string[] {
  const counts = [target.delivered, target.copied, target.deadLetters].map(grouped);
  return [
    name,
    target.state,
    target.state === 'stopped' ? '-' : duration(target.lagMs),
    ...counts,
    target.position ?? '-',
  ];
}

function targetNotes([name, target]: [string, TargetStatus]): string[] {
  const { error, copies, retention, lagMs, differing = [] } = target;
  const secondsLeft = retention?.secondsLeft ?? Number.POSITIVE_INFINITY;
  const waiting = new Set(copies.filter(({ phase, error }) => phase === 'waiting' && error === null));
  const notes = [
    error,
    differing.length > 0 &&
      `verify found differences in ${differing.join(', ')}. To mend them, run "rowcast verify" with --repair.`,
    ...copies
      .filter((copy) => !waiting.has(copy))
      .map(({ table, phase, rows, estimatedRows, error }) =>
        error === null
          ? `${phase} ${table}, at row ${grouped(rows)}${estimatedRows === null ? '' : ` of about ${grouped(estimatedRows)}`}`
          : `can't copy ${table} yet. ${error}`,
      ),
    waiting.size > 0 && `tables that wait to be copied: ${waiting.size}`,
    retention?.isPurged
      ? 'its position has been purged from the log'
      : lagMs > 0 &&
        secondsLeft < PURGE_NOTICE_SECONDS &&
        `its position may be purged in ${duration(secondsLeft * 1000)}`,
  ];
  return notes.filter(Boolean).map((note) => `${name}: ${note}`);
}

function describePipeline([name, pipeline]: [string, SupervisedStatus]): string {
  const { kind, state, source, owner, error, schedule, lastRun } = pipeline;
  const targets = Object.entries(pipeline.targets);
  // What a pipeline or a run has to say is often the error of a target.
  const isSaid = (text: string): boolean => targets.some(([, target]) => target.error && text.includes(target.error));
  const notes = [
    error !== null && !isSaid(error) && error,
    ...targets.flatMap(targetNotes),
    owner === null && `No process runs it. Use "rowcast run", or if it is gone for good: rowcast forget ${name}`,
    kind === 'job' && owner !== null && lastRun === null && `It has not run yet. To run it: rowcast start ${name}`,
    lastRun &&
      `Run ${lastRun.id}: ${lastRun.status}. ${lastRun.message && !isSaid(lastRun.message) ? lastRun.message : ''}`.trimEnd(),
    schedule?.nextAtMs && `Next run: ${time(schedule.nextAtMs)} (${schedule.cron}, ${schedule.timeZone})`,
  ].filter((note) => typeof note === 'string');
  const heading = `${name}: ${state}, a ${kind} from ${source}${owner === null ? '' : `, in process ${owner}`}`;
  const body = table(HEADINGS, targets.map(targetRow)) + notes.map((note) => `${printable(note)}\n`).join('');
  return `${printable(heading)}\n${body.replace(/^(?=.)/gm, '  ')}`;
}

export function describeStatus({ pipelines }: Status): string {
  return Object.entries(pipelines).map(describePipeline).join('\n');
}
