// What `serve` keeps beside the service's state, and the other commands read to find it.
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { UsageError } from "../output.ts";
import { isLocked, tryLockFile } from "./file-lock.ts";

export const DEFAULT_DATA_DIRECTORY = ".edgetally";

export const newToken = () => `et_${randomBytes(24).toString("base64url")}`;

const readText = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").trim() : undefined);

/** Processes that have just been killed take a moment to end, and a restart should not fail for that. */
const LOCK_WAIT_MS = 3000;
const LOCK_POLL_MS = 50;

export class DataDirectory {
  readonly path: string;
  readonly tokenFile: string;
  readonly #lockFile: string;
  /** Describes the process that holds the lock. It is ignored while none does, since a crash leaves it behind. */
  readonly #ownerFile: string;

  constructor(path: string) {
    this.path = resolve(path);
    this.tokenFile = join(this.path, "token");
    this.#lockFile = join(this.path, "lock");
    this.#ownerFile = join(this.path, "serve.lock");
  }

  get token(): string | undefined {
    return readText(this.tokenFile) || undefined;
  }

  saveToken(token: string): void {
    writeFileSync(this.tokenFile, `${token}\n`, { mode: 0o600 });
  }

  /** The `serve` that is using this directory. It has only a `pid` while it starts. */
  get owner(): { pid: string; url?: string; workerdPid?: string } | undefined {
    const [pid, url, workerdPid] = readText(this.#ownerFile)?.split(" ") ?? [];
    return pid && existsSync(this.#lockFile) && isLocked(this.#lockFile) ? { pid, url, workerdPid } : undefined;
  }

  /**
   * Keeps a second `serve` out, because two runtimes would overwrite each other's data. Gives the lock's descriptor. The
   * lock is held until this process, and every process that inherits the descriptor, has ended.
   */
  async lock(): Promise<number> {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    for (let waitedMs = 0; waitedMs < LOCK_WAIT_MS; waitedMs += LOCK_POLL_MS) {
      const descriptor = tryLockFile(this.#lockFile);
      if (descriptor !== undefined) {
        writeFileSync(this.#ownerFile, String(process.pid));
        process.on("exit", () => rmSync(this.#ownerFile, { force: true }));
        return descriptor;
      }
      await sleep(LOCK_POLL_MS);
    }
    const { pid, url, workerdPid } = this.owner ?? {};
    const holder = pid ? `process ${pid}` : "another process";
    throw new UsageError(
      `The data directory ${this.path} is in use by ${holder}${url ? ` or its workerd, process ${workerdPid}, at ${url}` : ""}. ` +
        "Stop it, or choose another directory with --data.",
    );
  }

  recordOwner(url: string, workerdPid: number): void {
    writeFileSync(this.#ownerFile, `${process.pid} ${url} ${workerdPid}`);
  }
}
