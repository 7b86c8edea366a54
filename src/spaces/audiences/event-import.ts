// Imports a table of events a batch at a time. No step depends on an earlier try, so any part can be sent again.
import { z } from "@hono/zod-openapi";
import { isProblem, Problem } from "../../platform/http/problem.ts";
import { dayWithNumber } from "../calendar.ts";
import { lookupIds, resolveIds } from "../devices/dictionary.ts";
import { rejectedLines } from "../devices/schemas.ts";
import type { SpaceInfo } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { sortedNames } from "../tables/event-table.ts";
import { TableError } from "../tables/table-error.ts";
import { noteShortDays, turnedAway } from "./activity-days.ts";
import { type EventBatch, EventReader, type EventReading } from "./event-rows.ts";
import { writeProperties } from "./properties.ts";
import { markDays } from "./writes.ts";

const EXAMPLE = "Send CSV with the header id,time,event, or NDJSON with those keys.";
/** In a table that is not in order of time, nearly every row has a day and an event of its own, and each such pair takes a kilobyte. */
const MARKS_AT_ONCE = 5000;

export const eventImportReply = z.object({
  imported: z.int().describe("Rows"),
  created: z.int().describe("Devices that were given an offset. A dry run does not count them"),
  ...rejectedLines,
  from: z.string().optional().describe("The first day of the imported rows"),
  to: z.string().optional(),
  events: z.array(z.string()),
  properties: z.array(z.string()),
  ignoredColumns: z.array(z.string()).optional(),
});

interface Options extends EventReading {
  dryRun: boolean;
  maxErrors: number;
}

/** The offsets of the rows that are not `refused`, for each day and event, in lists that go by day. */
function* groupRows({ days, events }: EventBatch, offsets: Float64Array, refused: Uint8Array, fallback?: string) {
  const groups = new Map<number, number[]>();
  const kinds = events.values.length + 1;
  const firstDay = days[0];
  for (let row = 0; row < offsets.length; row++) {
    if (refused[row]) continue;
    const key = (days[row] - firstDay) * kinds + events.indexes[row];
    const group = groups.get(key);
    if (group) group.push(offsets[row]);
    else groups.set(key, [offsets[row]]);
  }
  const keys = Int32Array.from(groups.keys()).sort();
  for (let first = 0; first < keys.length; first += MARKS_AT_ONCE) {
    yield Array.from(keys.subarray(first, first + MARKS_AT_ONCE), (key) => {
      const day = Math.floor(key / kinds);
      const event = events.values[key - day * kinds - 1] ?? fallback;
      return { day: dayWithNumber(firstDay + day), event, offsets: new Float64Array(groups.get(key) as number[]) };
    });
  }
}

class EventImporter {
  readonly reply: z.output<typeof eventImportReply> = {
    imported: 0,
    created: 0,
    rejected: 0,
    errors: [],
    events: [],
    properties: [],
  };
  /** The values of earlier batches, which a dry run has not stored. */
  readonly #unstored = new Map<string, string[]>();

  constructor(
    private readonly env: Env,
    private readonly space: SpaceInfo,
    private readonly options: Options,
  ) {}

  async add(batch: EventBatch): Promise<void> {
    const { env, space, reply } = this;
    const { dryRun, event, maxErrors } = this.options;
    const { ids, days, timesMs, lines } = batch;
    const columns = batch.properties.filter(({ values }) => values.length > 0);
    await this.#checkRoom(batch);
    const { offsets, created, errors } = await (dryRun ? lookupIds : resolveIds)(env, space, ids);
    const refused = new Uint8Array(ids.length);
    for (const { index } of errors) refused[index] = 1;
    if (!dryRun) {
      await noteShortDays(
        env,
        space,
        [...new Set(turnedAway(space, errors).map((row) => days[row]))].map(dayWithNumber),
      );
      await writeProperties(env, space, offsets, columns, { timed: { days, timesMs } });
    }
    for (const marks of groupRows(batch, offsets, refused, event)) {
      if (!dryRun) await markDays(env, space, marks);
      const marked = sortedNames([reply.from, reply.to, marks[0].day, marks.at(-1)?.day]);
      [reply.from, reply.to] = [marked[0], marked.at(-1)];
      reply.events = sortedNames([...reply.events, ...marks.map((mark) => mark.event)]);
      reply.properties = sortedNames([...reply.properties, ...columns.map(({ name }) => name)]);
    }

    const badIds = errors
      .slice(0, maxErrors)
      .map(({ index, reason }) => ({ line: lines[index], reason: `the ID is ${reason}` }));
    reply.imported += ids.length - errors.length;
    reply.created += created;
    reply.rejected += batch.errors.length + errors.length;
    reply.errors = reply.errors
      .concat(batch.errors, badIds)
      .sort((a, b) => a.line - b.line)
      .slice(0, maxErrors);
  }

  /** A column that is no property, such as a price, nearly always shows in the first batch, before anything is stored. */
  async #checkRoom({ events, properties }: EventBatch): Promise<void> {
    const all = new Map(this.#unstored);
    for (const { name, values } of properties) {
      if (values.length > 0) all.set(name, [...new Set([...(all.get(name) ?? []), ...values])]);
    }
    const wanted = Array.from(all, ([name, values]) => ({ name, values }));
    const names = this.reply.events.concat(events.values, this.options.event ?? []);
    await callSpace(this.env, this.space, (stub) => stub.checkRoomFor(names, wanted));
    // A copy of a value does not keep the text of its whole piece in memory.
    if (this.options.dryRun) for (const [name, values] of all) this.#unstored.set(name, structuredClone(values));
  }
}

/** Imports every row that it can, and lists the others by line. */
export async function importEvents(env: Env, space: SpaceInfo, body: AsyncIterable<Uint8Array>, options: Options) {
  const reader = new EventReader(space, options);
  const importer = new EventImporter(env, space, options);
  const { reply } = importer;
  try {
    for await (const batch of reader.batches(body)) await importer.add(batch);
  } catch (error) {
    if (!(error instanceof TableError || isProblem(error))) throw error;
    // Any other failure may come when part of a batch has been stored.
    const isRefusal = error.status < 429;
    const hasStored = !options.dryRun && (reply.imported > 0 || !isRefusal);
    const outcome = hasStored ? `The import stopped after ${reply.imported} rows` : "Nothing was imported";
    if (error instanceof TableError) throw new Problem(error.status, `${outcome}: ${error.message}`, reply);
    const { properties } = error.extra ?? {};
    const advice = properties
      ? ` Leave such columns out with ignore=${properties}, or choose some with properties=.`
      : "";
    throw new Problem(error.status, `${outcome}. ${error.message}${advice}`, reply);
  }
  if (!reader.columns) throw new Problem(400, `The body is empty. ${EXAMPLE}`, reply);
  if (reader.columns.ignoredColumns.length > 0) reply.ignoredColumns = reader.columns.ignoredColumns;
  if (reply.imported > 0 || reply.rejected === 0) return reply;
  const [first] = reply.errors;
  throw new Problem(
    400,
    `No row could be imported. ${first ? `On line ${first.line}, ${first.reason}.` : EXAMPLE}`,
    reply,
  );
}
