import { createHash } from "node:crypto";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_RESULT_ROWS } from "../../../platform/limits/campaigns.ts";
import type { Transaction } from "../../../platform/objects/stored-object.ts";
import { type BlobStore, withPrefix } from "../../../platform/storage/blob-store.ts";
import { HOUR_MS, MB } from "../../../platform/units.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { seededShare } from "../../../structures/roaring/seeded-share.ts";
import type { Days } from "../../calendar.ts";
import { splitByRow } from "../bitmap-store.ts";
import { RANGE_SPAN, ROW_SPAN, rowOf } from "../layout.ts";
import { DeviceCounts } from "./device-counts.ts";
import { messagesByDevice } from "./messages.ts";
import { inBatches, type PickCampaign, type PickChange, type PickLog, pack, unpack } from "./pick-log.ts";

const ROOT = "campaigns/v1/";
/** By campaign and row: who has clicked, and then the digits of each device's count of sends. */
const DEVICES = `${ROOT}devices/`;
/** By day and campaign: a list of `MessageCounts`. */
const MESSAGES = `${ROOT}messages/`;
const PAGE_BYTES = 2 * MB;
const HASHED_AT_ONCE = 100_000;
/** The alarm records picks this soon, which bounds the work that is left to a query. */
export const RECORD_WITHIN_MS = HOUR_MS;

type MessageCounts = [hour: number, message: string, sends: number, clicks: number];

export type HistoryBlob = { key: string; value: Uint8Array };

/** Without a step, all the days make one period. */
export type ResultStep = "hour" | "day" | undefined;

/** Names a period of results. `hour` counts from the start of the day. */
export const periodKey = (step: ResultStep, day: string, hour = 0) =>
  step === "hour" ? `${day}/${String(hour).padStart(2, "0")}` : step ? day : "";

export function checkResultRows(rows: number): void {
  if (rows <= MAX_RESULT_ROWS) return;
  const remedy = "Ask for fewer days or a longer step, or for one table with `by`.";
  throw new Problem(422, `A table of these results has over ${MAX_RESULT_ROWS} rows. ${remedy}`);
}

/**
 * What each campaign has sent to one Range's devices, for longer than its picks are kept. Picking and settling only
 * note in the log that a pick has changed. Its changes are recorded here before a read or a backup, and by the alarm.
 */
export class History {
  constructor(
    private readonly range: number,
    private readonly blobs: BlobStore,
    private readonly log: PickLog,
    private readonly transaction: Transaction,
  ) {}

  /** A row of a bitmap whose name starts with `OF_CAMPAIGN`. */
  read(bitmap: string, row: number): Roaring {
    const [, campaign, kind, amount] = bitmap.split("/");
    if (kind === "holdout") {
      const seed = createHash("sha256").update(`holdout:${campaign}`).digest().readInt32BE(0);
      return seededShare(seed, Number(amount), this.range * RANGE_SPAN + row * ROW_SPAN, ROW_SPAN);
    }
    this.record(campaign);
    const { clicked, sends } = this.#devices(campaign, row);
    return kind === "clicked" ? clicked : sends.atLeast(Number(amount));
  }

  /** Each campaign that has been sent to a device, with how often, and whether the device has clicked it. */
  ofDevice(offset: number): { name: string; sends: number; clicked: boolean }[] {
    this.record();
    const stored = this.blobs.keys(withPrefix(DEVICES)).map((key) => key.slice(DEVICES.length).split("/"));
    return stored.flatMap(([name, row]) => {
      if (Number(row) !== rowOf(offset)) return [];
      const devices = this.#devices(name, Number(row));
      const [sends, clicked] = [devices.sends.total(Roaring.of([offset])), devices.clicked.has(offset)];
      return sends > 0 || clicked ? { name, sends, clicked } : [];
    });
  }

  countByMessage({ from, to }: Days, step: ResultStep) {
    this.record();
    const rows = new Map<
      string,
      { period: string; campaign: string; message: string; sends: number; clicks: number }
    >();
    for (const [key, bytes] of this.blobs.entries({ from: MESSAGES + from, to: withPrefix(MESSAGES + to).to })) {
      const [day, campaign] = key.slice(MESSAGES.length).split("/");
      for (const [hour, message, sends, clicks] of JSON.parse(new TextDecoder().decode(bytes)) as MessageCounts[]) {
        const period = periodKey(step, day, hour);
        const name = `${period} ${campaign} ${message}`;
        const row = rows.get(name) ?? { period, campaign, message, sends: 0, clicks: 0 };
        row.sends += sends;
        row.clicks += clicks;
        checkResultRows(rows.set(name, row).size);
      }
    }
    return [...rows.values()];
  }

