import type { Format } from "./format.ts";
import { nginxFields } from "./nginx.ts";

const REQUEST =
  '$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $body_bytes_sent] [Gzip $gzip_ratio]';
const AGENT = '"$http_user_agent" "$http_referer"';

/** Its `proxy` format, and the `standard` one of redirections and dead hosts. */
export const nginxProxyManager: Format = {
  name: "nginx-proxy-manager",
  fields: { ...nginxFields, upstream: ["server"] },
  layouts: [
    { pattern: `[$time_local] $upstream_cache_status $upstream_status ${REQUEST} [Sent-to $server] ${AGENT}` },
    { pattern: `[$time_local] ${REQUEST} ${AGENT}` },
  ],
};
