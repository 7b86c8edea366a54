import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { build, type Plugin } from "esbuild";
import { config, projectFile } from "./project.ts";

const DASHBOARD_MODULE = /^edgetally:dashboard$/;

const sourceHash = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** The module `edgetally:dashboard`, as JSON: one page with everything inline, and the hashes that let it run. */
export async function bundleDashboard(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [projectFile("src/dashboard/main.tsx")],
    outdir: "unwritten",
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome123", "firefox121", "safari17.5"],
    jsx: "automatic",
    jsxImportSource: "preact",
    write: false,
  });
  const [script, style] = [".js", ".css"].map((end) => outputFiles.find(({ path }) => path.endsWith(end))?.text ?? "");
  const html = readFileSync(projectFile("src/dashboard/index.html"), "utf8").replace(
    "</head>",
    () => `<style>${style}</style><script type="module">${script}</script></head>`,
  );
  return JSON.stringify({ html, scriptHash: sourceHash(script), styleHash: sourceHash(style) });
}

/** Wrangler gets the same module from the `build` and `alias` of wrangler.toml. */
const dashboardPlugin: Plugin = {
  name: "dashboard",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: DASHBOARD_MODULE }, ({ path }) => ({ path, namespace: "built" }));
    onLoad({ filter: DASHBOARD_MODULE }, async () => ({ contents: await bundleDashboard(), loader: "json" }));
  },
};

/** The Worker as one module. */
export async function bundleWorker(entry = config.main): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [projectFile(entry)],
    bundle: true,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
    plugins: [dashboardPlugin],
    write: false,
  });
  return outputFiles[0].text;
}
