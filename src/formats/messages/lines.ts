import type { Change } from '../../core/change.js';
import type { Encoder } from './format.js';
import { splitRuns } from './runs.js';
import type { Slab } from './write/message-writer.js';
import { out } from './write/rows.js';

/** The messages of changes that the encoder accepts, one to a line. They are valid until the slab is filled again. */
export function messageLines(encoder: Encoder, changes: readonly Change[], slab: Slab): Buffer {
  const runs = encoder.manyRows ? splitRuns(changes) : changes.map((change) => [change]);
  return out.fill(slab, () => {
    for (const run of runs) {
      encoder.value(run);
      out.endLine();
    }
    return out.filled;
  });
}
