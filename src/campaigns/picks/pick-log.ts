import { type BlobStore, type KeyRange, withPrefix } from "../../platform/blob-store.ts";
import { decodeBitmap, encodeBitmap } from "../../spaces/bitmap-store.ts";
import { Roaring } from "../../structures/roaring.ts";
import type { Funnel } from "../funnel.ts";
import type { Tally } from "../ledger.ts";
import type { Span } from "../policy.ts";
import { union } from "./bitmap-tools.ts";

const ROOT = "picks/v1/";
const BY_TIME = `${ROOT}by-time/`;
const BY_REST_END = `${ROOT}by-rest-end/`;
const TIME_DIGITS = 16;
const NOTHING = new Uint8Array();

/** The people of a pick who earn for one publisher, or for none. */
export interface Share extends Tally {
  publisher: string | null;
}

/** One reservation's part in one Range. It is also the receipt: a pick is made once. */
export interface Pick {
  id: string;
  timeMs: number;
  restUntilMs: number;
  funnel: Funnel;
  shares: Share[];
  /** Rises with every change of the shares' tallies. */
  revision: number;
}

export interface Outcomes {
  sent: Roaring;
  clicked: Roaring;
  failed: Roaring;
  invalid: Roaring;
}

const indexKey = (index: string, timeMs: number, id = "") => index + String(timeMs).padStart(TIME_DIGITS, "0") + id;
const bitmapsKey = (kind: "members" | "outcomes", id: string) => `${ROOT}${kind}/${id}`;
const pickKey = (id: string) => `${ROOT}receipts/${id}`;

/** The count of bitmaps and the length of each, in four bytes each, and then the bitmaps. */
function pack(bitmaps: Roaring[]): Uint8Array {
  const parts = bitmaps.map(encodeBitmap);
  const header = new Uint8Array(Uint32Array.from([parts.length, ...parts.map(({ length }) => length)]).buffer);
  const bytes = new Uint8Array(parts.reduce((sum, { length }) => sum + length, header.length));
  let filled = 0;
  for (const part of [header, ...parts]) {
    bytes.set(part, filled);
    filled += part.length;
  }
  return bytes;
}

function unpack(bytes: Uint8Array | undefined): Roaring[] {
  if (!bytes) return [];
  const [count] = new Uint32Array(bytes.buffer, 0, 1);
  let end = 4 * (1 + count);
  return Array.from(new Uint32Array(bytes.buffer, 4, count), (length) => {
    end += length;
    return decodeBitmap(bytes.subarray(end - length, end));
  });
}

/** A Range's recent picks, with their people and outcomes, in order of time and in order of when their rests end. */
export class PickLog {
  constructor(private readonly blobs: BlobStore) {}

  get(id: string): Pick | undefined {
    return this.blobs.getJson(pickKey(id));
  }

  /** `members` has a bitmap for each share. */
  add(pick: Pick, members: Roaring[]): void {
    this.blobs.putJson(pickKey(pick.id), pick);
    this.blobs.put(indexKey(BY_TIME, pick.timeMs, pick.id), NOTHING);
    if (members.length === 0) return;
    this.blobs.put(bitmapsKey("members", pick.id), pack(members));
    this.blobs.put(indexKey(BY_REST_END, pick.restUntilMs, pick.id), NOTHING);
  }

  members(id: string): Roaring[] {
    return unpack(this.blobs.get(bitmapsKey("members", id)));
  }

  outcomes(id: string): Outcomes {
    const stored = unpack(this.blobs.get(bitmapsKey("outcomes", id)));
    const [sent, clicked, failed, invalid] = [0, 1, 2, 3].map((at) => stored[at] ?? new Roaring());
    return { sent, clicked, failed, invalid };
  }

  putOutcomes(pick: Pick, { sent, clicked, failed, invalid }: Outcomes): void {
    this.blobs.putJson(pickKey(pick.id), pick);
    this.blobs.put(bitmapsKey("outcomes", pick.id), pack([sent, clicked, failed, invalid]));
  }

  /** A pick's people, less those who are known not to have been messaged. */
  messaged(id: string): Roaring {
    const { failed, invalid } = this.outcomes(id);
    return union(this.members(id)).andNot(failed).andNot(invalid).compact();
  }

  madeDuring({ fromMs, toMs }: Span, limit?: number): string[] {
    return this.#ids(BY_TIME, { from: indexKey(BY_TIME, Math.max(0, fromMs)), to: indexKey(BY_TIME, toMs) }, limit);
  }

  /** Picks whose rest is over, but whose people have not been taken out of the resting yet. */
  restsOver(nowMs: number): string[] {
    return this.#ids(BY_REST_END, { from: BY_REST_END, to: indexKey(BY_REST_END, nowMs + 1) });
  }

  isResting({ id, restUntilMs }: Pick): boolean {
    return this.blobs.get(indexKey(BY_REST_END, restUntilMs, id)) !== undefined;
  }

  /** Whether `madeDuring` still lists the pick. */
  isListed({ id, timeMs }: Pick): boolean {
    return this.blobs.get(indexKey(BY_TIME, timeMs, id)) !== undefined;
  }

  endRest(id: string): void {
    const pick = this.get(id) as Pick;
    this.blobs.delete(indexKey(BY_REST_END, pick.restUntilMs, id));
    if (!this.isListed(pick)) this.#delete(id);
  }

  unlist(id: string): void {
    const pick = this.get(id) as Pick;
    this.blobs.delete(indexKey(BY_TIME, pick.timeMs, id));
    if (!this.isResting(pick)) this.#delete(id);
  }

  /** When the oldest listed pick was made, and when the next rest ends. */
  earliest(): { madeMs: number | undefined; restEndMs: number | undefined } {
    const [madeMs, restEndMs] = [BY_TIME, BY_REST_END].map((index) => {
      const [key] = this.blobs.keys(withPrefix(index), { limit: 1 });
      return key === undefined ? undefined : Number(key.slice(index.length, index.length + TIME_DIGITS));
    });
    return { madeMs, restEndMs };
  }

  #ids(index: string, keys: KeyRange, limit = -1): string[] {
    return this.blobs.keys(keys, { limit }).map((key) => key.slice(index.length + TIME_DIGITS));
  }

  #delete(id: string): void {
    for (const key of [pickKey(id), bitmapsKey("members", id), bitmapsKey("outcomes", id)]) this.blobs.delete(key);
  }
}
