import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { existsSync, readFileSync } from "node:fs";
import { Miniflare } from "miniflare";
import { config } from "../project.ts";

export { bundleWorker } from "../bundle.ts";
export { config };

export const HOST = "127.0.0.1";

interface RuntimeOptions {
  script: string;
  dataDirectory: string;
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
  const { onOutput = console.error } = options;
  // Miniflare keeps its process to itself, and does not say when it dies.
  const children: ChildProcess[] = [];
  const onSpawn = (message: unknown) => children.push((message as { process: ChildProcess }).process);
  subscribe("child_process", onSpawn);
  const miniflare = new Miniflare({
    name: config.name,
    modules: [{ type: "ESModule", path: "worker.js", contents: options.script }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: { ...options.variables, EDGETALLY_TOKEN: options.token },
    serviceBindings: { PUBLIC_NETWORK: { network: publicNetwork() } },
    kvNamespaces: config.kv_namespaces.map(({ binding }) => binding),
    r2Buckets: config.r2_buckets.map(({ binding }) => binding),
    durableObjects: Object.fromEntries(
      config.durable_objects.bindings.map(({ name, class_name }) => [name, { className: class_name, useSQLite: true }]),
    ),
    defaultPersistRoot: options.dataDirectory,
    host: HOST,
    // Miniflare's entry URL relays through a Worker of its own, at a third of the speed.
    unsafeDirectSockets: [{ host: HOST, port: options.port }],
    unsafeTriggerHandlers: true,
    inspectorPort: options.inspectorPort,
    cf: false,
    structuredWorkerdLogs: true,
    handleStructuredLogs: ({ message }: { message: string }) => {
      // workerd reports every refusal that leaves an object, though its caller handles it.
      if (!/^(Uncaught .*)?Problem: /.test(message)) onOutput(message);
    },
  });
  try {
    const url = (await miniflare.unsafeGetDirectURL()).origin;
    const fireCron = async (cron: string) => {
      const trigger = `http://localhost/cdn-cgi/handler/scheduled?cron=${encodeURIComponent(cron)}`;
      await (await miniflare.dispatchFetch(trigger)).arrayBuffer();
    };
    const workerd = children.findLast((child) => child.spawnfile.includes("workerd")) as ChildProcess;
    return { url, miniflare, workerd, fireCron };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  } finally {
    unsubscribe("child_process", onSpawn);
  }
}
