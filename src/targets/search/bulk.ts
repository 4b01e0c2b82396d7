import { setTimeout as sleep } from 'node:timers/promises';
import { retryAfterMs } from '../../clients/http/client.js';
import { causeOf, errorOf, type SearchClient, type ServerError } from '../../clients/search/client.js';
import { Fragment, JsonWriter } from '../../formats/json-writer.js';
import { sendAll } from '../shared/batches.js';
import type { Refusal } from '../shared/holder.js';
import type { Projection } from '../shared/projection.js';
import type { Built } from './documents.js';

const REQUEST_BYTES = 1400 * 1024;
const REQUESTS_AT_ONCE = 4;
/** Fewer are not worth a request, and a flush of the server's log, of their own. */
const FEWEST_ACTIONS = 1000;
/** A longer id makes the server refuse the whole request. */
const LONGEST_ID_BYTES = 512;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 5000;
/** After these, the target shows as waiting, and the engine goes on trying. */
const MOST_PAUSES = 8;

const INDEX = new Fragment('{"index":{"_id":');
const DELETE = new Fragment('{"delete":{"_id":');

const out = new JsonWriter();

export class Action {
  readonly id: string;
  readonly body: Built['body'];
  readonly error: Built['error'];

  constructor(
    built: Built,
    /** The server takes the action only if this is above the version that it holds. */
    readonly version: number,
  ) {
    this.id = built.id;
    this.body = built.body;
    this.error = built.error;
  }
}

export interface BulkOutcome {
  readonly refusals: Refusal[];
  /** Not taken, with the version that the server holds. */
  readonly conflicts: Map<string, number>;
}

interface Request {
  readonly actions: readonly Action[];
  readonly body: Buffer;
}

interface Reply {
  readonly errors: boolean;
  readonly items: readonly Record<string, { readonly status: number; readonly error?: ServerError }>[];
}

function endingOf(version: number): { version: number; text: Fragment } {
  return { version, text: new Fragment(`,"version_type":"external","version":${version}}}\n`) };
}

/** Writes actions, each to another document, so their order doesn't matter. */
export class Bulk {
  private requestBytes = REQUEST_BYTES;
  /** A transaction's or a read's documents share their version. */
  private ending = endingOf(0);

  constructor(
    private readonly client: SearchClient,
    private readonly index: string,
    private readonly root: Projection,
  ) {}

  async write(actions: readonly Action[]): Promise<BulkOutcome> {
    const outcome: BulkOutcome = { refusals: [], conflicts: new Map() };
    const sendable = actions.filter(({ id, body, error }) => {
      const isLong = id.length > LONGEST_ID_BYTES / 3 && Buffer.byteLength(id) > LONGEST_ID_BYTES;
      if (error !== undefined) outcome.refusals.push({ id, error });
      else if (isLong && body !== null) {
        outcome.refusals.push({
          id,
          error: `Its key is longer than the ${LONGEST_ID_BYTES} bytes of a document's id.`,
        });
      }
      return error === undefined && !isLong;
    });
    // A shard works on a request with one thread, so equal parts keep more of them busy, and end together.
    const parts = Math.min(REQUESTS_AT_ONCE, Math.floor(sendable.length / FEWEST_ACTIONS));
    const requests = this.requests(sendable, Math.ceil(sendable.length / Math.max(1, parts)));
    await sendAll(requests, REQUESTS_AT_ONCE, (request) => this.send(request, outcome, 0));
    return outcome;
  }

  private *requests(actions: readonly Action[], mostActions = actions.length): Generator<Request> {
    for (let start = 0, end = 0; start < actions.length; start = end) {
      out.clear();
      const stop = Math.min(actions.length, start + mostActions);
      while (end < stop && out.length < this.requestBytes) this.encode(actions[end++]);
      yield { actions: actions.slice(start, end), body: out.takeBytes() };
    }
  }

  private encode({ id, version, body }: Action): void {
    out.fragment(body === null ? DELETE : INDEX);
    out.string(id);
    if (version !== this.ending.version) this.ending = endingOf(version);
    out.fragment(this.ending.text);
    if (body === null) return;
    if (typeof body === 'string') out.raw(body);
    else this.root.writeJson(out, body);
    out.byte(0x0a);
  }

  private async send({ actions, body }: Request, outcome: BulkOutcome, pauses: number): Promise<void> {
    const { client } = this;
    const reply = await client.send(
      'POST',
      `/${this.index}/_bulk?filter_path=errors,items.*.status,items.*.error`,
      body,
    );
    // Parsing the status of every item would only say the same.
    if (reply.status === 200 && reply.text.startsWith('{"errors":false,')) return;
    if (reply.status === 413) return this.sendSmaller({ actions, body }, outcome);
    let busy: { actions: readonly Action[]; error: ServerError | undefined } = { actions, error: undefined };
    if (reply.status === 429) busy.error = errorOf(reply);
    else busy = this.sortOut(actions, client.resultOf(reply), outcome);
    if (busy.error === undefined) return;
    if (pauses === MOST_PAUSES) throw client.failure(429, busy.error);
    const pauseMs = Math.max(retryAfterMs(reply), FIRST_PAUSE_MS * 2 ** pauses * (1 + Math.random()));
    await sleep(Math.min(pauseMs, LONGEST_PAUSE_MS));
    for (const request of this.requests(busy.actions)) await this.send(request, outcome, pauses + 1);
  }

  private async sendSmaller({ actions, body }: Request, outcome: BulkOutcome): Promise<void> {
    if (actions.length === 1) {
      const error = `At ${body.length} bytes, its document is more than the server takes in one request.`;
      outcome.refusals.push({ id: actions[0].id, error });
      return;
    }
    const half = actions.length >> 1;
    const refused = outcome.refusals.length;
    for (const part of [actions.slice(0, half), actions.slice(half)]) {
      for (const request of this.requests(part)) await this.send(request, outcome, 0);
    }
    // One huge document says nothing about the size that suits the others.
    if (outcome.refusals.length === refused) this.requestBytes = Math.min(this.requestBytes, body.length >> 1);
  }

  /** Gives the actions that the server was too busy for. */
  private sortOut(
    actions: readonly Action[],
    { errors, items }: Reply,
    { refusals, conflicts }: BulkOutcome,
  ): { actions: Action[]; error: ServerError | undefined } {
    const busy: { actions: Action[]; error: ServerError | undefined } = { actions: [], error: undefined };
    if (items?.length !== actions.length) {
      throw this.client.failure(502, { type: 'bad reply', reason: 'it does not tell of every document' });
    }
    if (!errors) return busy;
    actions.forEach((action, index) => {
      const [{ status, error }] = Object.values(items[index]);
      if (error === undefined) return;
      if (status === 409) {
        conflicts.set(action.id, Number(/current version \[(\d+)\]/.exec(error.reason ?? '')?.[1] ?? action.version));
      } else if (status === 429) {
        busy.actions.push(action);
        busy.error = error;
      } else if (status === 400 && action.body !== null && error.type !== 'index_closed_exception') {
        refusals.push({ id: action.id, error: causeOf(error) });
      } else throw this.client.failure(status, error);
    });
    return busy;
  }
}
