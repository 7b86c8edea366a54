import { MAX_LABEL_SETS } from "../../../platform/limits/metrics.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { cacheResult } from "../../parse/records/cache-results.ts";

// Prometheus labels come from closed sets. The positions in these lists are stored: add only at the end, up to 16.
const NONE = "none";
const OTHER = "_other";
export const METHODS = [
  NONE,
  OTHER,
  "GET",
  "HEAD",
  "POST",
  "PUT",
  "PATCH",
  "DELETE",
  "OPTIONS",
  "CONNECT",
  "TRACE",
  "PURGE",
  "QUERY",
];
export const CACHES = [
  NONE,
  OTHER,
  "hit",
  "miss",
  "expired",
  "stale",
  "updating",
  "revalidated",
  "bypass",
  "dynamic",
  "error",
];

function positionIn(list: string[], value: string): number {
  const position = list.indexOf(value || NONE);
  return position < 0 ? list.indexOf(OTHER) : position;
}

// A label set is one number: the sum of the codes of its status, its method and its cache.
export const statusCode = (status: number) => status << 8;
export const methodCode = (method: string) => positionIn(METHODS, method) << 4;
export const cacheCode = (cache: string) =>
  positionIn(CACHES, !cache || CACHES.includes(cache) ? cache : cacheResult(cache));

export const FIRST_ERROR_STATUS = 400;
export const FIRST_SERVER_ERROR_STATUS = 500;
export const statusOf = (labelSet: number) => labelSet >> 8;

/** Every label set is below this. */
export const LABEL_SETS = statusCode(1000);
export const LABELS = ["status", "method", "cache"] as const;
export type Label = (typeof LABELS)[number];
export const isLabel = (name: string): name is Label => LABELS.includes(name as Label);

export function labelsOf(labelSet: number): Record<Label, string> {
  return { method: METHODS[(labelSet >> 4) & 15], status: String(statusOf(labelSet)), cache: CACHES[labelSet & 15] };
}

const withStatusOnly = (labelSet: number) => statusCode(statusOf(labelSet)) + methodCode(OTHER) + cacheCode(OTHER);

/** Past the limit, a new label set keeps only its status. */
export function countLabelSet(counts: Map<number, number>, labelSet: number, requests: number): void {
  const kept = counts.size < MAX_LABEL_SETS || counts.has(labelSet) ? labelSet : withStatusOnly(labelSet);
  counts.set(kept, (counts.get(kept) ?? 0) + requests);
}

/** All zeros between sums. Few of its pages are ever touched. */
const sums = new Float64Array(LABEL_SETS);

/** Sums requests by label set, faster than a Map does. Only one may be in use at a time. */
export class LabelSetSums {
  readonly #used: number[] = [];

  add(labelSet: number, requests: number): void {
    const set = labelSet | 0;
    if (sums[set] === 0) this.#used.push(set);
    sums[set] += requests;
  }

  moveTo(counts: Map<number, number>): void {
    for (const set of this.#used) {
      countLabelSet(counts, set, sums[set]);
      sums[set] = 0;
    }
  }
}

keepShape(new LabelSetSums());
