import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { z } from "@hono/zod-openapi";
import { streamBody } from "../../../platform/http/body.ts";
import { defineRoute, notFound } from "../../../platform/http/route.ts";
import { MAX_GEO_BYTES } from "../../../platform/limits/logs.ts";
import { GEO_FIELDS } from "../../parse/rules/step.ts";
import { deleteGeoFile, geoFileSchema, savedGeoFiles, saveGeoFile, tooLarge } from "./files.ts";
import { checkGeoFile, withoutTar } from "./mmdb.ts";

const ofField = { path: "/v1/geo/{field}", access: "admin", params: { field: z.enum(GEO_FIELDS) } } as const;

/** A compressed body does not say how long it is, and joining its pieces afterwards would hold it twice. */
async function readFile(request: Request): Promise<Buffer> {
  const room = Buffer.alloc(MAX_GEO_BYTES);
  let length = 0;
  for await (const piece of streamBody(request)) {
    if (length + piece.length > room.length) throw tooLarge();
    room.set(piece, length);
    length += piece.length;
  }
  return room.subarray(0, length);
}

export const geoRoutes = [
  defineRoute(
    {
      ...ofField,
      method: "put",
      summary: "Set the MMDB file that gives a country or a network operator to records that have none",
      description: "It applies to the logs that arrive from then on. If the file is refused, the old one stays.",
      upload: "An MMDB file: plain, compressed, or in a .tar.gz",
      reply: geoFileSchema,
    },
    async ({ env, request, memory, params: { field } }) => {
      await memory.hold(MAX_GEO_BYTES);
      const bytes = withoutTar(await readFile(request));
      const file = {
        ...checkGeoFile(bytes, field),
        uploaded: new Date().toISOString(),
        bytes: bytes.length,
        sha256: createHash("sha256").update(bytes).digest("hex"),
      };
      await saveGeoFile(env, field, file, bytes);
      return file;
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/geo",
      summary: "The geo files that are in use",
      access: "admin",
      reply: z.object({ country: geoFileSchema.nullable(), asn: geoFileSchema.nullable() }),
    },
    async ({ env }) => {
      const saved = await savedGeoFiles.all(env, 0);
      return { country: saved.get("country") ?? null, asn: saved.get("asn") ?? null };
    },
  ),
  defineRoute(
    { ...ofField, method: "get", summary: "The geo file that is in use for a field", reply: geoFileSchema },
    async ({ env, params: { field } }) => {
      const file = (await savedGeoFiles.all(env, 0)).get(field);
      if (!file) throw notFound("geo file for", field);
      return file;
    },
  ),
  defineRoute(
    { ...ofField, method: "delete", summary: "Delete a geo file. Records keep what it gave them" },
    ({ env, params: { field } }) => deleteGeoFile(env, field),
  ),
];
