import { cacheResult } from "../parse/records/cache-results.ts";

// Prometheus labels come from closed sets. The positions in these lists are stored: add only at the end, up to 16.
const NONE = "none";
const OTHER = "_other";
const METHODS = [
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
const CACHES = [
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
export const statusOf = (labelSet: number) => labelSet >> 8;

export function labelsOf(labelSet: number): { method: string; status: string; cache: string } {
  return { method: METHODS[(labelSet >> 4) & 15], status: String(statusOf(labelSet)), cache: CACHES[labelSet & 15] };
}

export const withStatusOnly = (labelSet: number) =>
  statusCode(statusOf(labelSet)) + methodCode(OTHER) + cacheCode(OTHER);
