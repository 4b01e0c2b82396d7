import type { Dataset } from '../core/dataset.js';
import type { Source } from '../core/source.js';
import type { Target } from '../core/target.js';
import type { JobOptions } from '../engine/jobs/definition.js';
import type { Schedule } from '../engine/supervision/schedule.js';
import type { XxlJobOptions } from '../server/xxl/options.js';
import type { HandlerMethods } from '../targets/handler/types.js';
import type { HandlerFolder } from './handlers-in.js';
import type { PipelineMaker, Plugin } from './plugins/plugin.js';

/** A class marked `@onTable`, or an instance of one. */
type MarkedHandler = (new () => HandlerMethods<never, never, never>) | HandlerMethods<never, never, never>;

export type TargetEntry = Target | MarkedHandler | HandlerFolder;

/** A target's position is kept under its name, so a renamed target starts like a new one. */
export type Targets = Readonly<Record<string, TargetEntry>> | HandlerFolder;

/** An endless source makes a stream. A finite one makes a job, which alone takes the other settings. */
export interface PipelineConfig extends JobOptions {
  readonly source: Source | Dataset;
  readonly targets: Targets;
  readonly schedule?: Schedule;
}

export interface Config {
  readonly pipelines: Readonly<Record<string, PipelineConfig | PipelineMaker>>;
  /** Packages' names, paths from the config file, or plugins. For the command, the default is `./plugins`. */
  readonly plugins?: readonly (string | Plugin)[];
  /** How many runs of jobs work at once. The others stay queued. Default: 16, and more while none of them ends. */
  readonly runsAtOnce?: number;
  /** Makes the process an executor, through which XXL-JOB runs the jobs by name. */
  readonly xxlJob?: XxlJobOptions;
}

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export const LOG_FORMATS = ['text', 'json'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];
export type LogFormat = (typeof LOG_FORMATS)[number];

export const DEFAULT_TYPES_FILE = 'rowcast.types.ts';
export const DEFAULT_CONFIG_FILE = 'rowcast.config.ts';
export const DEFAULT_STATE_FILE = '.rowcast/state.db';

/** Gives a config its type. It is checked when it is started. */
export function defineConfig(config: Config): Config {
  return config;
}
