// Between offsets, which the objects speak, and the IDs that senders know.
import { lookupIds, reverseOffsets } from "../devices/dictionary.ts";
import type { SpaceInfo } from "../spaces/directory.ts";
import { OUTCOMES } from "./ledger.ts";
import { messageCycle } from "./messages.ts";
import type { Settlement } from "./picks/settling.ts";
import type { PickPage } from "./range.ts";
import type { Reservation } from "./reservation-store.ts";
import type { OutcomeIds } from "./schemas.ts";

/** Some of a reservation's people, with their positions in the whole of it. */
export interface Page extends PickPage {
  /** How many positions come after this page. */
  remaining: number;
  campaign: Reservation["campaign"];
  /** For each run of positions, where it ends and for whom it earns. */
  earners: { end: number; publisher: string | null }[];
}

/** Leaves out a device that has just been erased, and so has no ID. */
export async function nameRecipients(env: Env, space: SpaceInfo, page: Page) {
  const found = await reverseOffsets(env, space, page.offsets);
  const cycle = page.campaign ? messageCycle(page.campaign.messages) : [null];
  const firstMessage = page.campaign?.firstMessage ?? 0;
  const named = {
    ids: [] as string[],
    offsets: [] as number[],
    messages: [] as (string | null)[],
    publishers: [] as (string | null)[],
  };
  let run = 0;
  for (const [at, id] of found.entries()) {
    if (id === null) continue;
    named.ids.push(id);
    named.offsets.push(page.offsets[at]);
    named.messages.push(cycle[(firstMessage + page.positions[at]) % cycle.length]);
    while (page.positions[at] >= page.earners[run].end) run++;
    named.publishers.push(page.earners[run].publisher);
  }
  return named;
}

/** The offsets under each outcome, and how many IDs were listed, a repeat within one list counting once. */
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
