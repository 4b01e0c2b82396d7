import { type Found, type Matcher, type Pair, type Side, sameIn, type Tally } from './pairs.js';
import type { Mark, Standing } from './standing.js';
import { Trail } from './trail.js';

// Each round waits until the target has passed the source's head, reads the target, and reads the source again. If the
// tables weren't written meanwhile, that settles it. Otherwise a value may have gone and come back between two reads of
// the source, so a difference counts only once it has outlasted several rounds in which no other one went away. An
// entry that is rewritten all the time is right if the log shows the source to have had the target's value meanwhile.

const CALM_ROUNDS = { onceWrong: 2, usual: 4, amidChanges: 10 };
/** An entry that differs in another way this many times is changing too fast to be compared. */
const MOST_RESTARTS = 8;
/** Stands for an entry's presence, or its count, among its fields. */
const PRESENCE = null;

type Aspect = string | typeof PRESENCE;

interface Suspect extends Pair {
  /** What has been wrong in every round so far. Null before the first. */
  readonly wrong: readonly Aspect[] | null;
  readonly restarts: number;
}

export interface Rechecked {
  /** Still unequal. That proves something only when `state` is `current`. */
  readonly pairs: readonly Pair[];
  /** Never seen right, and never wrong in the same way for long. */
  readonly changing: readonly Pair[];
  readonly state: Mark['state'];
}

function sameAspect(aspect: Aspect, left: Found | undefined, right: Found | undefined): boolean {
  return aspect === PRESENCE ? left?.count === right?.count : sameIn(aspect, left?.entry, right?.entry);
}

/** Aspects in which the target matches neither reading of the source, while one of the two sides stood still. */
function lastingAspects(aspects: readonly Aspect[], before: Pair, now: Pair): Aspect[] {
  return aspects.filter(
    (aspect) =>
      (aspect === PRESENCE || (now.held !== undefined && now.expected !== undefined)) &&
      !sameAspect(aspect, now.held, before.expected) &&
      !sameAspect(aspect, now.held, now.expected) &&
      (sameAspect(aspect, before.expected, now.expected) || sameAspect(aspect, before.held, now.held)),
  );
}

/** Sorts out the pairs that only differed because the source is being written. */
export async function recheck(
  matcher: Matcher,
  standing: Standing,
  pairs: readonly Pair[],
  isKnownWrong: boolean,
): Promise<Rechecked> {
  const { tables, fields } = matcher.collection;
  const everything: Aspect[] = [PRESENCE, ...fields];
  let suspects = pairs.map((pair): Suspect => ({ ...pair, wrong: null, restarts: 0 }));
  let needed = isKnownWrong ? CALM_ROUNDS.onceWrong : CALM_ROUNDS.usual;
  const changing: Pair[] = [];
  for (let calm = 0; suspects.length > 0 && calm < needed; ) {
    await standing.pause();
    // Most differences go away by themselves, and the first round spares those the cost of a trail.
    const trail = Trail.of(
      matcher,
      suspects.filter(({ wrong, restarts }) => wrong !== null || restarts > 0),
    );
    // The trail covers the reading of the source too, so a row that has no change in it is read as the target has it.
    const look = async (): Promise<Mark & Record<Side, Tally>> => {
      const mark = await standing.catchUp(tables);
      const find = async (side: Side): Promise<Tally> =>
        mark.state === 'current' ? matcher.find(side, suspects) : new Map();
      return { ...mark, held: await find('held'), expected: await find('expected') };
    };
    const { head, state, held, expected } = await (trail
      ? standing.listening((changes) => trail.note(changes), look)
      : look());
    if (state !== 'current') return { pairs: suspects, changing, state };
    if (await standing.isQuiet(tables, head)) return { pairs: matcher.unequalPairs(expected, held), changing, state };

    const left: Suspect[] = [];
    let isCalm = true;
    for (const before of suspects) {
      const now = { ...before, expected: expected.get(before.identity), held: held.get(before.identity) };
      const isRight =
        matcher.agree(before.expected, now.held) || matcher.agree(now.expected, now.held) || trail?.has(now, head);
      const wrong = isRight || trail?.mayExplain(now) ? [] : lastingAspects(before.wrong ?? everything, before, now);
      if (wrong.length > 0) left.push({ ...now, wrong });
      else isCalm = false;
      if (wrong.length > 0 || isRight) continue;
      if (before.restarts < MOST_RESTARTS) left.push({ ...now, wrong: null, restarts: before.restarts + 1 });
      else changing.push(now);
    }
    suspects = left;
    calm = isCalm ? calm + 1 : 0;
    if (!isCalm && !isKnownWrong) needed = CALM_ROUNDS.amidChanges;
  }
  return { pairs: suspects, changing, state: 'current' };
}
