// Routes and bodies as a whole, and small parsers. Each capability fuzzes its larger ones beside its other tests.
import { isIP } from "node:net";
import { deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { exportIds } from "../../src/client/export-ids.ts";
import { readAddress } from "../../src/logs/parse/values/addresses.ts";
import { countValues } from "../../src/platform/http/json-body.ts";
import { isProblem } from "../../src/platform/http/problem.ts";
import { readDay } from "../../src/spaces/lifecycle/import-export/row-reader.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { seededRandom } from "../harness/random.ts";
import { readLog } from "../logs/parse/read.ts";

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const TRIES_PER_ROUTE = 12;
const TODAY = new Date().toISOString().slice(0, 10);
/** None is a URL, so no sink or webhook that is made of them can be saved. */
const TEXTS = [
  ...[
    "a",
    "a",
    "b",
    "1",
    "0",
    "-1",
    "1.5",
    "1e999",
    "9007199254740993",
    "true",
    "",
    " ",
    "%",
    "a,b",
    "*",
    "\0",
    "\ud800",
    "é",
  ],
  ...[
    "__proto__",
    "constructor",
    "toString",
    "$status",
    "/:id/*",
    "10.0.0.0/33",
    "::",
    "5m",
    "999999w",
    "23:59",
    "Etc/GMT+12",
  ],
  ...[
    TODAY,
    TODAY,
    `${TODAY}T00:00:00Z`,
    "2026-02-30",
    "0000-01-01",
    "9999-12-31",
    "9999-12-31T23:59:59-23:59",
    "1969-12-31",
  ],
];
const NUMBERS = [0, 1, 1, 2, 60, -1, 0.5, 2 ** 31, 2 ** 32, 2 ** 53 - 1, 1e300];

const random = seededRandom(SEED);
const oneOf = <Item>(items: Item[]) => items[Math.floor(random() * items.length)];

function damaged(bytes: Buffer, alphabet: Buffer): Buffer {
  const at = Math.floor(random() * bytes.length);
  const put = Buffer.of(oneOf([...alphabet]));
  return Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + Math.floor(random() ** 4 * 20))]);
}

const service = serviceForFile();

