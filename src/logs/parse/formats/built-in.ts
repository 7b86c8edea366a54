import { AWS_FORMATS } from "./aws.ts";
import { BUNNY_FORMATS } from "./bunny.ts";
import { caddy } from "./caddy.ts";
import { COMBINED_FORMATS, combined, namedVarnish, namedVhostCombined } from "./combined.ts";
import { ENVOY_FORMATS } from "./envoy.ts";
import type { Format } from "./format.ts";
import { googleCloud } from "./google-cloud.ts";
import { HAPROXY_FORMATS } from "./haproxy.ts";
import { logpush } from "./logpush.ts";
import { native } from "./native.ts";
import { nginx } from "./nginx.ts";
import { nginxProxyManager } from "./nginx-proxy-manager.ts";
import { SHIPPER_FORMATS } from "./shippers.ts";
import { squid } from "./squid.ts";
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
  ...AWS_FORMATS,
  ...HAPROXY_FORMATS,
  squid,
  nginxProxyManager,
  ...BUNNY_FORMATS,
  ...W3C_FORMATS,
  ...SHIPPER_FORMATS,
  ...ENVOY_FORMATS,
  googleCloud,
];

/** The formats that each name selects. */
export const FORMATS_BY_NAME = new Map<string, Format[]>([
  ...FORMATS.map(({ name }): [string, Format[]] => [name, FORMATS.filter((format) => format.name === name)]),
  ["common", [combined]],
  ["vhost-combined", [namedVhostCombined]],
  ["vhost-common", [namedVhostCombined]],
  ["varnish", [namedVarnish]],
  ["haproxy", HAPROXY_FORMATS],
  ["istio", ENVOY_FORMATS],
  // A header says which dialect it is, and they differ in their units.
  ["w3c", W3C_FORMATS],
]);
