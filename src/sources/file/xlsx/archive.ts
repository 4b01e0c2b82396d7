import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import { SaxesParser } from 'saxes';
import yauzl, { type Entry, type Options, type ZipFile } from 'yauzl';
import { isRowcastError, messageOf } from '../../../core/errors.js';
import { MAX_ROW_SIZE, unreadable } from '../limits.js';

const MAX_PARTS = 10_000;
/** Real sheets pack to between a fifth and a fortieth. */
const MAX_PACKING_RATIO = 100;
const NEVER_A_BOMB_BYTES = 10_000_000;
const MAX_DEPTH = 64;

export type Attributes = Readonly<Record<string, string | undefined>>;

/** Tags' names come without their prefix. */
export interface XmlHandler {
  open(tag: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(tag: string): void;
}

/** Most of a sheet's tags have one letter. */
const localName = (name: string): string => (name.length < 3 ? name : name.slice(name.indexOf(':') + 1));

function damaged(path: string, error: unknown): Error {
  if (isRowcastError(error)) return error;
  const remedy = 'Check that it was written whole. Save an old .xls workbook, or one with a password, as plain .xlsx.';
  return unreadable(`${path} is not a whole xlsx workbook: ${messageOf(error).replace(/\.$/, '')}.`, remedy);
}

function entriesOf(zip: ZipFile): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  return new Promise((resolve, reject) => {
    if (zip.entryCount > MAX_PARTS) throw new Error(`it has more than ${MAX_PARTS} parts`);
    zip.on('error', reject).on('end', () => resolve(entries));
    zip.on('entry', (entry: Entry) => {
      entries.set(entry.fileName.toLowerCase(), entry);
      zip.readEntry();
    });
    zip.readEntry();
  });
}

/** A workbook's zip file, whose parts are XML. */
export class Archive {
  private constructor(
    readonly path: string,
    private readonly zip: ZipFile,
    private readonly entries: ReadonlyMap<string, Entry>,
  ) {}

  static async open(path: string): Promise<Archive> {
    let zip: ZipFile | undefined;
    try {
      zip = await promisify<string, Options, ZipFile>(yauzl.open)(path, { lazyEntries: true, autoClose: false });
      return new Archive(path, zip, await entriesOf(zip));
    } catch (error) {
      zip?.close();
      throw damaged(path, error);
    }
  }

  /** Yields the size of each piece after the handler has had it. */
  async *scan(part: string, handler: XmlHandler, maxBytes = Number.POSITIVE_INFINITY): AsyncGenerator<number> {
    const parser = new SaxesParser();
    let depth = 0;
    let sinceTag = 0;
    parser.on('opentag', ({ name, attributes }) => {
      if (++depth > MAX_DEPTH) throw new Error(`its XML is nested more than ${MAX_DEPTH} deep`);
      sinceTag = 0;
      handler.open(localName(name), attributes);
    });
    parser.on('closetag', ({ name }) => {
      depth--;
      handler.close?.(localName(name));
    });
    for (const event of ['text', 'cdata'] as const) parser.on(event, (text: string) => handler.text?.(text));
    try {
      const entry = this.entry(part, maxBytes);
      const decoder = new TextDecoder('utf-8', { fatal: true });
      let checksum = 0;
      for await (const bytes of await promisify(this.zip.openReadStream.bind(this.zip))(entry)) {
        checksum = crc32(bytes, checksum);
        sinceTag += bytes.length;
        if (sinceTag > MAX_ROW_SIZE) throw new Error(`it has a cell of more than ${MAX_ROW_SIZE / 1e6} MB`);
        parser.write(decoder.decode(bytes, { stream: true }));
        yield bytes.length;
      }
      if (checksum !== entry.crc32) throw new Error(`the checksum of ${part} is wrong`);
      parser.close();
    } catch (error) {
      throw damaged(this.path, error);
    }
  }

  async read(part: string, handler: XmlHandler, maxBytes = NEVER_A_BOMB_BYTES): Promise<void> {
    for await (const _ of this.scan(part, handler, maxBytes));
  }

  close(): void {
    this.zip.close();
  }

  /** The zip reader holds a part to the sizes that it declares. */
  private entry(part: string, maxBytes: number): Entry {
    const entry = this.entries.get(part.toLowerCase());
    if (entry === undefined) throw new Error(`it has no ${part}`);
    const limit = Math.min(maxBytes, Math.max(NEVER_A_BOMB_BYTES, entry.compressedSize * MAX_PACKING_RATIO));
    if (entry.uncompressedSize <= limit) return entry;
    const [size, most] = [entry.uncompressedSize, limit].map((bytes) => Math.ceil(bytes / 1e6));
    const cause = `${this.path} is too large: its ${part} unpacks to ${size} MB, and the limit is ${most} MB.`;
    throw unreadable(cause, 'Save the sheet as CSV.');
  }
}
