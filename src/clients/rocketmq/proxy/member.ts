import { Bell } from '../../../core/bell.js';
import { RowcastError } from '../../../core/errors.js';
import { allEnded } from '../../../core/turns.js';
import { type Delivery, FETCH_BYTES, FETCH_WAIT_MS, type Lease, lostMessages, type Member } from '../../broker.js';
import type { Definitions } from './driver.js';
import { type Feed, type GroupCalls, INVISIBLE_MS, type Receipt, receiptOf } from './group-calls.js';
import { groupOffsetOf, readMessage } from './received.js';

const UPKEEP_MS = 5000;
/** A message became invisible some time before the answer got here. */
const TRUST_MS = INVISIBLE_MS - 10_000;

/** A queue is a member's for as long as it has messages of it that are neither acknowledged nor visible again. */
class QueueLease implements Lease {
  next = 0;
  /** Oldest first. */
  receipts: Receipt[] = [];
  heldUntilMs = 0;
  private isGone = false;

  constructor(readonly partition: string) {}

  isLost(): boolean {
    this.isGone ||= this.receipts.length > 0 && performance.now() > this.heldUntilMs;
    return this.isGone;
  }

  lose(): void {
    this.isGone = true;
  }
}

interface Poll {
  readonly feed: Feed;
  underWay: Promise<void> | null;
  /** Received and not yet fetched. */
  readonly arrived: { readonly lease: QueueLease; readonly message: Definitions.Message }[];
  /** When the last receive that found nothing began. */
  emptySinceMs: number;
}

/** Receives for a FIFO group. The broker holds a queue back from everyone until its last messages are acknowledged. */
export class ProxyMember implements Member {
  private readonly polls = new Map<string, Poll>();
  private readonly queues = new Map<string, QueueLease>();
  private readonly news = new Bell();
  private upkeep = setTimeout(() => this.keepUp(), UPKEEP_MS);
  private acknowledgedAtMs = 0;
  private failure: { readonly error: unknown } | null = null;
  private hasLeft = false;

  constructor(
    private readonly calls: GroupCalls,
    feeds: readonly Feed[],
  ) {
    this.follow(feeds);
  }

  /** A proxy doesn't say where queues end, so only whole polls that found nothing show that nothing more is due. */
  leases(): readonly Lease[] | null {
    const leases = [...this.queues.values()];
    const isDrained = [...this.polls.values()].every(({ emptySinceMs }) => emptySinceMs > this.acknowledgedAtMs);
    return isDrained && leases.every(({ receipts }) => receipts.length === 0) ? leases : null;
  }

  async fetch(): Promise<Delivery[]> {
    for (const endMs = Date.now() + FETCH_WAIT_MS; !this.hasLeft; await this.news.waitAtMost(endMs - Date.now())) {
      if (this.failure) throw this.failure.error;
      const lost = [...this.queues.values()].find((lease) => lease.isLost());
      if (lost) throw new RowcastError('unreachable', `${lost.partition} was taken back.`, 'Its messages come again.');
      const deliveries = this.take();
      for (const poll of this.polls.values()) if (poll.arrived.length === 0) poll.underWay ??= this.receive(poll);
      if (deliveries.length > 0 || Date.now() >= endMs) return deliveries;
    }
    return [];
  }

  commit(offsets: ReadonlyMap<Lease, number>): Promise<void> {
    const acknowledge = async (lease: QueueLease, next: number): Promise<void> => {
      const done = lease.receipts.filter(({ offset }) => offset < next);
      if (done.length === 0 || lease.isLost()) return;
      await this.calls.acknowledge(done);
      lease.receipts = lease.receipts.filter((receipt) => !done.includes(receipt));
      this.acknowledgedAtMs = performance.now();
    };
    return allEnded(Array.from(offsets, ([lease, next]) => acknowledge(lease as QueueLease, next)));
  }

