import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_REQUEST_MEMORY_BYTES } from "../../platform/limits/platform.ts";
import { MB } from "../../platform/units.ts";
import { openSpace, readSpace, SPACE_READERS, spaceParams } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { propertiesSchema, propertyValues, setProperties } from "./properties.ts";
import { resolveSelection, selectionReply, selectionReplySchema, selectionSchema } from "./selection.ts";
import { receiptOf } from "./writes.ts";

/** A character is held in its string, in the JSON and in the body. */
const BYTES_PER_CHARACTER = 4;

const all = { path: "/v1/spaces/{space}/properties", params: spaceParams };

export const propertyRoutes = [
  defineRoute(
    {
      ...all,
      method: "post",
      summary: "Set properties of devices, without marking them active",
      access: ["devices"],
      listsIds: true,
      body: selectionSchema.safeExtend({ properties: propertiesSchema }),
      reply: selectionReplySchema,
    },
    async ({ env, request, params, body }) => {
      const space = await openSpace(env, params.space);
      const resolution = await resolveSelection(env, space, body);
      const receipt = receiptOf(request, resolution.offsets, JSON.stringify(body.properties));
      await setProperties(env, space, resolution.offsets, body.properties, { receipt });
      return selectionReply(resolution);
    },
  ),
  defineRoute(
    {
      ...all,
      method: "get",
      summary: "List the properties, each with the values that it has been given",
      access: SPACE_READERS,
      reply: z.object({ properties: z.array(z.object({ name: z.string(), values: z.array(z.string()) })) }),
    },
    async ({ env, memory, params }) => {
      const space = await readSpace(env, params.space);
      const properties = [];
      let bytes = 0;
      // All of them together may have millions of characters.
      for (const { name } of await callSpace(env, space, (stub) => stub.listCatalogue("property"))) {
        const values = await propertyValues(env, space, name);
        bytes += BYTES_PER_CHARACTER * values.reduce((sum, { length }) => sum + length, 0);
        if (bytes > MB) await memory.hold(bytes, MAX_REQUEST_MEMORY_BYTES);
        properties.push({ name, values: values.sort() });
      }
      return { properties };
    },
  ),
  defineRoute(
    {
      method: "delete",
      path: `${all.path}/{name}`,
      summary: "Forget a property and its values. Audiences that name it then fail",
      access: ["devices"],
      params: { ...spaceParams, name: nameSchema },
    },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      await callSpace(env, space, (stub) => stub.deleteFromCatalogue("property", params.name));
    },
  ),
];
