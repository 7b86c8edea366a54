// What other requests do to a set or day while an upload is replacing it.
import { beforeEach, expect, test } from "vitest";
import { MAX_UPLOADS_AT_ONCE, UPLOAD_SILENCE_MS } from "../../../src/platform/limits/audiences.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { makeSpace, untilCalled } from "../space-client.ts";

const DAY = "2027-01-05";
const NOON_MS = Date.parse(`${DAY}T12:00:00Z`);
const SET = { set: "s" };

const service = serviceForFile();
let space: Awaited<ReturnType<typeof makeSpace>>;
beforeEach(async () => {
  await service.setClock(NOON_MS);
  space = await makeSpace(service, { idFormat: "text", capacity: 1e6 });
  await space.ok("PUT", "/sets/s", "old\ncy\n");
});

const change = (verb: string, ...ids: string[]) => space.ok("POST", `/sets/s/${verb}`, { ids });

/** An upload that has begun, and whose body is sent by hand. */
async function slowPut(path: string) {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const send = (text: string) => void writer.write(Buffer.from(text)).catch(() => {});
  send("\n");
  const { reply } = await untilCalled(service, "SPACE.stageGeneration", () =>
    service.request("PUT", space.base + path, readable).catch(() => ({ status: 0 })),
  );
  // The Space answers in order, so it has staged the upload by the end of this.
  await space.ok("GET", "/sets");
  return {
    send,
    async finish(text: string) {
      send(text);
      writer.close().catch(() => {});
      return (await reply).status;
    },
  };
}

/** What an upload leaves when its Worker dies. */
const deadUpload = () =>
  service.callObject("SPACE", space.key, "stageGeneration", crypto.randomUUID(), { kind: "set", name: "s" });

test("an add or a removal during an upload shows at once, and outlasts the upload", async () => {
  await space.ok("POST", "/ids/resolve", { ids: ["dee"] });
  const upload = await slowPut("/sets/s");
  await change("add", "ann", "eve");
  await change("remove", "cy", "dee", "eve");
  await change("add", "dee");
  expect(await space.members(SET)).toEqual(["ann", "dee", "old"]);
  expect(await upload.finish("bob\ncy\neve\n")).toBe(200);
  expect(await space.members(SET)).toEqual(["ann", "bob", "dee"]);
});

test("an add is kept though the call that began the upload is being retried", async () => {
  const call = "SPACE.stageGeneration";
  await service.setFaults([
    { call, when: "after", times: 1 },
    { call, when: "delay", delayMs: 300, times: 1 },
  ]);
  const upload = await slowPut("/sets/s");
  await change("add", "ann");
  expect(await upload.finish("bob\n")).toBe(200);
  expect(await space.members(SET)).toEqual(["ann", "bob"]);
});

test("an add during a set's first upload is kept, and an empty body is still refused", async () => {
  await space.ok("DELETE", "/sets/s");
  const [empty, full] = [await slowPut("/sets/s"), await slowPut("/sets/s")];
  await change("add", "ann");
  expect([await empty.finish(""), await full.finish("bob")]).toEqual([422, 200]);
  expect(await space.members(SET)).toEqual(["ann", "bob"]);
});

test("devices marked during an upload of their day, by route or by logs, are active and new on it", async () => {
  await service.ok("PUT", "/v1/sources/app", { space: space.name });
  await space.mark(["old"]);
  const upload = await slowPut(`/activity/${DAY}`);
  await space.mark(["ann"], DAY, "purchase");
  const line = JSON.stringify({ host: "app.example", status: 200, deviceId: "cy" });
  expect(await service.ok("POST", "/v1/logs?source=app", line)).toMatchObject({ accepted: 1 });
  expect(await upload.finish("bob")).toBe(200);
  const days = { from: DAY, to: DAY };
  for (const audience of [{ active: days }, { new: days }]) {
    expect(await space.members(audience)).toEqual(["ann", "bob", "cy"]);
  }
  expect(await space.members({ active: { ...days, event: "purchase" } })).toEqual(["ann"]);
});

