// Runs the files in ops/ that docs/self-hosting.md has people install, with only their paths and ports changed.
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { projectFile } from "../../src/cli/project.ts";
import { CLI, mustRun, run, scratch } from "../harness/commands.ts";
import { eventually, freePort, startProgram } from "../harness/programs.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";
import { makeCertificate } from "../harness/sinks/server.ts";
import { startNginx } from "./nginx.ts";

const home = scratch();
const certificate = makeCertificate();
const running: Awaited<ReturnType<typeof startProgram>>[] = [];
const cli = async (args: string) =>
  JSON.parse(await mustRun(process.execPath, [...CLI, ...args.split(" "), "--json"], home.options));
const curl = (path: string, ...args: string[]) =>
  mustRun(
    "curl",
    ["-sS", "--cacert", certificate.certFile, ...args, home.options.env.EDGETALLY_URL + path],
    home.options,
  );

function recipe(name: string, changes: Record<string, string>): string {
  return Object.entries(changes).reduce(
    (text, [from, to]) => {
      expect(text).toContain(from);
      return text.replaceAll(from, to);
    },
    readFileSync(projectFile(`ops/${name}`), "utf8"),
  );
}

/** Starts a unit's command as systemd would, which is without a shell. */
function startUnit(name: string, changes: Record<string, string>, env = {}) {
  const [command, ...args] = /^ExecStart=(.*)$/m.exec(recipe(name, changes))[1].split(" ");
  return startProgram(command, args, { ...home.options, env: { ...home.options.env, ...env } });
}

beforeAll(async () => {
  const [servicePort, port] = [await freePort(), await freePort()];
  chmodSync(home.directory, 0o755);
  mkdirSync(home.path("bin"));
  writeFileSync(home.path("bin/edgetally"), `#!/bin/sh\nexec '${process.execPath}' '${CLI[0]}' "$@"\n`, {
    mode: 0o755,
  });
  Object.assign(home.options.env, {
    PATH: home.path("bin") + delimiter + process.env.PATH,
    EDGETALLY_URL: `https://127.0.0.1:${port}`,
    EDGETALLY_TOKEN: ADMIN_TOKEN,
    NODE_EXTRA_CA_CERTS: certificate.certFile,
  });
  const serve = await startUnit("edgetally.service", {
    8787: String(servicePort),
    "/var/lib/edgetally": home.path("data"),
  });
  running.push(serve);
  const site = recipe("nginx.conf", {
    "listen 443": `listen 127.0.0.1:${port}`,
    8787: String(servicePort),
    "/etc/letsencrypt/live/edgetally.example.com/fullchain.pem": certificate.certFile,
    "/etc/letsencrypt/live/edgetally.example.com/privkey.pem": certificate.keyFile,
  });
  writeFileSync(home.path("edgetally.conf"), site);
  running.push(await startNginx(home.directory, port, "access_log proxy.log; include edgetally.conf;"));
  await eventually("serve to greet", () => serve.output().includes("Dashboard:"));
});
afterAll(async () => {
  for (const program of running) await program.stop();
  home.remove();
  certificate.remove();
});

const lines = (from: number, count: number) =>
  Array.from(
    { length: count },
    (_, index) =>
      `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${from + index} HTTP/1.1" 200 5 "-" "${"x".repeat(200)}"\n`,
  ).join("");

test.each(["edgetally.service", "edgetally-send.service"])("systemd finds nothing wrong with %s", async (name) => {
  // It only warns of a setting that it does not know, so its silence is checked too.
  const { status, stdout, stderr } = await run("systemd-analyze", ["verify", projectFile(`ops/${name}`)]);
  expect([status, (stdout + stderr).split("\n").filter((line) => line.includes("edgetally"))]).toEqual([0, []]);
});

test("send gets 20 MB through the proxy over TLS, and an archive comes back whole", async () => {
  const admin = ["-H", `Authorization: Bearer ${ADMIN_TOKEN}`];
  await curl("/v1/sources/web", ...admin, "-X", "PUT", "-d", '{"sinks": [{"name": "all", "type": "r2"}]}');
  writeFileSync(home.path("big.log"), lines(0, 70_000));
  expect(await cli("send --domain big.example --source web big.log")).toMatchObject({ accepted: 70_000, rejected: 0 });
  await eventually(
    "the sink",
    async () => JSON.parse(await curl("/v1/sources/web", ...admin)).status.backlog.batches === 0,
  );
  const records = await mustRun("edgetally", ["archive", "download"], home.options);
  expect(new Set(records.match(/"path":"[^"]*"/g)).size).toBe(70_000);
  expect(JSON.parse(await curl("/v1/logs?dryRun=true", ...admin, "--data-binary", "@big.log")).accepted).toBe(70_000);
  expect(JSON.parse(await curl("/v1/logs", "--data-binary", "@big.log")).status).toBe(401);
  expect([running[1].output(), readFileSync(home.path("proxy.log"), "utf8")]).toEqual(["", ""]);
});

test("the follower's unit sends logs that appear later, and stops cleanly", async () => {
  const { token } = await cli("tokens create nginx --scopes ingest --domains example.com --expires 90d");
  mkdirSync(home.path("logs"));
  writeFileSync(home.path("logs/access.log"), lines(0, 2));
  const follower = await startUnit(
    "edgetally-send.service",
    { "/var/log/nginx": home.path("logs") },
    { EDGETALLY_TOKEN: token },
  );
  onTestFinished(() => follower.stop());
  const requests = async () => (await cli("top")).domains.find(({ name }) => name === "example.com").requests;
  await eventually("the first log", async () => (await requests()) === 2);
  writeFileSync(home.path("logs/shop.access.log"), lines(2, 3));
  await eventually("the second log", async () => (await requests()) === 5);
  await follower.stop();
  expect(follower.child.exitCode).toBe(0);
});

test("under a limit of 1,024 open files, more spaces work than could be open at once", async () => {
  const check = [
    "--import",
    "tsx",
    projectFile("scripts/checks/crowd.ts"),
    "--spaces",
    "90",
    "--sources",
    "10",
    "--scrape-seconds",
    "5",
  ];
  const output = await mustRun("sh", ["-c", 'ulimit -n 1024; exec "$@"', "sh", process.execPath, ...check]);
  expect(output).toMatch("nothing idle was woken");
});

test("serve exits on SIGTERM with a status that its unit takes for success", async () => {
  await running[0].stop();
  expect(recipe("edgetally.service", {})).toContain(`SuccessExitStatus=${running[0].child.exitCode}\n`);
});
