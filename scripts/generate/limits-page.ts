// npm run generate
// Writes docs/limits.md from the constants in src/platform/limits/ and their comments.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { DAY_MS, GB, HOUR_MS, KB, MB, MINUTE_MS, SECOND_MS } from "../../src/platform/units.ts";

const folder = new URL("../../src/platform/limits/", import.meta.url);
export const LIMITS_PAGE = new URL("../../docs/limits.md", import.meta.url);

const SECTIONS = {
  platform: "Everywhere",
  logs: "Reading logs",
  metrics: "Metrics",
  rules: "Custom formats and rules",
  shippers: "Shippers",
  forwarding: "Forwarding",
  devices: "Devices",
  audiences: "Audiences",
  campaigns: "Campaigns",
  push: "Web Push",
};
const UNITS = {
  _BYTES: { GB, MB, KB, bytes: 1 },
  _MS: { d: DAY_MS, h: HOUR_MS, min: MINUTE_MS, s: SECOND_MS, ms: 1 },
};

function shown(name: string, value: number): string {
  const [, units = { "": 1 }] = Object.entries(UNITS).find(([suffix]) => name.endsWith(suffix)) ?? [];
  const [unit, size] = Object.entries(units).find(([, size]) => value % size === 0);
  return `${(value / size).toLocaleString("en")} ${unit}`.trim();
}

export async function limitsPage(): Promise<string> {
  const names = new Set([...Object.keys(SECTIONS), ...readdirSync(folder).map((file) => file.replace(".ts", ""))]);
  let page = `# Limits

Each limit is a constant in \`src/platform/limits/\`, from which \`npm run generate\` writes this page. A KB is 1,024 bytes.
Past a limit, log traffic counts under \`_other\` and anything else is refused with the reason.
Cloudflare itself refuses request bodies over 100 MB on most plans.
`;
  for (const name of names) {
    const file = new URL(`${name}.ts`, folder);
    const comments = [...readFileSync(file, "utf8").matchAll(/\/\*\* (.*) \*\/\nexport const (\w+)/g)];
    page += `\n## ${SECTIONS[name] ?? name}\n\n| Limit | Value | Constant |\n|---|---|---|\n`;
    const values = await import(file.href);
    if (comments.length !== Object.keys(values).length)
      throw new Error(`A limit in ${name}.ts has no one-line comment.`);
    for (const [, comment, constant] of comments)
      page += `| ${comment} | ${shown(constant, values[constant])} | \`${constant}\` |\n`;
  }
  return page;
}

if (process.argv[1] === import.meta.filename) writeFileSync(LIMITS_PAGE, await limitsPage());
