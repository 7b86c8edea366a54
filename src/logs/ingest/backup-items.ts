// A source in a backup file is its settings, secrets included, and its idempotency records. Without those, a batch that the
// restored domains have counted would count again if it were sent again. Batches, unread lines and figures are left out.
import { z } from "@hono/zod-openapi";
import type { ItemKind } from "../../platform/backup-file/items.ts";
import type { Part } from "../../platform/backup-file/page.ts";
import { notFound } from "../../platform/http/route.ts";
import { callObject } from "../../platform/objects/call.ts";
import { checkSinks, type ForwardingSettings } from "../source/forwarding/settings.ts";
import { DEFAULT_SOURCE, type SourceSettings, savedSources } from "../source/settings.ts";
import { saveSource } from "./source-routes.ts";

/** This is stored in backup files. It is null on a source's later pages, and for a `default` that was never saved. */
type About = { settings: SourceSettings; forwarding: ForwardingSettings; lastBatch: number } | null;

const readSource = (env: Env, name: string, after = "") =>
  callObject(env.SOURCE, name, async (stub) => await stub.backupPage(after));

export const sourceItems: ItemKind<string, About, null> = {
  kind: "sources",
  cursor: z.string(),

  async list(env) {
    const names = new Set((await savedSources.all(env, 0)).keys());
    if ((await readSource(env, DEFAULT_SOURCE)).parts.length > 0) names.add(DEFAULT_SOURCE);
    return [...names].sort().map((name) => ({ name }));
  },

  async read(env, { name }, after) {
    const settings = (await savedSources.all(env, 0)).get(name);
    if (!settings && name !== DEFAULT_SOURCE) throw notFound("source", name);
    const { forwarding, lastBatch, parts, next } = await readSource(env, name, after);
    const about = settings && after === undefined ? { settings, forwarding, lastBatch } : null;
    return { about, parts: parts as Part[], next };
  },

  findConflict: async (env, name) =>
    (await savedSources.all(env, 0)).has(name) ? `The source ${name} exists.` : undefined,

  async write(env, { name }, { about }, parts) {
    if (about) checkSinks(env, about.forwarding.sinks);
    await callObject(env.SOURCE, name, (stub) => stub.restore(parts, about?.lastBatch ?? 0));
    if (about) await saveSource(env, name, about.settings, about.forwarding);
    return null;
  },

  finish: async () => ({ outcome: {} }),
};
