import { digest } from "../platform/digest.ts";
import type { SpaceInfo } from "../spaces/directory.ts";
import { dayBitmap, eventBitmap } from "../spaces/range-layout.ts";
import { callAllocator } from "../spaces/space.ts";

/** 96 bits. A keyed write searches a day's receipts, so they are short. */
const RECEIPT_LENGTH = 16;

/** Enters days, and an event on them, in the catalogue. Returns the bitmaps that activity on one of them goes to. */
export async function openDays(env: Env, space: SpaceInfo, days: string[], event?: string) {
  const { dayGenerations, eventGeneration } = await callAllocator(env, space, (stub) => stub.openDays(days, event));
  return (day: string): string[] => [
    dayBitmap(day, dayGenerations),
    ...(eventGeneration === undefined ? [] : [eventBitmap(eventGeneration, day)]),
  ];
}

/**
 * Marking twice is marking once, so a retry needs no key unless another write undid the first try in between.
 * With a key, even then it has no effect.
 */
export function receiptOf(request: Request, offsets: Float64Array, ...details: string[]): string | undefined {
  const key = request.headers.get("idempotency-key");
  if (key === null) return undefined;
  const what = JSON.stringify([key, new URL(request.url).pathname, details]);
  return digest(what, new Uint8Array(offsets.buffer)).slice(0, RECEIPT_LENGTH);
}
