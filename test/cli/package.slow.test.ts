import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Project, ROOT, TSC } from '../support/cli.js';
import { has } from '../support/installs.js';
import { MysqlServer } from '../support/mysql-server.js';
import { capture, endProcess, runProgram, spawnOwned, until } from '../support/processes.js';

it('npm start replays the sample shop through its handlers and into a mirror', async () => {
  const stdout = await runProgram(process.execPath, ['--import', 'tsx', 'scripts/start.ts'], { cwd: ROOT });
  expect(stdout.split('\n').filter((line) => line.startsWith('order '))).toEqual([
    'order 1001: placed by customer 1 for 50.00',
    'order 1002: placed by customer 2 for 144.00',
    'order 1001: new -> paid',
    'order 1002: new -> paid',
    'order 1001: paid -> shipped',
    'order 1004: placed by customer 1 for 14.50',
    'order 1004: withdrawn',
  ]);
  expect(stdout).toContain('stock: only 3 left of Clay teapot');
  expect(stdout).toMatch(/1001 .*'shipped'.*'PKG-0042'/);
  expect(stdout).toMatch(/daily report.*'2026-01-05' +│ 1 +│ '50.00'.*'2026-01-06' +│ 1 +│ '144.00'/s);
});

/** Unpacks what `npm pack` makes beside its production dependencies alone, which needs no registry. */
async function install(project: Project) {
  // Packing builds, so it is done in a copy, while other tests run the build that is there.
  const clone = project.path('clone');
  for (const name of ['src', 'console', 'scripts', 'package.json', 'tsconfig.json', '.gitignore']) {
    cpSync(join(ROOT, name), join(clone, name), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  const tarball = (await runProgram('npm', ['pack', '--silent'], { cwd: clone })).trim();
  const installed = project.path('node_modules/rowcast');
  mkdirSync(installed, { recursive: true });
  await runProgram('tar', ['-xzf', join(clone, tarball), '--strip-components=1', '-C', installed]);
  const { dependencies } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
  // npm installs @types/node as a peer of mysql2.
  for (const name of [...Object.keys(dependencies), '@types/node']) {
    mkdirSync(dirname(project.path(`node_modules/${name}`)), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), project.path(`node_modules/${name}`));
  }
}

const CONFIG = `defineConfig({ pipelines: {
  shop: { source: binlog(process.env.SOURCE ?? ''), targets: {
    log: handler('app.orders', { insert: (row) => console.log('order', String(row.id)) }),
    copy: mirror('sqlite:copy.db') } },
  prices: { source: file('../prices.csv', { key: ['sku'] }), targets: {
    log: handler('prices', { insert: (row) => console.log('price', row.sku, row.price) }) } },
} })`;
const NAMES = '{ binlog, defineConfig, file, handler, mirror, start }';
const IMPORT = `import ${NAMES} from 'rowcast';`;
const REQUIRE = `const ${NAMES} = require('rowcast');`;
const RUN = `start(${CONFIG}, { once: true }).then((running) => running.done);`;

/** Each is a folder with a package of that type, and one file that is run by the command or by Node. */
const USERS = [
  ['command-esm', 'module', 'rowcast.config.ts', `${IMPORT} export default ${CONFIG};`],
  ['command-cjs', 'commonjs', 'rowcast.config.ts', `${IMPORT} export default ${CONFIG};`],
  ['command-require', 'commonjs', 'rowcast.config.js', `${REQUIRE} module.exports = ${CONFIG};`],
  ['library-esm', 'module', 'main.js', `${IMPORT} ${RUN}`],
  ['library-require', 'commonjs', 'main.js', `${REQUIRE} ${RUN}`],
  ['library-compiled', 'commonjs', 'main.ts', `${IMPORT} ${RUN}`],
];

describe('the packed package', () => {
  const project = new Project({ 'prices.csv': 'sku,price\ntea,4.50\n' });
  const command = project.path('node_modules/rowcast/dist/cli/main.js');
  const rowcast = (...args: string[]) => runProgram(process.execPath, [command, ...args], { cwd: project.folder });
  const compile = async (folder: string) =>
    (await capture(spawnOwned(TSC, ['-p', folder], { cwd: project.folder })).finished).stdout;
  const writeTsconfig = (folder: string, options: object) =>
    project.write(
      `${folder}/tsconfig.json`,
      JSON.stringify({ compilerOptions: { target: 'es2022', strict: true, skipLibCheck: false, ...options } }),
    );
  let server: MysqlServer;

  beforeAll(async () => {
    rmSync(project.path('node_modules'), { recursive: true });
    // A folder in which npm has really installed Rowcast, to test that instead.
    const given = process.env.ROWCAST_TEST_INSTALLED;
    if (given) symlinkSync(join(given, 'node_modules'), project.path('node_modules'));
    else await install(project);
    cpSync(join(ROOT, 'examples/shop'), project.path('shop'), { recursive: true });
    if (!has('mysql-8.4')) return;
    server = await MysqlServer.start();
    await server.query('CREATE DATABASE app; CREATE TABLE app.orders (id INT PRIMARY KEY)');
  });
  afterAll(async () => {
    await server?.stop();
    project.remove();
  });

  it.skipIf(!has('mysql-8.4')).each(USERS)('runs a stream and a job: %s', async (folder, type, name, code) => {
    project.write(`${folder}/package.json`, JSON.stringify({ type }));
    project.write(`${folder}/${name}`, code);
    if (name === 'main.ts') {
      writeTsconfig(folder, { module: 'node16', types: ['node'] });
      expect(await compile(folder)).toBe('');
    }
    const options = { cwd: project.path(folder), env: { ...process.env, SOURCE: server.url('app') } };
    const args = name.startsWith('main') ? ['main.js'] : [command, 'run', '--once'];
    await server.query('DELETE FROM app.orders; INSERT INTO app.orders VALUES (1)');
    expect(await runProgram(process.execPath, args, options)).toBe('price tea 4.50\n');
    await server.query('INSERT INTO app.orders VALUES (2)');
    expect(await runProgram(process.execPath, args, options)).toBe('order 2\n');
    expect(await rowcast('verify', server.url('app'), `sqlite:${folder}/copy.db`)).toContain('equal (2 rows)');
  });

  it.skipIf(!has('mysql-8.4'))('starts a project whose config compiles and logs every table', async () => {
    await server.query('CREATE DATABASE first; USE first; CREATE TABLE a (id INT); CREATE TABLE b (name TEXT)');
    writeTsconfig('first', { module: 'nodenext', types: ['node'], noEmit: true });
    const options = { cwd: project.path('first'), env: { ...process.env, ROWCAST_SOURCE: server.url('first') } };
    const logOf = async (...args: string[]) =>
      (await capture(spawnOwned(process.execPath, [command, ...args], options)).finished).stderr;
    expect(await logOf('init', server.url('first'))).toMatch(/Next:\s+npx rowcast doctor/);
    expect(await compile('first')).toBe('');
    await logOf('run', '--once');
    await server.query("INSERT INTO a VALUES (1); INSERT INTO b VALUES ('x')");
    expect(await logOf('run', '--once')).toMatch(/Insert into first\.a.*Insert into first\.b/s);
  });

  it.each([
    ['module', 'node16', 'node16'],
    ['module', 'nodenext', 'nodenext'],
    ['module', 'esnext', 'bundler'],
    ['commonjs', 'node16', 'node16'],
    ['commonjs', 'nodenext', 'nodenext'],
    ['commonjs', 'commonjs', 'bundler'],
  ])('has whole types in a %s package, for module %s', async (type, module, moduleResolution) => {
    const folder = `types-${type}-${module}`;
    project.write(`${folder}/package.json`, JSON.stringify({ type }));
    project.write(
      `${folder}/main.ts`,
      `import { handler } from 'rowcast'; import { feed, insert } from 'rowcast/testing';
      declare module 'rowcast' { interface Tables { 'app.orders': { id: bigint } } }
      feed(handler('orders', { insert: (row) => row.id + 1n }), [insert('app.orders', { id: 1n })]);`,
    );
    writeTsconfig(folder, { module, moduleResolution, noEmit: true });
    expect(await compile(folder)).toBe('');
  });

  it('serves the console', async () => {
    mkdirSync(project.path('served'));
    const args = [command, 'run', '../shop/rowcast.config.ts', '--listen', '127.0.0.1:0'];
    const { child, output } = capture(spawnOwned(process.execPath, args, { cwd: project.path('served') }));
    onTestFinished(() => endProcess(child));
    const [url] = await until(() => /http:\/\/127\.0\.0\.1:\d+/.exec(output.stderr));
    const files = [...(await (await fetch(url)).text()).matchAll(/(?:src|href)="([^"#]+)"/g)].map(([, file]) => file);
    expect(files.join()).toContain('app.js');
    for (const file of files) expect((await fetch(new URL(file, url))).status, file).toBe(200);
  });

  it.each([
    ['@duckdb/node-api', "query('duckdb:', 'SELECT 1 AS id')"],
    ['oracledb', "query('oracle://app:secret@127.0.0.1:1/db', 'orders')"],
    ['rocketmq-client-nodejs', "rocketmq('rocketmq://127.0.0.1:1/shop?proxy=true', { format: 'canal' })"],
  ])('says how to install %s', async (peer, source) => {
    project.write(
      'peer.mjs',
      `import { handler, query, rocketmq } from 'rowcast';
      export default { pipelines: { peer: { source: ${source}, targets: { log: handler('*', { insert() {} }) } } } };`,
    );
    await expect(rowcast('run', 'peer.mjs', '--once', '--state', ':memory:')).rejects.toThrow(`npm install ${peer}`);
  });

  it('compiles and runs the example', async () => {
    expect(await compile('shop')).toBe('');
    expect(await rowcast('run', 'shop/rowcast.config.ts')).toContain('order 1001: paid -> shipped');
  });

  it.each(['module', 'commonjs'])('gives a TypeScript config in a %s package no second copy', async (type) => {
    project.write(`one-${type}/package.json`, JSON.stringify({ type }));
    project.write(
      `one-${type}/rowcast.config.ts`,
      `import { file, handler } from 'rowcast';
      const insert = async () => console.log((await import('rowcast')).file === file);
      const prices = { source: file('prices.csv'), targets: { log: handler('*', { insert }) } };
      export default { pipelines: { prices } };`,
    );
    expect(await rowcast('run', `one-${type}/rowcast.config.ts`, '--once', '--state', ':memory:')).toBe('true\n');
  });

  it('loads no driver when it is imported', async () => {
    const script = "import('rowcast').then(() => console.log(Object.keys(require.cache).join()))";
    const loaded = await runProgram(process.execPath, ['-e', script], { cwd: project.folder });
    expect(loaded).not.toMatch(/node_modules\/(mysql2|pg|libsql|pino|tsx|iconv-lite|commander)\//);
  });

  it.skipIf(!has('mysql-8.4'))('makes a wrong table, column or value fail to compile', async () => {
    await server.query(`CREATE DATABASE shop; USE shop;
      CREATE TABLE orders (id BIGINT PRIMARY KEY, total DECIMAL(9,2) NOT NULL, status ENUM('new','it''s "paid"') NOT NULL,
        tags SET('a','b') NOT NULL, photo BLOB, qty INT NOT NULL, \`odd */ "name\` DATETIME);
      CREATE TABLE t_1 (id INT PRIMARY KEY); CREATE TABLE t_2 (id INT PRIMARY KEY); CREATE TABLE \`a.b\` (x INT)`);
    await rowcast('types', server.url('shop'), '--out', 'typed/rowcast.types.ts');
    const right = [
      "import { handler, onTable, type RowOf } from 'rowcast'; import { feed, insert, recorded } from 'rowcast/testing';",
      "import { count, day, rollup, sum } from 'rowcast';",
      "import { tables } from './rowcast.types.js';",
      "handler('shop.orders', { insert(row) { const values: [bigint, string, readonly string[], Uint8Array | null, number, string | null] = [row.id, row.total, row.tags, row.photo, row.qty, row['odd */ \"name']]; } });",
      "handler('orders', { fields: ['id'], watch: ['status'], update: (row, changed, context) => [row.id + 1n, changed.status.after === 'it\\'s \"paid\"', context.before.total] });",
      "handler('orders', { insert(row) { const status: 'new' | 'it\\'s \"paid\"' = row.status; } });",
      "handler('shop.t_*', { batch: (changes) => changes.map((change) => change.row.id + 1) });",
      "handler('a\\\\.b', { insert: (row) => row.x });",
      "@onTable('orders', { fields: ['qty'] }) class Good { insert(row: Pick<RowOf<'orders'>, 'qty'>) {} }",
      "feed(Good, [insert('shop.t_2', { id: 1 }), ...recorded('x', tables)], { tables }); feed({ good: new Good() }, []);",
      "rollup('', { table: 'r', from: { orders: { where: (row) => row.status === 'new', by: { qty: 'qty', big: (row) => row.id > 9n, day: day('id') }, measures: { n: count(), total: sum('total'), twice: sum((row) => row.qty * 2, { scale: 0 }) } }, 't_*': { by: { qty: 'id' }, measures: { n: count('id') } } } });",
    ];
    const wrong = [
      "rollup('', { table: 'r', from: { orders: { by: { qty: 'qt' }, measures: { n: count() } } } });",
      "rollup('', { table: 'r', from: { orders: { by: { day: day('at') }, measures: { n: count() } } } });",
      "rollup('', { table: 'r', from: { orders: { by: {}, measures: { n: sum('totl') } } } });",
      "rollup('', { table: 'r', from: { orders: { by: {}, measures: { n: sum((row) => row.qt, { scale: 0 }) } } } });",
      "rollup('', { table: 'r', from: { orders: { where: (row) => row.status === 'payed', by: {}, measures: {} } } });",
      "handler('shop.order', { insert() {} });",
      "handler('shop.u_*', { insert() {} });",
      "handler('orders', { fields: ['totl'], insert() {} });",
      "handler('orders', { watch: ['state'], update() {} });",
      "handler('orders', { fields: ['id'], insert: (row) => row.total });",
      "handler('orders', { insert: (row) => row.status === 'payed' });",
      "handler('orders', { insert: (row) => row.photo.length });",
      "handler('orders', { insret() {} });",
      "@onTable('shop.order') class BadTable { insert() {} }",
      "@onTable('orders') class BadRow { insert(row: { id: number }) {} }",
      "insert('shop.t_1', { id: '1' });",
    ];
    project.write('typed/handlers.ts', [...right, ...wrong].join('\n'));
    cpSync(project.path('shop/tsconfig.json'), project.path('typed/tsconfig.json'));
    const output = await compile('typed');
    const places = [...output.matchAll(/^typed\/([\w.]+)\((\d+),/gm)].map(([, file, line]) => `${file}:${line}`);
    expect([...new Set(places)], output).toEqual(wrong.map((_, index) => `handlers.ts:${right.length + index + 1}`));
  });
});
