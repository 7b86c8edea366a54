import { beforeAll, describe, expect, test } from "vitest";
import { useLogService } from "../../harness/log-service.ts";

const logs = useLogService();
const DOMAIN = "/v1/domains/shop.example";
const dimensions = { backend: "upstream", campaign: { query: "c" } };
const put = (source: string, rules: object) => logs.service.request("PUT", `/v1/sources/${source}`, { rules });
let customer: object;

beforeAll(async () => {
  await put("edge", { dimensions });
  const record = { host: "shop.example", ip: "203.0.113.7", path: "/a?c=spring", upstream: "10.9.9.9:80" };
  await logs.send([record], "source=edge");
  customer = await logs.token({ scopes: ["read"], domains: ["shop.example"] });
});

/** Every reply to a token that could hold a dimension's name or values. */
async function everythingSeenBy(options: object): Promise<string> {
  const paths = ["summary", "series", "metrics", "top/campaign", "top/nothing"].map((each) => `${DOMAIN}/${each}`);
  const replies = [...paths, "/metrics", "/v1/domains"].map((path) =>
    logs.service.request("GET", path, undefined, options),
  );
  return JSON.stringify((await Promise.all(replies)).map(({ body }) => body));
}

describe("extra dimensions", () => {
  test("are only for tokens that see every domain", async () => {
    const operator = await logs.token({ scopes: ["read"], domains: ["*"] });
    expect(await everythingSeenBy(operator)).toContain("10.9.9.9");
    const seen = await everythingSeenBy(customer);
    expect(seen).toContain("top_requests");
    expect(seen).not.toMatch(/10\.9\.9\.9|backend|spring/);
    const [hidden, absent] = await Promise.all(
      ["backend", "nothing"].map((name) => logs.service.request("GET", `${DOMAIN}/top/${name}`, undefined, customer)),
    );
    expect([hidden.status, hidden.body.detail]).toEqual([400, absent.body.detail.replace("nothing", "backend")]);
  });

  test("stay hidden in a summary that comes from a snapshot", async () => {
    await logs.service.ok("POST", "/v1/snapshots");
    await logs.service.setFaults([{ call: "PARTITION.answer", when: "before", retryable: false }]);
    const summary = await logs.service.ok("GET", `${DOMAIN}/summary`, undefined, customer);
    expect([summary.stale, summary.dimensions.includes("backend")]).toEqual([true, false]);
  });

  test("are shared by name, while every source that has the name shares it", async () => {
    expect((await put("edge", { dimensions, sharedDimensions: ["campain"] })).status).toBe(400);
    await put("edge", { dimensions, sharedDimensions: ["campaign"] });
    const seen = await everythingSeenBy(customer);
    expect(seen).toContain('dimension=\\"campaign\\",key=\\"spring\\"');
    expect(seen).toContain('{"key":"spring"');
    expect(seen).not.toMatch(/10\.9\.9\.9|backend/);
    await put("inner", { dimensions: { campaign: "upstream" } });
    expect(await everythingSeenBy(customer)).not.toContain("spring");
  });
});

describe("top/path?ip=", () => {
  const ask = (ip: string) => logs.service.request("GET", `${DOMAIN}/top/path?ip=${encodeURIComponent(ip)}`);

  test.each(["203.0.113.7", " 203.0.113.7:443", "::FFFF:203.0.113.7", "203.0.113.0/24", "203.0.113.*"])(
    "answers for %j",
    async (ip) => {
      expect((await ask(ip)).body).toMatchObject({ total: 1, items: [{ key: "/a" }] });
    },
  );

  test.each(["203.0.113", "203.0.113.777", "192.0.2.1,203.0.113.7"])(
    "refuses %j, which no client could match",
    async (ip) => {
      expect(await ask(ip)).toMatchObject({ status: 400, body: { detail: expect.stringContaining("one address") } });
    },
  );
});

test("vendors' cache results count under the usual words", async () => {
  const spellings = {
    hit: [
      "HIT-CLUSTER",
      "HIT-CLUSTER-WAIT",
      "MISS, HIT",
      "HIT, MISS",
      "Hit from cloudfront",
      "TCP_MEM_HIT",
      "REMOTE_HIT",
    ],
    miss: ["MISS-CLUSTER", "MISS-WAIT", "MISS, MISS", "TCP_MISS from a1.example (x)", "hitmiss"],
    stale: ["HIT-STALE", "HIT-STALE-CLUSTER", "TCP_REFRESH_FAIL_HIT"],
    revalidated: ["RefreshHit", "RefreshHit from cloudfront", "TCP_REFRESH_HIT", "TCP_EXPIRED_HIT"],
    expired: ["TCP_REFRESH_MISS", "EXPIRED"],
    bypass: ["PASS", "HITPASS", "PASS-CLUSTER", "pipe", "CONFIG_NOCACHE"],
    dynamic: ["HIT-SYNTH", "Redirect", "FunctionGeneratedResponse"],
    error: ["ERROR-CLUSTER", "BG-ERROR-PASS", "LimitExceeded", "LambdaExecutionError"],
    none: ["NONE", "unknown"],
    _other: ["white", "hitherto"],
  };
  const entries = Object.entries(spellings);
  await logs.send(entries.flatMap(([word, all]) => all.map((cache) => ({ host: `${word}.example`, cache }))));
  for (const [word, all] of entries) expect((await logs.get(`${word}.example`)).caches).toEqual({ [word]: all.length });
});
