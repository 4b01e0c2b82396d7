import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { DEFAULT_CONFIG_FILE, DEFAULT_TYPES_FILE, LOG_FORMATS, LOG_LEVELS } from '../config/config.js';
import { OUTPUT_FORMATS } from '../formats/messages/names.js';
import { addControlCommands } from './control-commands.js';
import { withDataFiles } from './data-flags.js';
import { commaList, TARGET_NAME, wholeNumber, withListen, withRunRequest, withState } from './flags.js';
import { withHints, withMessages } from './message-flags.js';
import { tellError } from './output.js';

// Each command's module is loaded when it runs, which keeps --help quick.

const SOURCE =
  'mysql://user:password@host:port/database, kafka://host:port/topic, rocketmq://host:port/topic, postgres://…/database, sqlite:PATH, or the path of a data file, a binlog or a file of messages';
const SOURCE_OR_CONFIG = `a mysql:// URL, or a config file (default: ${DEFAULT_CONFIG_FILE})`;

function withTables(command: Command): Command {
  return command
    .option('--tables <patterns>', 'only these tables: orders,shop.users,shard_*.t_*', commaList)
    .option('--exclude <patterns>', 'leave these tables out', commaList);
}

function withStatements(command: Command): Command {
  return command
    .option('--skip <transactions>', "pass over statements that can't be read, as FILE:OFFSET or GTID", commaList)
    .option('--without-triggers <patterns>', 'uncaptured tables whose writes may be logged as statements', commaList);
}

function withRunning(command: Command): Command {
  return command
    .option('--once', "catch up to the source's present end, then exit")
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
    .addOption(new Option('--log-format <format>', 'of the log on stderr').choices(LOG_FORMATS).default('text'));
}

function addRunningCommands(program: Command): void {
  withRunRequest(withRunning(withState(withListen(program.command('run')))))
    .description('run the pipelines of a config')
    .argument('[config]', `the config file (default: ${DEFAULT_CONFIG_FILE})`)
    .option('--only <pipelines>', 'run just these, separated by commas', commaList)
    .option('--shard <index/total>', "send one part of each job's keys, as in 0/2 and 1/2")
    .action(async (file, options) => (await import('./commands/run.js')).run(file, options));

  withRunning(withDataFiles(withMessages(withTables(withStatements(program.command('tail'))))))
    .description('print changes as JSON lines, keeping no state')
    .argument('<source>', SOURCE)
    .option('--from <start>', "now (a server's default), earliest (a file's), FILE:OFFSET, a GTID set or a time")
    .option('--backfill', 'print the rows that already exist too')
    .addOption(new Option('--format <format>', 'of the output').choices(['json', ...OUTPUT_FORMATS]).default('json'))
    .option('--no-schemas', "leave the schema out of Debezium's messages")
    .action(async (source, options) => (await import('./commands/tail.js')).tail(source, options));

  withRunning(withState(withDataFiles(withMessages(withTables(withListen(withStatements(program.command('sync'))))))))
    .description('keep a copy of a database or a file: copy it, then send its changes')
    .argument('<source>', SOURCE)
    .argument(
      '<target>',
      'mysql://…/database, postgres://…/database, sqlite:PATH, redis://…, elasticsearch://…, or a data file',
    )
    .option('--take-over', "replace the rows of target tables that this sync didn't write")
    .option('--no-backfill', 'copy no existing rows; of a topic, read all that it still has')
    .option('--group <name>', "a topic's consumer group, for several processes to share")
    .option('--rate <rows>', 'copy at most this many rows a second', wholeNumber)
    .option('--schedule <cron>', 'of a source that is read whole: stay, and run again at these times')
    .option('--max-errors <rows>', 'of such a source: succeed although this many rows are bad', wholeNumber)
    .option('--dry-run', 'of such a source: show what would be sent')
    .option('--confirm-deletes', 'of such a source: go on although most rows would be deleted')
    .action(async (source, target, options) => (await import('./commands/sync.js')).sync(source, target, options));
}

function addCanalCommand(program: Command): void {
  const dots = new Option('--topic-dots <choice>', 'in dynamic topics; only Canal 1.1.4 keeps them');
  withRunning(withState(withListen(withStatements(program.command('canal')))))
    .description("take Canal's place: run its configuration, from where it stopped")
    .argument('<conf-dir>', 'the folder that holds canal.properties')
    .option('--shadow', 'publish nothing, and compare with what the running Canal sends')
    .option('--wait <seconds>', 'with --shadow: how long Canal gets to catch up at the end', wholeNumber, 10)
    .option('--json', 'with --shadow: print the report as JSON')
    .option('--time-zone <zone>', "that of Canal's JVM, if it is not the one in startup.sh or of this machine")
    .option('--from <start>', 'in place of meta.dat: now, earliest, FILE:OFFSET, a GTID set or a time')
    .addOption(dots.choices(['keep', 'replace']))
    .action(async (folder, options) => (await import('./commands/canal.js')).canal(folder, options));
}

