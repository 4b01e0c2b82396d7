import { type Change, type Origin, rowChange, type Version } from '../../../core/change.js';
import type { Table } from '../../../core/table.js';
import { hasHalfCharacter } from '../../../core/utf8.js';
import type { Row } from '../../../core/values.js';
import type { Message, MessageStream } from '../format.js';
import { keyless } from './descriptions.js';
import { damaged } from './errors.js';
import type { Shape } from './shape.js';

/** The end of the year 9999. */
const LATEST_MS = 253_402_300_799_999;

export class MessageOrigin implements Origin {
  readonly timeMs: number;
  readonly snapshot: boolean;
  images: Origin['images'] = 'full';
  cascades = false;
  /** Where the change was first read, if the message says. */
  first: Pick<Origin, 'id' | 'position'> | null = null;
  private readonly stream: MessageStream;
  private readonly offset: number;

  constructor(message: Message, timeMs: number | undefined, snapshot = false) {
    this.timeMs = timeMs || message.timeMs;
    this.snapshot = snapshot;
    this.stream = message.stream;
    this.offset = message.offset;
    if (!(this.timeMs <= LATEST_MS && this.timeMs >= -1)) throw damaged('its time is not between 1970 and 9999');
  }

  get id(): string {
    return this.first?.id ?? this.position;
  }

  get position(): string {
    return this.first?.position ?? `${this.stream.name}:${this.offset}`;
  }

  get version(): Version | null {
    return this.stream.versionAt(this.offset);
  }

  get partition(): string | undefined {
    return this.stream.partition;
  }
}

export function checkedChange(
  table: Table,
  before: Row | null,
  after: Row | null,
  origin: Origin,
  index: number,
): Change {
  for (const column of table.key) {
    if (hasHalfCharacter(after?.[column]) || hasHalfCharacter(before?.[column])) {
      throw damaged(`its key column ${column} has half a character`, 'Have its producer send whole characters.');
    }
  }
  return rowChange(table, before, after, origin, index);
}

/** Adds an insert, update or delete, by which rows there are. */
export function addRow(
  changes: Change[],
  shape: Shape,
  origin: MessageOrigin,
  before: Row | null,
  after: Row | null,
): void {
  const { table } = shape;
  let merged = after;
  if (before !== null && !shape.isWhole(before) && origin.images === 'full') origin.images = 'partial';
  if (after !== null && !shape.isWhole(after)) {
    // A message doesn't say whether a column that it leaves out stayed as it was.
    origin.images = 'lossy';
    merged = { ...before, ...after };
  }
  let keyed = before;
  if (origin.images !== 'full') {
    for (const column of table.key) {
      if (!Object.hasOwn(merged ?? (before as Row), column)) throw keyless(table, column);
      if (keyed && merged && !Object.hasOwn(keyed, column)) keyed = { ...keyed, [column]: merged[column] };
    }
  }
  changes.push(checkedChange(table, keyed, merged, origin, changes.length));
}
