import { posix } from 'node:path';
import type { Archive, XmlHandler } from './archive.js';
import { builtInFormat, type NumberSpelling, spellingOf } from './numbers.js';

/** The text of all sheets is kept in one list, which has to be in memory. */
const MAX_SHARED_TEXT_BYTES = 128_000_000;
const MAX_STYLES_BYTES = 32_000_000;

export interface Sheet {
  readonly name: string;
  readonly part: string;
  readonly isHidden: boolean;
}

export interface Workbook {
  readonly sheets: readonly Sheet[];
  readonly texts: readonly string[];
  /** By a cell's style. */
  readonly spellings: readonly NumberSpelling[];
}

interface Link {
  readonly id: string;
  readonly kind: string;
  readonly part: string;
}

/** Gathers the runs of a piece of text, without the pronunciation that Japanese Excel keeps beside them. */
export class RichText implements XmlHandler {
  private gathered = '';
  private isInRun = false;
  private isInAside = false;

  open(tag: string): void {
    if (tag === 'rPh') this.isInAside = true;
    this.isInRun = (tag === 't' || tag === 'v') && !this.isInAside;
  }

  text(text: string): void {
    if (this.isInRun) this.gathered += text;
  }

  close(tag: string): void {
    if (tag === 'rPh') this.isInAside = false;
    this.isInRun = false;
  }

  take(): string {
    const { gathered } = this;
    this.gathered = '';
    if (!gathered.includes('_x')) return gathered;
    // XML has no control characters, so Excel spells them like this.
    return gathered.replace(/_x([\da-fA-F]{4})_/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
  }
}

async function linksOf(archive: Archive, owner: string): Promise<Link[]> {
  const { dir, base } = posix.parse(owner);
  const links: Link[] = [];
  await archive.read(posix.join(dir, '_rels', `${base}.rels`), {
    open(tag, { Id: id = '', Type: type = '', Target: target = '' }): void {
      if (tag !== 'Relationship') return;
      links.push({ id, kind: posix.basename(type), part: posix.resolve('/', dir, target).slice(1) });
    },
  });
  return links;
}

async function readTexts(archive: Archive, part: string): Promise<string[]> {
  const texts: string[] = [];
  const rich = new RichText();
  const handler: XmlHandler = {
    open: (tag) => rich.open(tag),
    text: (text) => rich.text(text),
    close: (tag) => (tag === 'si' ? texts.push(rich.take()) : rich.close(tag)),
  };
  await archive.read(part, handler, MAX_SHARED_TEXT_BYTES);
  return texts;
}

async function readSpellings(archive: Archive, part: string, from1904: boolean): Promise<NumberSpelling[]> {
  const codes = new Map<string, string>();
  const ids: string[] = [];
  let section = '';
  const open: XmlHandler['open'] = (tag, { numFmtId: id = '0', formatCode = '' }) => {
    if (/^(numFmts|cellStyleXfs|cellXfs|dxfs)$/.test(tag)) section = tag;
    else if (tag === 'numFmt' && section === 'numFmts') codes.set(id, formatCode);
    else if (tag === 'xf' && section === 'cellXfs') ids.push(id);
  };
  await archive.read(part, { open }, MAX_STYLES_BYTES);
  return ids.map((id) => spellingOf(codes.get(id) ?? builtInFormat(Number(id)), from1904));
}

export async function readWorkbook(archive: Archive): Promise<Workbook> {
  const main = (await linksOf(archive, '')).find(({ kind }) => kind === 'officeDocument')?.part ?? 'xl/workbook.xml';
  const links = await linksOf(archive, main);
  const parts = new Map(links.filter(({ kind }) => kind === 'worksheet').map(({ id, part }) => [id, part]));
  const sheets: Sheet[] = [];
  let from1904 = false;
  await archive.read(main, {
    open(tag, attributes): void {
      const { name = '', state = 'visible', date1904 } = attributes;
      if (tag === 'workbookPr' && date1904) from1904 = date1904 === '1' || date1904 === 'true';
      const part = parts.get(Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1] ?? '');
      if (tag === 'sheet' && part) sheets.push({ name, part, isHidden: state !== 'visible' });
    },
  });
  const [texts, styles] = ['sharedStrings', 'styles'].map((wanted) => links.find(({ kind }) => kind === wanted)?.part);
  return {
    sheets,
    texts: texts ? await readTexts(archive, texts) : [],
    spellings: styles ? await readSpellings(archive, styles, from1904) : [],
  };
}
