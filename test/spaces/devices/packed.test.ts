import { expect, test } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { MAX_BATCH_IDS } from "../../../src/platform/limits/devices.ts";
import { packDeviceIds, unpackReply } from "../../../src/spaces/tables/device-ids.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { ADMIN_TOKEN } from "../../harness/service.ts";
import { deviceIds } from "../../models/ids/stream.ts";

const service = serviceForFile();
const UUID = "3F2504E0-4F89-11D3-9A0C-0305E82C3301";
const PLACEHOLDERS = ["0".repeat(32), "hd41d8cd98f00b204e9800998ecf8427e"];

async function packed(path: string, body: Uint8Array, count: number) {
  const response = await service.fetch("POST", `${path}/packed`, body);
  expect(response.status).toBe(200);
  return unpackReply(await response.arrayBuffer(), count);
}

test("packed and JSON requests get the same replies, through refusals, a pause and offsets past 2^32", async () => {
  const space = "/v1/spaces/agree";
  await service.ok("PUT", space, { capacity: 4_400_000_000 });
  await service.ok("PATCH", space, { offsetFloor: 2 ** 32 });
  const fresh = deviceIds(0, 300);
  const ids = [UUID, PLACEHOLDERS[0], ...fresh, `X${UUID}`, PLACEHOLDERS[1], fresh[7].toUpperCase(), fresh[7].slice(1)];
  const both = async (route: string, list: string[]) => [
    await packed(`${space}/ids/${route}`, packDeviceIds(list), list.length),
    await service.ok("POST", `${space}/ids/${route}`, { ids: list }),
  ];
  const [first, again] = await both("resolve", ids);
  expect(first).toEqual({ ...again, created: 303 });
  expect([again.created, again.rejected, again.offsets[0] >= 2 ** 32]).toEqual([0, 2, true]);

  await service.ok("PATCH", space, { assign: false });
  for (const route of ["lookup", "resolve"]) {
    for (const list of [[...deviceIds(200, 250), ...ids], []]) {
      const [asBytes, asJson] = await both(route, list);
      expect(asBytes).toEqual(asJson);
    }
  }
});

test("a leading character is read as in JSON, and a body that cannot be read is refused whole", async () => {
  const path = "/v1/spaces/refusals/ids/resolve";
  await service.ok("PUT", "/v1/spaces/refusals", { capacity: 1000 });
  const [id, unsent] = deviceIds(0, 2);
  const leading = (characters: string) =>
    Buffer.concat([...characters].map((character) => packDeviceIds([id]).with(17, character.charCodeAt(0))));
  const reply = await packed(path, leading("-H\0éh"), 5);
  expect(reply.offsets).toEqual([null, 0, null, null, 0]);
  const json = await service.ok("POST", path, { ids: [..."-H\0éh"].map((character) => character + id.slice(1)) });
  expect(reply).toEqual({ ...json, created: 1 });

  const good = packDeviceIds([unsent]);
  for (const [body, detail] of [
    [Buffer.concat([good, good.subarray(0, 17)]), "index 1"],
    [JSON.stringify({ ids: [unsent] }), "index 0"],
    [Buffer.concat(Array(MAX_BATCH_IDS + 1).fill(good)), "at most"],
  ]) {
    const refused = await service.request("POST", `${path}/packed`, body);
    expect([refused.status, refused.body.detail]).toEqual([400, expect.stringContaining(detail)]);
  }
  expect((await packed(path.replace("resolve", "lookup"), good, 1)).offsets).toEqual([null]);
});

test("the client packs device IDs, and sends JSON for a malformed ID or a text space", async () => {
  const paths: string[] = [];
  const client = new Client({
    url: service.url,
    token: ADMIN_TOKEN,
    fetch: (url, init) => {
      paths.push(url.split("/ids/")[1]);
      return fetch(url, init);
    },
  });
  await service.ok("PUT", "/v1/spaces/phones", {});
  await service.ok("PUT", "/v1/spaces/people", { idFormat: "text" });
  const ids = [UUID, ...deviceIds(0, 1000)];
  const [phones, people] = [client.space("phones"), client.space("people")];

  const resolved = await phones.resolve(ids);
  expect(resolved).toEqual({ offsets: expect.any(Array), created: ids.length, rejected: 0, errors: [] });
  expect((await phones.lookup(ids)).offsets).toEqual(resolved.offsets);
  expect((await phones.lookup([...ids, "oops"])).offsets).toEqual([...resolved.offsets, null]);
  expect(paths.splice(0)).toEqual(["resolve/packed", "lookup/packed", "lookup"]);

  const { offsets } = await people.resolve(ids);
  await people.lookup(ids);
  expect(paths).toEqual(["resolve/packed", "resolve", "lookup"]);
  expect((await people.reverse(offsets)).ids).toEqual(ids);
});
