import { type BlobStore, withPrefix } from "../platform/blob-store.ts";
import { RETRY_WINDOW_MS } from "../platform/limits/platform.ts";
import { Roaring } from "../structures/roaring.ts";
import { packRoaring, unpackRoaring } from "../structures/roaring-packed.ts";
import type { BitmapStore } from "./bitmap-store.ts";
import { ASSIGNED, ERASED } from "./range-layout.ts";

const CLAIMS = withPrefix("claims/");
const keyIn = (window: number, claim: string) => `${CLAIMS.from}${String(window).padStart(6, "0")}/${claim}`;

/** The offsets that one named claim took, remembered for one to two retry windows. Use it inside a transaction. */
export class Claim {
  readonly #blobs: BlobStore;
  readonly #bitmaps: BitmapStore;
  readonly #key: string;
  readonly #held: Roaring;

  constructor(blobs: BlobStore, bitmaps: BitmapStore, name: string, nowMs: number) {
    const window = Math.floor(nowMs / RETRY_WINDOW_MS);
    for (const key of blobs.keys({ from: CLAIMS.from, to: keyIn(window - 1, "") })) blobs.delete(key);
    this.#blobs = blobs;
    this.#bitmaps = bitmaps;
    this.#key = keyIn(window, name);
    const stored = blobs.get(this.#key) ?? blobs.get(keyIn(window - 1, name));
    this.#held = stored ? unpackRoaring(stored) : new Roaring();
  }

  /** For each offset, 1 if this claim holds it now. An offset that is listed twice is held by its first place. */
  take(offsets: Float64Array): Uint8Array {
    const assigned = this.#bitmaps.has(ASSIGNED, offsets);
    const erased = this.#bitmaps.has(ERASED, offsets);
    const free = offsets.filter((_, at) => !assigned[at] && !erased[at]);
    if (free.length > 0) {
      this.#bitmaps.edit(ASSIGNED, [{ offsets: free }]);
      this.#blobs.put(this.#key, packRoaring(this.#held.add(free)));
    }
    const listed = new Set<number>();
    return Uint8Array.from(offsets, (offset, at) => {
      if (erased[at] || !this.#held.has(offset) || listed.has(offset)) return 0;
      listed.add(offset);
      return 1;
    });
  }

  /** Frees those of the offsets that this claim holds. */
  release(offsets: Float64Array): void {
    const own = offsets.filter((offset) => this.#held.has(offset));
    if (own.length === 0) return;
    this.#bitmaps.edit(ASSIGNED, [{ offsets: own, remove: true }]);
    this.#blobs.put(this.#key, packRoaring(this.#held.remove(own)));
  }
}
