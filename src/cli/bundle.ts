import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { build, type Plugin } from "rolldown";
import { projectFile } from "./project.ts";

const DASHBOARD_MODULE = /^edgetally:dashboard$/;

const sourceHash = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** Rolldown does not bundle stylesheets. As empty modules, they are still listed in the order of their imports. */
const stylesheetPlugin: Plugin = {
  name: "stylesheets",
  load: {
    filter: { id: /\.css$/ },
    handler: () => ({ code: "", moduleType: "js", moduleSideEffects: "no-treeshake" }),
  },
};

/** The module `edgetally:dashboard`, as JSON: one page with everything inline, and the hashes that let it run. */
async function bundleDashboard(): Promise<string> {
  const { output } = await build({
    input: projectFile("src/dashboard/main.tsx"),
    platform: "browser",
    tsconfig: projectFile("src/dashboard/tsconfig.json"),
    transform: { target: ["chrome123", "firefox121", "safari17.5"] },
    plugins: [stylesheetPlugin],
    output: { minify: true },
    write: false,
  });
  const [{ code: script, moduleIds }] = output;
  const stylesheets = moduleIds.filter((id) => id.endsWith(".css"));
  // Browsers hash the text after they have turned CRLF into LF.
  const style = stylesheets.map((path) => readFileSync(path, "utf8").replaceAll("\r\n", "\n")).join("");
  const html = readFileSync(projectFile("src/dashboard/index.html"), "utf8").replace(
    "</head>",
    () => `<style>${style}</style><script type="module">${script}</script></head>`,
  );
  return JSON.stringify({ html, scriptHash: sourceHash(script), styleHash: sourceHash(style) });
}

const dashboardPlugin: Plugin = {
  name: "dashboard",
  resolveId: { filter: { id: DASHBOARD_MODULE }, handler: (id) => id },
  load: {
    filter: { id: DASHBOARD_MODULE },
    handler: async () => ({ code: await bundleDashboard(), moduleType: "json" }),
  },
};

/**
 * The Worker as one module, which `serve`, `deploy` and Wrangler all run. Wrangler's own bundler, esbuild, turns every
 * top-level `const` into a `var`. V8 loads and checks a `var` on each use, which costs the byte scanners a third of
 * their speed. Rolldown keeps `const`.
 */
export async function bundleWorker(entry = "src/index.ts"): Promise<string> {
  const { output } = await build({
    cwd: projectFile(""),
    input: projectFile(entry),
    platform: "browser",
    tsconfig: projectFile("tsconfig.json"),
    transform: { target: "es2024" },
    resolve: { conditionNames: ["workerd", "worker", "browser"] },
    external: /^(cloudflare|node):/,
    plugins: [dashboardPlugin],
    output: { codeSplitting: false, comments: { jsdoc: false } },
    write: false,
  });
  return output[0].code;
}
