// Converts between offsets, which the objects use, and IDs, which senders use.
// The Worker calls it for a user's requests, to spare the Dispatcher the work, and the pacer calls it for its batches.
import { lookupIds, reverseOffsets } from "../devices/dictionary.ts";
import type { SpaceInfo } from "../directory.ts";
import { messagesByDevice, messagesInTurn } from "../range/picks/messages.ts";
import { OUTCOMES } from "../range/picks/outcomes.ts";
import type { Settlement } from "../range/picks/settling.ts";
import type { Reservation } from "./reservation-store.ts";
import type { OutcomeIds } from "./schemas.ts";

/** Some of a reservation's recipients, in the order of handing out. */
export interface Page {
  offsets: Float64Array;
  /** Each one's number in the reservation. */
  numbers: Float64Array;
  /** The position at which the next page starts. */
  next: number;
  /** How many positions come after this page. */
  remaining: number;
  campaign: Reservation["campaign"];
  /** The numbers from the previous entry's `end` up to this one's earn for `publisher`. */
  publishers: { end: number; publisher: string | null }[];
}

export function messagesOf({ campaign, offsets, numbers }: Page): (string | null)[] {
  if (!campaign) return Array(offsets.length).fill(null);
  const { name, messages, firstMessage } = campaign;
  if (firstMessage === undefined) return messagesByDevice(name, messages, offsets);
  return messagesInTurn(messages, firstMessage, numbers);
}

export type Recipients = Awaited<ReturnType<typeof nameRecipients>>;

/** A page as a sender gets it. A device that has just been erased has no ID, and is left out. */
export async function nameRecipients(env: Env, space: SpaceInfo, page: Page) {
  const ids = await reverseOffsets(env, space, page.offsets);
  const offsets: number[] = [];
  const publishers: (string | null)[] = [];
  for (let at = 0, share = 0; at < ids.length; at++) {
    if (page.numbers[at] < page.numbers[at - 1]) share = 0;
    while (page.numbers[at] >= page.publishers[share].end) share++;
    offsets.push(page.offsets[at]);
    publishers.push(page.publishers[share].publisher);
  }
  const isAnyErased = ids.includes(null);
  const named = <Value>(list: Value[]) => (isAnyErased ? list.filter((_, at) => ids[at] !== null) : list);
  return {
    ids: named(ids) as string[],
    offsets: named(offsets),
    messages: named(messagesOf(page)),
    publishers: named(publishers),
  };
}

/** The offsets for each outcome, and how many IDs were listed. A known ID that one list repeats counts once. */
export async function settlementOf(env: Env, space: SpaceInfo, outcomes: OutcomeIds) {
  const ids = OUTCOMES.flatMap((outcome) => outcomes[outcome]);
  const { offsets } = await lookupIds(env, space, ids);
  const settlement: Settlement = {};
  let listed = 0;
  let end = 0;
  for (const outcome of OUTCOMES) {
    const own = offsets.slice(end, end + outcomes[outcome].length).sort();
    end += own.length;
    settlement[outcome] = own.filter((offset, at) => offset < 0 || offset !== own[at - 1]);
    listed += settlement[outcome].length;
  }
  return { settlement, listed };
}
