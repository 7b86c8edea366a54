import { lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findService } from "../../src/cli/connection.ts";
import { CLI, run, scratch } from "../harness/commands.ts";
import { eventually, startProgram } from "../harness/programs.ts";
import { deviceIds } from "../models/ids/stream.ts";
import { QUICK_CLI } from "./short-waits.ts";

const home = scratch();
const cli = (args: string) => run(process.execPath, [...QUICK_CLI, ...args.split(" ")], home.options);
const json = async (args: string) => JSON.parse((await cli(`${args} --json`)).stdout);
const answers = (url) =>
  fetch(`${url}/healthz`).then(
    ({ ok }) => ok,
    () => false,
  );

async function serve(port = "0") {
  const program = await startProgram(process.execPath, [...CLI, "serve", "--port", port], home.options);
  await eventually("serve to greet", () => program.output().includes("Dashboard:"));
  return { ...program, url: /listening on (\S+),/.exec(program.output())[1] };
}

let server: Awaited<ReturnType<typeof serve>>;
beforeAll(async () => {
  server = await serve();
});
afterAll(async () => {
  await server.stop();
  home.remove();
});

test("the command that serve prints works as pasted, and other commands find the service by themselves", async () => {
  const [command] = /curl [\s\S]*?"curl\/8"'/.exec(server.output());
  expect(JSON.parse((await run("sh", ["-c", command], home.options)).stdout).accepted).toBe(1);
  expect((await json("top example.com --ip 192.0.2.7")).items).toEqual([
    { key: "/hello", lower: 1, upper: 1, count: 1 },
  ]);
  expect((await cli("top")).stdout).toMatch(/1 +0.0% +512 B +example.com/);
});

test("a port or a data directory that is in use is named, with the fix", async () => {
  const { port } = new URL(server.url);
  expect((await cli("serve --port 0")).stderr).toMatch(/data directory .* is in use by process \d+.*--data/);
  expect((await cli(`serve --port ${port} --data other`)).stderr).toMatch(`Port ${port} is in use`);
});

test("the local admin token is offered to no other host", () => {
  const options = { data: home.path(".edgetally") };
  expect(findService(options).url).toBe(server.url);
  expect(() => findService({ ...options, url: "https://edgetally.example" })).toThrow(/no token/);
});

test("a token is made, listed and revoked", async () => {
  const token = (await cli("tokens create viewer --scopes read --domains other.example")).stdout.trim();
  expect(await json(`top --token ${token}`)).toEqual({ domains: [] });
  await cli(`tokens revoke ${(await json("tokens list")).tokens[0].id}`);
  expect(await json(`top --token ${token}`)).toMatchObject({ status: 401 });
});

test("with --json, a bad option is reported as JSON too", async () => {
  expect(await json("top --limit 0")).toEqual({ error: expect.stringMatching(/^option .* from 1 to 1000\.$/) });
});

test("a table is imported, exported and verified, and verifying fails where it differs", async () => {
  const [a, b, c] = deviceIds(0, 3);
  const table = `id,offset,first_seen\n${a},7,2026-01-01\n${b},9,\n`;
  writeFileSync(home.path("ids.csv"), table);
  writeFileSync(home.path("other.csv"), `id,offset\n${a},8\n${b},9\n${c},10\n`);
  expect(await json("ids import ids.csv")).toMatchObject({ imported: 2 });
  await cli("ids export out.csv.gz");
  expect(gunzipSync(readFileSync(home.path("out.csv.gz"))).toString()).toBe(table);
  expect((await cli("ids verify out.csv.gz")).status).toBe(0);
  const { status, stdout } = await cli("ids verify other.csv");
  expect([status, stdout]).toEqual([1, expect.stringMatching(/1 match, 1 are missing and 1 conflict.\n {2}line 2: /)]);
});

test.each(["SIGTERM", "SIGKILL"] as const)(
  "workerd ends with serve on %s, and a restart has the same data",
  async (signal) => {
    const { url } = server;
    await server.stop(signal);
    await eventually("workerd to end", async () => !(await answers(url)));
    server = await serve(new URL(url).port);
    expect(server.output()).not.toMatch(/et_\S{32}/);
    expect((await json("top")).domains).toMatchObject([{ name: "example.com", requests: 1 }]);
  },
);

test("an export goes through a link and keeps a file private, and fails if its output cannot be written", async () => {
  writeFileSync(home.path("private.csv"), "", { mode: 0o600 });
  symlinkSync("private.csv", home.path("latest.csv"));
  await cli("ids export latest.csv");
  expect(lstatSync(home.path("latest.csv")).isSymbolicLink()).toBe(true);
  expect(readFileSync(home.path("private.csv"), "utf8")).toMatch(/^id,offset/);
  expect(statSync(home.path("private.csv")).mode & 0o777).toBe(0o600);
  expect((await cli("ids export absent/ids.csv")).stderr).toMatch("The folder absent does not exist");
  const toReadOnly = ["-c", '"$@" 1< private.csv', "sh", process.execPath, ...CLI, "ids", "export"];
  expect(await run("sh", toReadOnly, home.options)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/incomplete/),
  });
});
