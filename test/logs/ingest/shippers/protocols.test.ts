import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { PbfReader } from "pbf";
import { describe, expect, test } from "vitest";
import { useLogService } from "../../../harness/log-service.ts";
import { ADMIN_TOKEN } from "../../../harness/service.ts";
import { topCounts } from "../../top-counts.ts";
import { exportLogs } from "./exporters.ts";

const logs = useLogService();
const line = (path: string) => `192.0.2.7 - - [01/Jan/2027:10:00:00 +0000] "GET ${path} HTTP/1.1" 200 10`;
const paths = (domain: string) => topCounts(logs.service, domain);

test("Logpush's batch counts once", async () => {
  const batch = gzipSync(
    '{"ClientRequestHost":"push.example","EdgeResponseStatus":200,"EdgeStartTimestamp":1798797600123456789,"RayID":"a"}\n',
  );
  await logs.send(batch);
  expect(await logs.send(batch)).toMatchObject({ accepted: 1, duplicates: 1, from: "2027-01-01T10:00:00.123Z" });
});

test.each([
  ["array", (records: string[]) => `[${records}]`],
  ["lines", (records: string[]) => records.join("\n")],
  ["stream", (records: string[]) => records.join("")],
])("Fluent Bit's and Vector's JSON %s counts once", async (name, join) => {
  const body = join(
    [{ date: 1798797601.5, log: line("/a") }, { message: line("/b") }].map((each) => JSON.stringify(each)),
  );
  for (const _ of [1, 2]) await logs.send(gzipSync(body), `domain=${name}.example`);
  expect(await paths(`${name}.example`)).toEqual({ "/a": 1, "/b": 1 });
});

test.each([
  ["xz", "\xfd7zXZ\0"],
  ["bzip2", "BZh91AY&SY\x8e\x41\x0a\x7c\x06"],
  ["ZIP", "PK\x03\x04"],
  ["tar", `${"a.log".padEnd(257, "\0")}ustar  \0`],
  ["UTF-16", "\xff\xfe{\0"],
])("a log that is saved as %s is refused by that name", async (name, start) => {
  const reply = await logs.service.request("POST", "/v1/logs", Buffer.from(`${start}\n{"status":200}\n`, "latin1"));
  expect([reply.status, reply.body.detail]).toEqual([415, expect.stringContaining(name)]);
});

test("lines that curl -d has joined are refused, and not counted as one", async () => {
  const line = '192.0.2.7 - - [02/Jan/2027:10:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "Demo/1.0"';
  const post = (body: string) => logs.service.request("POST", "/v1/logs?domain=joined.example", body);
  expect(await post(line + line)).toMatchObject({
    status: 400,
    body: { detail: expect.stringContaining("--data-binary") },
  });
  // A visitor's quotes are escaped, so a user agent cannot make one line look like two.
  for (const agent of [line.replaceAll('"', '\\"'), "[02/Jan/2027:10:00:00 +0000] "])
    expect((await post(line.replace("Demo/1.0", agent))).body).toMatchObject({ accepted: 1 });
});

test("MessagePack is refused with the setting to change", async () => {
  const headers = { "content-type": "application/msgpack" };
  const reply = await logs.service.request("POST", "/v1/logs", Buffer.from([0x92, 0xd7, 0]), { headers });
  expect([reply.status, reply.body.detail]).toEqual([415, expect.stringContaining("json_lines")]);
});

test("Fastly passes its challenge, and may PUT lines with the classic prefix", async () => {
  const challenge = await logs.service.request("GET", "/.well-known/fastly/logging/challenge", undefined, {
    token: null,
  });
  expect([challenge.status, challenge.body]).toEqual([200, "*\n"]);
  const prefix = "<134>2027-01-01T10:00:01Z cache-fra1 edgetally[7]: ";
  const body = `${prefix}${line("/a")}\n${prefix}{"status":200,"path":"/b"}\n`;
  for (const _ of [1, 2]) await logs.service.ok("PUT", "/v1/logs?domain=fastly.example", body);
  expect(await paths("fastly.example")).toEqual({ "/a": 1, "/b": 1 });
  expect((await logs.service.request("PUT", "/v1/logs", body, { token: null })).status).toBe(401);
});

