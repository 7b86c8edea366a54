import type { Settings } from "./sources.ts";

export type FormatName = NonNullable<Settings["format"]>;

/** The type check fails when the service has a format that is missing here. */
const LOGS: Record<FormatName, string> = {
  alb: "AWS Application Load Balancer",
  bunny: "Bunny CDN",
  caddy: "Caddy",
  cloudfront: "Amazon CloudFront",
  combined: "nginx and Apache",
  common: "Common Log Format",
  elb: "AWS Classic Load Balancer",
  envoy: "Envoy",
  fastly: "Fastly",
  "fluent-bit": "parsed by Fluent Bit",
  "forwarded-combined": "with a forwarded address first",
  "google-cloud": "Google Cloud",
  haproxy: "HAProxy",
  "haproxy-tcp": "HAProxy in TCP mode",
  iis: "Microsoft IIS",
  "ingress-nginx": "nginx in Kubernetes",
  istio: "Istio",
  json: "edgetally's own records",
  logpush: "Cloudflare Logpush",
  logstash: "parsed by Logstash",
  nginx: "JSON with nginx's names",
  "nginx-proxy-manager": "Nginx Proxy Manager",
  otlp: "OpenTelemetry",
  s3: "Amazon S3",
  squid: "Squid",
  traefik: "Traefik's JSON",
  "traefik-clf": "Traefik's text",
  varnish: "Varnish",
  vector: "parsed by Vector",
  "vhost-combined": "with the host first",
  "vhost-common": "with the host first",
  w3c: "with a #Fields header",
};

export const FORMAT_LABELS = Object.fromEntries(Object.entries(LOGS).map(([name, log]) => [name, `${name}: ${log}`]));
