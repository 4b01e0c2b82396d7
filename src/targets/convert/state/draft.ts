import { randomUUID } from 'node:crypto';
import { type Origin, type RowChange, rowChange } from '../../../core/change.js';
import type { Params } from '../../../core/dataset.js';
import type { Table } from '../../../core/table.js';
import { type PackedRow, type Row, unpackRow } from '../../../core/values.js';
import type { Made, Respell } from '../routes.js';
import type { Echoes } from './echoes.js';
import { digestOf, keyIn, keyTextOf, rowIn, textOf } from './kept-rows.js';
import { idOf, isIdIn, type Memory, OutputRecord, Owner, REFUSED, SourceRecord } from './memory.js';
import { NO_OWNERS, Output } from './output.js';
import { paramRefusal } from './params.js';
import type { Taken } from './shelf.js';
import type { Step } from './steps.js';

/** Source rows that may make one key. A few do while they swap values, or until a sweep has removed one. */
const MOST_OWNERS = 100;
const NO_IDS: readonly string[] = [];

export interface DraftSetting {
  readonly memory: Memory;
  readonly tables: readonly Table[];
  /** Those whose rows are kept only as digests. */
  readonly concealed: readonly Table[];
  /** Other targets that write the same tables, and whose rows must be left alone. */
  readonly neighbours: readonly Memory[];
  readonly unfinishedWrites: ReadonlySet<string>;
  readonly respell: Respell | undefined;
  /** False for a row of a table that the source no longer has, as after its name has changed. */
  isRead(sourceId: string): boolean;
  /** Whether what a change makes is written even though the target should have it. */
  isForced(change: RowChange): boolean;
  /** Where a copy is not forced, this tells that a table was made anew. */
  editionOf(table: Table): string | undefined;
  /** Those of the run, if the convertor goes by them. */
  params(): Params | undefined;
}

class Source {
  constructor(
    readonly first: Step,
    public outputIds: readonly string[],
  ) {}
}

function sourceRecordOf({ first, outputIds }: Source, more: readonly string[]): SourceRecord | null {
  const listed = more.length > 0 ? [...new Set([...outputIds, ...more])] : outputIds;
  return listed.length > 0 ? new SourceRecord(keyTextOf(first.change.table, first.row), listed) : null;
}

/**
 * What some steps do to the converted rows. The memory moves first, with the write marked as unfinished and deleted
 * rows still listed. Whatever of it the target then misses, the same steps write again when they come again.
 */
export class Draft {
  readonly changes: RowChange[] = [];
  /** Steps that may not do what they would, and why. */
  readonly refusals = new Map<Step, string>();
  /** A table in which two source rows make different rows with one key. */
  contested: Table | null = null;
  /** Source rows whose turn has come again under a key, and of whose row there is only a digest. */
  readonly owed = new Set<string>();
  private readonly write = randomUUID().slice(0, 13);
  private readonly sources = new Map<string, Source>();
  private readonly outputs = new Map<string, Output>();
  /** Source rows whose edit must cross, though a write of the other end follows it. */
  private readonly overwritten = new Set<string>();
  private readonly foreign = new Map<string, Memory>();
  /** For each step. */
  private readonly madeIds: (readonly string[])[] = [];
  private readonly guessedIds: (readonly string[])[] = [];

  constructor(
    private readonly setting: DraftSetting,
    private readonly remembered: Taken<SourceRecord>,
    private readonly echoes: Echoes | null,
  ) {}

  /** False, with nothing done, when the other end of a pair or another shard got in between. Then make another draft. */
  async begin(steps: readonly Step[]): Promise<boolean> {
    const stored = await this.load(steps);
    for (let at = 0; at < steps.length; at++) this.apply(steps[at], this.madeIds[at], this.guessedIds[at]);
    this.collect();
    const { memory } = this.setting;
    const leaving = new Map<string, string[]>();
    for (const output of this.outputs.values()) {
      if (!output.isTouched) continue;
      const { id, cause } = output;
      stored.set(id, this.recordOf(output, cause !== null));
      if (cause && output.isLeft) leaving.set(cause.id, [...(leaving.get(cause.id) ?? []), id]);
    }
    for (const source of this.sources.values()) {
      const { id } = source.first;
      const more = leaving.get(id) ?? NO_IDS;
      if (more.length > 0 || !this.isRemembered(id, source)) this.remembered.set(id, sourceRecordOf(source, more));
    }
    const writes = (this.echoes?.writes() ?? []).concat(stored.writes(), this.remembered.writes());
    if (this.changes.length > 0) writes.push(memory.noteWrite(this.write, 'begun'));
    return writes.length === 0 || memory.records.write(writes);
  }

