import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { HOST_CAPNP_CONNECT } from "miniflare";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DataDirectory } from "../../../src/cli/files/data-directory.ts";
import { CLI, mustRun, run, scratch } from "../../harness/commands.ts";
import { eventually, startProgram } from "../../harness/programs.ts";

const HOST = "127.0.0.2";
const home = scratch();
const cli = (...args: string[]) => run(process.execPath, [...CLI, ...args], home.options);
let server: Awaited<ReturnType<typeof startProgram>>;
let url: URL;

beforeAll(async () => {
  server = await startProgram(process.execPath, [...CLI, "serve", "--host", HOST, "--port", "0"], home.options);
  url = new URL(await eventually("serve to greet", () => /listening on (\S+),/.exec(server.output())?.[1]));
});
afterAll(async () => {
  await server.stop();
  home.remove();
});

test("the service answers at the host, needs its token there, and is found by other commands", async () => {
  expect(url.hostname).toBe(HOST);
  expect((await fetch(`${url.origin}/v1/domains`)).status).toBe(401);
  expect(
    JSON.parse(
      (await cli("tokens", "create", "a", "--scopes", "read", "--domains", "*", "--expires", "2h", "--json")).stdout,
    ),
  ).toMatchObject({
    expiresAt: expect.toSatisfy((time) => Math.abs(Date.parse(time) - Date.now() - 7_200_000) < 60_000),
  });
});

test.runIf(process.platform === "linux")("no other socket of serve or workerd leaves 127.0.0.1", async () => {
  const { pid, workerdPid } = new DataDirectory(home.path(".edgetally")).owner;
  const descriptors = await mustRun("ls", ["-l", `/proc/${pid}/fd/`, `/proc/${workerdPid}/fd/`]);
  const listening = ["tcp", "tcp6"]
    .flatMap((table) => readFileSync(`/proc/net/${table}`, "utf8").split("\n"))
    .map((line) => line.trim().split(/ +/))
    .filter((fields) => fields[3] === "0A" && descriptors.includes(`socket:[${fields[9]}]`))
    .map(([, address]) => address);
  const port = Number(url.port).toString(16).toUpperCase().padStart(4, "0");
  expect(listening.length).toBeGreaterThan(1);
  expect(listening.filter((address) => !address.startsWith("0100007F:"))).toEqual([`0200007F:${port}`]);
});

test("Miniflare's own paths and its control channel are not there", async () => {
  for (const path of ["/cdn-cgi/handler/scheduled", "/cdn-cgi/mf/scheduled", "/cdn-cgi/explorer", "/json/list"]) {
    expect((await (await fetch(url.origin + path)).json()).detail).toMatch("There is no route");
  }
  const tunnel = request({
    method: "CONNECT",
    path: HOST_CAPNP_CONNECT,
    createConnection: () => connect(Number(url.port), HOST),
  });
  const [status] = await once(tunnel.end(), "connect").then(
    ([reply, socket]) => [reply.statusCode, socket.destroy()],
    ({ code }) => [code],
  );
  expect(status).not.toBe(200);
});

test("an empty host is refused, where Node would listen on every address", async () => {
  expect((await cli("serve", "--host", "", "--port", "0", "--data", "other")).stderr).toMatch("--host is empty");
});