function addSetUpCommands(program: Command): void {
  program
    .command('init')
    .description(`write a first ${DEFAULT_CONFIG_FILE}`)
    .argument('[url]', 'the database to follow; with it, the config and its types fit your tables')
    .action(async (url) => (await import('./commands/init.js')).init(url));

  program
    .command('doctor')
    .description("check a server's settings and grants, and print the statements that fix them")
    .argument('[source]', SOURCE_OR_CONFIG)
    .action(async (source) => (await import('./commands/doctor.js')).doctor(source));

  withTables(program.command('types'))
    .description('write row types from the live schema')
    .argument('[source]', SOURCE_OR_CONFIG)
    .option('--out <file>', 'where they go, or - for stdout', DEFAULT_TYPES_FILE)
    .action(async (source, options) => (await import('./commands/types.js')).types(source, options));
}

function addVerifyCommand(program: Command): void {
  withState(withDataFiles(withHints(withTables(withStatements(program.command('verify'))))))
    .description('compare a target with its source, and exit with 0 when they are equal')
    .argument('<source>', `a database's URL, a data file, or a config's target: ${TARGET_NAME}`)
    .argument('[target]', 'after a URL or a file: the target, as it was given to sync')
    .option('--config <file>', `where the target is defined (default: ${DEFAULT_CONFIG_FILE})`)
    .option('--repair', 'mend what differs, and compare again')
    .option('--take-over', "let --repair write to tables that Rowcast didn't make")
    .option('--limit <rows>', 'show at most this many rows of each table', wholeNumber, 20)
    .option('--wait <seconds>', 'how long a target that is behind gets to catch up', wholeNumber, 60)
    .option('--json', 'print the report as JSON')
    .action(async (source, target, options) => (await import('./commands/verify.js')).verify(source, target, options));
}

function addExplainCommand(program: Command): void {
  const gather = (text: string, earlier: string[] = []): string[] => [...earlier, text];
  program
    .command('explain')
    .description("list the source rows that make up one row of a rollup's report")
    .argument('<target>', TARGET_NAME)
    .option('--by <column=value>', "one of the row's group values; give it once for each", gather)
    .option('--null <column>', 'a group value that is NULL', gather)
    .option('--config <file>', `where the rollup is defined (default: ${DEFAULT_CONFIG_FILE})`)
    .action(async (target, options) => (await import('./commands/explain.js')).explain(target, options));
}

function addOperatingCommands(program: Command): void {
  const letters = program.command('dead-letters').description('list, retry or discard changes that a target failed on');
  const letterCommand = (name: string, description: string): Command =>
    withState(letters.command(name, { isDefault: name === 'list' }))
      .description(description)
      .argument('[which...]', `ids of dead letters, or a target: ${TARGET_NAME}`)
      .option('--json', 'print JSON lines');
  letterCommand('list', 'show them, oldest first (the default)')
    .option('--limit <count>', 'show at most this many', wholeNumber)
    .action(async (which, options) => (await import('./commands/dead-letters.js')).list(which, options));
  letterCommand('retry', 'try them again, in the running process or the next')
    .option('--all', 'those of every target')
    .action(async (which, options) => (await import('./commands/dead-letters.js')).retry(which, options));
  letterCommand('discard', 'give them up, which lets the changes behind them go on')
    .option('--all', 'those of every target')
    .action(async (which, options) => (await import('./commands/dead-letters.js')).discard(which, options));

  withState(program.command('backfill'))
    .description("copy tables' existing rows to a target again, in the running process or the next")
    .argument('<target>', TARGET_NAME)
    .argument('[tables...]', 'names or patterns (default: all that the target takes)')
    .option('--tables <patterns>', 'the same, separated by commas', commaList)
    .option('--json', 'print JSON')
    .action(async (target, tables, options) =>
      (await import('./commands/backfill.js')).backfill(target, tables, options),
    );

  withState(program.command('reset'))
    .description("forget a target's position, so that it starts like a new one")
    .argument('<target>', TARGET_NAME)
    .action(async (target, options) => (await import('./commands/reset.js')).reset(target, options));

  withState(program.command('move-state'))
    .description('move a state file into a database, which several processes can share')
    .argument('<url>', 'mysql://…/database or postgres://…/database')
    .action(async (url, options) => (await import('./commands/move-state.js')).moveStateTo(url, options));
}

export function buildProgram(): Command {
  const { version, description } = createRequire(import.meta.url)('../../package.json');
  const program = new Command('rowcast')
    .description(description)
    .version(version)
    .exitOverride()
    .configureOutput({ writeErr: tellError });
  addRunningCommands(program);
  addCanalCommand(program);
  addSetUpCommands(program);
  addVerifyCommand(program);
  addExplainCommand(program);
  addControlCommands(program);
  addOperatingCommands(program);
  return program;
}