  /** The target lacks this row, so it is written again with its source row's next change. Gives the step that made it. */
  doubt(table: Table, row: Row): Step | null {
    const output = this.outputs.get(idOf(table, this.asStored(table, row)));
    if (output?.cause) output.isRefused = true;
    return output?.cause ?? null;
  }

  /** Call once the target has committed. */
  async finish(): Promise<void> {
    if (this.changes.length === 0) return;
    const { memory } = this.setting;
    const records = new Map<string, OutputRecord | null>();
    const kept = new Map<string, string[]>();
    for (const output of this.outputs.values()) {
      const { id, cause, isRefused } = output;
      if (cause === null || !(isRefused || output.isLeft)) continue;
      records.set(id, this.recordOf(output, isRefused));
      kept.set(cause.id, [...(kept.get(cause.id) ?? []), ...(isRefused ? [id] : [])]);
    }
    for (let isSaved = false; !isSaved; ) {
      const outputs = await memory.outputs.take([...records.keys()]);
      const sources = await memory.sources.take([...kept.keys()]);
      for (const [id, record] of records) outputs.set(id, record);
      for (const [id, more] of kept) sources.set(id, sourceRecordOf(this.sources.get(id) as Source, more));
      const writes = [memory.noteWrite(this.write, 'finished')].concat(outputs.writes(), sources.writes());
      isSaved = await memory.records.write(writes);
    }
  }

  private isRemembered(id: string, { outputIds }: Source): boolean {
    const earlier = this.remembered.found.get(id)?.outputIds;
    return earlier?.length === outputIds.length && earlier.every((each, index) => each === outputIds[index]);
  }

  private asStored(table: Table, row: Row): Row {
    try {
      return this.setting.respell?.(table, row) ?? row;
    } catch {
      // It was made before the target's column changed.
      return row;
    }
  }

  private recordOf({ table, key, owners, isRefused, isOwed }: Output, isListed: boolean): OutputRecord | null {
    if (owners.length === 0 && !isListed) return null;
    return new OutputRecord(key, owners, isRefused || isOwed ? REFUSED : this.write, this.setting.editionOf(table));
  }

  private async load(steps: readonly Step[]): Promise<Taken<OutputRecord>> {
    const { memory, tables, concealed, neighbours, unfinishedWrites, editionOf } = this.setting;
    const { outputs } = this;
    for (const { outputIds } of this.remembered.found.values()) {
      for (const id of outputIds) {
        const table = tables.find((each) => isIdIn(each, id));
        // A model that is no longer written keeps its rows.
        if (table) outputs.set(id, new Output(id, table, null));
      }
    }
    const name = ({ table, row }: Made): string => {
      const id = idOf(table, this.asStored(table, row));
      outputs.set(id, new Output(id, table, row));
      return id;
    };
    for (const { made, guessed } of steps) {
      this.guessedIds.push(guessed.length === 0 ? NO_IDS : guessed.map(name));
      this.madeIds.push(made.map(name));
    }
    const stored = await memory.outputs.take([...outputs.keys()]);
    for (const output of outputs.values()) {
      const record = stored.found.get(output.id);
      if (record !== undefined) {
        const isLost = record.edition !== editionOf(output.table);
        output.recall(record, concealed.includes(output.table), isLost, unfinishedWrites.has(record.write));
      } else if (!output.hasKey) outputs.delete(output.id);
    }
    for (const neighbour of neighbours) {
      const unowned = [...outputs.values()].filter(({ owners }) => owners.length === 0).map(({ id }) => id);
      for (const id of await neighbour.owned(unowned)) this.foreign.set(id, neighbour);
    }
    await this.echoes?.load(steps, this.outputs.keys());
    return stored;
  }

