import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../harness/commands.ts";
import { eventually, freePort } from "../harness/programs.ts";
import { read } from "../logs/parse/read.ts";
import { startNginx } from "./nginx.ts";

const DIRECTIVES = {
  quoted: `log_format quoted '$remote_addr:$remote_port [$time_local] $host "$request" '  # the request
      '$status "$http_user_agent" "$http_x_forwarded_for" "$http_cookie" rt=$request_time';`,
  tabs: `log_format tabs escape=json "$msec\\t$remote_addr\\t$request_method\\t$scheme://$host$request_uri\\t$status\\t"
      "$upstream_addr\\t$http_x_forwarded_for\\t$cookie_did\\t$http_user_agent";`,
  raw: `log_format raw escape=none $time_iso8601 ' $remote_addr $host $request $status xff=$http_x_forwarded_for'
      ' did=$cookie_did agent="$http_user_agent"';`,
  object: `log_format object escape=json '{"at":"$time_iso8601","code":$status,"peer":"$remote_addr",'
      '"request":{"verb":"$request_method","url":"$scheme://$host$uri$is_args$args","agent":"$http_user_agent"},'
      '"via":"$http_x_forwarded_for","cookies":"$http_cookie"}';`,
};
const AGENT = 'Demo/1 (a, b; "c") \\n é';

test("what nginx writes under a log_format is read under the same text", async () => {
  const home = scratch();
  onTestFinished(home.remove);
  const port = await freePort();
  const logs = Object.keys(DIRECTIVES).map((name) => `access_log ${name}.log ${name};`);
  const server = `server { listen 127.0.0.1:${port}; return 418; }`;
  const nginx = await startNginx(home.directory, port, [...Object.values(DIRECTIVES), ...logs, server].join("\n"));
  onTestFinished(() => nginx.stop());
  const headers = `Host: Shop.example\r\nUser-Agent: ${AGENT}\r\nX-Forwarded-For: 203.0.113.9, 192.0.2.7\r\nCookie: a=1; did=d%201`;
  await connect(port, "127.0.0.1").end(`PUT /cart/12?token=x HTTP/1.0\r\n${headers}\r\n\r\n`).toArray();
  const rules = { trustedProxies: ["127.0.0.1"], deviceId: { cookie: "did" }, groupIds: true };
  for (const [name, logFormat] of Object.entries(DIRECTIVES)) {
    const line = await eventually(`${name}.log`, () => readFileSync(home.path(`${name}.log`), "utf8"));
    expect(read({ logFormat, rules }, [line]).records, line).toMatchObject([
      {
        time: expect.any(String),
        host: "shop.example",
        method: "PUT",
        path: "/cart/:id",
        status: 418,
        ip: "192.0.2.7",
        userAgent: AGENT,
        deviceId: "d 1",
      },
    ]);
  }
});
