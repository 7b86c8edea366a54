import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleWorker } from "./bundle.ts";
import { newToken } from "./data-directory.ts";
import { report, say, UsageError } from "./output.ts";
import { config } from "./project.ts";

const SECRET = "EDGETALLY_TOKEN";

interface DeployOptions {
  name?: string;
  domain?: string;
  dryRun?: boolean;
  json?: boolean;
}

/** Runs Wrangler. It returns what was printed if asked to `capture`, and otherwise shows it. */
type Wrangler = (args: string[], options?: { input?: string; capture?: boolean }) => string;

function wranglerIn(directory: string, json = false): Wrangler {
  const program = createRequire(import.meta.url).resolve("wrangler");
  return (args, { input, capture } = {}) => {
    const { status, stdout } = spawnSync(process.execPath, [program, ...args], {
      cwd: directory,
      input,
      encoding: "utf8",
      stdio: [input ? "pipe" : "inherit", capture ? "pipe" : json ? process.stderr : "inherit", "inherit"],
      env: { ...process.env, WRANGLER_SEND_METRICS: "false" },
    });
    if (status === 0) return stdout;
    throw new UsageError(`\`wrangler ${args.join(" ")}\` failed, for the reason above. It is safe to deploy again.`);
  };
}

/** Deploys, and returns the admin token if this deployment had none. Until it has one, the service refuses everyone. */
export function publish(wrangler: Wrangler, { domain, dryRun }: Omit<DeployOptions, "name">): string | undefined {
  wrangler(["deploy", ...(domain ? ["--domain", domain] : []), ...(dryRun ? ["--dry-run"] : [])]);
  if (dryRun) return undefined;
  if (wrangler(["secret", "list", "--format", "json"], { capture: true }).includes(`"${SECRET}"`)) return undefined;
  const token = newToken();
  wrangler(["secret", "put", SECRET], { input: token });
  return token;
}

/** Deploys the very bundle that `serve` runs, from a folder of its own, so that it works from an installed package. */
export async function deploy(options: DeployOptions): Promise<void> {
  const { name = config.name, dryRun = false } = options;
  if (!/^[a-z0-9][a-z0-9-]{1,48}[a-z0-9]$/.test(name)) {
    throw new UsageError("The name is a Worker's and a bucket's: use 3 to 50 lower-case letters, digits and dashes.");
  }
  const directory = mkdtempSync(join(tmpdir(), "edgetally-deploy-"));
  try {
    const settings = {
      ...config,
      ...{ name, main: "worker.js", build: undefined },
      r2_buckets: config.r2_buckets.map((bucket) => ({ ...bucket, bucket_name: name })),
    };
    writeFileSync(join(directory, "wrangler.json"), JSON.stringify(settings));
    writeFileSync(join(directory, settings.main), await bundleWorker());
    const token = publish(wranglerIn(directory, options.json), options);
    report(options, { name, dryRun, token }, () => {
      if (dryRun)
        say(
          "",
          "Nothing was deployed. Without --dry-run this also makes the KV namespace, the bucket and the admin token.",
        );
      else if (token)
        say("", "Deployed at the address above. The admin token is shown this once:", "", `  ${SECRET}=${token}`);
      else say("", "Deployed at the address above. The data and the admin token are unchanged.");
    });
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
