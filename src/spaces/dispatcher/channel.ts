import type { Reservation } from "./reservation-store.ts";
import type { Campaign } from "./schemas.ts";

export interface Delivery {
  /** The campaign as it was when the reservation was made. */
  campaign: Campaign;
  reservation: Reservation;
  /** When the sender was last known to be up. */
  pingedMs: number;
  /** Recipients who have not been sent to by then are given back. */
  deadlineMs: number;
}

/** A way for the pacer to deliver a campaign's messages. */
export interface Channel {
  /** Campaigns whose channels have the same key share one ping. */
  key: string;
  /** Says why nothing can be sent now, or gives undefined. */
  ping(campaign: string): Promise<string | undefined>;
  deliver(delivery: Delivery): Promise<void>;
}
