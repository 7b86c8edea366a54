// Wrangler runs this before it bundles the Worker: see `build` and `alias` in wrangler.toml.
import { mkdirSync, writeFileSync } from "node:fs";
import { bundleDashboard } from "../src/cli/bundle.ts";
import { projectFile } from "../src/cli/project.ts";

mkdirSync(projectFile(".wrangler"), { recursive: true });
writeFileSync(projectFile(".wrangler/dashboard.json"), await bundleDashboard());
