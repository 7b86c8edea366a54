import { z } from "@hono/zod-openapi";
import type { Access } from "../../platform/auth/access.ts";
import { fanOut } from "../../platform/objects/call.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";
import { visibleDomains } from "./admission.ts";
import { staleSummary } from "./backup.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { askEach, DOMAINS_AT_ONCE } from "./reach.ts";
import { type Summary, staleness, summarySchema } from "./replies.ts";
import type { Span } from "./rings.ts";

export const listedSchema = z.object({
  name: z.string(),
  ...summarySchema.pick({ requests: true, bytes: true, errors: true, from: true, to: true }).partial().shape,
  ...staleness,
  up: z
    .boolean()
    .optional()
    .describe("Whether the domain answered, if it was asked. If not, its figures are stale or missing"),
});

type Listed = z.output<typeof listedSchema>;
type Ranking = [domain: string, requests: number][];

/** Each domain's requests as the cron trigger last saw them. */
const rankings = new RegistrySection<Ranking>("rankings");
const ENTRY = "domains";

export async function saveRanking(env: Env, ranking: Ranking): Promise<void> {
  await rankings.put(env, ENTRY, ranking, 1);
}

function listed(name: string, up: boolean, summary: Partial<Summary> = {}): Listed {
  const { requests, bytes, errors, from, to, stale, snapshotTime } = summary;
  return { name, requests, bytes, errors, from, to, stale, snapshotTime, up };
}

/** Busiest first. Waking a thousand domains takes seconds, so `askAtMost` may leave the quieter ones asleep. */
export async function listDomains(
  env: Env,
  access: Access,
  span: Span | undefined,
  askAtMost?: number,
): Promise<Listed[]> {
  const ranked = new Map((await rankings.all(env)).get(ENTRY));
  const names = (await visibleDomains(env, access)).sort((a, b) => (ranked.get(b) ?? 0) - (ranked.get(a) ?? 0));
  // `_other` is listed only if it has requests, which it alone knows.
  const asked = new Set([...names.slice(0, askAtMost), ...names.filter((name) => name === OTHER_DOMAIN)]);
  const domains: Listed[] = [];
  const down: string[] = [];
  await askEach(
    env,
    { domains: [...asked], areAll: access.seesEveryDomain && asked.size === names.length },
    (stub) => stub.summary(span),
    (name, summary, isBehind) => {
      if (!summary || isBehind) down.push(name);
      else if (name !== OTHER_DOMAIN || summary.requests > 0) domains.push(listed(name, true, summary));
    },
  );
  await fanOut(down, DOMAINS_AT_ONCE, async (name) => {
    domains.push(listed(name, false, span ? undefined : await staleSummary(env, name).catch(() => undefined)));
  });
  for (const name of names)
    if (!asked.has(name)) domains.push({ name, requests: span ? undefined : ranked.get(name), stale: true });
  return domains.sort((a, b) => (b.requests ?? 0) - (a.requests ?? 0) || (a.name < b.name ? -1 : 1));
}
