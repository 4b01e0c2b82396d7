import type { Version } from '../../core/change.js';
import { RowcastError } from '../../core/errors.js';
import { parseTablePattern } from '../../core/patterns.js';
import type {
  Batch,
  OpenSource,
  Position,
  ReadOptions,
  Retention,
  Snapshots,
  SourceContext,
} from '../../core/source.js';
import { suggestName } from '../../core/suggest.js';
import { qualifiedName, type Table } from '../../core/table.js';
import { readBatches } from './binlog/batches.js';
import type { Reading } from './binlog/boundary.js';
import { type BinlogPosition, type Coordinates, inSameEpoch, packPosition, unpackPosition } from './binlog/position.js';
import type { Rules } from './binlog/rules.js';
import { SchemaHistory } from './binlog/schema-history.js';
import { isUnchangedSince, schemaNow, schemaSince } from './capture-schema.js';
import { type Catalog, unknownTableError } from './ddl/catalog.js';
import { loadCatalog } from './ddl/load.js';
import { settingFaults } from './diagnose.js';
import { Hosts } from './hosts.js';
import { parseStart, type Settings } from './options.js';
import { retentionOf } from './retention.js';
import { randomServerId, type Server } from './server.js';
import { locate, resumePoint, type Spot } from './start.js';
import type { Reign } from './succession.js';
import { Upstream } from './upstream.js';

/** The binlog of a running server. */
export class LiveSource implements OpenSource {
  readonly snapshots: Snapshots;
  readonly isSameLog = inSameEpoch;
  private readonly serverIds = new Set<number>();
  /** What the last `start` found. It spares the `tablesNow` that follows a second reading of every table. */
  private started: { readonly catalog: Catalog; readonly spot: Spot; readonly reign: Reign } | null = null;

  private constructor(
    private readonly upstream: Upstream,
    private readonly settings: Settings,
    private readonly context: SourceContext,
  ) {
    this.snapshots = upstream.snapshots;
  }

  static async open(url: string, settings: Settings, context: SourceContext): Promise<LiveSource> {
    const hosts = new Hosts(url);
    try {
      return await hosts.using(async (server) => {
        await checkSettings(server, settings, hosts);
        await server.end();
        hosts.favourite = server.identity;
        return new LiveSource(new Upstream(hosts, server.identity, context.logger), settings, context);
      });
    } catch (error) {
      hosts.close();
      throw error;
    }
  }

  start(start = this.settings.start): Promise<Position> {
    const { captures } = this.settings;
    return this.upstream.using(async (server, reign) => {
      let found: { catalog: Catalog; spot: Spot; holdsAt?: Spot };
      if (start === null || start.kind === 'now') {
        found = await schemaNow(server, captures, () => this.snapshots.visibleHead());
        await this.checkNames(server, found.catalog);
        const unknown = found.catalog.unknownTables().find(({ table }) => captures(table) && this.context.wants(table));
        if (unknown) throw unknownTableError(unknown.table, unknown.cause);
      } else {
        const spot = await locate(server, start);
        found = { spot, ...(await schemaSince(server, spot.byGtid ? (spot.gtids as string) : spot)) };
      }
      const { id } = await SchemaHistory.begin(this.context.schemas, found.catalog);
      this.started = { catalog: found.catalog, spot: found.holdsAt ?? found.spot, reign };
      const { identity, epoch } = reign;
      return packPosition({ restart: { ...found.spot, server: identity, epoch }, mark: null, schema: id });
    });
  }

  async positionAt(from: string): Promise<Position> {
    return this.start(parseStart(from));
  }

  retention(position: Position): Promise<Retention | null> {
    return this.upstream.using((server) => retentionOf(server, unpackPosition(position).restart));
  }

  async tablesAt(position: Position): Promise<readonly Table[]> {
    const { upstream } = this;
    const from = unpackPosition(position);
    // A target's copies begin before its first read, so the server must be found fit for its position here.
    if (from.restart.server === upstream.succession.reign.identity) upstream.succession.resume(from);
    else await this.resuming(from, async () => {});
    const catalog =
      (await SchemaHistory.load(this.context.schemas, from.schema))?.catalog ??
      (await this.resuming(from, (server, point) => schemaSince(server, point))).catalog;
    return catalog.tables().filter(this.settings.captures);
  }

  tablesNow(): Promise<readonly Table[]> {
    const { started, settings } = this;
    this.started = null;
    return this.upstream.using(async (server, reign) =>
      started?.reign === reign && (await isUnchangedSince(server, started.spot))
        ? started.catalog.tables().filter(settings.captures)
        : (await loadCatalog(server.client, { only: settings.captures })).tables(),
    );
  }

