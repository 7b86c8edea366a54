// Wrangler runs this to build the Worker: see `build` in wrangler.toml.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { bundleWorker } from "../../src/cli/bundle.ts";
import { newToken } from "../../src/cli/files/data-directory.ts";
import { config, projectFile } from "../../src/cli/project.ts";

mkdirSync(dirname(projectFile(config.main)), { recursive: true });
const isDev = process.env.WRANGLER_COMMAND === "dev";
// src/platform/http/network.ts must know that `fetch` reaches private addresses here, as it does not on Cloudflare.
writeFileSync(projectFile(config.main), (isDev ? "const UNDER_WRANGLER_DEV = true;\n" : "") + (await bundleWorker()));

// Without a secret the service refuses everyone. A .dev.vars would hide the other ways of giving one.
const hasSecrets =
  process.env.CLOUDFLARE_INCLUDE_PROCESS_ENV || [".dev.vars", ".env"].some((name) => existsSync(projectFile(name)));
if (isDev && !hasSecrets) {
  writeFileSync(projectFile(".dev.vars"), `EDGETALLY_TOKEN=${newToken()}\n`, { mode: 0o600 });
  console.log("Made an admin token for local use, in .dev.vars.");
}
