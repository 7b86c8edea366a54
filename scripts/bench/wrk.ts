import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { ADMIN_TOKEN } from "../../test/harness/service.ts";

// Requests are made beforehand, so that wrk takes as little of the machine as it can.
const SCRIPT = `
local requests, at = {}, 0
function init(args)
  for path in io.lines(args[1]) do requests[#requests + 1] = wrk.format(args[2], path, nil, "") end
end
function request()
  at = at % #requests + 1
  return requests[at]
end`;

/** Requests a second over 100 connections, going through `paths` in order. Any failed request fails the run. */
export async function requestRate(url: string, method: string, paths: string[], seconds: number): Promise<number> {
  const directory = mkdtempSync(join(tmpdir(), "edgetally-wrk-"));
  const [script, list] = [join(directory, "paths.lua"), join(directory, "paths.txt")];
  try {
    writeFileSync(script, SCRIPT);
    writeFileSync(list, paths.join("\n"));
    const load = ["-t1", "-c100", `-d${seconds}s`, "--timeout", "30s", "-H", `Authorization: Bearer ${ADMIN_TOKEN}`];
    const { stdout } = await promisify(execFile)("wrk", [...load, "-s", script, url, "--", list, method]);
    if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Requests failed:\n${stdout}`);
    return Number(/Requests\/sec:\s*([\d.]+)/.exec(stdout)[1]);
  } finally {
    rmSync(directory, { recursive: true });
  }
}
