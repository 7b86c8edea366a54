// IP addresses, networks and X-Forwarded-For, read from bytes. ipaddr.js would need a string for each address.
import {
  CLOSE_BRACKET,
  COLON,
  COMMA,
  DOT,
  hexValue,
  isDigit,
  OPEN_BRACKET,
  PERCENT,
  PLUS,
  SPACE,
  ZERO,
} from "../../../structures/bytes/ascii.ts";

/** An address is four big-endian words. IPv4 lies within IPv6, as `::ffff:a.b.c.d`. */
export const ADDRESS_WORDS = 4;
const IPV4_MARK = 0xffff;
const GROUPS = 8;

const PRIVATE = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "fc00::/7", "::1"];

export const isIpv4 = (address: Int32Array) => address[2] === IPV4_MARK && (address[0] | address[1]) === 0;

function readIpv4(bytes: Uint8Array, start: number, end: number, address: Int32Array): boolean {
  let word = 0;
  let at = start;
  for (let part = 0; part < 4; part++) {
    if (part > 0 && bytes[at++] !== DOT) return false;
    const first = at;
    let value = 0;
    for (; at < end && at < first + 3 && isDigit(bytes[at]); at++) value = 10 * value + bytes[at] - ZERO;
    if (at === first || value > 255) return false;
    word = (word << 8) | value;
  }
  address[0] = 0;
  address[1] = 0;
  address[2] = IPV4_MARK;
  address[3] = word;
  return at === end;
}

const groups = new Uint16Array(GROUPS);
const lastRead = new Int32Array(ADDRESS_WORDS);

function readIpv6(bytes: Uint8Array, start: number, end: number, address: Int32Array): boolean {
  let count = 0;
  let gap = end - start >= 2 && bytes[start] === COLON && bytes[start + 1] === COLON ? 0 : -1;
  for (let at = gap === 0 ? start + 2 : start; at < end; ) {
    const first = at;
    let value = 0;
    for (; at < end && at < first + 4 && hexValue(bytes[at]) >= 0; at++) value = (value << 4) | hexValue(bytes[at]);
    if (at === first || count === GROUPS) return false;
    if (at < end && bytes[at] === DOT) {
      if (count > GROUPS - 2 || !readIpv4(bytes, first, end, address)) return false;
      groups[count++] = address[3] >>> 16;
      groups[count++] = address[3];
      break;
    }
    groups[count++] = value;
    if (at === end) break;
    if (bytes[at++] !== COLON || at === end) return false;
    if (bytes[at] === COLON && gap < 0) {
      gap = count;
      at++;
    }
  }
  if (gap < 0 ? count < GROUPS : count === GROUPS) return false;
  for (let word = 0; word < ADDRESS_WORDS; word++) address[word] = 0;
  for (let index = 0; index < count; index++) {
    const place = index < gap ? index : index + GROUPS - count;
    address[place >> 1] |= groups[index] << (place & 1 ? 0 : 16);
  }
  return true;
}

/** Reads the text into `address`, and says whether it is one. */
export function readAddress(bytes: Uint8Array, start: number, end: number, address: Int32Array): boolean {
  return readIpv4(bytes, start, end, address) || readIpv6(bytes, start, end, address);
}

/** A network's four words and then their four masks. */
function readNetwork(network: string): number[] | undefined {
  const [, written = "", length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(network) ?? [];
  const address = new Int32Array(ADDRESS_WORDS);
  const bytes = new TextEncoder().encode(written);
  const bits = length === undefined ? 128 : Number(length) + (written.includes(":") ? 0 : 96);
  if (!readAddress(bytes, 0, bytes.length, address) || bits > 128) return undefined;
  const masks = Array.from(address, (_, word) => (bits <= 32 * word ? 0 : -1 << Math.max(0, 32 * (word + 1) - bits)));
  return [...masks.map((mask, word) => address[word] & mask), ...masks];
}

export const isNetwork = (network: string) => network === "private" || readNetwork(network) !== undefined;

export class Networks {
  /** The two kinds are kept apart, so that `::/0` holds no IPv4 address and an address is compared with one kind only. */
  readonly #ipv4: Int32Array;
  readonly #ipv6: Int32Array;

  constructor(networks: string[]) {
    const read = networks
      .flatMap((each) => (each === "private" ? PRIVATE : [each]))
      .map((each) => readNetwork(each) ?? []);
    this.#ipv4 = Int32Array.from(read.filter((words) => isIpv4(Int32Array.from(words))).flat());
    this.#ipv6 = Int32Array.from(read.filter((words) => !isIpv4(Int32Array.from(words))).flat());
  }

  has(address: Int32Array): boolean {
    const networks = isIpv4(address) ? this.#ipv4 : this.#ipv6;
    for (let at = 0; at < networks.length; at += 2 * ADDRESS_WORDS) {
      let word = ADDRESS_WORDS - 1;
      while (word >= 0 && (address[word] & networks[at + ADDRESS_WORDS + word]) === networks[at + word]) word--;
      if (word < 0) return true;
    }
    return false;
  }

  hasWritten(bytes: Uint8Array, start: number, end: number): boolean {
    return readAddress(bytes, start, end, lastRead) && this.has(lastRead);
  }
}

/** The position behind the spaces at `start`, which IIS writes as `+` and CloudFront as `%20`. */
export function skipSpaces(bytes: Uint8Array, start: number, end: number): number {
  let at = start;
  while (at < end) {
    if (bytes[at] === SPACE || bytes[at] === PLUS) at++;
    else if (at + 3 <= end && bytes[at] === PERCENT && bytes[at + 1] === ZERO + 2 && bytes[at + 2] === ZERO) at += 3;
    else break;
  }
  return at;
}

/** The result of `readHop` and `findClient`: where the address lies, without its port, and whether it is a proxy's. */
export const hop = { start: 0, end: 0, isProxy: false };

/** Reads one entry of X-Forwarded-For into `hop`, and says whether it is an address. */
export function readHop(bytes: Uint8Array, from: number, to: number): boolean {
  let start = skipSpaces(bytes, from, to);
  let end = to;
  while (end > start && bytes[end - 1] === SPACE) end--;
  if (!readAddress(bytes, start, end, lastRead)) {
    let port = end;
    while (port > start && isDigit(bytes[port - 1])) port--;
    if (port > start && bytes[port - 1] === COLON) end = port - 1;
    const isBracketed = bytes[start] === OPEN_BRACKET && bytes[end - 1] === CLOSE_BRACKET;
    if (!isBracketed && !bytes.subarray(start, end).includes(DOT)) return false;
    if (isBracketed) [start, end] = [start + 1, end - 1];
    if (!readAddress(bytes, start, end, lastRead)) return false;
  }
  hop.start = start;
  hop.end = end;
  return true;
}

/**
 * Sets `hop` to the client in X-Forwarded-For, and says whether there is one. Each proxy appends the address that it
 * saw, and a client can write anything before that. So the header is read from the right, only past trusted `proxies`.
 */
export function findClient(bytes: Uint8Array, start: number, end: number, proxies: Networks): boolean {
  let isFound = false;
  for (let hopEnd = end; hopEnd > start; ) {
    let hopStart = hopEnd;
    while (hopStart > start && bytes[hopStart - 1] !== COMMA) hopStart--;
    if (!readHop(bytes, hopStart, hopEnd)) break;
    isFound = true;
    hop.isProxy = proxies.has(lastRead);
    if (!hop.isProxy) break;
    hopEnd = hopStart - 1;
  }
  return isFound;
}
