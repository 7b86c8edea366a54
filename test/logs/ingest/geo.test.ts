import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { afterEach, expect, onTestFinished, test } from "vitest";
import { MAX_GEO_BYTES } from "../../../src/platform/limits/logs.ts";
import { mustRun, scratch } from "../../harness/commands.ts";
import { useLogService } from "../../harness/log-service.ts";
import { mmdb } from "../../harness/mmdb.ts";

const logs = useLogService();
const put = (field: string, file: Uint8Array) => logs.service.request("PUT", `/v1/geo/${field}`, file);
async function located(...ips: string[]): Promise<string[]> {
  const { records } = await logs.send(
    ips.map((ip) => ({ ip })),
    "dryRun=true",
  );
  return records.map(({ country = "-", asn = "-" }) => `${country} ${asn}`);
}

const NETWORKS = { "192.0.2.0/25": { country_code: "DE", asn: "AS64500" }, "198.51.100.0/24": { country_code: "FR" } };

afterEach(async () => {
  for (const field of ["country", "asn"]) await logs.service.ok("DELETE", `/v1/geo/${field}`);
});

test.each(
  Object.entries({
    "MaxMind and DB-IP": {
      country: { iso_code: "DE" },
      registered_country: { iso_code: "US" },
      autonomous_system_number: 64500,
    },
    "MaxMind, with only a registered country": {
      registered_country: { iso_code: "DE" },
      traits: { autonomous_system_number: 64500 },
    },
    "IPinfo Lite": { country: "Germany", country_code: "DE", asn: "AS64500" },
    "IPinfo's older files": { country: "DE", country_name: "Germany", asn: "AS64500" },
    "ip-location-db": { country_code: "DE", autonomous_system_number: 64500 },
  }),
)("reads the layout of %s", async (_, record) => {
  const file = mmdb({ "192.0.2.0/25": record, "2001:db8::/32": record });
  for (const field of ["country", "asn"]) expect((await put(field, file)).status).toBe(200);
  expect(await located("192.0.2.127", "::ffff:192.0.2.1", "2001:DB8::1")).toEqual(Array(3).fill("DE 64500"));
  expect(await located("192.0.2.128", "2001:db9::1", "192.0.2.1.example", "")).toEqual(Array(4).fill("- -"));
});

test("a file of IPv4 says nothing about IPv6", async () => {
  await put("country", mmdb(NETWORKS, { ipVersion: 4 }));
  expect(await located("192.0.2.1", "c000:201::")).toEqual(["DE -", "- -"]);
});

test("the real client is looked up before it is hidden, filters see the result, and a log's own value stays", async () => {
  await put("country", mmdb(NETWORKS));
  const rules = { trustedProxies: ["10.0.0.0/8"], addresses: "hash", drop: { country: "FR" } };
  await logs.service.ok("PUT", "/v1/sources/edge", { rules, fields: { forwardedFor: "xff" } });
  await logs.service.restart();
  const records = [{ ip: "10.0.0.1", xff: "192.0.2.9" }, { ip: "192.0.2.9", country: "SE" }, { ip: "198.51.100.1" }];
  const replies = await Promise.all([1, 2, 3].map(() => logs.send(records, "source=edge&domain=geo.example")));
  expect(replies).toMatchObject(Array(3).fill({ accepted: 2, dropped: 1 }));
  expect((await logs.get("geo.example", "top/country")).items).toMatchObject([
    { key: "DE", count: 3 },
    { key: "SE", count: 3 },
  ]);
});

test("a file is taken as it was downloaded, and can be replaced and deleted", async () => {
  const home = scratch();
  onTestFinished(home.remove);
  mkdirSync(home.path("Test_20270101"));
  writeFileSync(home.path("Test_20270101/LICENSE.txt"), "Text");
  writeFileSync(home.path("Test_20270101/Test.mmdb"), mmdb(NETWORKS));
  await mustRun("tar", ["czf", "test.tar.gz", "Test_20270101"], home.options);
  const { body } = await put("country", readFileSync(home.path("test.tar.gz")));
  expect(body).toMatchObject({ type: "Test", built: "2027-01-01T00:00:00.000Z", bytes: mmdb(NETWORKS).length });
  expect(await logs.service.ok("GET", "/v1/geo")).toEqual({ country: body, asn: null });
  expect(await located("192.0.2.1")).toEqual(["DE -"]);
  await put("country", gzipSync(mmdb({ "192.0.2.0/24": { country_code: "NL" } })));
  expect(await located("192.0.2.1")).toEqual(["NL -"]);
  await logs.service.ok("DELETE", "/v1/geo/country");
  expect(await located("192.0.2.1")).toEqual(["- -"]);
  expect((await logs.service.request("GET", "/v1/geo/country")).status).toBe(404);
});

test("a damaged, wrong or oversized file is refused, and the old one stays", async () => {
  const file = mmdb(NETWORKS);
  await put("country", mmdb(NETWORKS, { padding: MAX_GEO_BYTES / 2 }));
  const records = file.indexOf("country_code") - 2;
  const damaged = [
    Buffer.alloc(0),
    Buffer.from("<html>Invalid license key</html>"),
    file.subarray(0, -40),
    file.subarray(24),
    Buffer.from(file).fill(0, records, records + 8),
  ];
  for (const each of damaged) expect((await put("country", each)).body.detail).toMatch("cut short or damaged");
  const ofNetworks = mmdb({ "192.0.2.0/24": { autonomous_system_number: 64500 } });
  expect((await put("country", ofNetworks)).body.detail).toMatch("gives no country. It is a file for asn.");
  expect((await put("asn", mmdb(NETWORKS, { padding: MAX_GEO_BYTES / 2 + 1 }))).status).toBe(413);
  expect((await put("country", gzipSync(Buffer.alloc(MAX_GEO_BYTES + 1), { level: 1 }))).status).toBe(413);
  expect(await located("192.0.2.1")).toEqual(["DE -"]);
  // The same file counts once.
  expect((await put("asn", mmdb(NETWORKS, { padding: MAX_GEO_BYTES / 2 }))).status).toBe(200);
});
