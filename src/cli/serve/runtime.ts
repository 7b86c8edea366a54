import type { ChildProcess } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { Miniflare } from "miniflare";
import { LOOPBACK } from "../connection.ts";
import { config } from "../project.ts";
import { openObjectLimit } from "./open-files.ts";
import { captureWorkerd } from "./workerd-process.ts";

interface RuntimeOptions {
  script: string;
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

/** Runs the Worker in workerd, with the bindings of wrangler.toml and its state on disk. */
export async function startRuntime(options: RuntimeOptions): Promise<Runtime> {
  const { host = LOOPBACK, onOutput = console.error } = options;
  const miniflare = new Miniflare({
    name: config.name,
    modules: [{ type: "ESModule", path: "worker.js", contents: options.script }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: {
      EDGETALLY_OPEN_OBJECTS: String(openObjectLimit()),
      ...options.variables,
      EDGETALLY_TOKEN: options.token,
    },
    serviceBindings: { PUBLIC_NETWORK: { network: publicNetwork() } },
    kvNamespaces: config.kv_namespaces.map(({ binding }) => binding),
    r2Buckets: config.r2_buckets.map(({ binding }) => binding),
    durableObjects: Object.fromEntries(
      config.durable_objects.bindings.map(({ name, class_name }) => [name, { className: class_name, useSQLite: true }]),
    ),
    defaultPersistRoot: options.dataDirectory,
    host: LOOPBACK,
    // The supported address relays each request through a Worker of Miniflare's, at a third of the speed. This option
    // may change in any release, which is why package.json pins Miniflare's version.
    unsafeDirectSockets: [{ host, port: options.port }],
    inspectorPort: options.inspectorPort,
    cf: false,
    structuredWorkerdLogs: true,
    handleStructuredLogs: ({ message }: { message: string }) => {
      // workerd logs every error that an object throws to its caller, even a `Problem`, which the caller handles.
      if (!/^(Uncaught .*)?Problem: /.test(message)) onOutput(message);
    },
  });
  try {
    const workerd = await captureWorkerd(() => miniflare.ready, options.lock);
    const url = (await miniflare.unsafeGetDirectURL()).origin;
    const fireCron = async (cron: string) => void (await (await miniflare.getWorker()).scheduled({ cron }));
    return { url, miniflare, workerd, fireCron };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}
