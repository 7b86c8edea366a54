// No test can fill 8 GB, so the harness makes an object report that size for its database.
import { expect, test } from "vitest";
import { MAX_RANGE_BYTES } from "../../../src/platform/limits/audiences.ts";
import { MAX_SHARD_BYTES } from "../../../src/platform/limits/devices.ts";
import { useService } from "../campaigns/fixture.ts";

const world = useService();

async function spaceWithSize(binding: string, bytes: number) {
  const space = await world.space(["ann", "bob", "cy"], { capacity: 1000 });
  await space.reserve("before", { limit: 1, restSeconds: 1 });
  const object = `${await space.key()}/0`;
  await world.service.resetObject(binding, object);
  const resize = (size: number) => world.service.callObject(binding, object, "testDatabaseBytes", size);
  await resize(bytes);
  return { ...space, resize, count: async (audience) => (await space.ok("POST", "/count", { audience })).count };
}

function expectRefusal({ status, body }, cause: RegExp) {
  expect([status, body.detail]).toEqual([507, expect.stringMatching(cause)]);
}

test("a full shard refuses new IDs, serves those that it has, and wastes no offsets", async () => {
  const space = await spaceWithSize("SHARD", MAX_SHARD_BYTES);
  for (const [method, path, body] of [
    ["POST", "/ids/resolve", { ids: ["ann", "dee"] }],
    ["PUT", "/ids/dee"],
    ["POST", "/activity", { ids: ["dee"] }],
    ["POST", "/ids/import", "id\ndee"],
  ]) {
    expectRefusal(await space.request(method, path, body), /Shard 0 holds 8 GB.*larger capacity/);
  }
  expect((await space.ok("POST", "/ids/resolve", { ids: ["bob", "ann"] })).offsets).toEqual([1, 0]);
  await space.ok("DELETE", "/ids/cy");
  expect(await space.count({ all: true })).toBe(2);
  expect(await world.service.ok("GET", "/metrics")).toContain(`ratio{space="${space.name}",object="shard"} 1\n`);
  await space.resize(MAX_SHARD_BYTES - 1);
  expect((await space.ok("PUT", "/ids/dee")).offset).toBe(3);
});

test("a full shard refuses imported offsets, and still opts out the devices that it has", async () => {
  const space = await spaceWithSize("SHARD", MAX_SHARD_BYTES);
  expectRefusal(await space.request("POST", "/ids/import", "id,offset\ndee,500"), /Shard 0 holds 8 GB/);
  await space.ok("POST", "/opt-outs/add", { ids: ["ann"] });
  expectRefusal(await space.request("POST", "/opt-outs/add", { ids: ["dee", "bob"] }), /Shard 0 holds 8 GB/);
  expect((await space.dryRun()).skipped.optedOut).toBe(2);
});

test("a full Range refuses activity, sets and picks, but takes new IDs, opt-outs, removals and erasures", async () => {
  const space = await spaceWithSize("RANGE", MAX_RANGE_BYTES);
  const bitmap = await world.service.fetch("GET", `/v1/spaces/${space.name}/sets/everyone?format=roaring32`);
  for (const [method, path, body] of [
    ["POST", "/activity", { ids: ["ann"] }],
    ["POST", "/sets/everyone/add", { ids: ["ann"] }],
    ["PUT", "/sets/everyone", "ann"],
    ["PUT", "/sets/everyone?format=roaring32", new Uint8Array(await bitmap.arrayBuffer())],
    ["PUT", "/reservations/after", { audience: { all: true }, limit: 1 }],
  ]) {
    expectRefusal(await space.request(method, path, body), /Range 0 .* 8 GB.*Delete sets, events or properties/);
  }
  expect(await space.count({ set: "everyone" })).toBe(3);
  await space.ok("PUT", "/ids/dee");
  await space.ok("POST", "/opt-outs/add", { ids: ["ann"] });
  await space.ok("POST", "/sets/everyone/remove", { ids: ["bob"] });
  await space.ok("DELETE", "/ids/cy");
  expect(await space.dryRun()).toMatchObject({ eligible: 0, skipped: { optedOut: 1 } });
  expect(await space.count({ all: true })).toBe(3);
  await space.resize(MAX_RANGE_BYTES - 1);
  expect((await space.ok("POST", "/activity", { ids: ["dee"] })).accepted).toBe(1);
});
