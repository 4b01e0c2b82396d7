import { JsonWriter } from '../../json-writer.js';

const NEWLINE = 0x0a;
/** A slab that grew past this is not used again. */
const LARGEST_KEPT_BYTES = 4 * 1024 * 1024;

/** Memory in which messages lie one behind another, until it is filled again. */
export class Slab {
  bytes: Buffer = Buffer.alloc(0);
}

/** Gives each message a buffer of its own, or a piece of a slab, which takes no copy and leaves no garbage. */
export class MessageWriter extends JsonWriter {
  /** Where the slab's next message begins. Null when there is no slab. */
  private floor: number | null = null;

  /** The messages that `write` takes are valid until the slab is filled again. */
  fill<Result>(slab: Slab, write: () => Result): Result {
    const own = this.buffer;
    this.use(slab.bytes);
    this.length = this.floor = 0;
    try {
      return write();
    } finally {
      if (this.buffer.length <= LARGEST_KEPT_BYTES) slab.bytes = this.buffer;
      this.floor = null;
      this.use(own);
      this.clear();
    }
  }

  /** While a slab is being filled: ends the last message's line. */
  endLine(): void {
    this.byte(NEWLINE);
    this.floor = this.length;
  }

  /** While a slab is being filled: all of its messages. */
  get filled(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  overwrite(at: number, code: number): void {
    this.buffer[at] = code;
  }

  override clear(): void {
    if (this.floor === null) super.clear();
    else this.length = this.floor;
  }

  override takeBytes(): Buffer {
    const { floor, length } = this;
    if (floor === null) return super.takeBytes();
    this.floor = length;
    return this.buffer.subarray(floor, length);
  }
}
