import { packDeviceIds, unpackReply } from "../spaces/tables/device-ids.ts";
import type { Operations, Schemas } from "./api.ts";
import { exportIds } from "./export-ids.ts";
import { halveList, sendInHalves } from "./halves.ts";
import { type EventImportOptions, importEvents } from "./import-events.ts";
import { type ImportOptions, importIds } from "./import-ids.ts";
import { pages } from "./pages.ts";
import type { Content } from "./parts.ts";
import { EdgetallyError, type Transport } from "./transport.ts";

/** Half of what a request may hold, so that the longest IDs stay inside the limit on a body's size. */
const BATCH_IDS = 50_000;
/** Below this, packing saves less than a refused request would cost in a `text` space whose IDs are UUIDs. */
const PACKED_FROM_IDS = 1000;
/** The space's IDs are not device IDs, or the service is older than the packed routes. */
const NEEDS_JSON = new Set([415, 404, 405]);
const PAGE_SIZE = 10_000;
/** Within one request the earlier outcome wins. Batches go in this order, so that `failed` never overrides `sent`. */
const OUTCOMES = ["sent", "clicked", "invalid", "failed"];

export type Id = string | number;
export type Audience = Schemas["Audience"];
type InSpace<Method extends string, Path extends string> = Operations[`${Method} /v1/spaces/{space}/${Path}` &
  keyof Operations];
type KpisQuery = NonNullable<InSpace<"GET", "kpis">["query"]>;
export type ResultsQuery = Pick<KpisQuery, "from" | "to" | "step" | "by">;

/** Calls `send` with each batch, or once with none. A proxy may make it send a batch in smaller ones. */
async function forEachBatch<Item>(items: readonly Item[], send: (batch: Item[]) => Promise<void>): Promise<void> {
  for (let first = 0; first === 0 || first < items.length; first += BATCH_IDS) {
    await sendInHalves(items.slice(first, first + BATCH_IDS), halveList, send);
  }
}

/** Adds up the replies to batches: numbers are summed, lists joined, and errors indexed into the whole list. */
async function inBatches<Item, Total extends object>(
  items: readonly Item[],
  send: (batch: Item[]) => Promise<Total>,
): Promise<Total> {
  const total: Record<string, unknown> = {};
  let first = 0;
  await forEachBatch(items, async (batch) => {
    for (const [field, value] of Object.entries(await send(batch))) {
      if (!(field in total)) total[field] = value;
      else if (typeof value === "number") (total[field] as number) += value;
      else if (Array.isArray(value)) {
        const list = total[field] as unknown[];
        for (const each of value) list.push(field === "errors" ? { ...each, index: each.index + first } : each);
      }
    }
    first += batch.length;
  });
  return total as Total;
}

/** One app's devices. Lists of any length are sent in batches, and paged routes are iterators. */
export class Space {
  readonly #client: Transport;
  readonly #params: { space: string };
  #takesPacked = true;

  constructor(client: Transport, name: string) {
    this.#client = client;
    this.#params = { space: name };
  }

