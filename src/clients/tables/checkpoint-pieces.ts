import { shortHash } from '../../core/hash.js';

const PIECE_CHARACTERS = 4096;
const DIGEST_CHARACTERS = 16;

/**
 * A checkpoint names every table, at its start, and that part seldom changes. So a long one is stored in pieces, of
 * which a write sends only those that are new.
 */
export interface Cut {
  readonly pieces: readonly string[];
  /** Of the pieces, joined. */
  readonly digests: string;
  /** What follows the pieces. It has the position. */
  readonly rest: string;
}

export function cut(text: string): Cut {
  const pieces: string[] = [];
  let at = 0;
  while (text.length - at >= 1.25 * PIECE_CHARACTERS) {
    // Half of a surrogate pair can't be stored.
    const end = at + PIECE_CHARACTERS + ((text.codePointAt(at + PIECE_CHARACTERS - 1) as number) > 0xffff ? 1 : 0);
    pieces.push(text.slice(at, end));
    at = end;
  }
  const digests = pieces.map((piece) => shortHash(piece, DIGEST_CHARACTERS, 'base64url')).join('');
  return { pieces, digests, rest: text.slice(at) };
}

export function countOf(digests: string): number {
  return digests.length / DIGEST_CHARACTERS;
}

/** The places at which two lists of digests differ, those that only one has included. */
export function differingPlaces(left: string, right: string): number[] {
  const at = (digests: string, place: number): string =>
    digests.slice(place * DIGEST_CHARACTERS, (place + 1) * DIGEST_CHARACTERS);
  const places = Array.from({ length: Math.max(countOf(left), countOf(right)) }, (_, place) => place);
  return places.filter((place) => at(left, place) !== at(right, place));
}
