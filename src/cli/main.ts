#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { MAX_CAPACITY } from "../platform/limits/devices.ts";
import { DEFAULT_PORT, findService, LOOPBACK, signInLink } from "./connection.ts";
import { DEFAULT_DATA_DIRECTORY } from "./files/data-directory.ts";
import { clearProgress, report, say, UsageError, warn } from "./output.ts";
import { DIMENSIONS, withFilters, withSpan } from "./questions/filters.ts";
import { timeOption } from "./times.ts";

const { version, description } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

const between = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Use a whole number from ${least} to ${most}.`);
};
const list = (text: string, earlier: string[] = []) => [...earlier, ...text.split(",").map((each) => each.trim())];
const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
const fromEnvironment = (flags: string, help: string, name: string) => new Option(flags, help).env(name);

/** An action whose module is loaded only when it runs, so that no command waits for another's libraries. */
function lazy<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, (...args: never[]) => Promise<void>>>,
  name: Name,
) {
  return async (...args: unknown[]) => (await load())[name](...(args as never[]));
}

/** On an older Node the bundler fails to load, with a message that does not name the cause. */
function checkNodeForBundler(): void {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19)) return;
  throw new UsageError(`This command needs Node 20.19, or 22.12 or later, and this is Node ${process.versions.node}.`);
}

const wantsJson = process.argv.includes("--json");

const program = new Command("edgetally")
  .description(description)
  .version(version)
  .configureOutput({
    outputError: (text, write) =>
      wantsJson ? say(JSON.stringify({ error: text.replace(/^error: /, "").trim() })) : write(text),
  })
  .showHelpAfterError(!wantsJson && "--help lists the options.");

function command(parent: Command, usage: string, summary: string): Command {
  return parent.command(usage).description(summary).option("--json", "print the result, or the error, as JSON");
}

const dataOption = (help: string) =>
  fromEnvironment("--data <directory>", help, "EDGETALLY_DATA").default(DEFAULT_DATA_DIRECTORY);

/** A command that talks to a running service. */
function clientCommand(parent: Command, usage: string, summary: string): Command {
  const group = "Finding the service:";
  return command(parent, usage, summary)
    .addOption(fromEnvironment("--url <url>", "left out, the local `serve`", "EDGETALLY_URL").helpGroup(group))
    .addOption(
      fromEnvironment("--token <token>", "left out, the local admin token", "EDGETALLY_TOKEN").helpGroup(group),
    )
    .addOption(dataOption("the local `serve`'s data directory").helpGroup(group));
}

command(program, "serve", "run the service and its dashboard on this machine")
  .option("--host <address>", "the address to listen on; 0.0.0.0 is all of this machine's", LOOPBACK)
  .option("--port <port>", "the port; 0 takes any free one", between(0, 65535), DEFAULT_PORT)
  .addOption(dataOption("where state is kept"))
  .option("--cores <count>", "with 2, logs are parsed in a second process", between(1, 2), 1)
  .option("--demo", "fill it with synthetic traffic, devices and campaigns")
  .addHelpText(
    "after",
    "\nThe admin token is EDGETALLY_TOKEN, or else one that is made once and kept in the data directory.",
  )
  .hook("preAction", checkNodeForBundler)
  .action(lazy(() => import("./serve/serve.ts"), "serve"));

clientCommand(
  program,
  "send [files...]",
  "send access logs from files, directories or quoted patterns, and show what they hold",
)
  .option("--domain <domain>", "the host of lines that name none")
  .option("--format <format>", "left out, the format is recognised")
  .option(
    "--time-zone <zone>",
    "the zone of times that name none, such as Europe/Berlin; left out, the source's, or UTC",
  )
  .option("--source <source>", "whose rules and sinks apply")
  .option("-f, --follow", "keep sending as the files grow, are rotated and appear")
  .option("--from-start", "also send what an earlier run sent")
  .option("--dry-run", "show how the lines are read, and store nothing")
  .option("--settings <file>", "with --dry-run, a source's settings to try, as JSON")
  .option("--parallel <requests>", "requests under way at once", between(1, 16), 2)
  .addHelpText(
    "after",
    examples(
      "edgetally send --domain example.com /var/log/nginx/access.log*",
      "edgetally send --domain example.com --follow /var/log/nginx/access.log",
      "edgetally send --follow '/var/log/nginx/*.log' /var/log/caddy",
      "kubectl logs deploy/traefik | edgetally send",
    ),
  )
  .action(lazy(() => import("./send/send.ts"), "send"));

const rowsOption = (help: string, least: number, most: number, usual: number) =>
  new Option("-n, --limit <rows>", help).argParser(between(least, most)).default(usual);

const top = clientCommand(
  program,
  "top [domain] [dimension]",
  "list the domains, or their busiest paths, clients and more",
);
withSpan(top, "all time")
  .addOption(rowsOption("rows in each list", 1, 1000, 10))
  .addOption(new Option("--by <weight>", "what the keys are ranked by").choices(["requests", "bytes", "duration"]));
withFilters(top)
  .addHelpText(
    "after",
    `\nThe domain may be '*' or '*.example.com'.\nDimensions: ${DIMENSIONS.join(", ")}.\n${examples(
      "edgetally top example.com --window 1h",
      "edgetally top example.com path --status 5xx --window 15m",
      "edgetally top example.com path --by duration",
      "edgetally top example.com ip --bot Googlebot --ip '!66.249.64.0/19'",
      "edgetally top '*' network --by bytes",
    )}`,
  )
  .action(lazy(() => import("./questions/top.ts"), "top"));

const changes = clientCommand(
  program,
  "changes [domain]",
  "show what sets the latest requests apart from those before",
);
withSpan(changes, "15m")
  .option("--baseline <length>", "how much of the time before to compare with; left out, four times the span")
  .addOption(rowsOption("rows in the list", 1, 100, 20));
withFilters(changes).action(lazy(() => import("./questions/changes.ts"), "changes"));

const tail = clientCommand(program, "tail [domain]", "print the newest records, and then each that arrives")
  .addOption(rowsOption("records to begin with", 0, 1000, 10))
  .option("--no-follow", "print those, and end");
withFilters(tail)
  .addHelpText("after", examples("edgetally tail example.com --status 5xx", "edgetally tail --json | jq .path"))
  .action(lazy(() => import("./questions/tail.ts"), "tail"));

clientCommand(program, "usage [domain]", "show each domain's requests, bytes and 95th-percentile bandwidth in a month")
  .option("--month <month>", "such as 2026-12; left out, the current one")
  .option("--time-zone <zone>", "the zone that the month follows, such as Europe/Berlin; left out, UTC")
  .option("--shard <part>", "one of some stable parts of the domains, such as 2/8")
  .addOption(new Option("--csv", "print exact figures as CSV").conflicts("json"))
  .action(lazy(() => import("./questions/usage.ts"), "usage"));

clientCommand(program, "geo", "show or set the MMDB files that give records their country and network operator")
  .addArgument(new Argument("[field]", "what the file gives").choices(["country", "asn"]))
  .argument("[file]", "a .mmdb, .mmdb.gz or .tar.gz file")
  .option("--remove", "delete the field's file")
  .addHelpText("after", examples("edgetally geo country GeoLite2-Country.mmdb", "edgetally geo asn --remove"))
  .action(lazy(() => import("./geo.ts"), "geo"));

const spaceCommand = (parent: Command, usage: string, summary: string) =>
  clientCommand(parent, usage, summary).option("--space <space>", "the app's space", "default");

const loadIds = () => import("./ids.ts");
const ids = program.command("ids").description("import, export, check, show and erase device IDs");
const COLUMN_HELP = "the column that has the IDs: its name, or its number from 1";
const tableCommand = (usage: string, summary: string, parent = ids) =>
  spaceCommand(parent, usage, summary)
    .addOption(new Option("--date-order <order>", "how to read a date such as 01/02/2026").choices(["dmy", "mdy"]))
    .option("--column <column>", COLUMN_HELP)
    .option("--ignore <columns>", "columns to pass over, separated by commas");
tableCommand("import [file]", "import a CSV of id, optional offset and optional first_seen")
  .option("--dry-run", "check every row, and store nothing")
  .option("--allow-placeholders", "take IDs such as null, in rows that have an offset")
  .action(lazy(loadIds, "importIds"));
spaceCommand(ids, "export [file]", "export the table as CSV, gzipped if the name ends in .gz")
  .option("--full", "always add the column edgetally_state")
  .option("--no-full", "only id, offset and first_seen, without opt-outs, suppressions, erasures and rests")
  .action(lazy(loadIds, "exportIds"));
tableCommand("verify [file]", "check that every offset is accounted for, and that a table is in the space").action(
  lazy(loadIds, "verifyIds"),
);
spaceCommand(ids, "profile <id>", "show all that is held about one device").action(lazy(loadIds, "showProfile"));
spaceCommand(ids, "erase [file]", "erase the devices in a list or a table of IDs, for good")
  .option("--column <column>", COLUMN_HELP)
  .option("--dry-run", "count the devices, and erase nothing")
  .action(lazy(loadIds, "eraseIds"));

const activity = program.command("activity").description("import devices' events");
tableCommand("import [files...]", "import CSV or NDJSON of id, time, optional event and properties", activity)
  .option("--time-column <column>", "the column that has the times")
  .option("--event-column <column>", "the column that has the events")
  .option("--event <event>", "the event of rows that name none")
  .option("--properties <columns>", "the only columns that are properties, separated by commas; left out, all others")
  .option("--dry-run", "check every row, and store nothing")
  .addHelpText(
    "after",
    examples("edgetally activity import --space shop --properties platform,country events-*.csv.gz"),
  )
  .action(lazy(() => import("./activity.ts"), "importEvents"));

clientCommand(program, "backup <file>", "write the whole deployment, or one space, to a backup file while it runs")
  .option("--space <space>", "only this space")
  .option("--overwrite", "replace the file if it exists")
  .option("--from-start", "do not go on with a backup that was cut off")
  .addHelpText(
    "after",
    "\nThe backup file holds device IDs, logs and secrets, unencrypted. Only its owner can read it.",
  )
  .action(lazy(() => import("./backup-file/backup.ts"), "backup"));

clientCommand(program, "restore <file>", "restore a backup file, here or into another deployment")
  .option("--space <space>", "only this space; for a backup file of one space, the name that it gets")
  .option("--as <name>", "a new name for that space")
  .option("--capacity <devices>", "grow every smaller space to this capacity", between(1, MAX_CAPACITY))
  .option("--skip <kinds>", "any of spaces, settings, geo, domains, sources, tokens, separated by commas", list)
  .option("--overwrite", "replace anything but a space, and add to the tokens")
  .option("--no-hold", "vouch that nobody has opted out, been erased or been messaged since the backup began")
  .option("--dry-run", "check the backup file and look for conflicts, and change nothing")
  .addHelpText(
    "after",
    examples(
      "edgetally restore edgetally.backup --url https://new.example.com",
      "edgetally restore edgetally.backup --space shop --as larger --capacity 2000000000",
    ),
  )
  .action(lazy(() => import("./backup-file/restore.ts"), "restore"));

const loadPush = () => import("./push.ts");
const push = program.command("push").description("set up Web Push, and import subscriptions");
spaceCommand(push, "setup <subject>", "set up Web Push, and print the two lines that a publisher adds")
  .option("--keys <file>", "an existing VAPID pair, as JSON with publicKey and privateKey")
  .option("--replace-keys", "allow other keys although there are subscriptions; without --keys, make a new pair")
  .option(
    "--service-url <url>",
    "where browsers reach the service; left out, as before, or at first this command's --url",
  )
  .addHelpText("after", examples("edgetally push setup mailto:ops@example.com --keys vapid.json"))
  .action(lazy(loadPush, "setUpPush"));
spaceCommand(push, "import [file]", "import a table of subscriptions, as CSV, NDJSON or JSON")
  .option("--publisher <name>", "for the rows that name none")
  .option("--ignore-ids", "give the devices new IDs, if the table's id is only its row's number")
  .action(lazy(loadPush, "importSubscriptions"));

const loadCampaigns = () => import("./campaigns.ts");
spaceCommand(program, "results", "show what campaigns sent and spent, which message won, and what publishers earned")
  .option("--from <day>", "such as 2027-01-01 or -7d; left out, the same as --to")
  .option("--to <day>", "the last day; left out, today")
  .addOption(new Option("--step <step>", "a row for each; left out, one for all the days").choices(["hour", "day"]))
  .addOption(
    new Option("--by <table>", "only this table").choices(["campaign", "message", "advertiser", "publisher", "period"]),
  )
  .addOption(new Option("--csv", "print one table as CSV; without --by, the campaigns").conflicts("json"))
  .addHelpText(
    "after",
    examples(
      "edgetally results --from -7d --by message",
      "edgetally results --from 2027-01-01 --to 2027-01-31 --by advertiser --csv > january.csv",
    ),
  )
  .action(lazy(loadCampaigns, "showResults"));
const reservations = program.command("reservations").description("list and cancel reservations");
spaceCommand(reservations, "list", "list reservations, the newest first")
  .option("--campaign <campaign>", "only this campaign's")
  .addOption(rowsOption("how many", 1, 1000, 20))
  .action(lazy(loadCampaigns, "listReservations"));
spaceCommand(reservations, "cancel <key>", "free and refund those who have not been handed out").action(
  lazy(loadCampaigns, "cancelReservation"),
);

const loadTokens = () => import("./tokens.ts");
const tokens = program.command("tokens").description("make, list and revoke tokens");
clientCommand(tokens, "create <name>", "make a token, and print its secret")
  .requiredOption("--scopes <scopes>", "any of ingest, metrics, read, devices, campaigns, separated by commas", list)
  .option("--domains <domains>", "names, '*.example.com' or '*'", list)
  .option("--spaces <spaces>", "names or '*'", list)
  .option("--expires <time>", "such as 90d or 2027-06-30; left out, never", timeOption("from now"))
  .addHelpText("after", examples("edgetally tokens create prometheus --scopes metrics --domains '*' --spaces '*'"))
  .action(lazy(loadTokens, "createToken"));
clientCommand(tokens, "list", "list tokens, without their secrets").action(lazy(loadTokens, "listTokens"));
clientCommand(tokens, "revoke <id>", "revoke a token").action(lazy(loadTokens, "revokeToken"));

const loadArchive = () => import("./archive.ts");
const archive = program.command("archive").description("list and download what r2 sinks have written");
const archiveCommand = (usage: string, summary: string) =>
  clientCommand(archive, usage, summary)
    .option("--folder <folder>", "a sink's name, or the folder in its URL")
    .option("--source <source>", "only this source's records")
    .option(
      "--from <time>",
      "from the hour of this time of arrival, such as 2027-01-02T10:00:00Z or 12h",
      timeOption("ago"),
    )
    .option("--to <time>", "the hours that began before this time", timeOption("ago"));
archiveCommand("list", "list the files").action(lazy(loadArchive, "listArchive"));
archiveCommand("download [directory]", "save the files that the directory lacks, or else print their records")
  .addHelpText(
    "after",
    examples("edgetally archive download ./logs", "edgetally archive download --folder errors --from 1h | jq .path"),
  )
  .action(lazy(loadArchive, "downloadArchive"));

clientCommand(program, "replay <source> <sink>", "send a sink the batches that have arrived since a time again")
  .requiredOption("--from <time>", "such as 2027-01-02T10:00:00Z or 12h", timeOption("ago"))
  .action(lazy(() => import("./replay.ts"), "replay"));

clientCommand(program, "dashboard", "print a link that signs in to the dashboard").action((options) => {
  const { url, token } = findService(options);
  report(options, { url: signInLink(url.replace(/\/+$/, ""), token) }, (link) => say(link.url));
});

clientCommand(program, "demo", "fill a local service with synthetic traffic, devices and campaigns")
  .option("--remove", "delete what the demo made")
  .action(lazy(() => import("./demo/demo.ts"), "demo"));

command(program, "deploy", "deploy to your Cloudflare account, making the KV namespace, the bucket and the admin token")
  .option("--name <name>", "of the Worker and its bucket; left out, the one in wrangler.toml")
  .option("--domain <hosts>", "custom domains in the account's zones, separated by commas")
  .option(
    "--location <region>",
    "where new objects are made, such as weur or enam; left out, as before, or near the first request",
  )
  .option("--jurisdiction <name>", "keep the objects and the bucket in eu or fedramp; fixed by the first deployment")
  .option("--dry-run", "bundle and check, and deploy nothing")
  .hook("preAction", checkNodeForBundler)
  .action(lazy(() => import("./deploy/deploy.ts"), "deploy"));

process.stdout.on("error", ({ code, message }) => {
  // A reader such as `head` has seen enough.
  if (code === "EPIPE") process.exit();
  warn(`edgetally: The output is incomplete, because it could not be written (${message}).`);
  process.exit(1);
});

try {
  await program.parseAsync();
  clearProgress();
} catch (error) {
  const { message, stack, status, problem } = error as Error & { status?: number; problem?: { requestId?: string } };
  const requestId = problem?.requestId;
  if (wantsJson) say(JSON.stringify({ error: message, status, requestId }));
  else warn(`edgetally: ${message}${(status ?? 0) >= 500 && requestId ? ` (request ${requestId})` : ""}`);
  if (process.env.EDGETALLY_DEBUG) warn(...(stack?.split("\n") ?? []));
  // Standard input or a runtime may still be open.
  process.exit(1);
}
