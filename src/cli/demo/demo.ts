import { formatCount } from "../../client/format.ts";
import type { Client } from "../../client/index.ts";
import { isLoopback, unlessMissing } from "../../client/transport.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { report, say, UsageError } from "../output.ts";
import { DEMO_SPACE, fillCampaigns, fillDevices } from "./devices.ts";
import { describePush, fillPush } from "./push.ts";
import { DEMO_DOMAINS, demoTraffic } from "./traffic.ts";

const DEMO_SOURCE = "synthetic-demo";
const BAD_LINES = [
  '{"host":"shop.demo.example","path":"/demo-without-a-status"}',
  "demo: this is not an access log line",
];

async function removeDemo(client: Client): Promise<void> {
  await Promise.all(
    [
      ...DEMO_DOMAINS.map((domain) => client.call("DELETE /v1/domains/{domain}", { params: { domain } })),
      client.call("DELETE /v1/spaces/{space}", { params: { space: DEMO_SPACE } }),
      client.call("DELETE /v1/sources/{source}", { params: { source: DEMO_SOURCE } }),
    ].map((deleting) => deleting.catch(unlessMissing)),
  );
}

/** Replaces what an earlier demo made, and touches nothing else: its own source keeps it out of real sinks. */
export async function fillWithDemo(client: Client) {
  const nowMs = Date.now();
  await removeDemo(client);
  await client.call("PUT /v1/sources/{source}", {
    params: { source: DEMO_SOURCE },
    body: { sinks: [{ name: "archive", type: "r2" }] },
  });
  const lines = [...Array.from(demoTraffic(nowMs), (record) => JSON.stringify(record)), ...BAD_LINES];
  const { accepted } = await client.sendLog(lines.join("\n"), { source: DEMO_SOURCE });
  const ids = await fillDevices(client, nowMs);
  await fillCampaigns(client, ids, nowMs);
  const push = await fillPush(client);
  return { domains: DEMO_DOMAINS, requests: accepted, space: DEMO_SPACE, devices: ids.length + push.subscribed, push };
}

export async function demo(options: ConnectionOptions & { remove?: boolean }): Promise<void> {
  const client = connect(options);
  if (!isLoopback(client.url)) {
    throw new UsageError(
      `The demo fills only a local service, and ${client.url} is not one. Try \`edgetally serve --demo\`.`,
    );
  }
  if (options.remove) {
    await removeDemo(client);
    return report(options, { removed: true }, () => say("The demo's domains, space and source are gone."));
  }
  report(options, await fillWithDemo(client), ({ domains, requests, space, devices, push }) =>
    say(
      "All of this is synthetic. `edgetally demo --remove` deletes it.",
      `  ${formatCount(requests)} requests to ${domains.join(", ")}`,
      `  ${formatCount(devices)} devices, with campaigns and publishers, in the space ${space}`,
      ...describePush(push),
      "",
      `Dashboard: ${client.url}/`,
    ),
  );
}
