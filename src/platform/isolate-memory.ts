// The Worker and any of its objects may share one isolate. Uploads and shards take what they need; caches have the rest.
import { SHARED_MEMORY_BYTES } from "./limits/platform.ts";

const held = { uploads: 0, shards: 0 };
const trims: (() => void)[] = [];

/** What a cache may hold now. */
export const spareBytes = () => Math.max(0, SHARED_MEMORY_BYTES - held.uploads - held.shards);

/** `trim` is called from other requests when less is spare, so it may not touch storage. */
export function whenMemoryIsTaken(trim: () => void): void {
  trims.push(trim);
}

export function noteHeld(by: keyof typeof held, bytes: number): void {
  const hasGrown = bytes > held[by];
  held[by] = bytes;
  if (hasGrown) for (const trim of trims) trim();
}