describe("Firehose", () => {
  const envelope = (requestId: string, records: (string | Buffer)[]) =>
    JSON.stringify({
      requestId,
      timestamp: 1,
      records: records.map((data) => ({ data: Buffer.from(data).toString("base64") })),
    });
  const deliver = (query: string, requestId: string, body: string, key = ADMIN_TOKEN) =>
    logs.service.request("POST", `/v1/logs?${query}`, gzipSync(body), {
      token: null,
      headers: { "x-amz-firehose-access-key": key, "x-amz-firehose-request-id": requestId },
    });
  const cloudWatch = (messageType: string, messages: string[]) =>
    JSON.stringify({
      messageType,
      logGroup: "g",
      logEvents: messages.map((message) => ({ id: "1", timestamp: 1798797600000, message })),
    });

  test("delivers lines and CloudWatch's events, once for each request ID", async () => {
    const records = [
      line("/a"),
      `${line("/b")}\n${line("/b")}\n`,
      gzipSync(cloudWatch("DATA_MESSAGE", [line("/c"), '{"status":200,"path":"/d"}'])),
      cloudWatch("DATA_MESSAGE", [line("/c")]),
      gzipSync(line("/e")),
    ];
    for (const id of ["one", "one", "two"]) {
      const { status, headers, body } = await deliver("domain=hose.example", id, envelope(id, records));
      expect([status, headers.get("content-type")]).toEqual([200, "application/json"]);
      expect(body).toEqual({ requestId: id, timestamp: expect.any(Number) });
    }
    expect(await paths("hose.example")).toEqual({ "/a": 2, "/b": 4, "/c": 4, "/d": 2, "/e": 2 });
    expect((await logs.get("hose.example", "series?step=1d")).points[0]).toMatchObject({ requests: 14 });
  });

  test("CloudWatch's probe counts nothing, and a damaged record is rejected alone", async () => {
    const probe = gzipSync(cloudWatch("CONTROL_MESSAGE", ["Checking the destination."]));
    expect((await deliver("", "probe", envelope("probe", [probe]))).status).toBe(200);
    const records = [probe, gzipSync(line("/a")).subarray(0, 12), gzipSync(Buffer.alloc(1)).subarray(0, 2), line("/b")];
    const { body } = await deliver("dryRun=true", "dry", envelope("dry", records));
    expect(body).toMatchObject({ accepted: 1, rejected: 2, records: [{ path: "/b" }] });
    expect(body.errors[0].reason).toContain("Firehose record 2");
  });

  test("a delivery of many chunks counts once after a failure half-way", async () => {
    const records = Array.from({ length: 40 }, (_, index) => `${line(`/${index % 2}`)}\n`.repeat(1000));
    const body = envelope("long", records);
    await logs.service.setFaults([{ call: "PARTITION.append", when: "after", chance: 0.5, retryable: false }], 3);
    expect((await deliver("domain=long.example", "long", body)).status).toBe(503);
    await logs.service.setFaults([]);
    expect((await deliver("domain=long.example", "long", body)).status).toBe(200);
    expect(await paths("long.example")).toEqual({ "/0": 20_000, "/1": 20_000 });
  });

  test.each([
    ["", envelope("bad", ["no log"]), 400, "No line could be taken"],
    ["", envelope("bad", [line("/a")]).slice(0, -2), 400, "cut short"],
    ["", line("/a"), 400, "no `records`"],
    ["source=absent", envelope("bad", [line("/a")]), 404, "absent"],
    ["sauce=a", envelope("bad", [line("/a")]), 400, "sauce"],
  ])("is refused in its own shape: %s %s", async (query, sent, status, cause) => {
    const reply = await deliver(query, "bad", sent);
    expect([reply.status, reply.headers.get("content-type")]).toEqual([status, "application/json"]);
    expect(reply.body).toEqual({
      requestId: "bad",
      timestamp: expect.any(Number),
      errorMessage: expect.stringContaining(cause),
    });
  });

  test("needs a key that may ingest", async () => {
    const { token } = await logs.token({ scopes: ["read"], domains: ["*"] });
    const body = envelope("key", [line("/a")]);
    const refusal = { requestId: "key", errorMessage: expect.stringContaining("token") };
    expect(await deliver("", "key", body, "wrong")).toMatchObject({ status: 401, body: refusal });
    expect((await deliver("", "key", body, token)).status).toBe(403);
  });
});

