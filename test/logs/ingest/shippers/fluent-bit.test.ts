import { connect } from "node:net";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { KB } from "../../../../src/platform/units.ts";
import { useLogService } from "../../../harness/log-service.ts";
import { ADMIN_TOKEN } from "../../../harness/service.ts";

const logs = useLogService();
const REPLY_BUFFER_BYTES = 4096;

/**
 * One flush of Fluent Bit's http output, by the rules in its source: a reply that does not fit its buffer is a failure
 * to retry, 200 to 205 is success, and a 4xx other than 408 and 429 drops the chunk.
 */
async function flush(lines: string[], { query = "", agent = "Fluent-Bit" } = {}) {
  const body = gzipSync(lines.map((log) => `${JSON.stringify({ date: 1780308000.5, log })}\n`).join(""));
  const { host, hostname, port } = new URL(logs.service.url);
  const headers = [
    `POST /v1/logs?${query} HTTP/1.1`,
    `Host: ${host}`,
    `Content-Length: ${body.length}`,
    "Content-Type: application/x-ndjson",
    "Content-Encoding: gzip",
    `User-Agent: ${agent}`,
    `Authorization: Bearer ${ADMIN_TOKEN}`,
  ];
  const socket = connect(Number(port), hostname);
  socket.write(Buffer.concat([Buffer.from(`${headers.join("\r\n")}\r\n\r\n`), body]));
  let received = Buffer.alloc(0);
  for await (const data of socket) {
    received = Buffer.concat([received, data]);
    if (received.length >= REPLY_BUFFER_BYTES) return { outcome: "retry" };
    const [head, text = ""] = received.toString().split("\r\n\r\n");
    if (Buffer.byteLength(text) !== Number(/content-length: (\d+)/i.exec(head)?.[1])) continue;
    expect(received.length).toBeLessThan(2 * KB);
    const status = Number(head.split(" ")[1]);
    const isFinal = status >= 400 && status < 500 && ![408, 429].includes(status);
    return { outcome: status <= 205 ? "done" : isFinal ? "dropped" : "retry", reply: JSON.parse(text) };
  }
}

const good = (host: string) => JSON.stringify({ host, status: 200 });
const bad = Array.from({ length: 200 }, (_, index) => `not a request ${index}`);

test("a batch with many bad lines is done, and its reply keeps the counts and the first errors", async () => {
  const { outcome, reply } = await flush([good("a.example"), ...bad]);
  expect([outcome, reply.errors[0].line]).toEqual(["done", 2]);
  expect(reply).toMatchObject({ accepted: 1, rejected: 200, domains: ["a.example"], truncated: true });
  // Other senders get the whole list, which this one could not have read.
  expect((await flush([good("a.example"), ...bad], { agent: "curl/8" })).outcome).toBe("retry");
});

test("a batch for 150 domains is done", async () => {
  const lines = Array.from({ length: 150 }, (_, index) => good(`www.customer-number-${index}.example.com`));
  expect(await flush(lines, { query: "dryRun=true" })).toMatchObject({ outcome: "done", reply: { accepted: 150 } });
  expect(await flush(lines)).toMatchObject({ outcome: "done", reply: { accepted: 150, truncated: true } });
});

test.each([
  ["no readable line", bad, "", "No line could be taken"],
  ["long bad values", Array(50).fill(JSON.stringify({ status: "\u0001é".repeat(3000) })), "", "status"],
  ["a long wrong query", [good("a.example")], `${"%01".repeat(900)}=1`, "Invalid query"],
])("a batch with %s is dropped, with the cause", async (_, lines, query, cause) => {
  expect(await flush(lines, { query })).toMatchObject({
    outcome: "dropped",
    reply: { detail: expect.stringContaining(cause) },
  });
});

test("a reply that fits is whole", async () => {
  expect((await flush([good("a.example"), "oops"])).reply).not.toHaveProperty("truncated");
});