  /** Each ID's offset, assigning one where there is none. */
  resolve(ids: readonly Id[]) {
    return inBatches(ids, (ids) => this.#offsetsOf("resolve", ids));
  }

  lookup(ids: readonly Id[]) {
    return inBatches(ids, (ids) => this.#offsetsOf("lookup", ids));
  }

  reverse(offsets: readonly number[]) {
    return inBatches(offsets, (offsets) =>
      this.#client.call("POST /v1/spaces/{space}/ids/reverse", this.#with({ offsets })),
    );
  }

  /** Erases the devices everywhere. */
  erase(ids: readonly Id[]) {
    return inBatches(ids, (ids) => this.#client.call("POST /v1/spaces/{space}/ids/erase", this.#with({ ids })));
  }

  /** All that is held about one device. */
  profile(id: Id) {
    return this.#client.call("GET /v1/spaces/{space}/ids/{id}/profile", {
      params: { ...this.#params, id: String(id) },
    });
  }

  /** It does not mark the devices active. */
  setProperties(ids: readonly Id[], properties: InSpace<"POST", "properties">["body"]["properties"]) {
    return inBatches(ids, (ids) =>
      this.#client.call("POST /v1/spaces/{space}/properties", this.#with({ ids, properties })),
    );
  }

  markActive(ids: readonly Id[], when: Omit<InSpace<"POST", "activity">["body"], "ids" | "offsets"> = {}) {
    return inBatches(ids, (ids) => this.#client.call("POST /v1/spaces/{space}/activity", this.#with({ ids, ...when })));
  }

  changeSet(name: string, change: "add" | "remove", ids: readonly Id[]) {
    const params = { ...this.#params, name };
    return inBatches(ids, (ids) =>
      this.#client.call(`POST /v1/spaces/{space}/sets/{name}/${change}`, { params, body: { ids } }),
    );
  }

  changeOptOuts(change: "add" | "remove", ids: readonly Id[]) {
    return inBatches(ids, (ids) =>
      this.#client.call(`POST /v1/spaces/{space}/opt-outs/${change}`, this.#with({ ids })),
    );
  }

  changeSuppressions(change: "add" | "remove", ids: readonly Id[]) {
    return inBatches(ids, (ids) =>
      this.#client.call(`POST /v1/spaces/{space}/suppressions/${change}`, this.#with({ ids })),
    );
  }

  /** Pages of the devices that have opted out. `hashed` counts the opt-outs whose IDs are not held. */
  optOuts(limit = PAGE_SIZE) {
    const params = this.#params;
    return pages((cursor) =>
      this.#client.call("GET /v1/spaces/{space}/opt-outs", { params, query: { cursor, limit } }),
    );
  }

  /** Pages of the suppressed devices. */
  suppressions(limit = PAGE_SIZE) {
    const params = this.#params;
    return pages((cursor) =>
      this.#client.call("GET /v1/spaces/{space}/suppressions", { params, query: { cursor, limit } }),
    );
  }

  async count(audience: Audience): Promise<number> {
    return (await this.#client.call("POST /v1/spaces/{space}/count", this.#with({ audience }))).count;
  }

  /** Pages of an audience's members, in offset order. */
  members(audience: Audience, limit = PAGE_SIZE) {
    return pages((cursor) =>
      this.#client.call("POST /v1/spaces/{space}/members", this.#with({ audience, limit, cursor })),
    );
  }

  /** The same `key` always gives the same people. */
  reserve(key: string, body: InSpace<"PUT", "reservations/{key}">["body"]) {
    return this.#client.call("PUT /v1/spaces/{space}/reservations/{key}", { params: { ...this.#params, key }, body });
  }

  /** Pages of a reservation's people. Reading them again gives the same people. */
  recipients(key: string, limit = PAGE_SIZE) {
    const params = { ...this.#params, key };
    return pages((cursor) =>
      this.#client.call("GET /v1/spaces/{space}/reservations/{key}/recipients", { params, query: { cursor, limit } }),
    );
  }

  /** Pages of a reservation's people, each handed out once among all who claim. */
  async *claim(key: string, limit = PAGE_SIZE) {
    const input = { params: { ...this.#params, key }, body: { limit } };
    for (let remaining = 1; remaining > 0; ) {
      const page = await this.#client.call("POST /v1/spaces/{space}/reservations/{key}/claim", input);
      if (page.ids.length > 0) yield page;
      remaining = page.remaining;
    }
  }

  /** Sends a reservation by Web Push, in the background. Sending it again sends nothing more. */
  send(key: string) {
    return this.#client.call("POST /v1/spaces/{space}/reservations/{key}/send", { params: { ...this.#params, key } });
  }

  /** Stores a browser's push subscription, and gives its device's ID. */
  async subscribe(body: InSpace<"POST", "subscriptions">["body"]): Promise<string> {
    return (await this.#client.call("POST /v1/spaces/{space}/subscriptions", this.#with(body))).id;
  }

  async settle(key: string, outcomes: InSpace<"POST", "reservations/{key}/settle">["body"]) {
    const listed = Object.entries(outcomes)
      .sort(([a], [b]) => OUTCOMES.indexOf(a) - OUTCOMES.indexOf(b))
      .flatMap(([outcome, ids = []]) => ids.map((id) => ({ outcome, id })));
    const params = { ...this.#params, key };
    const replies: InSpace<"POST", "reservations/{key}/settle">["reply"][] = [];
    await forEachBatch(listed, async (batch) => {
      const body: Record<string, Id[]> = {};
      for (const { outcome, id } of batch) {
        body[outcome] ??= [];
        body[outcome].push(id);
      }
      replies.push(await this.#client.call("POST /v1/spaces/{space}/reservations/{key}/settle", { params, body }));
    });
    return { ...replies[replies.length - 1], ignored: replies.reduce((sum, { ignored }) => sum + ignored, 0) };
  }

  /** Pages of the reservations that are kept, the newest first. */
  reservations(filter: Omit<NonNullable<InSpace<"GET", "reservations">["query"]>, "cursor"> = {}) {
    const params = this.#params;
    return pages((cursor) =>
      this.#client.call("GET /v1/spaces/{space}/reservations", { params, query: { ...filter, cursor } }),
    );
  }

  /** Frees and refunds those of a reservation who have not been handed out. */
  cancel(key: string) {
    return this.#client.call("DELETE /v1/spaces/{space}/reservations/{key}", { params: { ...this.#params, key } });
  }

  /** One day's spend, reach and revenue against their targets. Left out, the day is today. */
  kpis(day?: string) {
    return this.#kpis({ day }) as Promise<Schemas["Kpis"]>;
  }

  /** Results by campaign, message, advertiser and publisher. Money is in millionths. */
  results({ to = "today", ...query }: ResultsQuery = {}) {
    return this.#kpis({ ...query, to }) as Promise<Schemas["Results"]>;
  }

  /** One table of `results` as CSV. Money is in whole units, with six decimals. */
  async resultsCsv(query: ResultsQuery = {}): Promise<string> {
    return ((await this.#kpis({ ...query, format: "csv" })) as Response).text();
  }

  /** Imports a CSV or NDJSON table of events of any size. Errors name lines of the whole table. */
  importEvents(table: Content, options: EventImportOptions = {}) {
    return importEvents(this.#client, this.#params.space, table, options);
  }

  /** Imports a CSV table of any size. Errors name lines of the whole table. */
  importIds(table: Content, options: ImportOptions = {}) {
    return importIds(this.#client, this.#params.space, table, options);
  }

  /**
   * The table as CSV, in runs of whole rows. A download that breaks goes on from its last row.
   * `full: false` leaves out the opt-outs, suppressions, erased offsets and rests.
   */
  exportIds({ full }: { full?: boolean } = {}) {
    return exportIds(this.#client, this.#params.space, full);
  }

  /** Sends device IDs as bytes, and all others as JSON. The reply is the same either way. */
  async #offsetsOf<Path extends "resolve" | "lookup">(path: Path, ids: Id[]) {
    type Reply = InSpace<"POST", `ids/${Path}`>["reply"];
    const route = `POST /v1/spaces/{space}/ids/${path as "resolve" | "lookup"}` as const;
    const upload = this.#takesPacked && ids.length >= PACKED_FROM_IDS && packDeviceIds(ids);
    if (upload) {
      try {
        const reply = await this.#client.call(`${route}/packed`, { params: this.#params, upload, uncompressed: true });
        return unpackReply(await reply.arrayBuffer(), ids.length) as Reply;
      } catch (error) {
        if (!(error instanceof EdgetallyError && NEEDS_JSON.has(error.status))) throw error;
        this.#takesPacked = false;
      }
    }
    return (await this.#client.call(route, this.#with({ ids }))) as Reply;
  }

  #kpis(query: KpisQuery): Promise<unknown> {
    return this.#client.call("GET /v1/spaces/{space}/kpis", { params: this.#params, query });
  }

  #with<Body>(body: Body) {
    return { params: this.#params, body };
  }
}
