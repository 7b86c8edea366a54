import type { ChildProcess } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { Miniflare, type SharedOptions, type WorkerOptions } from "miniflare";
import { LOOPBACK } from "../connection.ts";
import { config } from "../project.ts";
import { openObjectLimit } from "./open-files.ts";
import { captureWorkerd } from "./workerd-process.ts";

export const TWO_CORES_ENTRY = "src/two-cores.ts";

interface RuntimeOptions {
  script: string;
  /** With 2, `script` must be the bundle of `TWO_CORES_ENTRY`. */
  cores?: number;
  dataDirectory: string;
  /** The descriptor of the data directory's lock, which workerd inherits. */
  lock?: number;
  /** The IP address at which the Worker answers. Miniflare's own sockets stay on loopback whatever it is. */
  host?: string;
  /** Left out, any free port. */
  port?: number;
  token: string;
  /** Wrangler's `vars`. */
  variables?: Record<string, string>;
  inspectorPort?: number;
  onOutput?: (line: string) => void;
}

export interface Runtime {
  url: string;
  miniflare: Miniflare;
  workerd: ChildProcess;
  /** With two cores, the process that takes the requests. Each of the two ends when the other does. */
  front?: { miniflare: Miniflare; workerd: ChildProcess };
  fireCron(cron: string): Promise<void>;
}

/** workerd's "public" leaves out loopback, private, link-local and reserved addresses. These can lead to them too. */
const ALSO_NOT_PUBLIC = ["0.0.0.0/8", "198.18.0.0/15", "::/96", "64:ff9b:1::/48", "2002::/16", "fec0::/10"];

/** A network that trusts the same certificates as the Worker's own `fetch`, and connects only to public addresses. */
function publicNetwork() {
  const file = process.env.NODE_EXTRA_CA_CERTS;
  const pem = file && existsSync(file) ? readFileSync(file, "utf8") : "";
  const trustedCertificates = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return { allow: ["public"], deny: ALSO_NOT_PUBLIC, tlsOptions: { trustBrowserCas: true, trustedCertificates } };
}

type Socket = { host: string; port?: number; entrypoint?: string };

/** Starts one workerd, in which the Worker has the bindings in `own` and answers at `socket`. */
async function startProcess(options: RuntimeOptions, socket: Socket, own: Partial<SharedOptions & WorkerOptions>) {
  const { onOutput = console.error } = options;
  const miniflare = new Miniflare({
    ...own,
    name: config.name,
    modules: [{ type: "ESModule", path: "worker.js", contents: options.script }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    host: LOOPBACK,
    // The supported address relays each request through a Worker of Miniflare's, at a third of the speed. This option
    // may change in any release, which is why package.json pins Miniflare's version.
    unsafeDirectSockets: [socket],
    cf: false,
    structuredWorkerdLogs: true,
    handleStructuredLogs: ({ message }: { message: string }) => {
      // workerd logs every error that an object throws to its caller, even those that the caller handles.
      if (!/^(Uncaught .*)?Problem: |^exception = .*closed to make room/.test(message)) onOutput(message);
    },
  });
  try {
    const workerd = await captureWorkerd(() => miniflare.ready, options.lock);
    return { miniflare, workerd, url: (await miniflare.unsafeGetDirectURL(config.name, socket.entrypoint)).origin };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}

/** Runs the Worker in workerd, with the bindings of wrangler.toml and its state on disk. */
export async function startRuntime(options: RuntimeOptions): Promise<Runtime> {
  const { host = LOOPBACK, port, cores = 1 } = options;
  const variables = { ...options.variables, EDGETALLY_TOKEN: options.token };
  const objects = config.durable_objects.bindings;
  const serviceBindings = { PUBLIC_NETWORK: { network: publicNetwork() } };
  const main = await startProcess(options, cores === 1 ? { host, port } : { host: LOOPBACK, entrypoint: "Main" }, {
    bindings: { EDGETALLY_OPEN_OBJECTS: String(openObjectLimit()), ...variables },
    serviceBindings,
    kvNamespaces: config.kv_namespaces.map(({ binding }) => binding),
    r2Buckets: config.r2_buckets.map(({ binding }) => binding),
    durableObjects: Object.fromEntries(
      objects.map(({ name, class_name }) => [name, { className: class_name, useSQLite: true }]),
    ),
    defaultPersistRoot: options.dataDirectory,
    inspectorPort: options.inspectorPort,
  });
  const fireCron = async (cron: string) => void (await (await main.miniflare.getWorker()).scheduled({ cron }));
  if (cores === 1) return { ...main, fireCron };

  const mainEnded = new Promise((resolve) => main.workerd.once("exit", resolve));
  const front = await startProcess(
    options,
    { host, port, entrypoint: "Front" },
    {
      bindings: { ...variables, EDGETALLY_OPEN_OBJECTS: "0", OBJECT_BINDINGS: objects.map(({ name }) => name) },
      serviceBindings: { ...serviceBindings, MAIN: { external: { address: new URL(main.url).host, http: {} } } },
    },
  ).catch(async (error) => {
    await main.miniflare.dispose();
    throw error;
  });
  void mainEnded.then(() => front.workerd.kill("SIGKILL"));
  front.workerd.once("exit", () => main.workerd.kill("SIGKILL"));
  return { ...main, url: front.url, front, fireCron };
}
