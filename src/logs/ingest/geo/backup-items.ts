// Each geo file is an item of a backup file. A restore keeps its pages in R2 until all have come.
import { z } from "@hono/zod-openapi";
import type { ItemKind } from "../../../platform/backup-file/items.ts";
import { Problem } from "../../../platform/http/problem.ts";
import { notFound } from "../../../platform/http/route.ts";
import { MB } from "../../../platform/units.ts";
import type { GeoField } from "../../parse/rules/step.ts";
import { keyOf, type SavedGeoFile, savedGeoFiles, saveGeoFile } from "./files.ts";

const PAGE_BYTES = 4 * MB;

const cursorSchema = z.object({ offset: z.int().min(0), sha256: z.string() });

const pageKey = (folder: string, field: string, page: number) => `${folder}/geo/${field}/${page}`;

export const geoItems: ItemKind<z.output<typeof cursorSchema>, SavedGeoFile, { file: SavedGeoFile; pages: number }> = {
  kind: "geo",
  cursor: cursorSchema,
  list: async (env) => [...(await savedGeoFiles.all(env, 0)).keys()].sort().map((name) => ({ name })),

  async read(env, { name }, cursor) {
    const file = (await savedGeoFiles.all(env, 0)).get(name);
    if (!file) throw notFound("geo file for", name);
    const { offset, sha256 } = cursor ?? { offset: 0, sha256: file.sha256 };
    const length = Math.min(PAGE_BYTES, file.bytes - offset);
    const isThere = sha256 === file.sha256 && length > 0;
    const object = isThere && (await env.BUCKET.get(keyOf(name, file), { range: { offset, length } }));
    if (!object) throw new Problem(410, `The geo file for ${name} has been replaced, or the bucket has lost it.`);
    const next = offset + length < file.bytes ? { offset: offset + length, sha256 } : undefined;
    return { about: file, parts: [["", await object.bytes()]], next };
  },

  findConflict: async (env, name) =>
    (await savedGeoFiles.all(env, 0)).has(name) ? `This deployment has a geo file for ${name}.` : undefined,

  async write(env, { folder, name }, { page, about }, [[, bytes]]) {
    await env.BUCKET.put(pageKey(folder, name, page), bytes);
    return { file: about, pages: page + 1 };
  },

  async finish(env, { folder, name }, { file, pages }) {
    let page = 0;
    const pieces = new ReadableStream({
      async pull(controller) {
        if (page === pages) return controller.close();
        const object = (await env.BUCKET.get(pageKey(folder, name, page++))) as R2ObjectBody;
        controller.enqueue(await object.bytes());
      },
    });
    // R2 takes only a stream whose length is known.
    await saveGeoFile(env, name as GeoField, file, pieces.pipeThrough(new FixedLengthStream(file.bytes)));
    return { outcome: {} };
  },
};
