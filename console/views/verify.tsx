import type { VNode } from 'preact';
import {
  call,
  type Pipeline,
  type Place,
  type Sample,
  type ShownRow,
  type TableReport,
  type Verification,
} from '../api.js';
import type { Assessed, Tone } from '../health.js';
import { Action } from '../parts/action.js';
import { Loaded, Notice, Pill, Table, TablesField, tablesIn } from '../parts/basics.js';
import { nameOf } from '../parts/commands.js';
import { Pairs, RowComparison } from '../parts/rows.js';
import { usePoll } from '../polling.js';
import { count, moment } from '../text/format.js';
import { t } from '../text/language.js';

type Outcome = keyof typeof t.outcomes;

const KINDS = ['missing', 'extra', 'different'] as const;

const OUTCOME_TONES: Record<Outcome, Tone> = {
  running: 'busy',
  cancelled: 'idle',
  failed: 'bad',
  equal: 'good',
  different: 'bad',
  undecided: 'warn',
  behind: 'warn',
  changing: 'warn',
  copying: 'busy',
};

export const verifiable = ({ abilities }: Pipeline): string[] =>
  Object.keys(abilities).filter((target) => abilities[target].includes('verify'));

function OutcomePill({ outcome }: { readonly outcome: Outcome }): VNode {
  return <Pill tone={OUTCOME_TONES[outcome]}>{t.outcomes[outcome]}</Pill>;
}

function Difference({ sample }: { readonly sample: Sample }): VNode {
  // They have been through JSON.
  const { key, expected, held } = sample as Record<'key', ShownRow> & Record<'expected' | 'held', ShownRow | null>;
  const sides = [
    { heading: t.source, row: expected, Mark: 'ins' },
    { heading: t.target, row: held, Mark: 'del' },
  ] as const;
  return (
    <details>
      <summary>
        <Pill tone="bad">{t.differences[sample.kind]}</Pill>{' '}
        <code>
          <Pairs row={key} />
          {sample.count > 1 && `× ${count(sample.count)}`}
        </code>
      </summary>
      <RowComparison sides={sides} changed={expected && held ? Object.keys(expected) : []} />
    </details>
  );
}

function Remarks({ report }: { readonly report: TableReport }): VNode | null {
  const { name, beforeRepair, changing, faults, notes } = report;
  const remarks = [
    ...(beforeRepair ? [t.beforeRepair(KINDS.reduce((sum, kind) => sum + beforeRepair[kind], 0))] : []),
    ...(changing > 0 ? [t.tooRestless(changing)] : []),
    ...faults,
    ...notes,
  ];
  if (remarks.length + report.samples.length === 0) return null;
  return (
    <div class="part stack">
      <h3>{name}</h3>
      {remarks.map((remark) => (
        <p key={remark}>{remark}</p>
      ))}
      {report.samples.map((sample, index) => (
        <Difference key={index} sample={sample} />
      ))}
    </div>
  );
}

function Result({ verification: { error, notes, tables } }: { readonly verification: Verification }): VNode {
  return (
    <>
      {(error || notes.length > 0) && (
        <div class="body">
          <Notice tone={error ? 'bad' : 'idle'}>{error ?? notes.join('\n')}</Notice>
        </div>
      )}
      {tables.length > 0 && (
        <Table
          words={[t.table, t.state]}
          numbers={[t.sourceRows, t.targetRows, ...KINDS.map((kind) => t.differences[kind])]}
        >
          {tables.map((report) => (
            <tr key={report.name}>
              <th scope="row">{report.name}</th>
              <td>
                <OutcomePill outcome={report.outcome} />
              </td>
              <td class="number">{count(report.expectedRows)}</td>
              <td class="number">{count(report.heldRows)}</td>
              {KINDS.map((kind) => (
                <td key={kind} class="number toned" data-tone={report[kind] > 0 ? 'bad' : 'idle'}>
                  {count(report[kind])}
                </td>
              ))}
            </tr>
          ))}
        </Table>
      )}
      {tables.map((report) => (
        <Remarks key={report.name} report={report} />
      ))}
    </>
  );
}

function Compare({ place, verb }: { readonly place: Required<Place>; readonly verb: 'verify' | 'repair' }): VNode {
  const perform = async (answers: FormData): Promise<null> => {
    await call(`POST /api/pipelines/:pipeline/targets/:target/${verb}`, { ...place, body: tablesIn(answers) });
    return null;
  };
  const isDangerous = verb === 'repair';
  const question = { subject: nameOf(place), help: t[`${verb}Help`], fields: <TablesField />, isDangerous };
  return <Action label={t[verb]} icon={isDangerous ? 'retry' : 'good'} {...{ question, perform }} />;
}

function TargetCard({ place, latest }: { readonly place: Required<Place>; readonly latest?: Verification }): VNode {
  const stop = (): Promise<null> =>
    call('POST /api/pipelines/:pipeline/targets/:target/verify/cancel', place).then(() => null);
  return (
    <section class="card" aria-label={place.target}>
      <header>
        <h2>{place.target}</h2>
        {latest && (
          <OutcomePill outcome={latest.status === 'finished' ? (latest.verdict ?? 'undecided') : latest.status} />
        )}
        <small class="muted">{latest ? moment(latest.endedAtMs ?? latest.startedAtMs) : t.notVerified}</small>
        <div class="row push">
          {latest?.status === 'running' && <Action label={t.stop} icon="stop" perform={stop} />}
          <Compare place={place} verb="verify" />
          <Compare place={place} verb="repair" />
        </div>
      </header>
      {latest && <Result verification={latest} />}
    </section>
  );
}

export function Verify({ pipeline }: { readonly pipeline: Assessed }): VNode {
  const polled = usePoll(() => call('GET /api/pipelines/:pipeline/verifications', { pipeline: pipeline.name }), {
    everyMs: 1000,
    of: [pipeline.name],
  });
  return (
    <Loaded polled={polled}>
      {({ verifications }) =>
        verifiable(pipeline).map((target) => (
          <TargetCard
            key={target}
            place={{ pipeline: pipeline.name, target }}
            latest={verifications.find((verification) => verification.target === target)}
          />
        ))
      }
    </Loaded>
  );
}
