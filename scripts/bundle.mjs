// Node takes about a millisecond to load a module, and more once it runs TypeScript, so the source is joined into a few
// parts. Dependencies stay outside, and what the source loads on first use stays that way.
import { chmodSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { build } from 'rolldown';

const source = (path) => resolve('src', path);

/** Each part has one module, and all that it imports and no earlier part has. */
const PARTS = {
  library: 'index.ts',
  engine: 'engine/engine.ts',
  binlog: 'sources/mysql/live-source.ts',
  mirror: 'targets/mirror/writer.ts',
};

/** What `rowcast --help` shares with the library is a part of its own, so that neither loads the other. */
function baseOrNull(id, context) {
  const loadedAtOnce = new Set([source('cli/main.ts')]);
  for (const each of loadedAtOnce) {
    for (const imported of context.getModuleInfo(each)?.importedIds ?? []) loadedAtOnce.add(imported);
  }
  return loadedAtOnce.has(id) && !id.startsWith(source('cli')) ? 'base' : null;
}

await build({
  input: { index: source('index.ts'), 'cli/main': source('cli/main.ts'), 'testing/index': source('testing/index.ts') },
  platform: 'node',
  external: (name) => !name.startsWith('.') && !isAbsolute(name),
  transform: { target: 'es2022' },
  output: {
    dir: 'dist',
    cleanDir: true,
    // As deep as the source's own folders, for the paths that lead from a module to the package's files.
    chunkFileNames: 'parts/[name].js',
    minifyInternalExports: false,
    codeSplitting: {
      groups: [
        { debugName: 'base', name: baseOrNull },
        ...Object.entries(PARTS).map(([name, path]) => ({ name, test: (id) => id === source(path) })),
      ],
    },
  },
});
chmodSync('dist/cli/main.js', 0o755);
