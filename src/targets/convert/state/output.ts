import type { Table } from '../../../core/table.js';
import type { Row } from '../../../core/values.js';
import { digestOf, keyTextOf } from './kept-rows.js';
import { type OutputRecord, Owner } from './memory.js';
import type { Step } from './steps.js';

export const NO_OWNERS: readonly Owner[] = [];

/** One key of a model's table, while a write is drafted. */
export class Output {
  /** The row that the target has. Undefined where that is not known. */
  held: string | null | undefined = null;
  owners = NO_OWNERS;
  /** It was written to an earlier edition of its table. */
  isLost = false;
  /** The last owner's row, when that was made just now. */
  fresh: Row | null = null;
  /** The step that it is to be written for. */
  cause: Step | null = null;
  isForced = false;
  isTouched = false;
  isRefused = false;
  /** It is deleted until its last owner is converted again. */
  isOwed = false;

  constructor(
    readonly id: string,
    readonly table: Table,
    /** As it is stored, or else a row that has it. */
    private keyOrRow: string | Row | null,
  ) {}

  recall({ key, owners }: OutputRecord, isConcealed: boolean, isLost: boolean, isUnfinished: boolean): void {
    this.keyOrRow = key;
    this.owners = isConcealed ? owners.map(({ id, row }) => new Owner(id, digestOf(row))) : owners;
    this.isLost = isLost;
    this.held = isLost || isUnfinished ? undefined : this.lastRow;
  }

  get hasKey(): boolean {
    return this.keyOrRow !== null;
  }

  get key(): string {
    const { keyOrRow } = this;
    return typeof keyOrRow === 'string' ? keyOrRow : keyTextOf(this.table, keyOrRow as Row);
  }

  get lastRow(): string | null {
    return this.owners.at(-1)?.row ?? null;
  }

  /** Whether it is written because a source row has stopped making it. */
  get isLeft(): boolean {
    return this.owners.at(-1)?.id !== this.cause?.id;
  }
}
