import type { MayGoOn, OutgoingMessage, Producer, Shipment } from '../../clients/broker.js';
import { type Change, isRowChange, type RowChange, rowChange } from '../../core/change.js';
import { RowcastError } from '../../core/errors.js';
import { changesKey } from '../../core/identity.js';
import { qualifiedName, type Table } from '../../core/table.js';
import type { EffectWriter } from '../../core/target.js';
import type { Row } from '../../core/values.js';
import type { Encoder } from '../../formats/messages/format.js';
import { splitRuns } from '../../formats/messages/runs.js';
import { Slab } from '../../formats/messages/write/message-writer.js';
import { keyRow, out } from '../../formats/messages/write/rows.js';
import type { Routing } from './routing.js';

/** A topic, and the messages that the write under way has for each of its partitions. */
interface Outbox {
  readonly topic: string;
  readonly partitions: number;
  maxMessageBytes: number;
  queues: (OutgoingMessage[] | undefined)[];
}

interface Route {
  readonly outbox: Outbox;
  partitionOf(row: Row): number;
}

/** Not a literal, for the reason that `plainConstructor` gives. */
class Outgoing implements OutgoingMessage {
  declare readonly key: Buffer | null;
  declare readonly value: Buffer | null;

  constructor(key: Buffer | null, value: Buffer | null) {
    this.key = key;
    this.value = value;
  }
}

const FIRST_ROW = [0];

/** Each key's partition must hear of its own row: the old one of its end, and the new one of its beginning. */
function splitKeyChanges(changes: readonly Change[]): readonly Change[] {
  if (!changes.some(changesKey)) return changes;
  return changes.flatMap((change): Change[] => {
    if (!changesKey(change)) return [change];
    const { table, before, after, origin, index } = change;
    return [rowChange(table, before, null, origin, index), rowChange(table, null, after, origin, index)];
  });
}

/**
 * Encodes a whole write before it sends any, so that a change that is too large fails it with nothing sent twice. The
 * next write is encoded while the broker stores this one, and goes out only once that has succeeded.
 */
export class Publisher implements EffectWriter {
  private readonly outboxes = new Map<string, Outbox>();
  private readonly routes = new WeakMap<Table, readonly Route[]>();
  /** Topics that refused a message, whose limit is asked for again before a retry. */
  private readonly tooSmall = new Set<Outbox>();
  /** The first is free, while messages in the second may be on their way. */
  private readonly slabs = [new Slab(), new Slab()];
  private prepared: { readonly changes: readonly Change[]; readonly shipments: Shipment[] } | null = null;

  constructor(
    private readonly producer: Producer,
    private readonly encoder: Encoder,
    private readonly routing: Routing,
    /** A process that wakes from a freeze must not send behind the one that has replaced it. */
    private readonly checkLease: MayGoOn,
  ) {}

  accepts(change: Change): boolean {
    return this.encoder.accepts(change);
  }

  prepare(changes: readonly Change[]): void {
    this.prepared = null;
    const runs = this.runsOf(changes);
    if (this.tooSmall.size > 0 || !runs.every((run) => this.routes.has(run[0].table))) return;
    try {
      this.prepared = { changes, shipments: this.encode(runs) };
    } catch {
      // The write meets the same error, and reports it.
    }
  }

  async write(changes: readonly Change[]): Promise<void> {
    const { prepared } = this;
    this.prepared = null;
    let shipments = prepared?.changes === changes ? prepared.shipments : null;
    if (shipments === null) {
      const runs = this.runsOf(changes);
      await this.learnTopics(runs);
      // The next write may have been prepared meanwhile, in the slab that this one takes.
      this.prepared = null;
      shipments = this.encode(runs);
    }
    this.slabs.reverse();
    if (shipments.length > 0) await this.producer.send(shipments, this.checkLease);
  }

  close(): Promise<void> {
    return this.producer.close();
  }

  private runsOf(changes: readonly Change[]): Change[][] {
    return splitRuns(this.routing.splitsKeyChanges ? splitKeyChanges(changes) : changes);
  }

