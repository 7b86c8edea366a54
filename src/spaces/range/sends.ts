import type { SpaceInfo } from "../directory.ts";
import { callRange } from "./calls.ts";

/** All that rests and caps need to know of one reservation in one Range, as it is carried to another space. */
export interface PastSend {
  /** That of its pick. A piece of a send has a dot and a number after it. */
  id: string;
  timeMs: number;
  restUntilMs: number;
  /** A packed bitmap of those who may have been messaged. */
  people: Uint8Array;
}

/** The ID of the pick that a send is, or is a piece of. */
export const pickIdOf = (sendId: string) => sendId.split(".")[0];

/** The sends that a Range still remembers, in pages of a few megabytes. */
export async function* pastSendPages(env: Env, space: SpaceInfo, range: number): AsyncGenerator<PastSend[], void> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const start: string = after;
    const { sends, last } = await callRange(env, space, range, async (stub) => await stub.pastSends(start));
    if (sends.length > 0) yield sends;
    after = last;
  }
}
