import { z } from "@hono/zod-openapi";
import { Problem } from "../http/problem.ts";
import { notFound } from "../http/route.ts";
import { listAll } from "../storage/r2.ts";
import { MB } from "../units.ts";
import type { ItemKind } from "./items.ts";

const PAGE_BYTES = 4 * MB;

const cursorSchema = z.object({ offset: z.int().min(0), etag: z.string() });

/** It is a stored format. */
interface About {
  size: number;
  customMetadata: Record<string, string>;
}

/** Backs up each object in R2 under `{kind}/` as an item. A restore keeps its pages aside until all have come. */
export function bucketItems(kind: string): ItemKind<z.output<typeof cursorSchema>, About, About & { pages: number }> {
  const prefix = `${kind}/`;
  const pageKey = (folder: string, name: string, page: number) => `${folder}/${prefix}${name}/${page}`;
  return {
    kind,
    cursor: cursorSchema,
    list: async (env) => (await listAll(env.BUCKET, prefix)).map(({ key }) => ({ name: key.slice(prefix.length) })),

    async read(env, { name }, cursor) {
      const found = await env.BUCKET.head(prefix + name);
      if (!found) throw notFound("file", prefix + name);
      const { size, customMetadata = {} } = found;
      const { offset = 0, etag = found.etag } = cursor ?? {};
      const length = Math.min(PAGE_BYTES, size - offset);
      const range = length > 0 ? { offset, length } : undefined;
      const object = await env.BUCKET.get(prefix + name, { range, onlyIf: { etagMatches: etag } });
      if (!object || !("body" in object)) throw new Problem(410, `${prefix}${name} has been replaced.`);
      const next = offset + length < size ? { offset: offset + length, etag } : undefined;
      return { about: { size, customMetadata }, parts: [["", await object.bytes()]], next };
    },

    findConflict: async (env, name) =>
      (await env.BUCKET.head(prefix + name)) ? `The file ${prefix}${name} exists.` : undefined,

    async write(env, { folder, name }, { page, about }, [[, bytes]]) {
      await env.BUCKET.put(pageKey(folder, name, page), bytes);
      return { ...about, pages: page + 1 };
    },

    async finish(env, { folder, name }, { size, customMetadata, pages }) {
      let page = 0;
      const pieces = new ReadableStream({
        async pull(controller) {
          if (page === pages) return controller.close();
          const object = (await env.BUCKET.get(pageKey(folder, name, page++))) as R2ObjectBody;
          controller.enqueue(await object.bytes());
        },
      });
      // R2 takes only a stream whose length is known.
      await env.BUCKET.put(prefix + name, pieces.pipeThrough(new FixedLengthStream(size)), { customMetadata });
      return { outcome: {} };
    },
  };
}
