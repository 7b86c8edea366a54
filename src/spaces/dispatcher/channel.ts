import type { Settlement } from "../range/picks/settling.ts";
import type { Page } from "./recipients.ts";
import type { Reservation } from "./reservation-store.ts";
import type { Campaign } from "./schemas.ts";

export interface Batch {
  reservation: Reservation;
  page: Page;
  /** The recipients' rests and caps run from then, so none may be sent to later. */
  deadlineMs: number;
}

/** Unless some of a failed batch may have been sent, it is given back. */
export type Failure = { error: string; mayHaveSent: boolean };

/** Sends a batch with the campaign's current contents, and gives the outcomes that are known so far. */
export type Send = (campaign: Campaign) => Promise<{ settlement: Settlement } | Failure>;

/** A way to deliver a campaign's messages. */
export interface Channel {
  /** Campaigns whose channels have the same key share one ping. */
  key: string;
  batchSize: number;
  /** Whether the campaign, which may have been changed, still goes through this channel. */
  serves(campaign: Campaign): boolean;
  /** Says why nothing can be sent now, or gives undefined. */
  ping(campaign: string): Promise<string | undefined>;
  /** Does all the waiting that sending needs, so that the batch leaves as soon as `Send` is called. */
  prepare(batch: Batch): Promise<Send>;
}
