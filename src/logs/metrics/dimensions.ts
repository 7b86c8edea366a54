import { extraName, isExtra, type TextField } from "../parse/records/fields.ts";

/** The domain of records whose host is missing or not admitted. */
export const OTHER_DOMAIN = "_other";

const FIELD_DIMENSIONS: Partial<Record<TextField, string>> = {
  host: "host",
  path: "path",
  ip: "ip",
  referer: "referer",
  userAgent: "user_agent",
  country: "country",
  asn: "asn",
  contentType: "content_type",
  upstream: "upstream",
};

/** The field of the record that each stored column holds. */
export const DIMENSION_FIELDS = new Map(
  Object.entries(FIELD_DIMENSIONS).map(([field, dimension]) => [dimension as string, field]),
);

/** Every domain has these. `_other` has `host` too, and sources may add more. */
export const DIMENSIONS = [
  "path",
  "ip",
  "referer",
  "user_agent",
  "country",
  "asn",
  "content_type",
  "error_path",
  "ip_path",
];
/** These are worked out from rows when they are asked about. */
export const DERIVED_DIMENSIONS = [
  "status",
  "method",
  "cache",
  "network",
  "bot",
  "browser",
  "os",
  "server_error_path",
  "slow_path",
];
/** Where `changes` looks. A pair of an address and a path tells nothing that the two do not. */
export const COMPARED_DIMENSIONS = [...DERIVED_DIMENSIONS, ...DIMENSIONS.filter((name) => name !== "ip_path"), "host"];
export const BYTES_DIMENSIONS = ["path", "ip"];
export const ADDRESS_DIMENSIONS = ["ip", "ip_path"];

/** The dimension that counts a field, if one does. */
export const dimensionOf = (field: TextField) => (isExtra(field) ? extraName(field) : FIELD_DIMENSIONS[field]);

export const bytesSketch = (dimension: string) => `${dimension} bytes`;
export const isBytesSketch = (name: string) => name.endsWith(bytesSketch(""));

/** Whether a column is one that only some domains have: a source's own, or the upstream. */
export const isExtraDimension = (name: string) => name !== "host" && !DIMENSIONS.includes(name);

/** Whether a cleaned host could be a domain. Anyone can send anything as a Host header. */
export const isHostName = (host: string) =>
  host !== OTHER_DOMAIN && /^(?:\w[\w.-]{0,252}|\[[\da-f:.]{2,45}\])$/.test(host);