  private async learnTopics(runs: readonly (readonly Change[])[]): Promise<void> {
    for (const outbox of this.tooSmall) {
      outbox.maxMessageBytes = (await this.producer.topic(outbox.topic)).maxMessageBytes;
      this.tooSmall.delete(outbox);
    }
    for (const run of runs) if (!this.routes.has(run[0].table)) await this.findRoutes(run[0].table);
  }

  private encode(runs: readonly (readonly Change[])[]): Shipment[] {
    const shipments: Shipment[] = [];
    try {
      out.fill(this.slabs[0], () => {
        for (const run of runs) {
          const first = run[0];
          for (const route of this.routes.get(first.table) as readonly Route[]) {
            if (!isRowChange(first)) this.addStatement(run, route.outbox);
            else if (run.length > 1 && this.encoder.manyRows) this.addTogether(run, route);
            else this.addEach(run, route);
          }
        }
      });
    } finally {
      for (const outbox of this.outboxes.values()) {
        const { topic, queues } = outbox;
        if (queues.length === 0) continue;
        queues.forEach((messages = [], partition) => void shipments.push({ topic, partition, messages }));
        outbox.queues = [];
      }
    }
    return shipments;
  }

  private async findRoutes(table: Table): Promise<void> {
    const routes: Route[] = [];
    for (const topic of this.routing.topics(table)) {
      const outbox = this.outboxes.get(topic) ?? { topic, ...(await this.producer.topic(topic)), queues: [] };
      this.outboxes.set(topic, outbox);
      routes.push({ outbox, partitionOf: this.routing.partitioner(table, topic, outbox.partitions) });
    }
    this.routes.set(table, routes);
  }

  private addStatement(run: readonly Change[], outbox: Outbox): void {
    for (const partition of this.routing.statementPartitions(outbox.topic, outbox.partitions)) {
      this.add(run, FIRST_ROW, outbox, partition);
    }
  }

  private addEach(run: readonly Change[], { outbox, partitionOf }: Route): void {
    for (let at = 0; at < run.length; at++) {
      this.add(run, at === 0 ? FIRST_ROW : [at], outbox, partitionOf(keyRow(run[at] as RowChange)));
    }
  }

  private addTogether(run: readonly Change[], { outbox, partitionOf }: Route): void {
    const picks: number[][] = [];
    for (let at = 0; at < run.length; at++) {
      const partition = partitionOf(keyRow(run[at] as RowChange));
      if (!picks[partition]?.push(at)) picks[partition] = [at];
    }
    picks.forEach((rows, partition) => void this.add(run, rows, outbox, partition));
  }

  /** Adds some rows of a run as one message, or in halves where that would be too large. */
  private add(run: readonly Change[], rows: readonly number[], outbox: Outbox, partition: number): void {
    const { encoder } = this;
    const first = run[rows[0]];
    // A key on a message of many rows would let compaction drop the others.
    const key = this.routing.keyed && rows.length === 1 && isRowChange(first) ? encoder.key(first) : null;
    const value = encoder.value(run, rows);
    const bytes = value.length + (key?.length ?? 0);
    if (bytes <= outbox.maxMessageBytes) {
      outbox.queues[partition] ??= [];
      outbox.queues[partition].push(new Outgoing(key, value));
      if (key !== null && first.op === 'delete' && encoder.tombstones)
        outbox.queues[partition].push(new Outgoing(key, null));
    } else if (rows.length > 1) {
      const half = rows.length >> 1;
      for (const part of [rows.slice(0, half), rows.slice(half)]) this.add(run, part, outbox, partition);
    } else this.refuse(first, bytes, outbox);
  }

  private refuse(change: Change, bytes: number, outbox: Outbox): never {
    const { topic, maxMessageBytes } = outbox;
    this.tooSmall.add(outbox);
    throw new RowcastError(
      'rejected',
      `One change of ${qualifiedName(change.table)} makes a message of ${bytes} bytes, and ${topic} takes ${maxMessageBytes} at most.`,
      "Raise the topic's limit on the size of messages, then retry the dead letter.",
    );
  }
}
