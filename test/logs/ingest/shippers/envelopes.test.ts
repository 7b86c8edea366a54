import fc from "fast-check";
import { PbfWriter } from "pbf";
import { expect, test } from "vitest";
import { firehose } from "../../../../src/logs/ingest/shippers/firehose.ts";
import { jsonObjects } from "../../../../src/logs/ingest/shippers/json-objects.ts";
import { otlpJson, otlpProtobuf } from "../../../../src/logs/ingest/shippers/otlp.ts";
import { Rejections } from "../../../../src/logs/parse/parsed-chunk.ts";
import { MAX_ENVELOPED_RECORD_BYTES } from "../../../../src/platform/limits/shippers.ts";
import { inPieces } from "../../pieces.ts";

async function open(protocol, body: string | Uint8Array, size = 1 << 18) {
  const rejections = new Rejections();
  const pieces = [];
  for await (const piece of protocol.lines(inPieces(body, size), rejections)) pieces.push(piece);
  const lines = Buffer.concat(pieces).toString().split("\n").slice(0, -1);
  return { lines: lines.map((line) => line && JSON.parse(line)), errors: rejections.listed };
}

/** One protobuf field. A number is written as a varint. */
function field(number: number, value: number | string | Uint8Array): Uint8Array {
  const pbf = new PbfWriter();
  if (typeof value === "number") pbf.writeVarintField(number, value);
  else pbf.writeBytesField(number, Buffer.from(value));
  return pbf.finish();
}

/** A field that holds other fields. */
const nested = (number: number, ...fields: Uint8Array[]) => field(number, Buffer.concat(fields));

/** Both encodings of groups of string bodies, each under a resource with this name or under none. */
function encode(groups: { name?: string; bodies: string[] }[]) {
  const resourceLogs = groups.map(({ name, bodies }) => ({
    resource: name && { attributes: [{ key: "name", value: { stringValue: name } }] },
    scopeLogs: [{ scope: { name: "resource" }, logRecords: bodies.map((stringValue) => ({ body: { stringValue } })) }],
  }));
  const protobuf = groups.map(({ name, bodies }) => {
    const resource = name ? [nested(1, nested(1, field(1, "name"), nested(2, field(1, name))))] : [];
    const logRecords = bodies.map((body) => nested(2, field(2, 9), nested(5, field(1, body))));
    const scopeLogs = nested(2, nested(1, field(1, "scope")), ...logRecords, field(3, "schema"));
    // A reader must skip a field that it does not know, such as 99.
    return nested(1, ...resource, scopeLogs, field(99, 7));
  });
  return [
    [otlpJson, Buffer.from(JSON.stringify({ resourceLogs }, null, 1))],
    [otlpProtobuf, Buffer.concat(protobuf)],
  ] as const;
}

const text = fc.string({ unit: fc.constantFrom(...'{}[]"\\:,\né😀a'), minLength: 1 });
const groups = fc.array(fc.record({ name: fc.option(text, { nil: undefined }), bodies: fc.array(text) }), {
  minLength: 1,
});
const pieceSize = fc.integer({ min: 1, max: 64 });

test("the streaming scanner finds what JSON.parse does, however the body is cut", async () => {
  const objects = fc.array(fc.dictionary(text, fc.jsonValue({ maxDepth: 3 })));
  await fc.assert(
    fc.asyncProperty(objects, text, pieceSize, async (records, other, size) => {
      const body = JSON.stringify({ other, tags: ["records", { other }], records, after: {} });
      const found = [];
      for await (const batch of jsonObjects(inPieces(body, size), ["records"]))
        for (const { text } of batch) found.push(JSON.parse(text));
      expect(found).toEqual(JSON.parse(body).records);
    }),
  );
});

test("both OTLP encodings give each record with its own resource, however the body is cut", async () => {
  await fc.assert(
    fc.asyncProperty(groups, pieceSize, async (given, size) => {
      const lines = given.flatMap(({ name, bodies }) =>
        bodies.map((message) => ({ message, resource: name && { name } })),
      );
      for (const [protocol, body] of encode(given))
        expect(await open(protocol, body, size)).toEqual({ lines, errors: [] });
    }),
  );
});

test("a body that is cut short is refused", async () => {
  for (const [protocol, body] of encode([{ name: "a", bodies: ["one", "two"] }])) {
    for (let length = 1; length < body.length; length++) {
      await expect(open(protocol, body.subarray(0, length))).rejects.toMatchObject({ status: 400 });
    }
  }
});

test("damage gives lines, rejected records or a 400, and nothing else", async () => {
  const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(groups, changes, pieceSize, async (given, changed, size) => {
      for (const [protocol, body] of encode(given)) {
        for (const [at, byte] of changed) body[at % body.length] = byte;
        const result = await open(protocol, body, size).catch((error) => error);
        if (result instanceof Error) expect(result).toMatchObject({ status: 400 });
        else expect(result.errors.length).toBe(result.lines.filter((line) => line === "").length);
      }
    }),
    { numRuns: 400 },
  );
});

test("a record that is too long is rejected alone, and a resource that is too long is left out", async () => {
  const long = "x".repeat(MAX_ENVELOPED_RECORD_BYTES);
  for (const [protocol, body] of encode([{ name: "y".repeat(5000), bodies: ["a", long, "b"] }])) {
    expect(await open(protocol, body)).toEqual({
      lines: [{ message: "a", resource: {} }, "", { message: "b", resource: {} }],
      errors: [{ line: 2, reason: "longer than 2 MB" }],
    });
  }
});

test("values nested without end are cut off", async () => {
  let value = field(1, "deep");
  for (let depth = 0; depth < 5000; depth++) value = nested(5, nested(1, value));
  const attribute = nested(6, field(1, "a"), nested(2, value));
  const body = nested(1, nested(2, nested(2, attribute)));
  expect(JSON.stringify((await open(otlpProtobuf, body)).lines)).toBe(`[{"a":${"[".repeat(9)}null${"]".repeat(9)}}]`);
});

test("an envelope is read no faster than its lines are taken", async () => {
  const text = "x".repeat(100_000);
  const [[, json], [, protobuf]] = encode([{ bodies: [text] }]);
  const delivery = Buffer.from(JSON.stringify({ records: [{ data: btoa(text) }] }));
  for (const [protocol, piece] of [
    [otlpJson, json],
    [otlpProtobuf, protobuf],
    [firehose(new Request("http://localhost"), ""), delivery],
  ] as const) {
    let pulled = 0;
    async function* endless() {
      for (; ; pulled++) yield piece;
    }
    let taken = 0;
    for await (const { length } of protocol.lines(endless(), new Rejections())) {
      taken += length / text.length;
      expect(pulled).toBeLessThan(taken + 5);
      if (taken > 30) break;
    }
    expect(taken).toBeGreaterThan(30);
  }
});