describe.each(["json", "protobuf"] as const)("the official OTLP %s exporter", (encoding) => {
  const timestamp = new Date("2027-01-01T10:00:00.123Z");
  const attributes = {
    "server.address": "shop.example",
    "http.request.method": "POST",
    "url.path": "/pay",
    "url.query": "card=secret",
    "http.response.status_code": 402,
    "http.response.body.size": 5_000_000_000,
    "http.server.request.duration": 0.25,
    "client.address": "2001:db8::1",
    "http.request.header.referer": ["https://ref.example/?q=secret"],
  };
  const records = [
    { timestamp, body: "payment refused", attributes },
    { timestamp, attributes: { "http.status_code": 200, "http.url": "https://old.example/x?y", "http.method": "GET" } },
    { body: line("/raw") },
    { timestamp, body: { status: 204, path: "/map" } },
    { body: "cache warmed" },
  ];

  /** What the exporter puts on the wire. */
  async function captured(): Promise<{ body: Buffer; headers: Record<string, string> }> {
    let seen: Awaited<ReturnType<typeof captured>>;
    const server = createServer(async (request, response) => {
      seen = { body: await buffer(request), headers: { "content-type": request.headers["content-type"] } };
      response.end();
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    await exportLogs(encoding, { url: `http://127.0.0.1:${server.address().port}` }, records);
    server.close();
    return seen;
  }

  test("has its attributes, raw lines and maps read", async () => {
    const { body, headers } = await captured();
    const time = timestamp.toISOString();
    expect((await logs.send(body, "dryRun=true", { headers })).records).toEqual([
      {
        time,
        host: "shop.example",
        method: "POST",
        path: "/pay",
        status: 402,
        bytes: 5e9,
        duration: 0.25,
        ip: "2001:db8::1",
        referer: "https://ref.example/",
      },
      { time, host: "old.example", method: "GET", path: "/x", status: 200 },
      { time: "2027-01-01T10:00:00.000Z", ip: "192.0.2.7", method: "GET", path: "/raw", status: 200, bytes: 10 },
      { time, status: 204, path: "/map" },
    ]);
  });

  test("is told of a rejected record, in its own encoding", async () => {
    const { body, headers } = await captured();
    const response = await logs.service.fetch("POST", "/v1/logs", body, { headers });
    expect([response.status, response.headers.get("content-type")]).toEqual([200, headers["content-type"]]);
    const readPartial = (field, into, pbf) => {
      if (field === 1) into.rejectedLogRecords = String(pbf.readVarint());
      else into.errorMessage = pbf.readString();
    };
    const reply =
      encoding === "json"
        ? await response.json()
        : new PbfReader(await response.arrayBuffer()).readFields((_, into, pbf) => {
            into.partialSuccess = pbf.readMessage(readPartial, {});
          }, {});
    expect(reply).toEqual({
      partialSuccess: { rejectedLogRecords: "1", errorMessage: expect.stringContaining("Record 5") },
    });
  });

  test("retries after a lost write, which counts once, and its resource can be a dimension", async () => {
    const domain = `${encoding}.example`;
    await logs.service.ok("PUT", "/v1/sources/otel", { rules: { dimensions: { service: "resource.service.name" } } });
    await logs.service.setFaults([{ call: "PARTITION.append", when: "after", times: 1, retryable: false }]);
    const config = {
      url: `${logs.service.url}/v1/logs?source=otel&domain=${domain}`,
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
      compression: "gzip",
    };
    const sent = ["/a", "/b"].map((path) => ({ attributes: { "url.path": path, "http.response.status_code": 200 } }));
    const before = (await logs.service.ok("GET", "/v1/sources/otel/intake")).duplicates;
    expect(await exportLogs(encoding, config, sent)).toEqual([{ code: 0 }]);
    expect((await logs.service.ok("GET", "/v1/sources/otel/intake")).duplicates).toBe(before + 2);
    expect(await paths(domain)).toEqual({ "/a": 1, "/b": 1 });
    expect((await logs.get(domain, "top/service")).items).toMatchObject([{ key: "checkout", lower: 2 }]);
  });
});

test("an empty OTLP request succeeds, and a damaged one gets a Status", async () => {
  const headers = { "content-type": "application/x-protobuf" };
  const post = (body) => logs.service.request("POST", "/v1/logs", body, { headers });
  expect(await post(new Uint8Array())).toMatchObject({ status: 200, body: "" });
  expect(await logs.send('{"resourceLogs":[]}')).toEqual({});
  expect(await logs.send("{}")).toMatchObject({ rejected: 0 });
  const refused = await post(Buffer.from([0x0a, 0x05, 0x12]));
  expect([refused.status, refused.headers.get("content-type")]).toEqual([400, headers["content-type"]]);
  expect(refused.body).toContain("cut short");
});

test("a line of text that begins as bzip2 does is only one bad line", async () => {
  const reply = await logs.service.request(
    "POST",
    "/v1/logs?domain=bz.example",
    'BZh91AY&SY, 192.0.2.1\n{"status":200}\n',
  );
  expect(reply.body).toMatchObject({ accepted: 1, rejected: 1 });
});
