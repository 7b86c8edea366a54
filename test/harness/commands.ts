import { type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { projectFile } from "../../src/cli/project.ts";
import { ADMIN_TOKEN } from "./service.ts";

/** Node's arguments for running the CLI as it is installed. `build-package.ts` compiles it before the tests start. */
export const CLI = [projectFile("dist/cli/main.js")];

/** A temporary directory, and an environment whose programs keep their state in it and call nobody. */
export function scratch(serviceUrl?: string) {
  const directory = mkdtempSync(join(tmpdir(), "edgetally-scratch-"));
  const inherited = Object.entries(process.env).filter(([name]) => !/^(EDGETALLY_|CLOUDFLARE_|NODE_ENV$)/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    ...(serviceUrl && { EDGETALLY_URL: serviceUrl, EDGETALLY_TOKEN: ADMIN_TOKEN }),
    XDG_STATE_HOME: join(directory, ".state"),
    XDG_CONFIG_HOME: join(directory, ".config"),
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_HIDE_BANNER: "true",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
    NO_COLOR: "1",
  };
  return {
    directory,
    options: { cwd: directory, env },
    path: (...names: string[]) => join(directory, ...names),
    remove: () => rmSync(directory, { recursive: true, force: true }),
  };
}

/** Runs a program to its end. */
export async function run(
  command: string,
  args: string[],
  { input, ...options }: SpawnOptions & { input?: string | Uint8Array } = {},
) {
  const child = spawn(command, args, options);
  child.stdin.on("error", () => {}).end(input);
  const text = async (stream) => Buffer.concat(await stream.toArray()).toString();
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status, stdout, stderr };
}

/** The output of a program that must succeed. */
export async function mustRun(...call: Parameters<typeof run>): Promise<string> {
  const { status, stdout, stderr } = await run(...call);
  if (status !== 0) throw new Error(`${call[0]} ${call[1].join(" ")} ended with ${status}:\n${stdout}\n${stderr}`);
  return stdout;
}