  private apply(step: Step, ids: readonly string[], guessed: readonly string[]): void {
    const isEcho = this.echoes?.isEcho(step) ?? false;
    if (this.echoes?.contested.has(step)) this.overwritten.add(step.id);
    if (step.kind === 'partial' || step.error !== null || (isEcho && this.overwritten.has(step.id))) return;
    for (const id of ids) {
      const refusal = this.refusalOf(id, step.id);
      if (refusal !== null) return void this.refusals.set(step, refusal);
    }
    const source =
      this.sources.get(step.id) ?? new Source(step, this.remembered.found.get(step.id)?.outputIds ?? NO_IDS);
    const params = this.setting.params();
    const refusal = params && paramRefusal(params, this.keysOf(source.outputIds), this.keysOf(ids));
    if (refusal) return void this.refusals.set(step, refusal);
    const kept = ids.length > 1 ? new Set(ids) : null;
    for (const id of guessed.length === 0 ? source.outputIds : [...source.outputIds, ...guessed]) {
      if (kept ? kept.has(id) : id === ids[0]) continue;
      this.set(id, step, null, isEcho || step.kind === 'forget' || this.foreign.has(id));
    }
    for (let index = 0; index < ids.length; index++) this.set(ids[index], step, step.made[index].row, isEcho);
    if (ids.length + source.outputIds.length + guessed.length > 0) this.sources.set(step.id, source);
    source.outputIds = ids;
  }

  private keysOf(ids: readonly string[]): PackedRow[] {
    return ids
      .map((id) => this.outputs.get(id)?.key)
      .filter((key) => key !== undefined)
      .map(keyIn);
  }

  private refusalOf(id: string, sourceId: string): string | null {
    const { table, owners } = this.outputs.get(id) as Output;
    const address = this.foreign.get(id)?.address;
    if (address) {
      return `${address.pipeline}/${address.target} has a row with this key in ${table.name}. Make the origin a part of the model's key, or set sharesKeys: true to let them overwrite each other.`;
    }
    if (owners.length < MOST_OWNERS || owners.some((owner) => owner.id === sourceId)) return null;
    return `${MOST_OWNERS} other rows make this key of ${table.name}. Give each a key of its own, or sum them up with a rollup.`;
  }

  /** `isThere` says that the target is as it should be already. */
  private set(id: string, step: Step, row: Row | null, isThere: boolean): void {
    const output = this.outputs.get(id);
    if (output === undefined) return;
    const { setting } = this;
    const last = output.owners.at(-1);
    let owners = last ? output.owners.filter((owner) => owner.id !== step.id && setting.isRead(owner.id)) : NO_OWNERS;
    if (row !== null) {
      const text = textOf(output.table, row);
      // A push would reserve room for 17.
      owners = owners.concat(new Owner(step.id, setting.concealed.includes(output.table) ? digestOf(text) : text));
      output.isForced ||= setting.isForced(step.change) || this.overwritten.has(step.id);
    }
    if (owners.at(-1) !== last) output.fresh = row;
    output.owners = owners;
    output.isTouched = true;
    // A table that was made anew lacks the rows that once came from it, too.
    output.cause = isThere && !(output.isLost && row !== null) ? null : step;
    if (output.cause === null) output.held = output.lastRow;
  }

  /** Deletes come first, since a new row may take over an old one's unique value. */
  private collect(): void {
    const origins = new Map<Origin, Origin>();
    const puts: RowChange[] = [];
    for (const output of this.outputs.values()) {
      const { id, table, held, fresh, owners, cause } = output;
      const text = output.lastRow;
      if (owners.length > 1 && owners.some(({ row }) => row !== text)) this.contested = table;
      if (text !== null && text === held && !output.isForced) output.cause = null;
      if (cause === null || output.cause === null) continue;
      const now = text === null ? null : (fresh ?? rowIn(text));
      if (text !== null && now === null) {
        output.isOwed = true;
        this.owed.add(owners[owners.length - 1].id);
      }
      const earlier = held && held !== text && (now === null || !output.isForced) ? rowIn(held) : null;
      // An update that changes nothing may be passed over, and a row that was made for an older model is no `before`.
      const isComparable = earlier !== null && table.columns.every(({ name }) => Object.hasOwn(earlier, name));
      const before = isComparable ? earlier : now === null ? (earlier ?? unpackRow(keyIn(output.key))) : null;
      const given = cause.change.origin;
      const origin = origins.get(given) ?? foldedOrigin(given);
      origins.set(given, origin);
      const change = rowChange(table, before, now, origin, this.changes.length + puts.length);
      (now === null ? this.changes : puts).push(change);
      this.echoes?.expect(id, { table, after: now && this.asStored(table, now) }, cause);
    }
    for (const change of puts) this.changes.push(change);
  }
}

/** A converted row may come of any source row, so their versions and partitions say nothing of its order. */
function foldedOrigin({ id, position, timeMs, snapshot }: Origin): Origin {
  return { id, position, timeMs, snapshot, version: null, images: 'full', cascades: false };
}
