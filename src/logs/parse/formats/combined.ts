// Apache's and nginx's text formats, and those that add values before or after them.

import { ADDRESS, KIND, type ValueTest } from "../values/kinds.ts";
import { isWhole } from "../values/numbers.ts";
import type { FieldMap, Format, Layout } from "./format.ts";
import { nginxFields } from "./nginx.ts";

const REQUEST = '[$time_local] "$request" $status $body_bytes_sent';
const AGENT = ' "$http_referer" "$http_user_agent"';
const USUAL_START = "$remote_addr - $remote_user";

const ANY = -1;
/** Apache can look up its clients' names, and some operators log a hash. */
const CLIENT_NAME = KIND.missing | KIND.domain | KIND.label | KIND.word;
const DOMAIN = KIND.domain | KIND.nameAndPort;

const starting = (start: string, kinds: Layout["kinds"], nameWithout?: string): Layout => ({
  pattern: `${start} ${REQUEST}`,
  optional: { pattern: AGENT, nameWithout },
  kinds,
});

/** A layout for lines that have a space and `rest` behind all the values of `layout`. `next` matches how `rest` begins. */
export function continued(layout: Layout, next: RegExp, rest: string, kinds?: Layout["kinds"]): Layout {
  const pattern = layout.pattern + (layout.optional?.pattern ?? "");
  return { pattern: `${pattern} ${rest}`, continues: { pattern, next }, kinds: { ...layout.kinds, ...kinds } };
}

export const usual = starting(USUAL_START, { remote_addr: ADDRESS }, "common");

// A user's name may hold spaces, so only the dash before it tells a line with a host from one without.
// Where an identd name takes the dash's place, the user's name must be one word.
export const combined: Format = {
  name: "combined",
  fields: nginxFields,
  layouts: [
    usual,
    // If an address follows a name, the name is the host and the line is not in this format.
    starting(USUAL_START, { remote_addr: CLIENT_NAME, remote_user: ~(ADDRESS | KIND.values) }, "common"),
    starting(
      "$remote_addr $ident $user",
      { remote_addr: ADDRESS, ident: ADDRESS | KIND.label | KIND.word | KIND.number },
      "common",
    ),
  ],
};

const hostFirst = (host: number) =>
  starting(`$host ${USUAL_START}`, { host, remote_addr: ADDRESS | CLIENT_NAME }, "vhost-common");

const otherHostLayouts = [
  starting("$host $remote_addr $user", { host: DOMAIN, remote_addr: ADDRESS }, "vhost-common"),
  // This is lighttpd's default.
  starting("$remote_addr $host $user", { remote_addr: KIND.address, host: DOMAIN }, "vhost-common"),
  starting("$remote_addr $host - $remote_user", { remote_addr: KIND.address, host: DOMAIN }, "vhost-common"),
];

const vhostCombined: Format = {
  name: "vhost-combined",
  fields: nginxFields,
  layouts: [hostFirst(DOMAIN | KIND.label | KIND.serverAddress | KIND.missing), ...otherHostLayouts],
};

/** When the user names this format, the first value is the host even if it is an address. */
export const namedVhostCombined: Format = { ...vhostCombined, layouts: [hostFirst(ANY)] };

/** varnishncsa writes `combined` with whole URLs. When the user names it, each URL gives its host, whatever the batch holds. */
export const namedVarnish: Format = {
  ...combined,
  name: "varnish",
  fields: {
    ...nginxFields,
    host: [{ from: "request", as: "requestUrlHost" }],
    path: [{ from: "request", as: "requestUrlPath" }],
  },
  layouts: combined.layouts?.map((layout) => ({ ...layout, optional: { pattern: AGENT } })),
};

/** Each proxy adds the address that it saw, and a client can write any before that, so the last public one is taken. */
const clientBehindProxies: FieldMap["ip"] = [
  { from: "remote_addr", as: "lastPublicAddress" },
  { from: "http_x_forwarded_for", as: "lastPublicAddress" },
  { from: "http_x_forwarded_for", as: "onlyAddress" },
  "remote_addr",
];

/** X-Forwarded-For beside the peer's address. */
const forwardedCombined: Format = {
  name: "forwarded-combined",
  fields: { ...nginxFields, ip: clientBehindProxies },
  layouts: [
    starting(`$http_x_forwarded_for ${USUAL_START}`, {
      http_x_forwarded_for: KIND.address | KIND.missing,
      remote_addr: ADDRESS,
    }),
    starting("$remote_addr ($http_x_forwarded_for) - $remote_user", { remote_addr: ADDRESS }),
  ],
};

/** The default of Kubernetes' ingress-nginx. */
const ingressNginx: Format = {
  name: "ingress-nginx",
  fields: nginxFields,
  layouts: [
    continued(
      usual,
      /\d/,
      "$request_length $request_time [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr " +
        "$upstream_response_length $upstream_response_time $upstream_status $req_id",
      { request_length: KIND.number, request_time: KIND.number },
    ),
  ],
};

/** "ms" as a little-endian pair. */
const MS = 0x736d;
const isMilliseconds: ValueTest = (text, start, end) =>
  isWhole(text, start, end - 2) && text.view.getUint16(end - 2, true) === MS;

/** Traefik's default, which it calls the Common Log Format. */
const traefikClf: Format = {
  name: "traefik-clf",
  fields: {
    ...nginxFields,
    duration: ["duration"],
    upstream: ["service_url"],
  },
  layouts: [
    {
      ...continued(usual, /\d/, "$request_count $router $service_url $duration", {
        request_count: KIND.number,
        duration: isMilliseconds,
      }),
      framing: { service_url: "mayBeQuoted" },
    },
  ],
};

export const COMBINED_FORMATS = [combined, vhostCombined, forwardedCombined, ingressNginx, traefikClf];
