import { expect, test } from "vitest";
import { serviceForFile } from "../../harness/hooks.ts";
import { deviceIds } from "../../models/ids/stream.ts";
import { A, B, C, makeSpace } from "../space-client.ts";

const service = serviceForFile();

const ONE_SHARD = { capacity: 1_000_000 };

test("a space's offsets start at 0, and an ID keeps its offset however it is spelt", async () => {
  const space = await makeSpace(service);
  const uuid = "3F2504E0-4F89-11D3-9A0C-0305E82C3301";
  const plain = "3f2504e04f8911d39a0c0305e82c3301";
  const { offsets, created } = await space.resolve([uuid, plain, `H${uuid}`, `h${plain}`, `i${plain}`]);
  expect([created, offsets[0], offsets[2]]).toEqual([3, offsets[1], offsets[3]]);
  expect([...new Set(offsets)].sort()).toEqual([0, 1, 2]);
  expect(await space.reverse([...offsets, 3])).toEqual([plain, plain, `h${plain}`, `h${plain}`, `i${plain}`, null]);
  expect(await space.ok("GET", `/ids/${uuid}`)).toEqual({ id: plain, offset: offsets[0] });
  expect((await space.request("GET", `/ids/${C}`)).status).toBe(404);
  expect(await space.lookup([C, plain])).toEqual([null, offsets[0]]);
});

test("placeholders and malformed IDs are refused, and the rest of the batch goes through", async () => {
  const space = await makeSpace(service);
  const hashes = [
    "9f89c84a559f573636a47ff8daed0d33",
    "cd9e459ea708a948d5c2f5a6ca8838cf",
    "d41d8cd98f00b204e9800998ecf8427e",
  ];
  const placeholders = ["0".repeat(32), ...hashes].map((digits) => `h${digits}`);
  const reply = await space.resolve([...placeholders, A, "nonsense", null]);
  expect(reply).toMatchObject({ offsets: [null, null, null, null, 0, null, null], created: 1, rejected: 6 });
  expect(reply.errors.slice(0, 4)).toEqual(
    placeholders.map((_, index) => ({ index, reason: expect.stringContaining("placeholder") })),
  );
  expect((await space.request("PUT", `/ids/${placeholders[0]}`)).status).toBe(400);
});

test("a text space takes any string as it is", async () => {
  const space = await makeSpace(service, { idFormat: "text" });
  const ids = ["user", "User", " user", "\ufeffuser", "a/b?c%2F", "\0", "名".repeat(42), "x".repeat(128)];
  const { offsets, created, rejected } = await space.resolve([...ids, "", "名".repeat(43), "\ud800"]);
  expect([created, rejected]).toEqual([ids.length, 3]);
  expect(await space.reverse(offsets.slice(0, ids.length))).toEqual(ids);
  const single = await space.ok("PUT", `/ids/${encodeURIComponent(ids[4])}`);
  expect(single).toEqual({ id: ids[4], offset: offsets[4] });
});

test("an offset space assigns an integer when first seen, and never again once it is erased", async () => {
  const space = await makeSpace(service, { idFormat: "offset", capacity: 9e9 });
  const reply = await space.resolve([8589934598, "6", 6, 9e9, -1, 1.5]);
  expect(reply).toMatchObject({ offsets: [8589934598, 6, 6, null, null, null], created: 2 });
  expect(await space.reverse([6, 7])).toEqual(["6", null]);
  await space.erase("6");
  expect(await space.lookup([6, 8589934598])).toEqual([null, 8589934598]);
  expect((await space.resolve([6])).errors[0].reason).toContain("erased");
  expect(await space.audit()).toMatchObject({ highWater: 8589934599, assigned: 1, erased: 1 });
});

test("with the lease delayed, 50 new IDs at once all wait; with the allocator down, known IDs still resolve", async () => {
  const space = await makeSpace(service, ONE_SHARD);
  const ids = deviceIds(0, 50);
  await service.setFaults([{ call: "SPACE.lease", when: "delay", delayMs: 200 }]);
  const offsets = await Promise.all(ids.map(async (id) => (await space.resolve([id])).offsets[0]));
  expect(new Set(offsets).size).toBe(50);
  await service.setFaults([{ call: "SPACE", when: "before" }]);
  expect((await space.resolve(ids)).offsets).toEqual(offsets);
  expect((await space.request("POST", "/ids/resolve", { ids: deviceIds(50, 99) })).status).toBe(503);
});

