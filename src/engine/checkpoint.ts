import type { Version } from '../core/change.js';
import { RowcastError } from '../core/errors.js';
import type { Position } from '../core/source.js';
import type { SavedLedger } from './copy/ledger.js';

const FORMAT = 1;

/** All that a target needs to go on. The state store or the target itself holds it, so it is a stored format. */
export interface Checkpoint {
  readonly position: Position;
  /** The target has every change below this version. */
  readonly version: Version | null;
  readonly copies: SavedLedger;
}

/** `copies` is JSON already and comes first, because it changes far less often than the position. */
export function writeCheckpoint(position: Position, version: Version | null, copies: string): string {
  return `{"format":${FORMAT},"copies":${copies},${JSON.stringify({ position, version }).slice(1)}`;
}

export function readCheckpoint(text: string): Checkpoint {
  const checkpoint: Checkpoint & { format: number } = JSON.parse(text);
  if (checkpoint.format !== FORMAT) {
    throw new RowcastError(
      'fatal',
      `The saved position has format ${checkpoint.format}, and this Rowcast reads format ${FORMAT}.`,
      'Upgrade Rowcast.',
    );
  }
  return checkpoint;
}
