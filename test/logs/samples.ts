// One request, as each format writes it, and what each says beyond the fields that they all share.
const shared = {
  time: "2027-01-01T10:00:00.000Z",
  status: 404,
  bytes: 512,
  method: "GET",
  path: "/a/b",
  ip: "192.0.2.7",
};
const agent = { userAgent: "Demo/1 (test)", referer: "https://ref.example/x" };
const host = "shop.example";
const request = '192.0.2.7 - - [01/Jan/2027:11:00:00 +0100] "GET /a/b?token=secret HTTP/1.1" 404 512';
const tail = ' "https://ref.example/x?q=secret" "Demo/1 (test)"';

export const SAMPLES = [
  {
    format: "json",
    line: JSON.stringify({
      ...shared,
      ...agent,
      host,
      path: "/a/b?token=secret",
      duration: 0.25,
      asn: 64512,
      deviceId: "d1",
    }),
    record: { ...shared, ...agent, host, duration: 0.25, asn: 64512, deviceId: "d1" },
  },
  {
    format: "logpush",
    line: JSON.stringify({
      ClientIP: "192.0.2.7",
      ClientRequestHost: "Shop.Example.:443",
      ClientRequestMethod: "GET",
      ClientRequestURI: "/a/b?token=secret",
      ClientRequestReferer: "https://user:secret@ref.example/x#secret",
      ClientRequestUserAgent: "Demo/1 (test)",
      ClientCountry: "de",
      Cookies: { session: "secret" },
      CacheCacheStatus: "hit",
      EdgeResponseStatus: 404,
      EdgeResponseBytes: 512,
      EdgeResponseContentType: "Text/HTML; charset=utf-8",
      EdgeStartTimestamp: "2027-01-01T10:00:00Z",
      EdgeEndTimestamp: "2027-01-01T10:00:01Z",
      EdgeTimeToFirstByteMs: 250,
      OriginResponseDurationMs: 0,
      RayID: "r1",
    }),
    record: {
      ...shared,
      ...agent,
      host,
      duration: 0.25,
      country: "DE",
      cache: "hit",
      contentType: "text/html",
      requestId: "r1",
    },
  },
  { format: "common", line: request, record: shared },
  { format: "combined", line: request + tail, record: { ...shared, ...agent } },
  { format: "vhost-combined", line: `shop.example:443 ${request}${tail}`, record: { ...shared, ...agent, host } },
  {
    format: "nginx",
    line: JSON.stringify({
      time_local: "01/Jan/2027:10:00:00 +0000",
      host,
      remote_addr: "192.0.2.7",
      request: "GET /a/b?token=secret HTTP/2.0",
      status: "404",
      body_bytes_sent: "512",
      request_time: "0.250",
      upstream_response_time: "0.250, 0.125 : 0.500",
      upstream_cache_status: "MISS",
      http_referer: "https://ref.example/x",
      http_user_agent: "Demo/1 (test)",
      http_cookie: "secret",
    }),
    record: { ...shared, ...agent, host, duration: 0.25, upstreamDuration: 0.875, cache: "miss" },
  },
  {
    format: "caddy",
    line: JSON.stringify({
      level: "info",
      ts: 1798797600.0001,
      logger: "http.log.access",
      request: {
        remote_ip: "10.0.0.1",
        client_ip: "192.0.2.7",
        method: "GET",
        host,
        uri: "/a/b?token=secret",
        headers: { Accept: ["*/*", "]}"], "User-Agent": ["Demo/1 (test)"], Referer: ["https://ref.example/x"] },
        tls: { server_name: "other.example" },
      },
      duration: 0.25,
      size: 512,
      status: 404,
      resp_headers: { "Content-Type": ["text/html"] },
    }),
    record: { ...shared, ...agent, host, duration: 0.25, contentType: "text/html" },
  },
  {
    format: "traefik",
    line: JSON.stringify({
      ClientAddr: "10.0.0.1:5000",
      ClientHost: "192.0.2.7",
      DownstreamContentSize: 512,
      DownstreamStatus: 404,
      Duration: 250_000_000,
      RequestHost: host,
      RequestMethod: "GET",
      RequestPath: "/a/b?token=secret",
      StartUTC: "2027-01-01T10:00:00.000000001Z",
      time: "2027-01-01T10:00:01Z",
    }),
    record: { ...shared, host, duration: 0.25 },
  },
  {
    format: "alb",
    line:
      "h2 2027-01-01T10:00:00.000000Z app/shop/1 192.0.2.7:40100 10.0.0.1:80 0.000 0.250 0.000 404 404 34 512 " +
      '"GET https://shop.example:443/a/b?token=secret HTTP/2.0" "Demo/1 (test)" ECDHE TLSv1.2 arn:group "Root=1-a" "shop.example" "-" 0',
    record: {
      ...shared,
      host,
      userAgent: agent.userAgent,
      duration: 0.25,
      upstreamDuration: 0.25,
      requestBytes: 34,
      requestId: "Root=1-a",
    },
  },
  {
    format: "cloudfront",
    header:
      "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) " +
      "cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-host-header time-taken\n",
    line: "2027-01-01 10:00:00 FRA1 512 192.0.2.7 GET d1.cloudfront.example /a/b 404 https://ref.example/x Demo/1%2520(test) token=secret secret RefreshHit shop.example 0.250".replaceAll(
      " ",
      "\t",
    ),
    record: { ...shared, ...agent, host, duration: 0.25, cache: "refreshhit" },
  },
  {
    format: "iis",
    header:
      "#Software: IIS\n#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status sc-substatus sc-bytes time-taken\n",
    line: "2027-01-01 10:00:00 GET /a/b token=secret 192.0.2.7 Demo/1+(test) 404 0 512 250",
    record: { ...shared, userAgent: agent.userAgent, duration: 0.25 },
  },
  {
    format: "w3c",
    header: "#Fields: date time c-ip cs-method cs-uri cs(User-Agent) sc-status bytes time-taken\n",
    line: '2027-01-01 10:00:00 192.0.2.7 GET /a/b?token=secret "Demo/1 ""(test)""" 404 512 0.25',
    record: { ...shared, userAgent: 'Demo/1 "(test)"', duration: 0.25 },
  },
];
