// Whole files, sent with default settings, are counted under their own values.
import { expect, test } from "vitest";
import { useLogService } from "../../harness/log-service.ts";
import { PREFIXES, SAMPLES } from "../parse/formats/samples.ts";

const logs = useLogService();
const TIME = "[02/Jan/2027:10:00:00 +0000]";
const request = (target: string, end = "200 512") => `- - ${TIME} "GET ${target} HTTP/1.1" ${end} "-" "Demo/1.0"`;
const SITE = "site.example";

/** For each kind of file, its lines and what each must give: host, client, path, duration and upstream duration. */
const FILES = {
  "X-Forwarded-For before the peer": [
    [`192.0.2.7 10.0.0.1 ${request("/a")}`, SITE, "192.0.2.7", "/a"],
    [`192.0.2.9, 198.51.100.9 10.0.0.1 ${request("/b")}`, SITE, "198.51.100.9", "/b"],
  ],
  "X-Forwarded-For in brackets": [
    [`10.0.2.100 (192.0.2.7, 198.51.100.9) ${request("/a")}`, SITE, "198.51.100.9", "/a"],
    [`10.0.2.101 (-) ${request("/b", "301 -")}`, SITE, "10.0.2.101", "/b"],
    [`10.0.2.102 (192.0.2.8) ${request("/c")}`, SITE, "192.0.2.8", "/c"],
  ],
  "docker logs --timestamps": [[`2027-01-02T10:00:00.123456789Z 192.0.2.7 ${request("/a")}`, SITE, "192.0.2.7", "/a"]],
  "nginx's JSON, whose `host` is the server": [
    [
      JSON.stringify({
        ...{ timestamp: "2027-01-02T10:00:00+00:00", host: "10.0.0.5", clientip: "192.0.2.7", size: 512 },
        ...{ responsetime: 0.25, upstreamtime: "0.248", http_host: "shop.example", referer: "-", agent: "Demo/1.0" },
        ...{ request: "GET /cart HTTP/1.1", status: "200" },
      }),
      ...["shop.example", "192.0.2.7", "/cart", 0.25, 0.248],
    ],
  ],
  varnishncsa: [
    [`192.0.2.7 ${request("http://shop.example/cart?x=1")}`, "shop.example", "192.0.2.7", "/cart"],
    [`192.0.2.7 ${request("http://blog.example:6081")}`, "blog.example", "192.0.2.7", "/"],
  ],
  "ingress-nginx, with a request that went to two upstreams": [
    [
      `192.0.2.7 ${request("/cart")} 348 0.250 [shop-web-80] [] 10.0.0.6:8080 512 0.248 200 r1`,
      ...[SITE, "192.0.2.7", "/cart", 0.25, 0.248],
    ],
    [
      `192.0.2.8 ${request("/pay")} 60 1.500 [shop-web-80] [] 10.0.0.6:8080, 10.0.0.7:8080 0, 61 1.000, 0.500 502, 200 r2`,
      ...[SITE, "192.0.2.8", "/pay", 1.5, 1.5],
    ],
  ],
  "Traefik's text, with an unrouted request and a WebSocket": [
    [`192.0.2.7 ${request("/cart")} 162 "shop@docker" "http://10.0.0.3:80" 250ms`, SITE, "192.0.2.7", "/cart", 0.25],
    [`192.0.2.8 ${request("/nope", "- -")} 163 "-" "-" 0ms`, SITE, "192.0.2.8", "/nope", 0],
    [`192.0.2.9 ${request("/ws", "0 0")} 164 "shop@docker" "http://10.0.0.3:80" 60000ms`, SITE, "192.0.2.9", "/ws", 60],
  ],
};

test.each(Object.entries(FILES))("%s", async (_, rows) => {
  const body = rows.map(([line]) => `${line}\n`).join("");
  const { records } = await logs.send(body, `domain=${SITE}&dryRun=true`);
  expect(records.map((each) => [each.host, each.ip, each.path, each.duration, each.upstreamDuration])).toEqual(
    rows.map(([, host, ip, path, duration, upstreamDuration]) => [host, ip, path, duration, upstreamDuration]),
  );
  const { accepted, rejected, domains } = await logs.send(body, `domain=${SITE}`);
  expect([accepted, rejected, new Set(domains)]).toEqual([rows.length, 0, new Set(rows.map(([, host]) => host))]);
});

test("every format counts its requests and bytes, with or without a prefix", async () => {
  const lines = ["", ...Object.values(PREFIXES)].flatMap((prefix) =>
    SAMPLES.map(({ header = "", line }) =>
      (header + line).replace(/^/gm, prefix).replace(/shop\.example/gi, "all.example"),
    ),
  );
  expect(await logs.send(lines.join("\n"), "domain=all.example")).toMatchObject({
    rejected: 0,
    domains: ["all.example"],
  });
  expect(await logs.get("all.example")).toMatchObject({ requests: lines.length, bytes: 512 * lines.length });
});
