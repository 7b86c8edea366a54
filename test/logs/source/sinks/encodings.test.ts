import fc from "fast-check";
import { expect, test } from "vitest";
import { cutAtLines } from "../../../../src/logs/source/forwarding/lines.ts";
import { backoffMs } from "../../../../src/logs/source/forwarding/sink-store.ts";
import {
  findLeaders,
  produce,
  saslAuthenticate,
  saslHandshake,
} from "../../../../src/logs/source/sinks/kafka/messages.ts";
import { logIn } from "../../../../src/logs/source/sinks/kafka/sasl.ts";
import { ReplyReader } from "../../../../src/logs/source/sinks/kafka/wire.ts";
import { framedMessages } from "../../../../src/logs/source/sinks/syslog-message.ts";
import { inPieces } from "../../pieces.ts";

test("backoff doubles up to a minute, and never ends", () => {
  expect([1, 2, 3, 7, 1e6].map((failures) => backoffMs(failures, 0))).toEqual([1000, 2000, 4000, 60_000, 60_000]);
});

test("parts are the same greedy runs of lines however the bytes come in", async () => {
  const lines = fc.array(fc.string({ maxLength: 30 }).map((line) => `${line}\n`));
  const sizes = fc.integer({ min: 1, max: 60 });
  await fc.assert(
    fc.asyncProperty(lines, sizes, sizes, async (all, pieceBytes, maxBytes) => {
      const expected: string[] = [];
      for (const line of all) {
        expected.push(expected.at(-1)?.length + line.length <= maxBytes ? expected.pop() + line : line);
      }
      const parts: string[] = [];
      for await (const part of cutAtLines(inPieces(all.join(""), pieceBytes), maxBytes)) parts.push(String(part));
      expect(parts).toEqual(expected);
    }),
    { seed: 1 },
  );
});

test("any text stays inside one syslog message of printable ASCII", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (text) => {
      const record = { time: "2027-01-02T10:00:00.000Z", status: 404, host: text, path: `\n${text}\x7f` };
      const ndjson = Buffer.from(`${JSON.stringify(record)}\n`);
      const framed = Buffer.from(framedMessages({}, { source: "web", batchId: "1-a" }, ndjson)).toString("latin1");
      const [, length, message, json] =
        /^(\d+) (<132>1 2027-01-02T10:00:00.000Z web edgetally 1-a access - ([ -~]+))$/.exec(framed);
      expect([message.length, JSON.parse(json)]).toEqual([Number(length), record]);
    }),
    { seed: 1 },
  );
});

test("a damaged Kafka reply gives an error in words", () => {
  const calls = [findLeaders("t"), produce("t", []), saslHandshake("plain"), saslAuthenticate("")];
  const bytes = fc.array(fc.constantFrom(0, 0, 0, 0, 0, 1, 2, 127, 255), { maxLength: 80, size: "max" });
  let errors = 0;
  fc.assert(
    fc.property(fc.constantFrom(...calls), bytes, (call, reply) => {
      try {
        call.read(new ReplyReader(Buffer.from(reply)));
      } catch (error) {
        errors++;
        expect(error.message).toMatch(/^(Kafka|The broker|The topic)/);
      }
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(errors).toBeGreaterThan(500);
});

test.each([
  [["r=another,s=c2FsdA==,i=4096"], /not valid/],
  [["r=nonce1,s=c2FsdA==,i=1"], /not valid/],
  [["r=nonce1,s=c2FsdA==,i=999999999"], /not valid/],
  [["r=nonce1,s=c2FsdA==,i=4096", "v=AAAA"], /did not prove/],
])("SCRAM refuses a broker that says %j", async (replies, cause) => {
  const sasl = { mechanism: "scram-sha-256", username: "me", password: "secret" };
  await expect(logIn(sasl, async () => replies.shift(), "nonce")).rejects.toThrow(cause);
});
