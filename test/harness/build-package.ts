import { execSync } from "node:child_process";
import type { TestProject } from "vitest/node";

/** Compiles the CLI once for a run. Tests start it many times, and it starts far faster compiled than through tsx. */
export default function setup(project: TestProject): void {
  const build = () => void execSync("npm run -s prepare", { cwd: project.config.root, stdio: "inherit" });
  build();
  project.onTestsRerun(build);
}
