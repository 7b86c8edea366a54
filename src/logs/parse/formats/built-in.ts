import { alb } from "./alb.ts";
import { caddy } from "./caddy.ts";
import { COMBINED_FORMATS, combined, namedVhostCombined } from "./combined.ts";
import type { Format } from "./format.ts";
import { logpush } from "./logpush.ts";
import { native } from "./native.ts";
import { nginx } from "./nginx.ts";
import { SHIPPER_FORMATS } from "./shippers.ts";
import { traefik } from "./traefik.ts";
import { W3C_FORMATS } from "./w3c.ts";

/** If two formats fit a line equally well, the earlier is taken. */
export const FORMATS = [
  native,
  logpush,
  nginx,
  caddy,
  traefik,
  ...COMBINED_FORMATS,
  alb,
  ...W3C_FORMATS,
  ...SHIPPER_FORMATS,
];

/** The formats that each name selects. */
export const FORMATS_BY_NAME = new Map<string, Format[]>([
  ...FORMATS.map((format): [string, Format[]] => [format.name, [format]]),
  ["common", [combined]],
  ["vhost-combined", [namedVhostCombined]],
  ["vhost-common", [namedVhostCombined]],
  // A header says which dialect it is, and they differ in their units.
  ["w3c", W3C_FORMATS],
]);
