import { noteHeld } from "./isolate-memory.ts";
import { MAX_BUFFERED_BYTES } from "./limits/platform.ts";
import { Problem } from "./problem.ts";
import { KB, MB, MINUTE_MS, SECOND_MS } from "./units.ts";

const POLL_MS = 5;
const MAX_WAIT_MS = 10 * SECOND_MS;
/** The runtime may end a request without running its `finally`, so a claim that is not renewed lapses. */
const CLAIM_LAPSES_MS = 2 * MINUTE_MS;
/** Work that holds less than this never waits. */
const SMALL_BYTES = 256 * KB;
/** No two claims of this size fit together, but one fits beside a long upload of logs. */
const LARGE_BYTES = 30 * MB;

interface Claim {
  bytes: number;
  renewedMs: number;
}

const claims = new Set<Claim>();

function claimedBytes(): number {
  let bytes = 0;
  for (const claim of claims) {
    if (Date.now() - claim.renewedMs > CLAIM_LAPSES_MS) claims.delete(claim);
    else bytes += claim.bytes;
  }
  return bytes;
}

/**
 * Runs `work` once `bytes` of this isolate's memory are free for it, or throws 429 if they do not come free soon.
 * All requests in an isolate share its 128 MB. Long work calls `renew` as it makes progress.
 */
export async function withBuffers<Result>(
  bytes: number,
  work: (renew: () => void) => Promise<Result>,
): Promise<Result> {
  // Polling, because one request may not safely wait on a promise that belongs to another.
  for (let waitedMs = 0; claims.size > 0 && claimedBytes() + bytes > MAX_BUFFERED_BYTES; waitedMs += POLL_MS) {
    if (waitedMs >= MAX_WAIT_MS) throw new Problem(429, "Too many large uploads are under way. Send this one again.");
    await scheduler.wait(POLL_MS);
  }
  const claim = { bytes, renewedMs: Date.now() };
  claims.add(claim);
  noteHeld("uploads", claimedBytes());
  try {
    return await work(() => {
      claim.renewedMs = Date.now();
      claims.add(claim);
    });
  } finally {
    claims.delete(claim);
    noteHeld("uploads", claimedBytes());
  }
}

/** `withBuffers` for a request or a reply that is held whole, and takes about `bytes`. */
export function withRoomFor<Result>(bytes: number, work: () => Promise<Result>): Promise<Result> {
  return bytes < SMALL_BYTES ? work() : withBuffers(Math.min(bytes, LARGE_BYTES), work);
}
