import ipaddr from "ipaddr.js";
import { COLON, DOT, hexValue, isDigit, SLASH, ZERO } from "../../../structures/bytes/ascii.ts";
import { stopsIn } from "../../../structures/bytes/scan.ts";
import type { KeyTable } from "../../../structures/key-table.ts";
import type { RecordBatch } from "./batch.ts";
import type { TextField } from "./fields.ts";

const AT_SIGN = 0x40;

/** Lower case, without a port or a trailing dot. `_` is nginx's name for no name. */
export function cleanHost(host: string): string {
  const name = host.trim().toLowerCase();
  const withoutPort = name.startsWith("[") || name.split(":").length === 2 ? name.replace(/:\d*$/, "") : name;
  return withoutPort === "_" ? "" : withoutPort.replace(/\.$/, "");
}

/** One spelling for each address: the first of a list, without a port, IPv6 as RFC 5952 writes it. A name stays a name. */
export function cleanAddress(value: string): string {
  const [first] = value.trim().toLowerCase().split(/[\s,]/, 1);
  const address = (/^\[(.*)\]/.exec(first) ?? /^([^:]*):\d+$/.exec(first))?.[1] ?? first;
  return ipaddr.IPv6.isValid(address) ? ipaddr.process(address).toString() : address;
}

/** Whether a cleaned value is an address, a host's name or a hash of an address. */
export function isClient(value: string): boolean {
  const isName = /^(?=.*[a-z])[\w.-]+$|^\d{16}$|^unix:$/.test(value);
  return isName || ipaddr.IPv4.isValidFourPartDecimal(value) || ipaddr.IPv6.isValid(value);
}

/** A quick test that spares nearly every address from `cleanAddress`. It is false only if that would change nothing. */
export function mayNeedCleaningAsAddress(values: KeyTable, id: number): boolean {
  const { bytes } = values;
  const start = values.start(id);
  const end = start + values.length(id);
  let at = start;
  while (at < end && (isDigit(bytes[at]) || bytes[at] === DOT)) at++;
  if (at === end) return false;
  // IPv6 has one spelling if it is in lower case, no group starts with a zero, and `::` stands for two groups or more.
  let colons = 0;
  let shortened = false;
  for (at = start; at < end; at++) {
    const byte = bytes[at];
    const startsGroup = at === start || bytes[at - 1] === COLON;
    if (byte === COLON) {
      colons++;
      shortened ||= startsGroup;
    } else if (hexValue(byte) < 0 || (byte < 0x61 && !isDigit(byte)) || (byte === ZERO && startsGroup)) return true;
  }
  return bytes[start] === COLON || (shortened ? colons > 6 : colons !== 7);
}

/** The same for hosts, of which a CDN's batch has thousands. */
function mayNeedCleaningAsHost(values: KeyTable, id: number): boolean {
  const { bytes } = values;
  const end = values.start(id) + values.length(id);
  for (let at = values.start(id); at < end; at++) {
    const byte = bytes[at];
    if (!((byte >= 0x61 && byte <= 0x7a) || isDigit(byte) || byte === DOT || byte === 0x2d)) return true;
  }
  return bytes[end - 1] === DOT;
}

const withoutCredentials = (url: string) => url.replace(/^([a-z][\w+.-]*:\/\/)[^/]*@/i, "$1");

function mayHoldCredentials(values: KeyTable, id: number): boolean {
  const { bytes, view } = values;
  const start = values.start(id);
  // A KeyTable has spare bytes behind its last key, so reading whole words is safe.
  const end = bytes[start] === SLASH ? start : start + values.length(id);
  for (let at = start; at < end; at += 4) if (stopsIn(view.getInt32(at, true), AT_SIGN) !== 0) return true;
  return !values.isAscii(id);
}

function cleanAsn(asn: string): string {
  return /^(?:as)?0*([1-9]\d{0,9})\b/i.exec(asn)?.[1] ?? "";
}

/** nginx lists each backend that it tried, as in `a, b : c`. The last one answered. */
function cleanUpstream(list: string): string {
  const last = list.split(/, ?| :(?: |$)/).findLast((each) => each !== "" && each !== "-");
  return withoutCredentials(last ?? "");
}

type Cleaner = [change: (value: string) => string, applies?: (values: KeyTable, id: number) => boolean];

function isNotPlainNumber(values: KeyTable, id: number): boolean {
  const start = values.start(id);
  const length = values.length(id);
  for (let at = start; at < start + length; at++) if (!isDigit(values.bytes[at])) return true;
  return values.bytes[start] === ZERO || length > 10;
}

const CLEANERS: Partial<Record<TextField, Cleaner>> = {
  // A host that was cut from a URL may have credentials before it.
  host: [(host) => cleanHost(host.slice(host.lastIndexOf("@") + 1)), mayNeedCleaningAsHost],
  method: [(method) => method.toUpperCase()],
  path: [withoutCredentials, mayHoldCredentials],
  referer: [withoutCredentials, mayHoldCredentials],
  ip: [cleanAddress, mayNeedCleaningAsAddress],
  country: [(country) => (country.length <= 3 ? country.toUpperCase() : country)],
  asn: [cleanAsn, isNotPlainNumber],
  cache: [(cache) => cache.toLowerCase()],
  contentType: [(type) => type.split(";")[0].trim().toLowerCase()],
  upstream: [cleanUpstream],
};

/** Changes nothing itself: `rewrite` decodes the value, which replaces bytes that are not UTF-8. */
const REPAIR: Cleaner = [(value) => value, (values, id) => !values.isAscii(id)];

/** Gives each value its one spelling, in valid UTF-8, so that the same thing never counts under two keys. */
export function cleanValues(batch: RecordBatch): void {
  for (const [field, column] of batch.text) column.rewrite(batch.rows, ...(CLEANERS[field] ?? REPAIR));
}
