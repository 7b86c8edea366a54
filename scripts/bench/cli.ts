import { projectFile } from "../../src/cli/project.ts";
import { CLI, mustRun, type scratch } from "../../test/harness/commands.ts";
import { seconds } from "../../test/harness/load.ts";
import { ADMIN_TOKEN } from "../../test/harness/service.ts";

/** Linux's own figure. The one that Node reports starts from the size of the parent process. */
const REPORT_MEMORY = `data:text/javascript,import fs from "node:fs";
  process.on("exit", () => console.log(parseInt(fs.readFileSync("/proc/self/status", "utf8").split("VmHWM:")[1])));`;

export type Home = ReturnType<typeof scratch>;

export const compileCli = () => mustRun("npm", ["run", "prepare"], { cwd: projectFile("") });

/** Runs the CLI as it is installed. */
export async function command(home: Home, url: string, args: string) {
  const words = ["--import", REPORT_MEMORY, ...CLI, ...args.split(" ")];
  const env = { ...home.options.env, EDGETALLY_URL: url, EDGETALLY_TOKEN: ADMIN_TOKEN };
  let lines: string[];
  const taken = await seconds(async () => {
    lines = (await mustRun(process.execPath, words, { ...home.options, env })).trim().split("\n");
  });
  return { taken, peakMegabytes: Number(lines.at(-1)) / 1000, output: lines[0] };
}
