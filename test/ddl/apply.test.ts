import { describe, expect, it } from 'vitest';
import { Catalog, unknownTableError } from '../../src/sources/mysql/ddl/catalog.js';
import { SQL_MODES } from '../../src/sources/mysql/ddl/session.js';
import { Random } from '../support/random.js';
import { Follower, MARIADB, MYSQL } from './support.js';

const named = (name: string) => ({ database: 'shop', name });

function summary({ effects }: Follower) {
  return effects.map((effect) => {
    if (effect.op === 'ddl')
      return `${effect.previous?.name ?? ''}>${effect.next?.name ?? ''} ${effect.columnSources}`.trim();
    return `${effect.op} ${effect.table.name} ${effect.op === 'stale' ? (effect.columns ?? effect.reason) : ''}`.trim();
  });
}

describe('effects', () => {
  const two = (session = MYSQL) => new Follower(session).run('CREATE TABLE a (x INT, y INT)', 'CREATE TABLE b (z INT)');

  it.each([
    ['RENAME TABLE a TO t, b TO a, t TO b', ['a>b x,y', 'b>a z']],
    ['RENAME TABLE a TO t, t TO a', []],
    ['ALTER TABLE a CHANGE x y INT, CHANGE y x INT AFTER y, RENAME c', ['a>c x,y']],
    ['ALTER TABLE a CHANGE x y INT AFTER x, CHANGE y x INT', ['a>a y,x']],
    ['ALTER TABLE a DROP y, ADD y INT', ['a>a x,']],
    ["ALTER TABLE a COMMENT 'only'", []],
    ['CREATE OR REPLACE TABLE b (z INT)', ['b>', '>b']],
    ['CREATE TABLE IF NOT EXISTS a (other NEWTYPE)', []],
    ['DROP TABLE IF EXISTS nothing, b', ['b>']],
    ['DROP DATABASE shop', ['a>', 'b>']],
    ['TRUNCATE a', ['truncate a']],
    ['ALTER IGNORE TABLE b ADD UNIQUE (z)', ['b>b z', 'stale b rows']],
    ['ALTER TABLE a DROP PARTITION p', ['stale a rows']],
    ['ALTER TABLE a TRUNCATE PARTITION ALL', ['stale a rows']],
    ['ALTER TABLE a IMPORT TABLESPACE', ['stale a rows']],
    ['ALTER TABLE a ENGINE = BLACKHOLE', ['stale a rows']],
    ['ALTER TABLE a ENGINE = MyISAM', []],
    ['ALTER TABLE a EXCHANGE PARTITION p WITH TABLE b', ['stale b rows', 'stale a rows']],
    ['ALTER TABLE a CONVERT PARTITION p TO TABLE c', ['>c ,', 'stale c rows', 'stale a rows']],
    ['ALTER TABLE a REORGANIZE PARTITION p INTO (PARTITION q VALUES IN (1))', ['stale a rows']],
    ['ALTER TABLE a REORGANIZE PARTITION p INTO (PARTITION q VALUES LESS THAN (1))', []],
    ['ALTER TABLE a COALESCE PARTITION 2', []],
    ['ALTER TABLE a DROP nothing', ['unknown a']],
    ['CREATE TABLE c (id INT) SELECT * FROM a', ['unknown c']],
    ['CREATE TABLE c LIKE elsewhere.t', ['unknown c']],
  ])('of %s', (sql, expected) => {
    expect(summary(two().run(sql))).toEqual(expected);
  });

  it.each([
    ['INT', 'BIGINT', false],
    ['INT UNSIGNED', 'BIGINT', false],
    ['INT', 'INT UNSIGNED', true],
    ['INT', 'INT NOT NULL', true],
    ['INT NOT NULL', 'INT DEFAULT 5', false],
    ['INT NOT NULL', 'INT AUTO_INCREMENT KEY', true],
    ['DECIMAL(6,2)', 'DECIMAL(9,2)', false],
    ['DECIMAL(6,2)', 'DECIMAL(9,3)', true],
    ['FLOAT', 'DOUBLE', true],
    ['DATETIME(3)', 'DATETIME', true],
    ['VARCHAR(5) CHARSET latin1', 'VARCHAR(9)', false],
    ['VARCHAR(5)', 'TEXT', false],
    ['VARCHAR(5)', 'CHAR(5)', true],
    ['VARCHAR(5)', 'VARCHAR(5) CHARSET latin1', true],
    ['TEXT CHARSET latin1', 'TEXT', true],
    ['BINARY(2)', 'BINARY(3)', true],
    ["ENUM('a','b')", "ENUM('c','b','a')", false],
    ["ENUM('a','b')", "ENUM('a','B')", true],
    ["SET('a','b')", "SET('a','x','b')", false],
    ["SET('a','b')", "SET('b','a')", true],
  ])('of changing %s to %s: stale is %s', (from, to, isStale) => {
    const follower = new Follower().run(`CREATE TABLE t (c ${from})`, `ALTER TABLE t MODIFY c ${to}`);
    expect(summary(follower)).toEqual(isStale ? ['t>t c', 'stale t c'] : ['t>t c']);
  });

  it('call only the added columns stale that the server fills', () => {
    const follower = two().run(
      'ALTER TABLE b ADD (n INT, d INT DEFAULT 1, r INT NOT NULL, g INT AS (z), u INT DEFAULT NULL)',
    );
    expect(summary(follower)[1]).toBe('stale b d,r,g');
  });

  it('trust strict mode to have refused what did not fit', () => {
    const strict = two({ ...MYSQL, sqlMode: SQL_MODES.STRICT_TRANS_TABLES });
    expect(summary(strict.run('ALTER TABLE b MODIFY z TINYINT NOT NULL'))).toEqual(['b>b z']);
  });

  it('refuse to guess what the server garbles or loses', () => {
    const follower = new Follower(MARIADB).run(
      "CREATE TABLE t (e ENUM('é'))",
      'ALTER TABLE t CONVERT TO CHARSET utf8mb4',
    );
    expect(follower.catalog.whyUnknown(named('t'))).toMatch(/garbles the labels of "e"/);
    follower.run('CREATE TABLE c (p INT REFERENCES p (id) ON DELETE CASCADE)', 'ALTER TABLE c FORCE, RENAME d');
    expect(follower.catalog.whyUnknown(named('d'))).toMatch(/may lose cascading foreign keys/);
    follower.run(
      'CREATE TABLE e (p INT REFERENCES p (id) ON DELETE CASCADE)',
      'ALTER TABLE e FORCE, DROP CONSTRAINT e_ibfk_1',
    );
    expect(follower.catalog.whyUnknown(named('e'))).toMatch(/ignores DROP CONSTRAINT/);
  });
});

