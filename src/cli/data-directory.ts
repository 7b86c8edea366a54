// What `serve` keeps beside the service's state, and the other commands read to find it.
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { UsageError } from "./output.ts";

export const DEFAULT_DATA_DIRECTORY = ".edgetally";

export const newToken = () => `et_${randomBytes(24).toString("base64url")}`;

const readText = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").trim() : undefined);

function isAlive(pid: number): boolean {
  try {
    // In a container, the process that was killed may have had this one's number.
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

export class DataDirectory {
  readonly path: string;
  readonly tokenFile: string;
  readonly #lockFile: string;

  constructor(path: string) {
    this.path = resolve(path);
    this.tokenFile = join(this.path, "token");
    this.#lockFile = join(this.path, "serve.lock");
  }

  get token(): string | undefined {
    return readText(this.tokenFile) || undefined;
  }

  saveToken(token: string): void {
    writeFileSync(this.tokenFile, `${token}\n`, { mode: 0o600 });
  }

  /** The `serve` that is using this directory. It has no URL while it starts. */
  get owner(): { pid: number; url?: string } | undefined {
    const [pid, url] = readText(this.#lockFile)?.split(" ") ?? [];
    return isAlive(Number(pid)) ? { pid: Number(pid), url } : undefined;
  }

  /** Two runtimes on one directory would each be the only writer of every object. Held until this process exits. */
  lock(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    const { owner } = this;
    if (owner) {
      throw new UsageError(
        `The data directory ${this.path} is in use by process ${owner.pid}${owner.url ? `, at ${owner.url}` : ""}. ` +
          `Stop it, or choose another with --data. If that process is not edgetally, delete ${this.#lockFile}.`,
      );
    }
    if (existsSync(this.#lockFile)) rmSync(this.#lockFile);
    writeFileSync(this.#lockFile, String(process.pid), { flag: "wx" });
    process.on("exit", () => rmSync(this.#lockFile, { force: true }));
  }

  announce(url: string): void {
    writeFileSync(this.#lockFile, `${process.pid} ${url}`);
  }
}
