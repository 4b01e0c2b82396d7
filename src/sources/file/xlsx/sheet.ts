import { RowcastError } from '../../../core/errors.js';
import { shown } from '../../../formats/rows/text-rows.js';
import { type Grid, type GridBatch, sampleOf } from '../grid.js';
import { rowWithNamedColumns } from '../header.js';
import { CHECK_WHOLE, CHUNK_BYTES, checkWidth, MAX_ROW_SIZE, unreadable } from '../limits.js';
import type { FileOptions } from '../options.js';
import { Archive, type Attributes, type XmlHandler } from './archive.js';
import { plainNumber } from './numbers.js';
import { RichText, readWorkbook, type Sheet, type Workbook } from './workbook.js';

/** A few bytes can repeat a shared text, so one of any length would make a page of any size. */
const MAX_SHARED_CELL = 32_767;
/** Parsing leaves a hundred times as much garbage, and the rows of a larger batch would outlive two collections. */
const SMALL_BATCH_BYTES = 32 * 1024;

/** From 0, for a reference such as AB12. */
function columnOf(reference: string): number {
  let column = 0;
  for (let at = 0; reference.charCodeAt(at) >= 0x41; at++) column = column * 26 + (reference.charCodeAt(at) & 0x1f);
  return column - 1;
}

/** Turns a sheet's XML into rows of text. */
class SheetReader implements XmlHandler {
  /** Of the rows that are waiting, with each shared text counted in full. */
  bytes = 0;
  private records: GridBatch['records'] = [];
  private lines: number[] = [];
  private readonly content = new RichText();
  private cells: string[] = [];
  private problem: string | null = null;
  private cell: Attributes = {};
  private hasFormula = false;
  private rowBytes = 0;
  private line = 0;
  private column = -1;

  constructor(
    private readonly path: string,
    private readonly workbook: Workbook,
  ) {}

  open(tag: string, attributes: Attributes): void {
    if (tag === 'c') {
      this.cell = attributes;
      this.hasFormula = false;
      this.column = attributes.r ? columnOf(attributes.r) : this.column + 1;
    } else if (tag === 'row') this.line = Number(attributes.r) || this.line + 1;
    else if (tag === 'f') this.hasFormula = true;
    this.content.open(tag);
  }

  text(text: string): void {
    this.count(text.length);
    this.content.text(text);
  }

  close(tag: string): void {
    this.content.close(tag);
    if (tag === 'c') this.endCell();
    else if (tag === 'row') this.endRow();
  }

  take(): GridBatch {
    const { records, lines, bytes } = this;
    [this.records, this.lines, this.bytes] = [[], [], 0];
    return { records, lines, bytes };
  }

  private count(bytes: number): void {
    this.rowBytes += bytes;
    if (this.rowBytes <= MAX_ROW_SIZE) return;
    const cause = `${this.path} row ${this.line} has more than ${MAX_ROW_SIZE / 1e6} million characters.`;
    throw unreadable(cause, 'Shorten it.');
  }

  private valueOf(stored: string): string | undefined {
    const { t: type = 'n', s: style = '0' } = this.cell;
    if (stored === '') return this.hasFormula && type === 'n' ? undefined : '';
    if (type === 's') return this.workbook.texts[Number(stored)];
    if (type === 'n') return (this.workbook.spellings[Number(style)] ?? plainNumber)(stored);
    if (type === 'b') return stored === '1' ? 'TRUE' : 'FALSE';
    return type === 'e' ? undefined : stored;
  }

  private endCell(): void {
    const stored = this.content.take();
    const value = this.valueOf(stored);
    if (value === undefined) {
      const what = stored === '' ? 'a formula that was never worked out' : `${shown(stored)}, which is no value`;
      this.problem ??= `Its cell ${this.cell.r ?? this.column + 1} has ${what}.`;
    } else if (value !== '' && (this.column < 0 || this.cells[this.column])) {
      this.problem ??= `It has a cell at ${shown(this.cell.r ?? '')}, which is no place or is taken.`;
    } else if (value !== '') {
      checkWidth(this.path, this.column + 1);
      while (this.cells.length < this.column) this.cells.push('');
      this.cells[this.column] = value;
      if (this.cell.t !== 's') return;
      this.count(value.length);
      if (value.length > MAX_SHARED_CELL)
        this.problem ??= `Its cell ${this.cell.r ?? this.column + 1} is longer than Excel allows.`;
    }
  }

  private endRow(): void {
    if (this.problem !== null || this.cells.length > 0) {
      this.records.push(this.problem ?? this.cells);
      this.lines.push(this.line);
      this.bytes += this.rowBytes + this.cells.length;
    }
    [this.cells, this.problem, this.rowBytes, this.column] = [[], null, 0, -1];
  }
}

async function* batchesOf(
  path: string,
  workbook: Workbook,
  { part }: Sheet,
  { key }: FileOptions,
): AsyncGenerator<GridBatch> {
  // With a key, each batch may cost a commit of the state.
  const batchBytes = key?.length ? CHUNK_BYTES : SMALL_BATCH_BYTES;
  const archive = await Archive.open(path);
  try {
    const reader = new SheetReader(path, workbook);
    for await (const _ of archive.scan(part, reader)) if (reader.bytes >= batchBytes) yield reader.take();
    yield reader.take();
  } finally {
    archive.close();
  }
}

/** How much a sheet looks like the one that is meant. 0 when it is empty. */
async function likelihood(batches: AsyncIterable<GridBatch>, options: FileOptions): Promise<number> {
  for await (const batch of batches) {
    if (batch.records.length === 0) continue;
    const rows = sampleOf(batch, options);
    if (rowWithNamedColumns(rows, options)) return 3;
    // A sheet of one column beside a table is a page of notes.
    return batch.records.some((cells) => cells.length > 1) ? 2 : 1;
  }
  return 0;
}

async function chooseSheet(path: string, workbook: Workbook, options: FileOptions): Promise<Sheet> {
  const wanted = options.sheet;
  const listed = (sheets: readonly Sheet[]): string => sheets.map(({ name }) => shown(name)).join(', ');
  if (wanted !== undefined) {
    const sheet = workbook.sheets.find(({ name }) => name.trim().toLowerCase() === wanted.trim().toLowerCase());
    if (sheet !== undefined) return sheet;
    throw new RowcastError('config', `${path} has no sheet "${wanted}".`, `It has ${listed(workbook.sheets)}.`);
  }
  const visible = workbook.sheets.filter(({ isHidden }) => !isHidden);
  if (visible.length === 1) return visible[0];
  const scores: number[] = [];
  for (const sheet of visible) scores.push(await likelihood(batchesOf(path, workbook, sheet, options), options));
  const best = Math.max(1, ...scores);
  const used = visible.filter((_, at) => scores[at] === best);
  if (used.length === 1) return used[0];
  if (used.length === 0) throw unreadable(`${path} has no sheet with anything in it.`, CHECK_WHOLE);
  throw new RowcastError('config', `${path} has several sheets: ${listed(used)}.`, 'Name one with `sheet` (--sheet).');
}

export async function sheetGrid(path: string, options: FileOptions): Promise<Grid> {
  const archive = await Archive.open(path);
  const workbook = await readWorkbook(archive).finally(() => archive.close());
  const sheet = await chooseSheet(path, workbook, options);
  return { path, isRagged: true, batches: () => batchesOf(path, workbook, sheet, options) };
}
