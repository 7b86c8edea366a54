import ipaddr from "ipaddr.js";
import type { KeyTable } from "../../../structures/key-table.ts";
import { VarintWriter } from "../../../structures/varint.ts";
import { KeyCache } from "./key-cache.ts";

const MAX_REMEMBERED = 20_000;
const [DOT, ZERO, NINE] = [".", "0", "9"].map((character) => character.charCodeAt(0));

const remembered = new KeyCache<string>(MAX_REMEMBERED);
const network = new VarintWriter();

function ipv6NetworkOf(address: string): string {
  if (!ipaddr.IPv6.isValid(address)) return "";
  return `${new ipaddr.IPv6([...ipaddr.IPv6.parse(address).parts.slice(0, 3), 0, 0, 0, 0, 0])}/48`;
}

/** The length of an IPv4 address without its last number, or 0 if the text is not four numbers with dots between. */
function ipv4PrefixLength(bytes: Uint8Array, start: number, length: number): number {
  let [dots, prefix] = [0, 0];
  for (let at = 0; at < length; at++) {
    const byte = bytes[start + at];
    if (byte === DOT && at > prefix) [dots, prefix] = [dots + 1, at + 1];
    else if (byte < ZERO || byte > NINE) return 0;
  }
  return dots === 3 && prefix < length ? prefix : 0;
}

/** Interns the /24 or /48 of an address. A name or a hash has none, which is the empty text. */
export function internNetwork(into: KeyTable, addresses: KeyTable, id: number): number {
  const prefix = ipv4PrefixLength(addresses.bytes, addresses.start(id), addresses.length(id));
  if (prefix === 0) return into.internText(remembered.get(addresses, id, ipv6NetworkOf));
  network.length = 0;
  addresses.copy(id, network);
  network.length = prefix;
  network.ascii("0/24");
  return into.intern(network.view, 0, network.length);
}
