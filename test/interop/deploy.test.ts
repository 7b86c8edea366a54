// The real Wrangler, against a stand-in of Cloudflare's API. The tests follow one deployment, in order.
import { afterAll, beforeAll, expect, test } from "vitest";
import { startCloudflareApi } from "../harness/cloudflare-api.ts";
import { CLI, run, scratch } from "../harness/commands.ts";

const home = scratch();
let api: Awaited<ReturnType<typeof startCloudflareApi>>;
beforeAll(async () => {
  api = await startCloudflareApi();
  Object.assign(home.options.env, api.env);
});
afterAll(async () => {
  await api.stop();
  home.remove();
});

async function deploy(...args: string[]) {
  const { stdout, stderr } = await run(process.execPath, [...CLI, "deploy", "--json", ...args], home.options);
  expect(api.account.unknown).toEqual([]);
  return { ...JSON.parse(stdout), stderr };
}

const binding = (name: string) => api.account.worker.bindings.find((each) => each.name === name);

test("a first deployment that fails does not block the next", async () => {
  const { account } = api;
  account.refuses = /^PUT \/workers\/scripts\/edgetally$/;
  expect((await deploy("--jurisdiction", "eu")).error).toMatch(/wrangler deploy.*safe to deploy again/);
  expect(account.namespaces).toHaveLength(1);

  account.refuses = undefined;
  const { token, error, stderr } = await deploy("--jurisdiction", "EU", "--location", "weur");
  expect(error, stderr).toBeUndefined();
  expect(token).toMatch(/^et_/);
  expect(account.secrets.get("EDGETALLY_TOKEN")).toBe(token);
  expect(binding("SUMMARIES").namespace_id).toBe(account.namespaces[0].id);
  expect(account).toMatchObject({ buckets: ["eu/edgetally"], deletedKeys: ["v1/deployment"] });
  expect(account.worker.compatibility_flags).toContain("global_fetch_strictly_public");
});

test("an upgrade with custom domains keeps the workers.dev address, the token, the namespace and the placement", async () => {
  const { account } = api;
  account.namespaces[0].title = "renamed";
  const { token, error, stderr } = await deploy("--domain", "logs.example.com,logs.example.org");
  expect([error, token], stderr).toEqual([undefined, undefined]);
  expect(account).toMatchObject({ uploads: 2, workersDev: true, domains: ["logs.example.com", "logs.example.org"] });
  expect(account).toMatchObject({
    namespaces: [{ id: binding("SUMMARIES").namespace_id }],
    deletedKeys: { length: 1 },
  });
  expect(binding("BUCKET").jurisdiction).toBe("eu");
  expect([binding("EDGETALLY_JURISDICTION").text, binding("EDGETALLY_LOCATION_HINT").text]).toEqual(["eu", "weur"]);
});

test("nothing is deployed in another jurisdiction, in an unknown place, or when the account cannot be read", async () => {
  expect((await deploy("--jurisdiction", "fedramp")).error).toMatch(/in the jurisdiction eu.*--name/);
  expect((await deploy("--location", "paris")).error).toMatch(/no --location paris. Choose from: wnam/);
  api.account.refuses = /deployments/;
  expect(await deploy()).toMatchObject({
    error: expect.stringMatching(/deployments status/),
    stderr: expect.stringMatching(/Refused by/),
  });
  expect(api.account.uploads).toBe(2);
});
