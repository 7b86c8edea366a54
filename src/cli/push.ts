import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { formatCount, plural } from "../client/format.ts";
import { EdgetallyError } from "../client/index.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { checkHasInput, Input } from "./files/input.ts";
import { listErrors, report, say, UsageError } from "./output.ts";

interface PushOptions extends ConnectionOptions {
  space: string;
  keys?: string;
  serviceUrl?: string;
  publisher?: string;
  ignoreIds?: boolean;
}

async function readKeys(path: string): Promise<{ publicKey: string; privateKey: string }> {
  const text = await readFile(path, "utf8");
  try {
    const { publicKey, privateKey } = JSON.parse(text.trim());
    return { publicKey, privateKey };
  } catch {
    throw new UsageError(`${path} is not JSON. It should hold {"publicKey": "...", "privateKey": "..."}.`);
  }
}

export async function setUpPush(subject: string, options: PushOptions): Promise<void> {
  const client = connect(options);
  const params = { space: options.space };
  // The settings that this command has no option for stay as they are.
  const before = await client.call("GET /v1/spaces/{space}/push", { params }).catch((error) => {
    if (!(error instanceof EdgetallyError && error.status === 404)) throw error;
  });
  const body = {
    subject,
    keys: options.keys ? await readKeys(options.keys) : undefined,
    serviceUrl: options.serviceUrl,
    endpointOrigins: before?.endpointOrigins,
    ttlSeconds: before?.ttlSeconds,
  };
  const settings = await client.call("PUT /v1/spaces/{space}/push", { params, body });
  report(options, settings, ({ publicKey, serviceUrl }) =>
    say(
      `Web Push is set up in ${options.space}, with the public key ${publicKey}.`,
      "Give each publisher its `origins`. It then adds this line to its pages:",
      `  <script src="${serviceUrl}/push/${options.space}/sdk.js" async></script>`,
      "and serves this line as /sw.js:",
      `  importScripts("${serviceUrl}/push/${options.space}/sw.js");`,
    ),
  );
}

export async function importSubscriptions(path: string | undefined, options: PushOptions): Promise<void> {
  const { space, publisher, ignoreIds } = options;
  const client = connect(options);
  const input = await Input.open(checkHasInput(path ? [path] : [], "a table of subscriptions")[0]);
  const upload = await buffer(input.read()).finally(() => input.close());
  const request = { params: { space }, query: { publisher, ignoreIds }, upload };
  const total = await client.call("POST /v1/spaces/{space}/subscriptions/import", request);
  if (total.accepted + total.rejected === 0) throw new UsageError(`There are no rows in ${input.name}.`);
  report(options, total, ({ accepted, rejected, errors }) => {
    say(`Imported ${plural(accepted, "subscription")} into ${space}: ${formatCount(rejected)} refused.`);
    listErrors(errors, rejected);
  });
  if (total.rejected > 0) process.exitCode = 1;
}
