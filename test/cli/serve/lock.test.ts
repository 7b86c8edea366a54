import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { DataDirectory } from "../../../src/cli/files/data-directory.ts";
import { CLI, run, scratch } from "../../harness/commands.ts";
import { eventually, startProgram } from "../../harness/programs.ts";
import { QUICK_CLI } from "../short-waits.ts";

const home = scratch();
const serveArgs = (data: string) => ["serve", "--port", "0", "--data", data];
const ownerOf = (data: string) => new DataDirectory(home.path(data)).owner;
const groups: number[] = [];

async function serve(data: string) {
  const program = await startProgram(process.execPath, [...CLI, ...serveArgs(data)], {
    ...home.options,
    detached: true,
  });
  groups.push(program.child.pid);
  await eventually("serve to greet or end", () => /Dashboard:|edgetally:/.test(program.output()));
  expect(program.output()).toMatch(/is listening/);
  return program;
}

afterAll(() => {
  for (const group of groups) {
    try {
      process.kill(-group, "SIGKILL");
    } catch {
      // The test has ended it already.
    }
  }
  home.remove();
});

test("the lock ends with the last process that can write the data, and is not in the directory's files", async () => {
  const first = await serve("data");
  const { url, workerdPid } = ownerOf("data");

  // A copy names a process that is alive, as a directory also may after a reboot.
  cpSync(home.path("data"), home.path("copy"), { recursive: true });
  expect(readFileSync(home.path("copy", "serve.lock"), "utf8")).toContain(url);
  expect(ownerOf("copy")).toBeUndefined();
  process.kill(-(await serve("copy")).child.pid, "SIGKILL");
  await expect(new DataDirectory(home.path("copy")).lock()).resolves.toBeTypeOf("number");

  // As when every Node process is killed: nothing is left to stop workerd.
  const children = execFileSync("pgrep", ["-P", String(first.child.pid)], { encoding: "utf8" });
  for (const pid of children.trim().split("\n")) if (pid !== workerdPid) process.kill(Number(pid), "SIGKILL");
  await first.stop("SIGKILL");
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  expect((await run(process.execPath, [...QUICK_CLI, ...serveArgs("data")], home.options)).stderr).toMatch(
    `or its workerd, process ${workerdPid}, at ${url}`,
  );

  process.kill(Number(workerdPid), "SIGKILL");
  writeFileSync(home.path("data", "serve.lock"), `${process.ppid} ${url}`);
  await new DataDirectory(home.path("data")).lock();
  expect(ownerOf("data").pid).toBe(String(process.pid));
});