  head(): Promise<Version> {
    return this.upstream.head();
  }

  async *read(position: Position, { signal }: ReadOptions): AsyncGenerator<Batch> {
    const { succession, closed } = this.upstream;
    const from = unpackPosition(position);
    let serverId = (this.context.guest ? null : this.settings.serverId) ?? randomServerId();
    while (this.serverIds.has(serverId)) serverId++;
    this.serverIds.add(serverId);
    try {
      const { reading, ended } = await this.resuming(from, async (server, point, reign) => ({
        reading: await this.beginReading(server, from, point, reign, serverId),
        ended: reign.ended,
      }));
      for await (const batch of readBatches(reading, AbortSignal.any([signal, closed, ended]))) {
        if (ended.aborted) break;
        succession.reached(unpackPosition(batch.position));
        yield batch;
      }
      if (!signal.aborted && !closed.aborted) ended.throwIfAborted();
    } finally {
      this.serverIds.delete(serverId);
    }
  }

  async close(): Promise<void> {
    this.upstream.close();
  }

  /** Does some work on a server that can go on from a position. */
  private resuming<Result>(
    saved: BinlogPosition,
    work: (server: Server, point: Coordinates | string, reign: Reign) => Promise<Result>,
  ): Promise<Result> {
    const { upstream } = this;
    upstream.hosts.favourite = saved.restart.server;
    return upstream.using(async (server, reign) => {
      await checkSettings(server, this.settings, upstream.hosts);
      const point = await resumePoint(server, saved);
      reign.ended.throwIfAborted();
      upstream.succession.resume(saved);
      upstream.hosts.favourite = server.identity;
      return work(server, point, reign);
    });
  }

  private async beginReading(
    server: Server,
    saved: BinlogPosition,
    point: Coordinates | string,
    reign: Reign,
    serverId: number,
  ): Promise<Reading> {
    const { context, settings } = this;
    let from = { ...saved, restart: { ...saved.restart, byGtid: typeof point === 'string' } };
    let schema = await SchemaHistory.load(context.schemas, saved.schema, saved.mark?.schemaSteps);
    if (schema === null) {
      schema = await SchemaHistory.begin(context.schemas, (await schemaSince(server, point)).catalog);
      from = { ...from, mark: from.mark && { ...from.mark, schemaSteps: 0 }, schema: schema.id };
    }
    const rules: Rules = {
      ...settings.imitation,
      context,
      captures: settings.captures,
      withoutTriggers: settings.withoutTriggers,
      skip: settings.skip,
      lowerCaseTableNames: server.lowerCaseTableNames,
      withoutHistory: server.variables.binlog_row_metadata === 'FULL' ? 'named' : 'stop',
    };
    const end = await server.end();
    const events = await server.dump({ from: point, serverId, follow: true }, settings.heartbeatMs);
    return { events, from, schema, rules, flavour: server.version.flavour, server: reign, end };
  }

  /** A misspelt name would otherwise look like a quiet table. */
  private async checkNames(server: Server, catalog: Catalog): Promise<void> {
    const { database, description } = server.address;
    const tables = catalog.tables();
    if (database !== '' && !tables.some((table) => table.database === database)) {
      const names = (await server.rows('SHOW DATABASES')).map((row) => row.Database);
      if (!names.includes(database)) {
        throw new RowcastError(
          'config',
          `${description}: there is no database ${database}, or the user lacks SELECT on it.`,
          suggestName(database, names, 'Create it.'),
        );
      }
    }
    // A misspelt exclusion lets the table through. One with a wildcard is mostly meant for tables to come.
    const excluded = this.settings.exclude.filter((pattern) => !pattern.includes('*'));
    for (const pattern of [...this.settings.tables, ...excluded]) {
      if (tables.some(parseTablePattern(pattern).matches)) continue;
      const names = tables.map((table) => (pattern.includes('.') ? qualifiedName(table) : table.name));
      this.context.logger.warn(`No table matches "${pattern}" yet. ${suggestName(pattern, names, '')}`.trim());
    }
  }
}

async function checkSettings(server: Server, settings: Settings, hosts: Hosts): Promise<void> {
  const faults = await settingFaults(server, settings.captures, hosts.areSeveral);
  if (faults.length === 0) return;
  const message = faults.map((fault) => fault.message).join(' ');
  throw new RowcastError(
    'fatal',
    `${server.address.description}: ${message}`,
    faults.map((fault) => fault.fix).join('\n'),
  );
}
