// A shipper such as syslog-ng sends a failed batch again with the lines that have come since.

import { expect, test } from "vitest";
import { CHUNK_LINES } from "../../../src/platform/limits/logs.ts";
import { ndjson, useLogService } from "../../harness/log-service.ts";
import { setApart } from "../../harness/partitions.ts";
import { seededRandom } from "../../harness/random.ts";

const logs = useLogService();
const time = "2026-06-01T10:00:00Z";

/** A source with a batch log. Its lines go to four hosts in turn. */
async function openSource(name: string) {
  const { service } = logs;
  await service.ok("PUT", `/v1/sources/${name}`, { retentionSeconds: 3600 });
  const hosts = [0, 1, 2, 3].map((index) => `${name}${index}.example`);
  const record = (line: number) => ({ time, host: hosts[line % hosts.length], path: `/${line}` });
  // syslog-ng ends a batch without a newline.
  const post = (records: object[], options = {}) =>
    service.request("POST", `/v1/logs?source=${name}`, ndjson(records).trimEnd(), options);
  return {
    lines: (from: number, to: number) => Array.from({ length: to - from }, (_, index) => record(from + index)),
    post,
    /** Checks the metrics, the batch log and the source's figures. */
    async expectStored(records: { host: string; path: string }[]) {
      for (const host of new Set(records.map(({ host }) => host))) {
        expect((await logs.get(host)).requests, host).toBe(records.filter((each) => each.host === host).length);
      }
      const { batches } = await service.ok("GET", `/v1/sources/${name}/batches?limit=1000`);
      const texts = await Promise.all(batches.map(({ url }) => service.ok("GET", url)));
      const logged = texts.join("").trimEnd().split("\n");
      expect(logged.map((line) => JSON.parse(line).path).join()).toBe(records.map(({ path }) => path).join());
      expect((await service.ok("GET", `/v1/sources/${name}/intake`)).accepted).toBe(records.length);
    },
  };
}

test("a batch that begins with a recent one counts only its new lines, again and again, across a restart", async () => {
  const { lines, post, expectStored } = await openSource("grown");
  await post(lines(0, 10));
  await logs.service.restart();
  expect((await post(lines(0, 15))).body).toMatchObject({ accepted: 15, duplicates: 10 });
  expect((await post(lines(0, 16))).body).toMatchObject({ accepted: 16, duplicates: 15 });
  expect((await post(lines(0, 16))).body).toMatchObject({ accepted: 16, duplicates: 16 });
  await expectStored(lines(0, 16));
  expect((await logs.service.ok("GET", "/v1/sources/grown/intake")).duplicates).toBe(10 + 15 + 16);
});

test("a first try that was stored for only some domains is completed", async () => {
  const { lines, post, expectStored } = await openSource("partly");
  const partition = await setApart(logs.service, "partly2", ["partly0", "partly1", "partly3"]);
  await logs.service.setFaults([{ call: `PARTITION.append ${partition}$`, when: "before" }]);
  expect((await post(lines(0, 8))).status).toBe(503);
  await logs.service.setFaults([]);
  expect((await post(lines(0, 20))).body).toMatchObject({ accepted: 20, duplicates: 6 });
  await expectStored(lines(0, 20));
});

test("a batch of several chunks counts only its new lines, and errors keep their line numbers", async () => {
  const { lines, post, expectStored } = await openSource("long");
  await post(lines(0, CHUNK_LINES + 10));
  const { body } = await post([...lines(0, CHUNK_LINES + 30), { status: "none" }]);
  expect(body).toMatchObject({ duplicates: CHUNK_LINES + 10, errors: [{ line: CHUNK_LINES + 31 }] });
  await expectStored(lines(0, CHUNK_LINES + 30));
});

test.each([1, 2])("a lone line that failed counts once when it comes again in a batch of %i", async (count) => {
  const { lines, post, expectStored } = await openSource(`lone${count}-`);
  await logs.service.setFaults([{ call: "PARTITION.append", when: "after" }]);
  for (let tries = 0; tries < 2; tries++) expect((await post(lines(0, 1))).status).toBe(503);
  await logs.service.setFaults([]);
  expect((await post(lines(0, count))).body).toMatchObject({ accepted: count, duplicates: 1 });
  await expectStored(lines(0, count));
});

test("lines that only look alike all count", async () => {
  const { lines, post, expectStored } = await openSource("alike");
  const [a, b, c, d, e, f] = lines(0, 6);
  const untimed = (records) => records.map((record) => ({ ...record, time: undefined }));
  const batches = [
    // One client asks for the same page twice in a second.
    [a],
    [a, a],
    [a, a, b],
    // The same first line and the same length as an earlier batch, but other lines.
    [c, d],
    [c, e, f],
    // An earlier batch that is not at the start.
    [f, c, d],
    untimed([a, b]),
    untimed([a, b, c]),
  ];
  for (const batch of batches) expect((await post(batch)).body.duplicates).toBe(0);
  const keyed = [c, d, e];
  expect((await post(keyed, { headers: { "idempotency-key": "other" } })).body.duplicates).toBe(0);
  await expectStored([...batches.flat(), ...keyed]);
});

test.each([1, 2])("a shipper whose queue grows while calls fail has each line stored once (seed %i)", async (seed) => {
  const { lines, post, expectStored } = await openSource(`seed${seed}-`);
  const random = seededRandom(seed);
  const call = "SOURCE.(beginAttempt|openBatch|commitBatch|finishRetry|abandon)|PARTITION.append|BUCKET.put";
  const faults = ["before", "after"].flatMap((when) =>
    [true, false].map((retryable) => ({ call, when, chance: 0.025, retryable })),
  );
  await logs.service.setFaults(faults, seed);
  let [acknowledged, queued, failures] = [0, 0, 0];
  for (let tries = 0; tries < 25; tries++) {
    queued += (acknowledged === queued ? 2 : 0) + Math.floor(random() * 6);
    const isReplyLost = random() < 0.2;
    if ((await post(lines(acknowledged, queued))).status === 200 && !isReplyLost) acknowledged = queued;
    else failures++;
  }
  await logs.service.setFaults([]);
  await post(lines(acknowledged, queued));
  expect(failures).toBeGreaterThan(5);
  await expectStored(lines(0, queued));
});

test("a new batch costs its source one call and two rows", async () => {
  const batch = (path: string) => [0, 1].map((bytes) => ({ time, path, bytes }));
  await logs.send(batch("/first"));
  const before = await logs.service.counts();
  await logs.send(batch("/second"));
  const after = await logs.service.counts();
  const sourceCalls = ({ calls }) =>
    Object.keys(calls).reduce((sum, call) => sum + (call.startsWith("SOURCE") ? calls[call] : 0), 0);
  expect([sourceCalls(after) - sourceCalls(before), after.rowsWritten.SOURCE - before.rowsWritten.SOURCE]).toEqual([
    1, 2,
  ]);
});
