import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { parse } from "smol-toml";

const HOST = "127.0.0.1";
const projectFile = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

interface WranglerConfig {
  name: string;
  main: string;
  compatibility_date: string;
  compatibility_flags: string[];
  triggers: { crons: string[] };
  kv_namespaces: { binding: string }[];
  r2_buckets: { binding: string }[];
  durable_objects: { bindings: { name: string; class_name: string }[] };
}

export const config = parse(readFileSync(projectFile("wrangler.toml"), "utf8")) as unknown as WranglerConfig;

/** The Worker as one module. */
export async function bundleWorker(entry = config.main): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [projectFile(entry)],
    bundle: true,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
    write: false,
  });
  return outputFiles[0].text;
}

interface RuntimeOptions {
  script: string;
  dataDirectory: string;
  /** Left out, any free port. */
  port?: number;
  token: string;
  inspectorPort?: number;
  onOutput?: (line: string) => void;
}

export interface Runtime {
  url: string;
  miniflare: Miniflare;
  fireCron(cron: string): Promise<void>;
}

/** Runs the Worker in workerd, with the bindings of wrangler.toml and its state on disk. */
export async function startRuntime(options: RuntimeOptions): Promise<Runtime> {
  const { onOutput = console.error } = options;
  const miniflare = new Miniflare({
    name: config.name,
    modules: [{ type: "ESModule", path: "worker.js", contents: options.script }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: { EDGETALLY_TOKEN: options.token },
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
    return { url, miniflare, fireCron };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}
