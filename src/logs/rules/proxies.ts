import { MAX_VALUE_BYTES } from "../../platform/limits/logs.ts";
import { CLOSE_BRACKET, COLON, COMMA, DOT, isDigit, OPEN_BRACKET, PERCENT, PLUS, SPACE, ZERO } from "../ascii.ts";
import { cleanAddress, mayNeedCleaningAsAddress } from "../clean.ts";
import { MISSING } from "../column.ts";
import { ADDRESS_WORDS, Networks, readAddress } from "./networks.ts";
import { copyToScratch, internScratch, perValue, type Step } from "./values.ts";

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

/** Reads one entry of the header into `address` and the scratch space, without its port. Returns its length, or 0. */
function takeHop(bytes: Uint8Array, from: number, to: number): number {
  let start = skipSpaces(bytes, from, to);
  let end = to;
  while (end > start && bytes[end - 1] === SPACE) end--;
  if (!readAddress(bytes, start, end, address)) {
    let port = end;
    while (port > start && isDigit(bytes[port - 1])) port--;
    if (port > start && bytes[port - 1] === COLON) end = port - 1;
    const isBracketed = bytes[start] === OPEN_BRACKET && bytes[end - 1] === CLOSE_BRACKET;
    if (!isBracketed && !bytes.subarray(start, end).includes(DOT)) return 0;
    if (isBracketed) [start, end] = [start + 1, end - 1];
    if (!readAddress(bytes, start, end, address)) return 0;
  }
  return copyToScratch(bytes, start, end, 0);
}

/**
 * Leaves the client in the scratch space, and returns its length or 0. Each proxy appends the address that it saw, and
 * a client can write anything before that. So the header is believed from the right, only as far as it is trusted.
 */
function takeClient(bytes: Uint8Array, start: number, end: number, proxies: Networks): number {
  let length = 0;
  for (let hopEnd = end; hopEnd > start; ) {
    let hopStart = hopEnd;
    while (hopStart > start && bytes[hopStart - 1] !== COMMA) hopStart--;
    const hopLength = takeHop(bytes, hopStart, hopEnd);
    if (hopLength === 0) break;
    length = hopLength;
    if (!proxies.has(address)) break;
    hopEnd = hopStart - 1;
  }
  return length;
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
      const length = end - start < MAX_VALUE_BYTES ? takeClient(header.values.bytes, start, end, proxies) : 0;
      const id = internScratch(values, length);
      return length > 0 && mayNeedCleaningAsAddress(values, id) ? values.internText(cleanAddress(values.text(id))) : id;
    });
    for (let row = 0; row < rows; row++) ids[row] = clients[header.ids[row]] || ids[row];
  };
}