describe('Catalog', () => {
  it('keeps the objects of what a statement leaves alone', () => {
    const follower = new Follower().run('CREATE TABLE a (x INT)', 'CREATE TABLE b (y INT)');
    const [a, b, { catalog }] = [follower.table('a'), follower.table('b'), follower];
    expect(follower.run('ALTER TABLE a MODIFY x INTEGER(11)').catalog).toBe(catalog);
    expect(follower.run('ALTER TABLE a CHARSET gbk').table('a')).toBe(a);
    expect(follower.run('ALTER TABLE a ADD z INT').table('b')).toBe(b);
    expect(catalog.table(named('a'))).toBe(a);
  });

  it('carries an unknown table through a rename until it is defined again', () => {
    const follower = new Follower().run('CREATE TABLE a (x NEWTYPE)', 'RENAME TABLE a TO b');
    const cause = follower.catalog.whyUnknown(named('b')) as string;
    expect(unknownTableError(named('b'), cause).message).toMatch(/shop\.b are not known.*"NEWTYPE"/);
    expect(follower.catalog.whyUnknown(named('a'))).toBeUndefined();
    const live = new Follower().run('CREATE TABLE b (x INT)');
    expect(follower.catalog.adopt(named('b'), live.catalog).table(named('b'))).toBe(live.table('b'));
    expect(live.catalog.forget(named('b'), 'why').whyUnknown(named('b'))).toBe('why');
  });

  it('does not believe IF NOT EXISTS in a database whose tables it has not seen', () => {
    expect(new Follower().run('CREATE TABLE IF NOT EXISTS other.t (x INT)').catalog.tables()).toEqual([]);
  });

  it('finds children by the present name of their parent', () => {
    const follower = new Follower().run(
      'CREATE TABLE p (id INT KEY)',
      'CREATE TABLE other.c (p INT, FOREIGN KEY (p) REFERENCES shop.p (id))',
      'RENAME TABLE p TO q',
    );
    expect(follower.catalog.childrenOf(named('q'))).toEqual([follower.table('c', 'other')]);
    expect(follower.catalog.childrenOf(named('p'))).toEqual([]);
  });

  it('remembers the foreign keys of a table that became unknown', () => {
    const { catalog } = new Follower().run(
      'CREATE TABLE p (id INT KEY)',
      'CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)',
      'ALTER TABLE c ADD x NEWTYPE',
      'RENAME TABLE p TO q, c TO d',
    );
    expect(catalog.childrenOf(named('q'))).toMatchObject([{ name: 'd', foreignKeys: [{ parent: named('q') }] }]);
  });

  it('takes the first unique index on whole NOT NULL columns as the key', () => {
    const sql = 'CREATE TABLE t (a INT UNIQUE, b CHAR(9) NOT NULL, c INT NOT NULL, UNIQUE (b(2)), UNIQUE (c))';
    expect(new Follower().run(sql).table('t').key).toEqual(['c']);
  });

  it("knows MariaDB's hidden columns", () => {
    const { catalog } = new Follower(MARIADB).run('CREATE TABLE t (a TEXT UNIQUE, b INT) WITH SYSTEM VERSIONING');
    expect([catalog.hiddenColumns(named('t')), catalog.rowEnd(named('t'))]).toEqual([3, 3]);
  });

  it('finds names in any case on a server that does', () => {
    const follower = new Follower({ ...MYSQL, lowerCaseTableNames: 2 }, Catalog.empty(true));
    expect(follower.run('CREATE TABLE Orders (a INT)', 'ALTER TABLE ORDERS ADD b INT').table('orders')).toMatchObject({
      name: 'Orders',
      columns: { length: 2 },
    });
  });

  it('stores only what changed', () => {
    const follower = new Follower().run('CREATE TABLE kept (x INT)', 'CREATE TABLE gone (x INT)');
    const older = follower.catalog;
    const { catalog } = follower.run('DROP TABLE gone', 'CREATE TABLE added (v CHAR)', 'ALTER DATABASE CHARSET gbk');
    const difference = catalog.differenceFrom(older);
    expect(difference).not.toContain('kept');
    expect(Catalog.restore([older.differenceFrom(null), difference]).differenceFrom(null)).toBe(
      catalog.differenceFrom(null),
    );
  });

  it('holds and stores the columns of shards once', () => {
    const follower = new Follower();
    for (const name of ['a', 'b', 'c'])
      follower.run(`CREATE TABLE ${name} (x INT)`, `ALTER TABLE ${name} ADD later INT`);
    const body = follower.catalog.differenceFrom(null);
    expect(body.split('later')).toHaveLength(2);
    const tables = [...follower.catalog.tables(), ...Catalog.restore([body]).tables()];
    expect(tables.map(({ name }) => name).join('')).toBe('abcabc');
    expect(new Set(tables.map(({ columns }) => columns)).size).toBe(1);
  });

  it('is the same when restored, in its order too, and leaves older versions as they were', () => {
    const random = new Random(1);
    const follower = new Follower();
    const name = () => `t${random.int(60)}`;
    const view = (catalog: Catalog) =>
      JSON.stringify(catalog.tables().map((table) => [table, catalog.childrenOf(table).map((child) => child.name)]));
    const history = [follower.catalog.differenceFrom(null)];
    const versions = Array.from({ length: 300 }, () => {
      const [older, table] = [follower.catalog, name()];
      const reference = `FOREIGN KEY (x) REFERENCES t${random.int(4)} (x)`;
      const { catalog } = follower.run(
        older.table({ database: 'shop', name: table })
          ? random.pick([`DROP TABLE ${table}`, `ALTER TABLE ${table} ADD ${reference}`])
          : `CREATE TABLE ${table} (x INT PRIMARY KEY, ${reference})`,
      );
      history.push(catalog.differenceFrom(older));
      return [catalog, view(catalog)] as const;
    });
    for (const [at, [catalog, seen]] of versions.entries()) {
      if (at % 10 === 0) expect([view(catalog), view(Catalog.restore(history.slice(0, at + 2)))]).toEqual([seen, seen]);
    }
    const children = follower.catalog
      .tables()
      .filter((table) => table.foreignKeys.some((key) => key.parent.name === 't0'));
    expect(new Set(follower.catalog.childrenOf({ database: 'shop', name: 't0' }))).toEqual(new Set(children));
  });

  it('refuses a history that is damaged or from a newer version', () => {
    expect(() => Catalog.restore(['{"format":1'])).toThrow(/damaged/);
    expect(() => Catalog.restore(['{"format":2}'])).toThrow(/newer Rowcast/);
  });
});
