import { expect, test } from "vitest";
import { parseIds } from "../../../src/spaces/devices/id-format.ts";
import { batchOfClaims, batchOfIds } from "../../../src/spaces/shard/batch.ts";
import { Chaskey } from "../../../src/spaces/shard/chaskey.ts";

test("Chaskey-12 gives the published tag of the empty message", () => {
  const tag = new Uint32Array(4);
  new Chaskey(Buffer.from("00112233445566778899aabbccddeeff", "hex")).hash(new Uint8Array(), 0, 0, tag, 0);
  expect(Buffer.from(tag.buffer).toString("hex").slice(0, 16)).toBe("dd3e1849d6824555");
});

test("fingerprints and shards are a stored format, and never change", () => {
  const space = { secret: "000102030405060708090a0b0c0d0e0f", shards: 72 };
  const devices = parseIds({ idFormat: "device" }, ["1".repeat(32), `h${"1".repeat(32)}`]).packed;
  const batches = [batchOfIds(space, devices), batchOfClaims(space, [2 ** 33 + 7])];
  expect(
    batches.map(({ keys, shards }) => `${Buffer.from(keys.buffer).toString("hex")} ${shards}`),
  ).toMatchInlineSnapshot(`
    [
      "a13f41a771f6ca78c0659205000000003e09acbd7c6bc44860ceb01300000000 17,18",
      "38357761ee6f38784047057400000000 56",
    ]
  `);
});

test("every byte and the length of a message change its hash", () => {
  const chaskey = new Chaskey(new Uint8Array(16).fill(7));
  const hashes = new Set();
  let messages = 0;
  for (let length = 0; length <= 50; length++) {
    for (let one = -1; one < length; one++, messages++) {
      const hash = new Uint32Array(4);
      chaskey.hash(
        Uint8Array.from({ length }, (_, at) => +(at === one)),
        0,
        length,
        hash,
        0,
      );
      hashes.add(hash.join());
    }
  }
  expect(hashes.size).toBe(messages);
});
