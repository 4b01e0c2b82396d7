import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Seats } from '../../src/engine/jobs/seats.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function asking(seats: Seats, count: number) {
  const runs = Array.from({ length: count }, () => vi.fn());
  for (const run of runs) seats.take(run);
  return { runs, seated: () => runs.filter((run) => seats.has(run)).length };
}

test('by default 16 runs work, and one more for each minute in which none ends', () => {
  const seats = new Seats();
  const { runs, seated } = asking(seats, 20);
  vi.advanceTimersByTime(59_000);
  seats.leave(runs[0]);
  vi.advanceTimersByTime(59_000);
  expect([seated(), runs[16].mock.calls.length, runs[17].mock.calls.length]).toEqual([16, 1, 0]);
  vi.advanceTimersByTime(1000);
  expect([seated(), runs[17].mock.calls.length]).toEqual([17, 1]);

  // Short runs pass through the added seat, and it stays while the long ones do.
  for (const run of runs.slice(17)) seats.leave(run);
  const later = asking(seats, 2);
  expect(later.seated()).toBe(1);

  for (const run of [...runs, ...later.runs]) seats.leave(run);
  expect(vi.getTimerCount()).toBe(0);
  expect(asking(seats, 20).seated()).toBe(16);
});

test('a number that was given is never passed', () => {
  const { seated } = asking(new Seats(2), 5);
  vi.advanceTimersByTime(3_600_000);
  expect(seated()).toBe(2);
});
