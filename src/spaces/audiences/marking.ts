import { digest } from "../../platform/digest.ts";

/** 96 bits. A keyed write searches a day's receipts, so they are short. */
const RECEIPT_LENGTH = 16;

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
