import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { bundleWorker } from "../../src/cli/bundle.ts";
import { config } from "../../src/cli/project.ts";
import { type Runtime, startRuntime, TWO_CORES_ENTRY } from "../../src/cli/serve/runtime.ts";
import { dataRoot } from "./data-root.ts";
import type { Fault } from "./faults.ts";

export const ADMIN_TOKEN = "admin-token-for-tests";

export interface ServiceOptions {
  /** `false` runs the Worker exactly as deployed, without the clock, faults and looks inside. For benchmarks. */
  harness?: boolean;
  /** As `serve --cores`. With 2 there is no harness, and the inspector sees only the main process. */
  cores?: number;
  token?: string;
  /** Left out, a temporary directory that `stop` removes. */
  dataDirectory?: string;
  /** Wrangler's `vars`. */
  variables?: Record<string, string>;
  inspectorPort?: number;
}

interface RequestOptions {
  /** `null` sends none. */
  token?: string | null;
  headers?: Record<string, string>;
}

/** The Worker's bundles by entry point. They are global, so that they outlive one test file's copy of this module. */
globalThis.workerBundles ??= new Map();
const scripts: Map<string, Promise<string>> = globalThis.workerBundles;

/** The service in real workerd on a loopback port, with its state on disk. Start one at a time. */
export class Service {
  url: string;
  runtime: Runtime;
  workerd: ChildProcess;
  readonly dataDirectory: string;
  /** What the Worker has logged. */
  readonly output: string[] = [];
  #clock: { timeMs: number; frozen: boolean; setAtMs: number } | undefined;

  constructor(private readonly options: ServiceOptions) {
    this.dataDirectory = options.dataDirectory ?? join(dataRoot(), `edgetally-${crypto.randomUUID()}`);
  }

  static async start(options: ServiceOptions = {}): Promise<Service> {
    const service = new Service(options);
    await service.resume();
    return service;
  }

  /** Starts workerd. After `kill`, it starts on the same port and data and with the same clock. Faults are cleared. */
  async resume(): Promise<void> {
    const { cores, harness = true } = this.options;
    const entry = cores === 2 ? TWO_CORES_ENTRY : harness ? "test/harness/worker.ts" : undefined;
    if (!scripts.has(entry)) scripts.set(entry, bundleWorker(entry));
    const script = await scripts.get(entry);
    this.runtime = await startRuntime({
      script,
      cores,
      dataDirectory: this.dataDirectory,
      port: this.url ? Number(new URL(this.url).port) : undefined,
      token: this.options.token ?? ADMIN_TOKEN,
      variables: this.options.variables,
      inspectorPort: this.options.inspectorPort,
      onOutput: (line) => {
        this.output.push(line);
        if (process.env.EDGETALLY_DEBUG) console.error(line);
      },
    });
    this.url = this.runtime.url;
    this.workerd = this.runtime.workerd;
    if (this.#clock) {
      const { timeMs, frozen, setAtMs } = this.#clock;
      await this.setClock(frozen ? timeMs : timeMs + Date.now() - setAtMs, { frozen });
    }
  }

  /** `kill -9`. */
  async kill(): Promise<void> {
    if (this.workerd?.exitCode !== null || this.workerd.signalCode !== null) return;
    const exited = once(this.workerd, "exit");
    this.workerd.kill("SIGKILL");
    await exited;
    await this.runtime.miniflare.dispose();
    await this.runtime.front?.miniflare.dispose();
  }

  /** The main process's ID, and then the front one's if there is one. */
  get pids(): number[] {
    return [this.workerd, this.runtime.front?.workerd].filter(Boolean).map(({ pid }) => pid);
  }

  /** `kill -9`, then `resume`. */
  async restart(): Promise<void> {
    await this.kill();
    await this.resume();
  }

  async stop(): Promise<void> {
    await this.kill();
    if (!this.options.dataDirectory) rmSync(this.dataDirectory, { recursive: true, force: true });
  }

