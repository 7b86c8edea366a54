import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { timeZoneSchema } from "../../platform/http/schemas.ts";
import {
  DEFAULT_SETTINGS,
  DEFAULT_SPACE,
  listSpaces,
  newSpace,
  openSpace,
  readSpace,
  registerSpace,
  SPACE_READERS,
  type SpaceInfo,
  type SpaceSettings,
  spaceParams,
  spaceSettings,
  UNUSED_DEFAULT,
  WEEKDAYS,
} from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { configureOffsets } from "./dictionary.ts";

const wantedSettings = z
  .strictObject({
    ...spaceSettings,
    timeZone: timeZoneSchema,
    weekStart: z
      .string()
      .toLowerCase()
      .pipe(spaceSettings.weekStart)
      .meta({ enum: [...WEEKDAYS] }),
  })
  .partial();
const listed = z.object({ name: z.string(), ...spaceSettings, shards: z.int() });
export const spaceSchema = listed
  .extend({
    key: z.string().describe("Starts the names of the space's objects and backups"),
    assign: z.boolean(),
    offsetFloor: z.int(),
  })
  .meta({ id: "Space" });

const space = { path: "/v1/spaces/{space}", params: spaceParams };

function summarize({ name, timeZone, weekStart, capacity, idFormat, shards }: SpaceInfo) {
  return { name, timeZone, weekStart, capacity, idFormat, shards };
}

export async function describeSpace(env: Env, info: SpaceInfo) {
  const { assign, offsetFloor } = await callSpace(env, info, (stub) => stub.offsetTotals());
  return { ...summarize(info), key: info.key, assign, offsetFloor };
}

export const spaceRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/spaces",
      summary: "List the spaces that the token may see",
      access: SPACE_READERS,
      reply: z.object({ spaces: z.array(listed) }),
    },
    async ({ env, access }) => {
      const all = await listSpaces(env, 0);
      if (!all.some(({ name }) => name === DEFAULT_SPACE)) all.unshift(UNUSED_DEFAULT);
      return { spaces: all.filter(({ name }) => access.seesSpace(name)).map(summarize) };
    },
  ),
  defineRoute(
    { ...space, method: "get", summary: "A space's settings", access: SPACE_READERS, reply: spaceSchema },
    async ({ env, params }) => describeSpace(env, await readSpace(env, params.space)),
  ),
  defineRoute(
    {
      ...space,
      method: "put",
      summary: "Make a space. Its settings are fixed from then on",
      access: ["devices"],
      body: wantedSettings,
      reply: spaceSchema,
    },
    async ({ env, params, body }) => {
      const info = await registerSpace(env, newSpace(params.space, { ...DEFAULT_SETTINGS, ...body }));
      const differing = (Object.keys(body) as (keyof SpaceSettings)[]).find((name) => body[name] !== info[name]);
      if (differing) {
        const detail = `The space ${info.name} exists with ${differing} ${info[differing]}, which is fixed.`;
        throw new Problem(409, `${detail} Use another name, or delete the space first.`);
      }
      return describeSpace(env, info);
    },
  ),
  defineRoute(
    {
      ...space,
      method: "patch",
      summary: "Stop or resume giving new offsets, or raise the floor that they start from",
      access: ["devices"],
      body: z.strictObject({ assign: z.boolean(), offsetFloor: z.int().min(0) }).partial(),
      reply: spaceSchema,
    },
    async ({ env, params, body }) => {
      const info = await openSpace(env, params.space);
      if (body.offsetFloor !== undefined && info.idFormat === "offset") {
        throw new Problem(400, "An offset space chooses no offsets, so it has no floor. Leave offsetFloor out.");
      }
      if ((body.offsetFloor ?? 0) >= info.capacity) {
        throw new Problem(400, `offsetFloor must be below the space's capacity of ${info.capacity}.`);
      }
      await configureOffsets(env, info, body);
      return describeSpace(env, info);
    },
  ),
];