test("values are counted in JSON text as they are in what it parses to", () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\,[{a') });
  const inside = (value) =>
    typeof value === "object" && value
      ? Object.values(value).reduce((sum, each) => sum + inside(each), Math.max(1, Object.keys(value).length))
      : 0;
  fc.assert(
    fc.property(fc.jsonValue(), fc.array(text), fc.nat(), (value, texts, cut) => {
      const json = Buffer.from(JSON.stringify([texts, value]));
      const at = 1 + (cut % (json.length - 1));
      expect(countValues([json.subarray(0, at), json.subarray(at)])).toBe(inside([texts, value]));
    }),
    { seed: SEED, numRuns: 300 },
  );
});

test("a damaged JSON array gives the same records or the same refusal, however it arrives", async () => {
  const records = ["/a", '/"]}', "/\\"].map((path) => ({ path, status: 200, more: [{ a: [] }] }));
  for (let run = 0; run < 300; run++) {
    const body = damaged(Buffer.from(JSON.stringify(records, null, run % 2)), Buffer.from('"\\{}[],:\n\r\0é'));
    const read = (pieceBytes: number) =>
      readLog(body, {}, pieceBytes).catch((error) => (isProblem(error) ? error.message : Promise.reject(error)));
    expect(await read(1 + (run % 7))).toEqual(await read(body.length));
  }
});

test("a damaged time that is still a time is read as the moment that it spells, or not at all", async () => {
  const time = "2026-12-31T23:45:06.789+05:30";
  const spellings = Array.from({ length: 2000 }, () =>
    String(damaged(Buffer.from(time), Buffer.from("0123456789:-+.TZ"))),
  );
  const { records } = await readLog(
    spellings.map((each, path) => JSON.stringify({ time: each, path: `/${path}`, status: 200 })).join("\n"),
  );
  const isRfc3339 = (spelling: string) => /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(spelling);
  const read = records.filter((record) => record.time && isRfc3339(spellings[record.path.slice(1)]));
  expect(read.length).toBeGreaterThan(100);
  for (const record of read) {
    const spelling = spellings[record.path.slice(1)];
    // A leap second is the one moment that Date cannot parse.
    if (!/:60[.Z+-]/.test(spelling)) expect(Date.parse(record.time), spelling).toBe(Date.parse(spelling));
  }
});

test("a damaged address is read if, and only if, it is still an address", () => {
  for (let run = 0; run < 5000; run++) {
    const address = oneOf(["192.0.2.255", "2001:db8::ffff:1", "::ffff:192.0.2.1", "2001:db8:1:2:3:4:5:6"]);
    const bytes = damaged(Buffer.from(address), Buffer.from("129af:.g "));
    // Node refuses the leading zeros that some logs have.
    if (/(^|[.:])0\d+(\.|$)/.test(String(bytes))) continue;
    expect(readAddress(bytes, 0, bytes.length, new Int32Array(4)), String(bytes)).toBe(isIP(String(bytes)) > 0);
  }
});

test("a damaged first_seen is a day of the calendar or a refusal", () => {
  for (let run = 0; run < 3000; run++) {
    const spelling = oneOf(["2026-02-28", "28/02/2026", "2026-02-28T23:30:00-05:00", "1772323200", "28 Feb 2026"]);
    const cell = String(damaged(Buffer.from(spelling), Buffer.from("01239-/.: TZe")));
    const day = readDay(cell, "Asia/Kolkata", Date.parse("2027-01-02"), oneOf(["dmy", "mdy", undefined]));
    if (typeof day === "string") expect(new Date(day).toISOString().slice(0, 10), cell).toBe(day);
    else expect(day.reason, cell).toMatch(/\w/);
  }
});

test("the client passes an export on whole, wherever its pieces end", async () => {
  for (let run = 0; run < 100; run++) {
    const rows = Array.from({ length: 9 }, (_, offset) => `${oneOf(["a", "é", '"a\n,1,"', '"""\n"'])},${offset},\n`);
    const table = Buffer.from(`id,offset,first_seen\n${rows.join("")}`);
    const body = new ReadableStream({
      start(controller) {
        for (let at = 0, size = 0; at < table.length; at += size) {
          size = 1 + Math.floor(random() * 12);
          controller.enqueue(table.subarray(at, at + size));
        }
        controller.close();
      },
    });
    let text = "";
    for await (const piece of exportIds({ call: async () => ({ body }), retrying: (work) => work() }, "a"))
      text += piece;
    expect(text).toBe(String(table));
  }
});

test("a damaged body of joined frames is read whole or refused", async () => {
  const frame = Buffer.from('{"path":"/a","status":200}\n'.repeat(3));
  for (let run = 0; run < 100; run++) {
    const whole = Buffer.concat(Array(3).fill(oneOf([gzipSync, deflateSync])(frame)));
    // The first bytes say that it is compressed at all.
    const body = Buffer.concat([whole.subarray(0, 2), damaged(whole.subarray(2), whole)]);
    const reply = await service.request("POST", "/v1/logs?dryRun=true", body);
    // Damage that ends a body between two frames leaves a whole, shorter one.
    expect(
      reply.status === 400 || (reply.body.accepted % 3 === 0 && reply.body.rejected === 0),
      body.toString("hex"),
    ).toBe(true);
  }
});

test("no route fails on odd parameters and bodies made from its schemas", async () => {
  const { paths, components } = await service.ok("GET", "/openapi.json");
  function valueFor(schema, depth = 0) {
    if (!schema || depth > 6 || random() < 0.03) return oneOf([null, [], {}, true, oneOf(TEXTS), oneOf(NUMBERS)]);
    const below = (inner) => valueFor(inner, depth + 1);
    if (schema.$ref) return below(components.schemas[schema.$ref.split("/").at(-1)]);
    const choices = schema.anyOf ?? schema.oneOf ?? schema.allOf;
    if (choices) return below(oneOf(choices));
    if (schema.enum) return oneOf(schema.enum);
    const type = oneOf([schema.type].flat());
    if (type === "array") return Array.from({ length: oneOf([0, 1, 1, 2]) }, () => below(schema.items));
    if (type === "boolean") return random() < 0.5;
    if (type === "integer" || type === "number") return oneOf(NUMBERS);
    if (type !== "object") return oneOf(TEXTS);
    const members = Object.entries(schema.properties ?? { [oneOf(TEXTS)]: schema.additionalProperties });
    const given = members.filter(([name]) => schema.required?.includes(name) || random() < 0.3);
    return Object.fromEntries(given.map(([name, inner]) => [name, below(inner)]));
  }
  const encoded = (value: unknown) => encodeURIComponent(Buffer.from(String(value)).toString());

  await service.ok("PUT", "/v1/spaces/a", { idFormat: "text" });
  await service.ok("POST", "/v1/spaces/a/activity", { ids: ["a", "b"], event: "a" });
  await service.ok("POST", "/v1/logs?domain=a", { status: 200, path: "/a" });
  const failures = [];
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map((entry) => [path, ...entry]),
  );
  // Deleting goes last, so that the others find something there.
  const lateness = ([path, method]) => (method === "delete" ? 1000 - path.length : 0);
  for (const [path, method, { parameters = [], requestBody }] of routes.sort((a, b) => lateness(a) - lateness(b))) {
    for (let tries = 0; tries < (parameters.length > 0 || requestBody ? TRIES_PER_ROUTE : 1); tries++) {
      const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
        const usual = { dimension: "path", day: TODAY, cursor: "1" }[name] ?? "a";
        return random() < 0.85 ? usual : encoded(oneOf(TEXTS));
      });
      const asked = parameters.filter((each) => each.in === "query" && random() < 0.4);
      const url = `${filled}?${asked.map(({ name, schema }) => `${name}=${encoded(valueFor(schema))}`).join("&")}`;
      const json = requestBody?.content["application/json"];
      const body = json ? JSON.stringify(valueFor(json.schema)) : requestBody && `${oneOf(TEXTS)}\n${oneOf(TEXTS)}`;
      const { status } = await service.request(method.toUpperCase(), url, body);
      if (status >= 500) failures.push(`${method} ${url} ${body}: ${service.output.at(-1)?.slice(0, 500)}`);
    }
  }
  expect(failures).toEqual([]);
});
