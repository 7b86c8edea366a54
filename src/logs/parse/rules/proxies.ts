import { MAX_VALUE_BYTES } from "../../../platform/limits/logs.ts";
import {
  CLOSE_BRACKET,
  COLON,
  COMMA,
  DOT,
  isDigit,
  OPEN_BRACKET,
  PERCENT,
  PLUS,
  SPACE,
  ZERO,
} from "../../../structures/bytes/ascii.ts";
import { cleanAddress, mayNeedCleaningAsAddress } from "../records/clean.ts";
import { MISSING } from "../records/column.ts";
import { ADDRESS_WORDS, Networks, readAddress } from "../values/addresses.ts";
import { copyToScratch, internScratch, perValue, type Step } from "./step.ts";

const address = new Int32Array(ADDRESS_WORDS);

/** Past the spaces at `start`, which IIS writes as `+` and CloudFront as `%20`. */
export function skipSpaces(bytes: Uint8Array, start: number, end: number): number {
  let at = start;
  while (at < end) {
    if (bytes[at] === SPACE || bytes[at] === PLUS) at++;
    else if (at + 3 <= end && bytes[at] === PERCENT && bytes[at + 1] === ZERO + 2 && bytes[at + 2] === ZERO) at += 3;
    else break;
  }
  return at;
}

/** Where the address that was read last lies, without its port, and whether `findClient` took it for a proxy's. */
export const hop = { start: 0, end: 0, isProxy: false };

/** Reads one entry of the header into `address` and `hop`, and says whether it is an address. */
export function readHop(bytes: Uint8Array, from: number, to: number): boolean {
  let start = skipSpaces(bytes, from, to);
  let end = to;
  while (end > start && bytes[end - 1] === SPACE) end--;
  if (!readAddress(bytes, start, end, address)) {
    let port = end;
    while (port > start && isDigit(bytes[port - 1])) port--;
    if (port > start && bytes[port - 1] === COLON) end = port - 1;
    const isBracketed = bytes[start] === OPEN_BRACKET && bytes[end - 1] === CLOSE_BRACKET;
    if (!isBracketed && !bytes.subarray(start, end).includes(DOT)) return false;
    if (isBracketed) [start, end] = [start + 1, end - 1];
    if (!readAddress(bytes, start, end, address)) return false;
  }
  hop.start = start;
  hop.end = end;
  return true;
}

/**
 * Sets `hop`, and says whether the header holds one. Each proxy appends the address that it saw, and
 * a client can write anything before that. So the header is believed from the right, only as far as it is trusted.
 */
export function findClient(bytes: Uint8Array, start: number, end: number, proxies: Networks): boolean {
  let isFound = false;
  for (let hopEnd = end; hopEnd > start; ) {
    let hopStart = hopEnd;
    while (hopStart > start && bytes[hopStart - 1] !== COMMA) hopStart--;
    if (!readHop(bytes, hopStart, hopEnd)) break;
    isFound = true;
    hop.isProxy = proxies.has(address);
    if (!hop.isProxy) break;
    hopEnd = hopStart - 1;
  }
  return isFound;
}

export function trustProxies(networks: string[]): Step {
  const proxies = new Networks(networks);
  return ({ text, rows }) => {
    const ip = text.get("ip");
    const header = text.get("forwardedFor");
    if (!ip || !header) return;
    const { values, ids } = ip;
    const isProxy = perValue(ip, rows, (start, end) => Number(proxies.hasWritten(values.bytes, start, end)));
    for (let row = 0; row < rows; row++) if (!isProxy[ids[row]]) header.ids[row] = MISSING;
    const clients = perValue(header, rows, (start, end) => {
      // A header that was cut has lost the very end that can be believed.
      const { bytes } = header.values;
      const isFound = end - start < MAX_VALUE_BYTES && findClient(bytes, start, end, proxies);
      const length = isFound ? copyToScratch(bytes, hop.start, hop.end, 0) : 0;
      const id = internScratch(values, length);
      return length > 0 && mayNeedCleaningAsAddress(values, id) ? values.internText(cleanAddress(values.text(id))) : id;
    });
    for (let row = 0; row < rows; row++) ids[row] = clients[header.ids[row]] || ids[row];
  };
}
