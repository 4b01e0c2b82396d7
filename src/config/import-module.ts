import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { describeError, isRowcastError, RowcastError } from '../core/errors.js';

export const MODULE_ENDING = /\.[cm]?[jt]s$/;
const HIDDEN_OR_TEST = /(^|[\\/])(\.|node_modules[\\/]|__tests__[\\/])|\.(d|test|spec)\.[cm]?[jt]s$/;

/** Whether a file that is found in a folder of handlers or plugins is to be loaded. */
export function isUserModule(file: string): boolean {
  return MODULE_ENDING.test(file) && !HIDDEN_OR_TEST.test(file);
}

let typeScriptSupport: Promise<void> | undefined;

// For the whole process, so that a module that both a config and a handler import is loaded once.
async function supportTypeScript(path: string): Promise<void> {
  try {
    // For a file that it compiles to CommonJS, tsx would compile a second copy of Rowcast, unless Node has it already.
    createRequire(path)('rowcast');
  } catch {
    // The file may not use Rowcast. If it does, its own import tells the cause.
  }
  (await import('tsx/cjs/api')).register();
  (await import('tsx/esm/api')).register();
}

/** The exports of a user's TypeScript or JavaScript file. */
export async function importUserModule(path: string): Promise<Record<string, unknown>> {
  if (/\.[cm]?ts$/.test(path)) {
    typeScriptSupport ??= supportTypeScript(path);
    await typeScriptSupport;
  }
  try {
    const exported = await import(pathToFileURL(path).href);
    // In a package without "type": "module", the file was compiled to CommonJS.
    return exported.default?.__esModule ? exported.default : exported;
  } catch (error) {
    if (isRowcastError(error)) throw new RowcastError('config', `${path}: ${error.message}`, error.remedy);
    const place = (error as Error | null)?.stack
      ?.split('\n')
      .find((line) => /^\s+at /.test(line) && line.includes(path));
    const cause = `${describeError(error).replace(/\.$/, '')}${place ? `, ${place.trim()}` : ''}`;
    throw new RowcastError('config', `Can't load ${path}: ${cause}.`, 'Correct the file.');
  }
}