test("a day stays short if a device was turned away during its upload, or by it", async () => {
  const isShort = async () => (await space.ok("GET", `/activity?from=${DAY}`)).points[0].short;
  await space.ok("PATCH", "", { assign: false });
  const upload = await slowPut(`/activity/${DAY}`);
  await space.mark(["new"]);
  expect([await upload.finish("cy"), await isShort()]).toEqual([200, true]);
  await space.ok("PUT", `/activity/${DAY}`, "cy");
  expect(await isShort()).toBeUndefined();
  await space.ok("PUT", `/activity/${DAY}?skipInvalid=true`, "cy\nnew");
  expect(await isShort()).toBe(true);
});

test.each([
  ["/sets/s/add", "/sets/s", SET, ["bob", "cy"]],
  ["/sets/s/remove", "/sets/s", SET, []],
  ["/activity", `/activity/${DAY}`, { active: { from: DAY, to: DAY } }, ["bob", "cy"]],
])(
  "%s is kept though an upload starts and ends while it is on its way to a Range",
  async (path, uploaded, audience, ids) => {
    await space.ok("POST", "/ids/resolve", { ids: ["bob"] });
    await space.count({ all: true });
    await service.setFaults([{ call: `RANGE.change ${space.key}`, when: "delay", delayMs: 500, times: 1 }]);
    const { reply } = await untilCalled(service, "RANGE.change", () => space.ok("POST", path, { ids: ["cy"] }));
    await space.ok("PUT", uploaded, ids.length > 0 ? "bob" : "cy");
    await reply;
    expect(await space.members(audience)).toEqual(ids);
  },
);

test("of two uploads the later wins whichever ends first, with what was added since it began", async () => {
  const [first, second, third] = [await slowPut("/sets/s"), await slowPut("/sets/s"), await slowPut("/sets/s")];
  await change("add", "ann");
  expect([await second.finish("two"), await first.finish("one")]).toEqual([200, 409]);
  expect(await space.members(SET)).toEqual(["ann", "two"]);
  expect(await third.finish("three")).toBe(200);
  expect(await space.members(SET)).toEqual(["ann", "three"]);
});

test("a set that is deleted during an upload stays deleted", async () => {
  const upload = await slowPut("/sets/s");
  await space.ok("DELETE", "/sets/s");
  expect([await upload.finish("bob"), await space.ok("GET", "/sets")]).toEqual([409, { sets: [] }]);
});

test("removing an unknown ID is refused for as long as an upload that may add it is running", async () => {
  const upload = await slowPut("/sets/s");
  await service.setClock(NOON_MS + 0.9 * UPLOAD_SILENCE_MS);
  await untilCalled(service, "SPACE.noteUploadRunning", async () => upload.send("\n".repeat(2 ** 21)));
  await service.setClock(NOON_MS + 1.5 * UPLOAD_SILENCE_MS);
  expect(await space.refusal("POST", "/sets/s/remove", { ids: ["new", "cy"] })).toMatch(/^409 .*not known yet/);
  expect(await space.members(SET)).toEqual(["cy", "old"]);
  expect(await upload.finish("new\nbob")).toBe(200);
  await change("remove", "new");
  expect(await space.members(SET)).toEqual(["bob"]);
});

test("removing an unknown ID succeeds once the upload has gone silent, and that upload is refused", async () => {
  const upload = await slowPut("/sets/s");
  await service.setClock(NOON_MS + 2 * UPLOAD_SILENCE_MS);
  await change("remove", "new", "cy");
  expect([await upload.finish("new"), await space.members(SET)]).toEqual([409, ["old"]]);
});

test("uploads that died block no write, are bounded, and are swept", async () => {
  for (let count = 0; count <= MAX_UPLOADS_AT_ONCE; count++) await deadUpload();
  expect((await service.callObject("SPACE", space.key, "openSet", "s", false)).uploads).toHaveLength(
    MAX_UPLOADS_AT_ONCE,
  );
  await change("add", "ann");
  await change("remove", "cy");
  expect(await space.members(SET)).toEqual(["ann", "old"]);
  await service.setClock(NOON_MS + 3 * 3600_000);
  await service.cron();
  const keys = (binding, name, like) => service.sql(binding, name, "SELECT key FROM blobs WHERE key LIKE ?", like);
  expect(await keys("RANGE", `${space.key}/0`, "%/set/%")).toHaveLength(1);
  expect(await keys("SPACE", space.key, "%/uploads/%")).toEqual([]);
  await deadUpload();
  expect((await space.ok("PUT", "/sets/s", "bob")).count).toBe(1);
});