  /** Takes in the picks that have changed, of one campaign or of all. */
  record(only?: string): void {
    for (const [campaign, picks] of Map.groupBy(this.log.unrecorded(only), (each) => each.campaign)) {
      this.transaction(() => {
        const changes = picks.values().map(({ id }) => this.log.takeChange(id));
        for (const batch of inBatches(changes, ({ sent, unsent, clicked }) => [sent, unsent, clicked])) {
          this.#recordDevices(campaign, batch);
          for (const change of batch) this.#recordMessages(change);
        }
      });
    }
  }

  /** The stored history after the key `after`, for a restore. The page is empty at the end. */
  page(after: string): HistoryBlob[] {
    this.record();
    const page: HistoryBlob[] = [];
    let bytes = 0;
    for (const [key, value] of this.blobs.entries({ ...withPrefix(ROOT), from: after || ROOT })) {
      if (key === after) continue;
      page.push({ key, value });
      bytes += value.length;
      if (bytes >= PAGE_BYTES) break;
    }
    return page;
  }

  /** Stores another space's page. Unless it may `replace`, it only fills gaps. */
  copy(page: HistoryBlob[], replace: boolean): void {
    this.transaction(() => {
      for (const { key, value } of page) if (replace || !this.blobs.get(key)) this.blobs.put(key, value);
    });
  }

  /** Deletes the counts by message of earlier days, and all about the devices of some campaigns. */
  forget(beforeDay: string, campaigns: string[]): void {
    const spans = campaigns.map((campaign) => withPrefix(`${DEVICES}${campaign}/`));
    spans.push({ from: MESSAGES, to: MESSAGES + beforeDay });
    for (const key of spans.flatMap((span) => this.blobs.keys(span))) this.blobs.delete(key);
  }

  #devices(campaign: string, row: number) {
    const [clicked = new Roaring(), ...digits] = unpack(this.blobs.get(`${DEVICES}${campaign}/${row}`));
    return { clicked, sends: new DeviceCounts(digits) };
  }

  #recordDevices(campaign: string, changes: PickChange[]): void {
    const parts = (["sent", "unsent", "clicked"] as const).flatMap((kind) =>
      changes.flatMap((change) => Array.from(splitByRow(change[kind]), ([row, devices]) => ({ row, kind, devices }))),
    );
    for (const [row, own] of Map.groupBy(parts, ({ row }) => row)) {
      const { clicked, sends } = this.#devices(campaign, row);
      for (const { kind, devices } of own) {
        if (kind === "clicked") clicked.or(devices);
        else sends[kind === "sent" ? "increment" : "decrement"](devices);
      }
      this.blobs.put(`${DEVICES}${campaign}/${row}`, pack([clicked, ...sends.digits]));
    }
  }

  #recordMessages({ campaign, ...change }: PickChange): void {
    if (Object.values(change).every(({ isEmpty }) => isEmpty)) return;
    const key = `${MESSAGES}${campaign.day}/${campaign.name}`;
    const all = this.blobs.getJson<MessageCounts[]>(key) ?? [];
    const [sent, unsent, clicked] = [change.sent, change.unsent, change.clicked].map((each) =>
      byMessage(campaign, each),
    );
    for (const [at, { id }] of campaign.messages.entries()) {
      const counts = all.find(([hour, message]) => hour === campaign.hour && message === id);
      const [, , sends, clicks] = counts ?? [0, id, 0, 0];
      const next: MessageCounts = [campaign.hour, id, sends + sent[at] - unsent[at], clicks + clicked[at]];
      all[counts ? all.indexOf(counts) : all.length] = next;
    }
    this.blobs.putJson(key, all);
  }
}

/** How many of the devices get each of the campaign's messages. */
function byMessage({ name, messages }: PickCampaign, devices: Roaring): number[] {
  const { size } = devices;
  if (messages.length === 1) return [size];
  const counts = new Map(messages.map(({ id }) => [id, 0]));
  for (let first = 0; first < size; first += HASHED_AT_ONCE) {
    const offsets = devices.sliceByRank(first, HASHED_AT_ONCE).values();
    for (const id of messagesByDevice(name, messages, offsets)) counts.set(id, (counts.get(id) as number) + 1);
  }
  return [...counts.values()];
}
