import { projectFile } from "../../src/cli/project.ts";
import { mustRun, scratch } from "../../test/harness/commands.ts";
import { seconds } from "../../test/harness/load.ts";

/** The milliseconds that `backup` and then `restore` take as whole commands. They call /v1/backup and /v1/restores. */
export async function timeBackupFile(url: string, restoreFlags: string[]): Promise<[string, number][]> {
  const home = scratch(url);
  const time = async (command: string, ...flags: string[]): Promise<[string, number]> => {
    const words = ["--import", "tsx", "src/cli/main.ts", command, home.path("bench.backup"), ...flags];
    const taken = await seconds(() => mustRun(process.execPath, words, { ...home.options, cwd: projectFile("") }));
    return [["edgetally", command, ...flags].join(" "), 1000 * taken];
  };
  try {
    return [await time("backup"), await time("restore", ...restoreFlags)];
  } finally {
    home.remove();
  }
}
