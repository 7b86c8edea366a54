import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleWorker } from "../bundle.ts";
import { newToken } from "../files/data-directory.ts";
import { report, say, UsageError } from "../output.ts";
import { config } from "../project.ts";
import { Wrangler } from "./wrangler.ts";

const SECRET = "EDGETALLY_TOKEN";
const JURISDICTIONS = ["eu", "fedramp"];
const LOCATIONS = ["wnam", "enam", "sam", "weur", "eeur", "apac", "apac-ne", "apac-se", "oc", "afr", "me"];
/** See src/platform/objects/deployment-record.ts. */
const FIRST_USE_KEY = "v1/deployment";
const NO_WORKER = /code: 10007|has no deployments/;

interface DeployOptions {
  name?: string;
  domain?: string;
  location?: string;
  jurisdiction?: string;
  dryRun?: boolean;
  json?: boolean;
}

/** What a deployment keeps from one `deploy` to the next. */
interface Settings {
  namespaceId?: string;
  location?: string;
  jurisdiction?: string;
}

interface Binding {
  name: string;
  text?: string;
  namespace_id?: string;
}

function choice(flag: string, given: string | undefined, choices: string[]): string | undefined {
  if (given === undefined || choices.includes(given.toLowerCase())) return given?.toLowerCase();
  throw new UsageError(`There is no ${flag} ${given}. Choose from: ${choices.join(", ")}.`);
}

function writeConfig(directory: string, name: string, { namespaceId, location, jurisdiction }: Settings): void {
  const settings = {
    ...config,
    ...{ name, main: "worker.js", build: undefined },
    vars: { ...config.vars, EDGETALLY_LOCATION_HINT: location, EDGETALLY_JURISDICTION: jurisdiction },
    kv_namespaces: config.kv_namespaces.map((namespace) => ({ id: namespaceId, ...namespace })),
    r2_buckets: config.r2_buckets.map((bucket) => ({ ...bucket, bucket_name: name, jurisdiction })),
  };
  writeFileSync(join(directory, "wrangler.json"), JSON.stringify(settings));
}

/** The bindings of the Worker as it is deployed now, by name. There are none before the first deployment. */
function deployedBindings(wrangler: Wrangler): Map<string, Binding> {
  const status = wrangler.read<{ versions: { version_id: string }[] }>(["deployments", "status", "--json"], NO_WORKER);
  if (!status) return new Map();
  const view = ["versions", "view", status.versions[0].version_id, "--json"];
  const version = wrangler.read<{ resources: { bindings: Binding[] } }>(view);
  return new Map(version?.resources.bindings.map((binding) => [binding.name, binding]));
}

/**
 * Finds the KV namespace that a failed deployment or a deleted Worker left behind, which Wrangler would try to make
 * again, and fail. Its record of first use is deleted, because the objects were deleted along with their Worker.
 */
function adoptNamespace(wrangler: Wrangler, title: string): string | undefined {
  const namespaces = wrangler.read<{ id: string; title: string }[]>(["kv", "namespace", "list"]);
  const id = namespaces?.find((namespace) => namespace.title === title)?.id;
  if (id) wrangler.run(["kv", "key", "delete", FIRST_USE_KEY, "--namespace-id", id, "--remote"]);
  return id;
}

/** Fills in, from what the account already has, whatever was not asked for. */
function settingsFor(wrangler: Wrangler, name: string, wanted: Settings): Settings {
  const bindings = deployedBindings(wrangler);
  const earlier = bindings.get("EDGETALLY_JURISDICTION")?.text;
  const { location = bindings.get("EDGETALLY_LOCATION_HINT")?.text, jurisdiction = earlier } = wanted;
  // A Worker that never got its admin token has stored nothing.
  if (jurisdiction !== earlier && bindings.has(SECRET)) {
    throw new UsageError(
      `${name} keeps its data ${earlier ? `in the jurisdiction ${earlier}` : "in no jurisdiction"}, and would not find it in ${jurisdiction}. ` +
        "Nothing was deployed. Leave --jurisdiction out, or make a separate deployment with --name.",
    );
  }
  const [{ binding }] = config.kv_namespaces;
  const namespaceId =
    bindings.get(binding)?.namespace_id ?? adoptNamespace(wrangler, `${name}-${binding.toLowerCase()}`);
  return { namespaceId, location, jurisdiction };
}

/** Returns the admin token if the deployment had none. Until it has one, the service refuses everyone. */
function ensureToken(wrangler: Wrangler): string | undefined {
  const secrets = wrangler.read<{ name: string }[]>(["secret", "list", "--format", "json"]);
  if (secrets?.some(({ name }) => name === SECRET)) return undefined;
  const token = newToken();
  wrangler.run(["secret", "put", SECRET], token);
  return token;
}

function describeOutcome(dryRun: boolean, token: string | undefined): string[] {
  if (dryRun) {
    return [
      "Nothing was deployed. Without --dry-run this also makes the KV namespace, the bucket and the admin token.",
    ];
  }
  if (!token) return ["Deployed at the address above. The data and the admin token are unchanged."];
  return ["Deployed at the address above. The admin token is shown this once:", "", `  ${SECRET}=${token}`];
}

/** Deploys the same bundle that `serve` runs. It uses a temporary folder, so that it also works from an installed package. */
export async function deploy(options: DeployOptions): Promise<void> {
  const { name = config.name, dryRun = false } = options;
  if (!/^[a-z0-9][a-z0-9-]{1,48}[a-z0-9]$/.test(name)) {
    throw new UsageError("The name is a Worker's and a bucket's: use 3 to 50 lower-case letters, digits and dashes.");
  }
  const wanted = {
    location: choice("--location", options.location ?? config.vars?.EDGETALLY_LOCATION_HINT, LOCATIONS),
    jurisdiction: choice("--jurisdiction", options.jurisdiction ?? config.vars?.EDGETALLY_JURISDICTION, JURISDICTIONS),
  };
  const domains = options.domain?.split(",").flatMap((domain) => ["--domain", domain.trim()]) ?? [];
  const directory = mkdtempSync(join(tmpdir(), "edgetally-deploy-"));
  try {
    const wrangler = new Wrangler(directory, options.json ? process.stderr : process.stdout);
    writeFileSync(join(directory, "worker.js"), await bundleWorker());
    writeConfig(directory, name, wanted);
    if (!dryRun) writeConfig(directory, name, settingsFor(wrangler, name, wanted));
    wrangler.run(["deploy", ...domains, ...(dryRun ? ["--dry-run"] : [])]);
    const token = dryRun ? undefined : ensureToken(wrangler);
    report(options, { name, dryRun, token }, () => say("", ...describeOutcome(dryRun, token)));
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
