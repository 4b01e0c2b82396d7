import type { Row } from '../../core/values.js';
import { STATEMENT_CHARACTERS } from './statement-queue.js';

/** Makes each statement while the one before runs. */
export async function oneAhead<Sql>(
  statements: Iterable<[sql: Sql, rows: Row[]]>,
  run: (sql: Sql, rows: Row[]) => Promise<unknown>,
): Promise<void> {
  let running: Promise<unknown> | undefined;
  try {
    for (const [sql, rows] of statements) {
      await running;
      running = run(sql, rows);
    }
  } finally {
    await running;
  }
}

/** Spells items in runs that each fit a statement. */
export function* joined<Item>(
  items: readonly Item[],
  spell: (item: Item) => string,
  separator: string,
  most: number,
): Generator<[text: string, items: Item[]]> {
  for (let at = 0; at < items.length; ) {
    const start = at;
    let text = spell(items[at++]);
    while (at < items.length && at - start < most && text.length < STATEMENT_CHARACTERS) {
      text += separator + spell(items[at++]);
    }
    yield [text, items.slice(start, at)];
  }
}
