import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { UsageError } from "../output.ts";

/** Runs Wrangler on the configuration in a folder. */
export class Wrangler {
  constructor(
    private readonly directory: string,
    /** Where its output is shown. */
    private readonly output: NodeJS.WriteStream,
  ) {}

  run(args: string[], input?: string): void {
    if (this.#spawn(args, { input }).status !== 0) throw failure(args);
  }

  /** The JSON that a command prints, or undefined if it fails with a message that matches `absent`. */
  read<Reply>(args: string[], absent?: RegExp): Reply | undefined {
    const isAnswer = ({ status, stderr }: { status: number | null; stderr: string }) =>
      status === 0 || absent?.test(stderr);
    let result = this.#spawn(args, { capture: true });
    if (!isAnswer(result)) {
      // Wrangler logs in, or asks which account to use, only when it writes to a terminal. This run also shows the cause.
      this.#spawn(args, {});
      result = this.#spawn(args, { capture: true });
    }
    if (!isAnswer(result)) throw failure(args);
    return result.status === 0 ? JSON.parse(result.stdout) : undefined;
  }

  #spawn(args: string[], { input, capture }: { input?: string; capture?: boolean }) {
    return spawnSync(process.execPath, [createRequire(import.meta.url).resolve("wrangler"), ...args], {
      cwd: this.directory,
      input,
      encoding: "utf8",
      stdio: [input ? "pipe" : "inherit", capture ? "pipe" : this.output, capture ? "pipe" : "inherit"],
      env: { ...process.env, WRANGLER_SEND_METRICS: "false", ...(capture && { WRANGLER_LOG: "log" }) },
    });
  }
}

const failure = (args: string[]) =>
  new UsageError(`\`wrangler ${args.join(" ")}\` failed, for the reason above. It is safe to deploy again.`);
