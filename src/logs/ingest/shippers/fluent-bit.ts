// Fluent Bit reads at most 4,096 bytes of a reply, headers included. On a longer one it sends its batch again, for ever.
import { Buffer } from "node:buffer";
import { MAX_FLUENT_BIT_REPLY_BYTES } from "../../../platform/limits/shippers.ts";
import type { Report } from "../report.ts";

/** JSON takes at most six bytes for a character, so a detail of this length fits beside the counts. */
const SHORT_DETAIL_LENGTH = 150;

/** A report, a problem document, or both. */
type Reply = Partial<Report> & { detail?: string };

export const isFluentBit = ({ headers }: Request) => /^fluent-?bit/i.test(headers.get("user-agent") ?? "");

const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value) ?? "");

/** Halves a reply's longest list until the reply fits. Its counts stay whole. */
export function shortenForFluentBit(reply: Reply): Reply {
  let short = reply;
  while (bytesOf(short) > MAX_FLUENT_BIT_REPLY_BYTES) {
    const [longest] = (["errors", "domains", "records"] as const)
      .filter((name) => short[name]?.length)
      .sort((a, b) => bytesOf(short[b]) - bytesOf(short[a]));
    if (!longest) return { ...short, detail: short.detail?.slice(0, SHORT_DETAIL_LENGTH), truncated: true };
    const list = short[longest] ?? [];
    short = { ...short, [longest]: list.slice(0, list.length >> 1), truncated: true };
  }
  return short;
}
