// A backup file holds items, such as one space or all the tokens. Each kind of item has an `ItemKind`, in its own folder.
import { z } from "@hono/zod-openapi";
import { Problem } from "../http/problem.ts";
import type { Part } from "./page.ts";

export const itemSchema = z
  .strictObject({
    kind: z.string().max(32).describe("Such as spaces, domains, settings, sources or tokens"),
    name: z.string().max(64).describe("Empty for a kind that is backed up as a whole"),
    key: z.string().max(128).optional().describe("A space's key"),
    capacity: z.int().optional().describe("A space's capacity"),
  })
  .meta({ id: "BackupItem" });
export type Item = z.output<typeof itemSchema>;

export const outcomeSchema = z.object({
  count: z.int().optional().describe("How many domains or tokens were restored"),
  capacity: z.int().optional(),
  held: z.boolean().optional().describe("Whether the space hands nobody out until DELETE /restore-hold"),
  caughtUp: z.boolean().optional().describe("Whether the space took its later opt-outs and rests from the old one"),
  serviceUrl: z.string().optional().describe("Where the clicks on the space's Web Push messages lead"),
  restsEnd: z.string().optional().describe("Until when a rest or a cap that began now could last"),
});
export type Outcome = z.output<typeof outcomeSchema>;

/** What every page of an item begins with. It is a stored format. */
export interface PageHead<About = unknown> {
  file: string;
  kind: string;
  name: string;
  /** Counted from 0 in each item. */
  page: number;
  /** The cursor from which the next page is read. The last page has none. */
  next?: unknown;
  about: About;
}

/** What one item is restored as. */
export interface Target {
  name: string;
  capacity?: number | undefined;
  hold: boolean;
  overwrite: boolean;
  /** A folder in R2 for this restore alone, which is deleted when it ends or expires. */
  folder: string;
}

/** Each method does a bounded amount of work, and is safe to repeat. `State` is JSON, and is kept between requests. */
export interface ItemKind<Cursor = unknown, About = unknown, State = unknown> {
  kind: string;
  cursor: z.ZodType<Cursor>;
  list(env: Env): Promise<Omit<Item, "kind">[]>;
  /** A page of a few megabytes. It throws 404 if the item is gone, and 410 if it must be read again from its start. */
  read(env: Env, item: Item, cursor?: Cursor): Promise<{ about: About; parts: Part[]; next?: Cursor | undefined }>;
  /** If restoring under this name would overwrite something, a sentence that says what. */
  findConflict(env: Env, name: string): Promise<string | undefined>;
  /** Set for a kind that `overwrite` does not apply to. */
  isNeverOverwritten?: true;
  /** Takes the next page. `state` is undefined for the first. */
  write(env: Env, target: Target, page: PageHead<About>, parts: Part[], state?: State): Promise<State>;
  /** Called after the last page, and then again for as long as it returns a state. After a 410 the item starts over. */
  finish(env: Env, target: Target, state: State): Promise<{ state: State; progress: string } | { outcome: Outcome }>;
}

export function findKind(kinds: readonly ItemKind[], kind: string): ItemKind {
  const found = kinds.find((each) => each.kind === kind);
  if (found) return found;
  const known = kinds.map((each) => each.kind).join(", ");
  throw new Problem(422, `This release backs up ${known}, and not ${JSON.stringify(kind)}.`);
}