  /** Sends text, bytes and streams as they are, and anything else as JSON. */
  fetch(method: string, path: string, body?: unknown, { token = ADMIN_TOKEN, headers }: RequestOptions = {}) {
    const raw =
      body === undefined || typeof body === "string" || body instanceof Uint8Array || body instanceof ReadableStream;
    return fetch(this.url + path, {
      method,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: raw ? body : JSON.stringify(body),
      duplex: "half",
    });
  }

  /** The status and the body, parsed if it is JSON. */
  async request(method: string, path: string, body?: unknown, options?: RequestOptions) {
    const response = await this.fetch(method, path, body, options);
    const isJson = /[/+]json/.test(response.headers.get("content-type") ?? "");
    return {
      status: response.status,
      headers: response.headers,
      body: await (isJson ? response.json() : response.text()),
    };
  }

  /** The body of a request that must succeed. */
  async ok(method: string, path: string, body?: unknown, options?: RequestOptions) {
    const { workerd } = this;
    const reply = await this.request(method, path, body, options).catch((error) => {
      // workerd closes idle connections, and on a busy machine this process may write to one before it notices.
      const wasIdle = ["UND_ERR_SOCKET", "ECONNRESET", "EPIPE"].includes(error.cause?.code) && !workerd.killed;
      if (!wasIdle || body instanceof ReadableStream) throw error;
      return this.request(method, path, body, options);
    });
    if (reply.status < 300) return reply.body;
    const logged = reply.status >= 500 ? `\n${this.output.slice(-3).join("\n")}` : "";
    throw new Error(`${method} ${path} gave ${reply.status}: ${JSON.stringify(reply.body)}${logged}`);
  }

  cron(): Promise<void> {
    return this.runtime.fireCron(config.triggers.crons[0]);
  }

  /** Replaces the faults in force. */
  setFaults(faults: Fault[], seed = 1) {
    return this.#control("faults", { faults, seed });
  }

  /** Moves the service's clock. A frozen one stands still, and its alarms run only in `runAlarms`. */
  setClock(time: number | string, { frozen = false } = {}) {
    this.#clock = { timeMs: new Date(time).getTime(), frozen, setAtMs: Date.now() };
    return this.#control("clock", this.#clock);
  }

  /** Runs the alarms set since the last start that are due by `until`, moving a frozen clock along to it. */
  runAlarms(until?: number | string) {
    const untilMs = until === undefined ? undefined : new Date(until).getTime();
    if (untilMs && this.#clock?.frozen) this.#clock.timeMs = Math.max(this.#clock.timeMs, untilMs);
    return this.#control("alarms", { untilMs });
  }

  /** Calls a method of an object, with arguments and a reply that JSON can carry. */
  callObject(binding: string, name: string, method: string, ...args: unknown[]) {
    return this.#control("object", { binding, name, method, args });
  }

  sql(binding: string, name: string, query: string, ...values: unknown[]) {
    return this.callObject(binding, name, "testSql", query, values);
  }

  /** Drops an object's memory and breaks the calls that it is serving, as an eviction or a deploy does. */
  async resetObject(binding: string, name: string): Promise<void> {
    await this.callObject(binding, name, "testReset").catch(() => {});
  }

  /** Since the last start: `calls` by "BINDING.method", `faults` that hit, billed `rowsWritten` by binding, `objects` woken, and the `placements` asked for. */
  counts() {
    return this.#control("counts", {});
  }

  /** The largest row, call and count of subrequests in `work`, each with where it was met. */
  async meter(work: () => Promise<unknown>) {
    await this.#control("startMeter", {});
    await work();
    return this.#control("readMeter", {});
  }

  /** Makes the isolate hold a buffer of this size in place of the last, to check a gauge against. */
  hold(bytes: number) {
    return this.#control("hold", { bytes });
  }

  async #control(name: string, input: object) {
    const { result, error } = await this.ok("POST", `/__harness/${name}`, input);
    if (error) throw new Error(error);
    return result;
  }
}
