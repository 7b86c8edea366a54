// What a newcomer gets: a clean clone, the packed tarball and the git URL, each outside the checkout.
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { projectFile } from "../../src/cli/project.ts";
import { mustRun, scratch } from "../harness/commands.ts";
import { eventually, freePort, startProgram } from "../harness/programs.ts";

const SLOW = { timeout: 400_000 };
const LINE = '192.0.2.7 - - [02/Jan/2027:10:00:00 +0000] "GET /hello HTTP/1.1" 200 512 "-" "curl/8"\n';

const home = scratch();
// npm's own settings stay, so that it finds its cache and its registry.
Object.assign(home.options.env, {
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
});
const within = (folder: string) => ({ ...home.options, cwd: home.path(folder) });
const sh = (folder: string, command: string) => mustRun("sh", ["-c", command], within(folder));

/** Starts a server in a process group of its own, since npm passes no signal on to all that it starts. */
async function startServer(folder: string, command: string): Promise<string> {
  const port = await freePort();
  const server = await startProgram("sh", ["-c", `${command} --port ${port}`], { ...within(folder), detached: true });
  onTestFinished(async () => {
    process.kill(-server.child.pid, "SIGKILL");
    await server.stop();
  });
  await eventually(command, () => /Dashboard:|Ready on/.test(server.output())).catch(() =>
    expect.fail(server.output()),
  );
  const url = `http://127.0.0.1:${port}`;
  expect(await (await fetch(url)).text()).toMatch(/<script type="module">[\s\S]*Send a log/);
  return url;
}

beforeAll(async () => {
  const files = await mustRun("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: projectFile(""),
  });
  for (const file of files.split("\0").filter((each) => each && existsSync(projectFile(each)))) {
    cpSync(projectFile(file), home.path("clone", file));
  }
  await sh(
    "clone",
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test",
  );
  await sh("clone", "npm ci");
}, SLOW.timeout);
afterAll(home.remove);

describe("straight after npm ci", SLOW, () => {
  test("npm start serves the dashboard, and npx edgetally finds it", async () => {
    await startServer("clone", "npm start --");
    writeFileSync(home.path("access.log"), LINE);
    expect(await sh("clone", "npx --no edgetally send --domain example.com ../access.log")).toMatch(
      "Counted 1 request",
    );
  });

  test("stopping npm start stops the service", async () => {
    const port = await freePort();
    const args = ["start", "--", "--port", String(port), "--data", home.path("stopped")];
    const npm = await startProgram("npm", args, within("clone"));
    await eventually("the greeting", () => npm.output().includes("Dashboard:")).finally(npm.stop);
    const isRefused = () =>
      fetch(`http://127.0.0.1:${port}/healthz`).then(
        () => false,
        () => true,
      );
    expect(await eventually("the service to stop", isRefused)).toBe(true);
  });

  test("wrangler dev serves the dashboard, with a token of its own", async () => {
    const url = await startServer("clone", `npx wrangler dev --ip 127.0.0.1 --inspector-port ${await freePort()}`);
    const [, token] = readFileSync(home.path("clone/.dev.vars"), "utf8").trim().split("=");
    const reply = await fetch(`${url}/v1/logs`, {
      method: "POST",
      body: LINE,
      headers: { authorization: `Bearer ${token}` },
    });
    expect(await reply.json()).toMatchObject({ accepted: 1 });
  });

  test("wrangler deploy passes a dry run", async () => {
    expect(await sh("clone", "npx wrangler deploy --dry-run")).toMatch(
      /env\.SUMMARIES[\s\S]*env\.BUCKET \(edgetally\)/,
    );
  });
});

const PROGRAM = `
import { readFileSync } from "node:fs";
import { Client } from "edgetally/client";
import * as middleware from "edgetally/hono";

const client = new Client({ url: process.argv[2], token: readFileSync(".edgetally/token", "utf8").trim() });
const { offsets } = await client.space().resolve(["6f1c2d3e-4a5b-4c6d-8e7f-901a2b3c4d5e"]);
const first: number | null = offsets[0];
// @ts-expect-error The route needs its parameters.
const wrong = () => client.call("GET /v1/domains/{domain}/summary");
console.log(first, Object.keys(middleware).length > 0, typeof wrong);
`;

test.for([
  ["the packed tarball", async () => `../clone/${(await sh("clone", "npm pack --silent")).trim()}`],
  ["the git URL", async () => `git+file://${home.path("clone")}`],
] as const)("%s gives serve, deploy and the typed client", SLOW, async ([folder, source]) => {
  mkdirSync(home.path(folder));
  writeFileSync(home.path(folder, "package.json"), '{"type": "module"}');
  await sh(folder, `npm install '${await source()}'`);
  const url = await startServer(folder, "npx --no edgetally serve");
  writeFileSync(home.path(folder, "program.ts"), PROGRAM);
  const types = `--types node --typeRoots '${home.path("clone/node_modules/@types")}'`;
  await sh(folder, `../clone/node_modules/.bin/tsc --strict --module nodenext --target es2022 ${types} program.ts`);
  expect(await sh(folder, `node program.js ${url}`)).toBe("0 true function\n");
  expect(await sh(folder, "npx --no edgetally deploy --dry-run --name second")).toMatch(
    /env\.BUCKET \(second\)[\s\S]*Nothing was deployed/,
  );
});
