import { printable } from '../core/printable.js';
import { type Row, toJson } from '../core/values.js';
import type { Findings, Sample, TableReport, VerifyReport } from '../engine/verify/verify.js';
import { countOf } from './output.js';

const KINDS = ['missing', 'extra', 'different'] as const;

const NOT_EQUAL: Record<Exclude<TableReport['outcome'], 'equal'>, string> = {
  different: 'different',
  behind: 'behind the source',
  changing: 'changing too fast',
  copying: 'still being copied',
  failed: 'could not be compared',
};

const spell = (row: Row): string =>
  Object.entries(row)
    .map(([name, value]) => `${name}=${toJson(value)}`)
    .join(' ');

function describeSample({ kind, key, count, expected, held }: Sample): string {
  const label = kind.padEnd(10);
  if (expected === null || held === null) {
    return `${label}${spell({ ...key, ...(expected ?? held) })}${count > 1 ? ` (${count} times)` : ''}`;
  }
  const fields = Object.keys(expected).map(
    (name) => `${name}: source ${toJson(expected[name])}, target ${toJson(held[name])}`,
  );
  return `${label}${spell(key)}  ${fields.join('; ')}`;
}

function counts(findings: Findings): string {
  return KINDS.filter((kind) => findings[kind] > 0)
    .map((kind) => `${countOf(findings[kind], 'row')} ${kind}`)
    .join(', ');
}

function details(findings: Findings): string[] {
  const { faults, samples } = findings;
  const unshown =
    KINDS.reduce((sum, kind) => sum + findings[kind], 0) - samples.reduce((sum, { count }) => sum + count, 0);
  const more = unshown > 0 ? [`… and ${countOf(unshown, 'more row')}`] : [];
  return [...faults, ...samples.map(describeSample).sort(new Intl.Collator('en', { numeric: true }).compare), ...more];
}

function section(name: string, state: string, summary: string, lines: readonly string[]): string {
  const heading = `${name}: ${state}${summary && ` (${summary})`}`;
  return [heading, ...lines.map((line) => `  ${line}`)].map((line) => `${printable(line)}\n`).join('');
}

export function describeTable(report: TableReport): string {
  const { name, outcome, beforeRepair, changing } = report;
  const found = beforeRepair ? section(name, 'repairing', counts(beforeRepair), details(beforeRepair)) : '';
  const restless = changing > 0 ? [`${countOf(changing, 'row')} changed too fast on both sides to be compared.`] : [];
  const lines = [...details(report), ...restless, ...report.notes];
  if (outcome === 'equal') return found + section(name, 'equal', countOf(report.expectedRows, 'row'), lines);
  return found + section(name, NOT_EQUAL[outcome], counts(report), lines);
}

export function describeVerdict({ verdict, tables, notes }: VerifyReport): string {
  const rows = tables.reduce((sum, table) => sum + table.expectedRows, 0);
  const unequal = Object.entries(NOT_EQUAL).flatMap(([outcome, words]) => {
    const { length } = tables.filter((table) => table.outcome === outcome);
    return length === 0 ? [] : `${length} ${words}`;
  });
  const all = countOf(tables.length, 'table');
  const repaired = tables.some(({ beforeRepair }) => beforeRepair) ? ' after the repair' : '';
  const last =
    verdict === 'equal'
      ? `Equal${repaired}: ${all}, ${countOf(rows, 'row')}.`
      : `${verdict === 'different' ? 'Different' : 'Undecided'}${repaired}. Of ${all}: ${unequal.join(', ')}.`;
  return [...notes, last].map((line) => `${printable(line)}\n`).join('');
}
