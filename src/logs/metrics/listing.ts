import { Buffer } from "node:buffer";
import { z } from "@hono/zod-openapi";
import { isProblem, Problem } from "../../platform/http/problem.ts";
import { DOMAIN_WAIT_MS } from "../../platform/limits/metrics.ts";
import { logFailure } from "../../platform/log.ts";
import { withTimeout } from "../../platform/objects/timeout.ts";
import type { Span } from "./buckets/rings.ts";
import { callPartition, eachPartition, isSplit } from "./partition/calls.ts";
import { type Listed, type ListPart, listPart, type Page, type Position, pageOf } from "./partition/listing.ts";
import { joinSpans } from "./questions/plans.ts";
import { coverageOf, staleness, summarySchema } from "./replies.ts";
import { Matcher, type Selection } from "./selection.ts";
import { lastKnownDomains } from "./snapshots.ts";

const listedSchema = z.object({
  name: z.string(),
  ...summarySchema.pick({ requests: true, bytes: true, errors: true, from: true, to: true }).partial().shape,
  ...staleness,
  up: z.boolean().optional().describe("Whether the domain answered. If not, its figures are stale or missing"),
});

export const listSchema = z.object({
  domains: z.array(listedSchema),
  total: z.int().describe("The domains on all pages"),
  requests: z.int().describe("Their requests"),
  cursor: z.string().nullable().describe("Gives the next page, if there is one"),
  incomplete: z
    .boolean()
    .optional()
    .describe("Set if a partition did not answer, so that its newest domains are missing"),
});

const cursorOf = ({ requests, name }: Position) => Buffer.from(`${requests} ${name}`).toString("base64url");

export function positionOf(cursor: string): Position {
  const [, requests, name] = /^(\d+) (.+)$/.exec(Buffer.from(cursor, "base64url").toString()) ?? [];
  if (!name) throw new Problem(400, "The cursor is not one that this route gave. Start again without it.");
  return { requests: Number(requests), name };
}

function joinParts(a: Listed, b: Listed): Listed {
  return {
    ...(b.isDown ? b : a),
    requests: a.requests + b.requests,
    bytes: a.bytes + b.bytes,
    errors: a.errors + b.errors,
    covered: joinSpans(a.covered, b.covered),
  };
}

/** Stale figures are of all time, so a list for a span leaves them out. */
function describe({ name, requests, bytes, errors, covered, isDown, snapshotTime }: Listed, span: Span | undefined) {
  if (isDown && (span || !snapshotTime)) return { name, up: false };
  const figures = { name, requests, bytes, errors, ...coverageOf(covered), up: !isDown };
  return isDown ? { ...figures, stale: true, snapshotTime } : figures;
}

/** Busiest first. A partition that does not answer is listed as its last snapshot had it. */
export async function listDomains(env: Env, selection: Selection, span: Span | undefined, page: Page) {
  const matcher = new Matcher(selection);
  // One more than the page tells whether another follows.
  const longer = { ...page, limit: page.limit + 1 };
  let incomplete: true | undefined;
  const parts = await eachPartition(env, matcher.slots, async (range, slots): Promise<ListPart> => {
    try {
      const asking = callPartition(env, range.from, (stub) => stub.list(range, selection, span, longer));
      return await withTimeout(DOMAIN_WAIT_MS, asking);
    } catch (error) {
      if (isSplit(error) || (isProblem(error) && error.status < 500)) throw error;
      logFailure("partition_not_listed", error, { partition: range.from });
      incomplete = true;
      const known = (await lastKnownDomains(env, range.from, slots)).filter(({ name }) => matcher.has(name));
      return listPart(span ? known.map((domain) => ({ ...domain, requests: 0 })) : known, longer);
    }
  });
  const otherParts = parts.flatMap(({ other }) => other);
  const other = otherParts.some(({ requests, isDown }) => requests > 0 || isDown) ? [otherParts.reduce(joinParts)] : [];
  const found = pageOf([...parts.flatMap(({ domains }) => domains), ...other], longer);
  return {
    domains: found.slice(0, page.limit).map((domain) => describe(domain, span)),
    total: parts.reduce((sum, { total }) => sum + total, other.length),
    requests: parts.reduce((sum, { requests }) => sum + requests, 0),
    cursor: found.length > page.limit ? cursorOf(found[page.limit - 1]) : null,
    incomplete,
  };
}