test.each([
  ["fails", "before", false],
  ["loses its reply", "after", false],
  ["loses its reply and is tried again", "after", true],
])("a lease that %s makes no duplicate and wastes no segment", async (_, when, retryable) => {
  const space = await makeSpace(service, ONE_SHARD);
  await service.setFaults([{ call: "SPACE.lease", when, retryable, times: 1 }]);
  const ids = deviceIds(0, 10);
  const { status } = await space.request("POST", "/ids/resolve", { ids: ids.slice(0, 4) });
  expect(status).toBe(retryable ? 200 : 503);
  await space.audit();
  await service.resetObject("SHARD", `${space.key}/0`);
  expect((await space.resolve(ids)).offsets).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
  expect(await space.audit()).toMatchObject({ highWater: 10, assigned: 10 });
});

test("a busy shard leases ahead in growing steps, and the offsets stay dense", async () => {
  const space = await makeSpace(service, ONE_SHARD);
  const leases = async () => (await service.counts()).calls["SPACE.lease"];
  for (let batch = 0; batch < 40; batch++) await space.resolve(deviceIds(batch * 500, 500));
  const before = await leases();
  for (let batch = 0; batch < 40; batch++) await space.resolve(deviceIds(20_000 + batch * 50, 50));
  expect((await leases()) - before).toBeLessThan(4);
  const { assigned, leased, gaps } = await space.audit();
  expect([assigned, gaps, leased > 0, leased < assigned / 8]).toEqual([22_000, 0, true, true]);

  await space.ok("PATCH", "", { offsetFloor: 500_000 });
  expect((await space.resolve(deviceIds(30_000, 1))).offsets).toEqual([500_000]);
  expect((await space.audit()).gaps).toBe(500_000 - assigned);
});

test("every acknowledged ID is a member, though the Range was down and the shard restarted", async () => {
  const space = await makeSpace(service);
  await service.setFaults([{ call: "RANGE", when: "before" }]);
  await space.resolve(deviceIds(0, 100));
  expect((await space.request("POST", "/count", { audience: { all: true } })).status).toBe(503);
  await service.restart();
  expect(await space.count()).toBe(100);
});

test("an opt-out holds for an ID not seen yet, outlives erasure, and reaches the Range before the offset is used", async () => {
  const space = await makeSpace(service);
  const optedOut = async (offset: number) =>
    (await service.callObject("RANGE", `${space.key}/0`, "areMarked", "optedOut", [offset]))[0];
  await space.ok("POST", "/opt-outs/add", { ids: [A, B] });
  expect((await space.audit()).highWater).toBe(0);
  await service.setFaults([{ call: "RANGE.change", when: "before", times: 1, retryable: false }]);
  expect((await space.request("PUT", `/ids/${A}`)).status).toBe(503);
  expect([await space.lookup([A]), await optedOut(0)]).toEqual([[0], 1]);
  await space.erase(A);
  expect([(await space.resolve([A])).offsets, await optedOut(1)]).toEqual([[1], 1]);
  await space.import(`${B},5\n${C},6`);
  await space.ok("POST", "/opt-outs/remove", { ids: [A] });
  expect([await optedOut(1), await optedOut(5), await optedOut(6)]).toEqual([0, 1, 0]);
});

test("concurrent single requests share calls", async () => {
  const space = await makeSpace(service, ONE_SHARD);
  const ids = deviceIds(0, 40).flatMap((id) => [id, id]);
  const put = () => Promise.all(ids.map((id) => space.ok("PUT", `/ids/${id}`)));
  const replies = await put();
  expect(await space.reverse(replies.map(({ offset }) => offset))).toEqual(ids);
  const before = (await service.counts()).calls["SHARD.resolve"];
  expect(await put()).toEqual(replies);
  expect((await service.counts()).calls["SHARD.resolve"] - before).toBeLessThan(ids.length);
});

test("offsets pass 2^32, and all lie above a floor once it is raised", async () => {
  const space = await makeSpace(service, { capacity: 4.4e9 });
  await space.ok("PATCH", "", { offsetFloor: 2 ** 32 - 2 });
  const ids = deviceIds(0, 5);
  const { offsets } = await space.resolve(ids);
  expect(offsets.toSorted()).toEqual([-2, -1, 0, 1, 2].map((step) => 2 ** 32 + step));
  await service.restart();
  expect([await space.lookup(ids), await space.reverse(offsets)]).toEqual([offsets, ids]);
});

test("a space that is paused or full refuses new IDs with the reason, and still knows the old", async () => {
  const space = await makeSpace(service, { capacity: 2 });
  await space.resolve([A]);
  await space.ok("PATCH", "", { assign: false });
  const paused = await space.resolve([B, A, B]);
  expect([paused.offsets, paused.errors.map(({ index }) => index)]).toEqual([
    [null, 0, null],
    [0, 2],
  ]);
  expect((await space.request("PUT", `/ids/${B}`)).body.detail).toContain("assign: true");
  await space.ok("PATCH", "", { assign: true });
  const full = await space.resolve([A, B, C]);
  expect(full).toMatchObject({ offsets: [0, 1, null], errors: [{ reason: expect.stringContaining("capacity") }] });
});
