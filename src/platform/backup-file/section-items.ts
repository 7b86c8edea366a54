import { z } from "@hono/zod-openapi";
import { Problem } from "../http/problem.ts";
import type { RegistrySection } from "../registry/sections.ts";
import { MB } from "../units.ts";
import type { ItemKind } from "./items.ts";
import type { Part } from "./page.ts";

const PAGE_BYTES = MB;

/** Backs up a section of the Registry as one item, with a part of JSON for each entry. A restore removes no entry. */
export function sectionItems<Value>(
  kind: string,
  section: RegistrySection<Value>,
  cap: number,
): ItemKind<string, null, number> {
  const isEmpty = async (env: Env) => (await section.all(env, 0)).size === 0;
  return {
    kind,
    cursor: z.string(),
    list: async (env) => ((await isEmpty(env)) ? [] : [{ name: "" }]),

    async read(env, _, after = "") {
      const entries = await section.all(env, 0);
      const parts: Part[] = [];
      let bytes = 0;
      for (const name of [...entries.keys()].filter((each) => each > after).sort()) {
        if (bytes >= PAGE_BYTES) return { about: null, parts, next: parts[parts.length - 1][0] };
        const json = new TextEncoder().encode(JSON.stringify(entries.get(name)));
        parts.push([name, json]);
        bytes += json.length;
      }
      return { about: null, parts };
    },

    findConflict: async (env) => ((await isEmpty(env)) ? undefined : `This deployment has ${kind} of its own.`),

    async write(env, _target, _page, parts, count = 0) {
      const entries = parts.map(([name, json]): [string, Value] => [name, JSON.parse(new TextDecoder().decode(json))]);
      const stored = await section.putAll(env, entries, cap);
      if (entries.every(([name]) => stored.has(name))) return count + entries.length;
      throw new Problem(
        409,
        `With those of the backup file there would be more than ${cap} ${kind}. Delete some first.`,
      );
    },

    finish: async (_env, _target, count) => ({ outcome: { count } }),
  };
}
