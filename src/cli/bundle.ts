import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { build, type Plugin } from "esbuild";
import { projectFile } from "./project.ts";

const DASHBOARD_MODULE = /^edgetally:dashboard$/;

const sourceHash = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** The module `edgetally:dashboard`, as JSON: one page with everything inline, and the hashes that let it run. */
async function bundleDashboard(): Promise<string> {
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

const dashboardPlugin: Plugin = {
  name: "dashboard",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: DASHBOARD_MODULE }, ({ path }) => ({ path, namespace: "built" }));
    onLoad({ filter: DASHBOARD_MODULE }, async () => ({ contents: await bundleDashboard(), loader: "json" }));
  },
};

/**
 * esbuild turns every top-level `const` into `var`, which V8 must load and check on each use: that costs the byte
 * scanners a third of their speed. This undoes it for our own modules, each of which follows a comment with its path.
 */
function restoreConstants(bundle: string): string {
  const restore = (section: string) => {
    const path = /^\/\/ (src\/.*\.ts)\n/.exec(section)?.[1];
    if (!path) return section;
    const variables = Array.from(
      readFileSync(projectFile(path), "utf8").matchAll(/^(?:export )?let (\w+)/gm),
      ([, name]) => name,
    );
    // esbuild numbers the names that clash.
    const isVariable = (name: string) => variables.some((variable) => RegExp(`^${variable}\\d*$`).test(name));
    return section.replace(/^var (\w+) = /gm, (declaration, name) =>
      isVariable(name) ? declaration : `const ${name} = `,
    );
  };
  return bundle
    .split(/^(?=\/\/ )/m)
    .map(restore)
    .join("");
}

/** The Worker as one module. `serve`, `deploy` and Wrangler all run this same bundle. */
export async function bundleWorker(entry = "src/index.ts"): Promise<string> {
  const { outputFiles } = await build({
    absWorkingDir: projectFile(""),
    entryPoints: [projectFile(entry)],
    bundle: true,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
    plugins: [dashboardPlugin],
    write: false,
  });
  return restoreConstants(outputFiles[0].text);
}
