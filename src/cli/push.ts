import { readFile } from "node:fs/promises";
import { formatCount, plural } from "../client/format.ts";
import type { Client } from "../client/index.ts";
import { pushSnippet } from "../client/push-snippet.ts";
import { unlessMissing } from "../client/transport.ts";
import { MAX_LISTED_ERRORS } from "../platform/limits/platform.ts";
import { MB } from "../platform/units.ts";
import { readSubscriptionTable, type TableRow } from "../spaces/tables/subscription-table.ts";
import { TableError } from "../spaces/tables/table-error.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { checkHasInput, Input } from "./files/input.ts";
import { type Total, uploadTable } from "./files/table-upload.ts";
import { rethrowWithFlags } from "./flags.ts";
import { listErrors, report, say, UsageError } from "./output.ts";

const ROWS_PER_REQUEST = 12_000;
/** Node holds no string of much over 500 MB. */
const MAX_LIST_BYTES = 400 * MB;

interface PushOptions extends ConnectionOptions {
  space: string;
  keys?: string;
  replaceKeys?: boolean;
  serviceUrl?: string;
  publisher?: string;
  ignoreIds?: boolean;
}

async function readKeys(path: string): Promise<{ publicKey: string; privateKey: string }> {
  await Input.check(path);
  const text = await readFile(path, "utf8");
  try {
    const { publicKey, privateKey } = JSON.parse(text.trim());
    if (publicKey && privateKey) return { publicKey, privateKey };
  } catch {
    // The parser's message would quote the private key.
  }
  throw new UsageError(
    `${path} should hold the JSON {"publicKey": "...", "privateKey": "..."}, with both in base64url.`,
  );
}

export async function setUpPush(subject: string, options: PushOptions): Promise<void> {
  const client = connect(options);
  const params = { space: options.space };
  // The settings that this command has no option for stay as they are.
  const before = await client.call("GET /v1/spaces/{space}/push", { params }).catch(unlessMissing);
  const body = {
    subject,
    keys: options.keys ? await readKeys(options.keys) : undefined,
    replaceKeys: options.replaceKeys,
    serviceUrl: options.serviceUrl,
    endpointOrigins: before?.endpointOrigins,
    ttlSeconds: before?.ttlSeconds,
  };
  const settings = await client.call("PUT /v1/spaces/{space}/push", { params, body }).catch(rethrowWithFlags);
  const snippet = pushSnippet(settings.serviceUrl, options.space);
  report(options, settings, ({ publicKey }) =>
    say(
      `Web Push is set up in ${options.space}, with the public key ${publicKey}.`,
      "Give each publisher its `origins`. It then adds this line to its pages:",
      `  ${snippet.page}`,
      "and serves this line as /sw.js:",
      `  ${snippet.worker}`,
    ),
  );
}

/** The table is read here and sent in parts, because one request can carry only a few hundred thousand rows. */
async function sendTable(
  client: Client,
  table: AsyncIterable<Uint8Array>,
  options: PushOptions,
  onProgress: (total: Total) => void,
) {
  const { space, publisher, ignoreIds } = options;
  const total: Total = { imported: 0, rejected: 0, errors: [] };
  let rows: TableRow[] = [];
  const flush = async () => {
    const readable = rows.filter((row) => "input" in row);
    const upload = readable.map(({ input }) => `${JSON.stringify(input)}\n`).join("");
    const request = { params: { space }, query: { publisher, ignoreIds }, upload };
    const reply = upload ? await client.call("POST /v1/spaces/{space}/subscriptions/import", request) : undefined;
    const lineOf = (sent: number | string) => readable[Number(sent) - 1].line;
    const errors = rows.flatMap((row) => ("fault" in row ? { line: row.line, reason: row.fault } : []));
    total.imported += reply?.accepted ?? 0;
    total.rejected += errors.length + (reply?.rejected ?? 0);
    for (const { line, reason } of reply?.errors ?? []) {
      errors.push({ line: lineOf(line), reason: reason.replace(/(?<=^Line )\d+/, (other) => String(lineOf(other))) });
    }
    total.errors = [...total.errors, ...errors.sort((a, b) => a.line - b.line)].slice(0, MAX_LISTED_ERRORS);
    rows = [];
    onProgress(total);
  };
  for await (const row of readSubscriptionTable(table, MAX_LIST_BYTES))
    if (rows.push(row) === ROWS_PER_REQUEST) await flush();
  await flush();
  return total;
}

export async function importSubscriptions(path: string | undefined, options: PushOptions): Promise<void> {
  const client = connect(options);
  const [file] = checkHasInput(path ? [path] : [], "a table of subscriptions");
  const { imported, ...refused } = await uploadTable(file, (table, onProgress) =>
    sendTable(client, table, options, onProgress).catch((error) => {
      throw error instanceof TableError ? new UsageError(`The table cannot be read: ${error.message}`) : error;
    }),
  );
  report(options, { accepted: imported, ...refused }, ({ accepted, rejected, errors }) => {
    say(`Imported ${plural(accepted, "subscription")} into ${options.space}: ${formatCount(rejected)} refused.`);
    listErrors(errors, rejected);
  });
  if (refused.rejected > 0) process.exitCode = 1;
}
