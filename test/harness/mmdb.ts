// Writes small files in MaxMind's DB format, with 32-bit records and no pointers.
import ipaddr from "ipaddr.js";

const [STRING, UINT32, MAP] = [2, 6, 7];

const word = (value: number) => [value >>> 24, (value >> 16) & 255, (value >> 8) & 255, value & 255];
const control = (type: number, size: number) => (size < 29 ? [(type << 5) | size] : [(type << 5) | 29, size - 29]);

function encode(value: string | number | object): number[] {
  if (typeof value === "string") return [...control(STRING, Buffer.byteLength(value)), ...Buffer.from(value)];
  if (typeof value === "number") return [...control(UINT32, 4), ...word(value)];
  return [...control(MAP, Object.keys(value).length), ...Object.entries(value).flat().flatMap(encode)];
}

/** `networks` has each network's record. They may not overlap. */
export function mmdb(networks: Record<string, object>, { type = "Test", ipVersion = 6, padding = 0 } = {}): Buffer {
  const nodes: (number | { offset: number })[][] = [[]];
  const data: number[] = [];
  for (const [network, record] of Object.entries(networks)) {
    const [address, length] = ipaddr.parseCIDR(network);
    const own = address.toByteArray().flatMap((byte) => [...byte.toString(2).padStart(8, "0")].map(Number));
    // In a tree of IPv6, IPv4 lies under 96 zero bits.
    const bits = [...Array(ipVersion === 6 ? 128 - own.length : 0).fill(0), ...own.slice(0, length)];
    let node = nodes[0];
    for (const bit of bits.slice(0, -1)) {
      node[bit] ??= nodes.push([]) - 1;
      node = nodes[node[bit] as number];
    }
    node[bits.at(-1)] = { offset: data.length };
    data.push(...encode(record));
  }
  const recordOf = (child) => (typeof child === "object" ? nodes.length + 16 + child.offset : (child ?? nodes.length));
  const metadata = {
    binary_format_major_version: 2,
    binary_format_minor_version: 0,
    build_epoch: Date.UTC(2027, 0, 1) / 1000,
    database_type: type,
    ip_version: ipVersion,
    node_count: nodes.length,
    record_size: 32,
  };
  return Buffer.concat([
    Buffer.from(nodes.flatMap(([left, right]) => [...word(recordOf(left)), ...word(recordOf(right))])),
    Buffer.alloc(16),
    Buffer.from(data),
    Buffer.alloc(padding),
    Buffer.from("\xab\xcd\xefMaxMind.com", "latin1"),
    Buffer.from(encode(metadata)),
  ]);
}

/** A file of `count` IPv4 networks of one size, each with its own operator. */
export function asnFile(count: number): Buffer {
  const length = Math.max(1, Math.ceil(Math.log2(count)));
  const networks = Array.from({ length: count }, (_, at) => [
    `${word(at * 2 ** (32 - length)).join(".")}/${length}`,
    { autonomous_system_number: at + 1 },
  ]);
  return mmdb(Object.fromEntries(networks));
}
