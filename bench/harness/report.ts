const METRICS = {
  rowsPerSecond: { heading: 'Rows/s', digits: 0 },
  p50Ms: { heading: 'p50, ms', digits: 2 },
  p99Ms: { heading: 'p99, ms', digits: 2 },
  writesPerSecond: { heading: 'Transactions/s', digits: 0 },
  seconds: { heading: 'Whole run, s', digits: 1 },
  cpuSeconds: { heading: 'CPU, s', digits: 1 },
  peakMb: { heading: 'Peak RSS, MB', digits: 0 },
  launchMs: { heading: 'Launch to exit, ms', digits: 0 },
  corePercent: { heading: '% of a core', digits: 2 },
  startedMb: { heading: 'RSS after 5 s, MB', digits: 0 },
  restingMb: { heading: 'RSS at rest, MB', digits: 0 },
} as const;

type Metric = keyof typeof METRICS;
export type Figures = Partial<Record<Metric, number>>;

export interface Outcome {
  readonly name: string;
  readonly samples: Figures[];
  failure: string | null;
}

export type Verdict = 'met' | 'missed' | 'not judged';
export type Goal = (outcomes: readonly Outcome[]) => { verdict: Verdict; text: string };

/** Interpolates between neighbours, so 0.5 gives the median. */
export function quantile(values: readonly number[], fraction: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * fraction;
  const below = sorted[Math.floor(place)] ?? Number.NaN;
  return below + ((sorted[Math.ceil(place)] ?? below) - below) * (place % 1);
}

export function formatNumber(value: number, digits = 0): string {
  return value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** A contender that failed in any round has no figures. */
function valuesOf(outcome: Outcome | undefined, metric: Metric): number[] {
  return outcome?.failure === null ? outcome.samples.flatMap((sample) => sample[metric] ?? []) : [];
}

/** NaN where there is no figure. */
function medianOf(outcomes: readonly Outcome[], name: string | undefined, metric: Metric): number {
  const outcome = outcomes.find((one) => one.name === name);
  return quantile(valuesOf(outcome, metric), 0.5);
}

export function judge(wanted: string, measured: number, met: boolean, shown: string): ReturnType<Goal> {
  if (Number.isNaN(measured)) return { verdict: 'not judged', text: `${wanted}; a contender has no figure` };
  return { verdict: met ? 'met' : 'missed', text: `${wanted}; measured ${shown}` };
}

/** `name` moves at least `factor` times the rows a second of the fastest of `peers`. */
export function atLeast(name: string, factor: number, ...peers: string[]): Goal {
  return (outcomes) => {
    const fastest = Math.max(...peers.map((peer) => medianOf(outcomes, peer, 'rowsPerSecond')));
    const ratio = medianOf(outcomes, name, 'rowsPerSecond') / fastest;
    const against = peers.length > 1 ? `the fastest of ${peers.join(', ')}` : peers[0];
    return judge(`${name} at least ${factor}× ${against}`, ratio, ratio >= factor, `${formatNumber(ratio, 2)}×`);
  };
}

/** `name` peaks at no more than one part in `parts` of the memory of the smallest of `peers`. */
export function inPartOfMemory(name: string, parts: number, ...peers: string[]): Goal {
  return (outcomes) => {
    const smallest = Math.min(...peers.map((peer) => medianOf(outcomes, peer, 'peakMb')));
    const ratio = smallest / medianOf(outcomes, name, 'peakMb');
    const wanted = `${name} in 1/${parts} of the memory of the smallest of ${peers.join(', ')}`;
    return judge(wanted, ratio, ratio >= parts, `1/${formatNumber(ratio, 2)}`);
  };
}

export function under(name: string, metric: Metric, limit: number): Goal {
  return (outcomes) => {
    const { heading, digits } = METRICS[metric];
    const value = medianOf(outcomes, name, metric);
    return judge(`${name} under ${limit} (${heading})`, value, value < limit, formatNumber(value, digits));
  };
}

export function cell(value = Number.NaN, digits = 0, unit = ''): string {
  return Number.isNaN(value) ? '–' : formatNumber(value, digits) + unit;
}

export function printTable(title: string, headings: readonly string[], rows: readonly (readonly string[])[]): void {
  const lines = [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n## ${title}\n\n${lines.join('\n')}\n`);
}

/** A Markdown table of medians. Rates also show their range, and how many times faster the first contender is. */
export function formatTable(outcomes: readonly Outcome[]): string {
  const first = outcomes[0]?.name;
  const columns = [['Contender', '---', ...outcomes.map(({ name }) => name)]];
  const addColumn = (heading: string, text: (outcome: Outcome) => string): void => {
    columns.push([heading, '--:', ...outcomes.map(text)]);
  };
  for (const metric of Object.keys(METRICS) as Metric[]) {
    if (outcomes.every((outcome) => valuesOf(outcome, metric).length === 0)) continue;
    const median = (name: string | undefined): number => medianOf(outcomes, name, metric);
    addColumn(METRICS[metric].heading, ({ name }) => cell(median(name), METRICS[metric].digits));
    if (metric !== 'rowsPerSecond') continue;
    if (outcomes.some(({ samples }) => samples.length > 1)) {
      addColumn('Range', (outcome) =>
        [0, 1].map((end) => cell(quantile(valuesOf(outcome, metric), end), 0)).join(' to '),
      );
    }
    if (outcomes.length > 1) addColumn(`${first} ÷ this`, ({ name }) => cell(median(first) / median(name), 2, '×'));
  }
  const line = (index: number): string => `| ${columns.map((column) => column[index]).join(' | ')} |`;
  return Array.from({ length: outcomes.length + 2 }, (_, index) => line(index)).join('\n');
}