  async leave(): Promise<void> {
    this.hasLeft = true;
    clearTimeout(this.upkeep);
    this.news.ring();
    for (const lease of this.queues.values()) lease.lose();
    // A broker doesn't hear of a cancelled poll, and what it gave to one would hold its queue up for everybody.
    await Promise.all(Array.from(this.polls.values(), ({ underWay }) => underWay));
    await this.calls.handBack([...this.queues.values()].flatMap(({ receipts }) => receipts));
  }

  private follow(feeds: readonly Feed[]): void {
    for (const feed of feeds) {
      const name = `${feed.topic}/${feed.brokerName}`;
      if (!this.polls.has(name)) this.polls.set(name, { feed, underWay: null, arrived: [], emptySinceMs: 0 });
    }
  }

  private take(): Delivery[] {
    const deliveries: Delivery[] = [];
    let room = FETCH_BYTES;
    for (const { arrived } of this.polls.values()) {
      while (arrived.length > 0 && room > 0) {
        const [{ lease }] = arrived;
        const messages = [];
        while (arrived[0]?.lease === lease && room > 0) {
          const message = readMessage(arrived[0].message, this.calls.driver.protocol);
          arrived.shift();
          messages.push(message);
          room -= message.value?.length ?? 0;
          lease.next = message.offset + 1;
        }
        deliveries.push({ lease, messages, next: lease.next });
      }
    }
    return deliveries;
  }

  private async receive(poll: Poll): Promise<void> {
    const startMs = performance.now();
    try {
      const messages = await this.calls.receive(poll.feed);
      poll.emptySinceMs = messages.length === 0 ? startMs : 0;
      const begun = new Set<Lease>();
      for (const message of messages) {
        const lease = this.hold(poll.feed, message);
        poll.arrived.push({ lease, message });
        if (!begun.has(lease)) this.checkStart(lease, message);
        begun.add(lease);
      }
    } catch (error) {
      this.failure ??= { error };
    }
    poll.underWay = null;
    this.news.ring();
  }

  /** A broker that no longer has the group's offset goes on from one that it has, without a word. */
  private checkStart({ partition, receipts }: QueueLease, first: Definitions.Message): void {
    const wanted = groupOffsetOf(first);
    if (wanted !== null && wanted !== receipts.at(-1)?.offset)
      this.failure = { error: lostMessages(partition, wanted) };
  }

  private hold(feed: Feed, message: Definitions.Message): QueueLease {
    const partition = `${feed.topic}/${feed.brokerName}/${message.getSystemProperties()?.getQueueId()}`;
    const receipt = receiptOf(feed, message);
    const lease = this.queues.get(partition) ?? new QueueLease(partition);
    this.queues.set(partition, lease);
    // A broker that goes back has forgotten whom it gave the queue to.
    if (lease.isLost() || receipt.offset < lease.next) lease.lose();
    lease.receipts.push(receipt);
    lease.heldUntilMs = performance.now() + TRUST_MS;
    return lease;
  }

  private async renew(lease: QueueLease): Promise<void> {
    const heldUntilMs = performance.now() + TRUST_MS;
    if (lease.isLost() || lease.heldUntilMs > heldUntilMs - UPKEEP_MS / 2) return;
    const renewOne = (receipt: Receipt): Promise<void> =>
      this.calls.hide(receipt, INVISIBLE_MS).catch((error) => {
        // A message that was acknowledged meanwhile can't be hidden, and needn't be.
        if (lease.receipts.includes(receipt)) throw error;
      });
    await allEnded(lease.receipts.map(renewOne));
    if (!lease.isLost()) lease.heldUntilMs = Math.max(lease.heldUntilMs, heldUntilMs);
  }

  /** Goes on after a failure, since calls under way still count on their queues. */
  private async keepUp(): Promise<void> {
    try {
      await allEnded(Array.from(this.queues.values(), (lease) => this.renew(lease)));
      const feeds = await this.calls.feeds();
      await this.calls.announce(feeds);
      this.follow(feeds);
    } catch (error) {
      this.failure ??= { error };
    }
    if (!this.hasLeft) this.upkeep = setTimeout(() => this.keepUp(), UPKEEP_MS);
  }
}
