import { alb } from "./alb.ts";
import { caddy } from "./caddy.ts";
import {
  combined,
  forwardedCombined,
  ingressNginx,
  namedVhostCombined,
  traefikClf,
  vhostCombined,
} from "./combined.ts";
import type { Format } from "./format.ts";
import { logpush } from "./logpush.ts";
import { nginx } from "./nginx.ts";
import { own } from "./own.ts";
import { fastly, fluentBit, logstash, otlp, vector } from "./shippers.ts";
import { traefik } from "./traefik.ts";
import { cloudfront, iis, w3c } from "./w3c.ts";

/** Where two fit a line equally well, the earlier is taken. */
export const FORMATS: readonly Format[] = [
  own,
  logpush,
  nginx,
  caddy,
  traefik,
  combined,
  vhostCombined,
  forwardedCombined,
  ingressNginx,
  traefikClf,
  alb,
  w3c,
  iis,
  cloudfront,
  vector,
  fluentBit,
  fastly,
  logstash,
  otlp,
];

/** The formats that each name selects. */
export const FORMATS_BY_NAME = new Map<string, Format[]>([
  ...FORMATS.map((format): [string, Format[]] => [format.name, [format]]),
  ["common", [combined]],
  ["vhost-combined", [namedVhostCombined]],
  ["vhost-common", [namedVhostCombined]],
  // A header says which dialect it is, and they differ in their units.
  ["w3c", [w3c, iis, cloudfront]],
]);
