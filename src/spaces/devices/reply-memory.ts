import type { SpaceInfo } from "../directory.ts";

/** What one ID takes on its way into a reply: as a stored name, as a string and as JSON. */
const REPLY_BYTES_PER_ID = { offset: 100, device: 200, text: 500 };

/** The memory that a route must hold to reply with up to `count` IDs. */
export const replyBytesFor = (space: SpaceInfo, count: number) => count * REPLY_BYTES_PER_ID[space.idFormat];
