// npm run bench -- [suite ...] [--scale 0.1] [--profile]
import "../../test/harness/sinks/trusted.ts";
import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scale: { type: "string", default: "1" },
    profile: { type: "boolean", default: false },
  },
});
const suites = readdirSync(import.meta.dirname).flatMap((file) => /^(.+)\.bench\.ts$/.exec(file)?.[1] ?? []);
const unknown = positionals.find((name) => !suites.includes(name));
if (unknown) throw new Error(`There is no suite ${unknown}. Choose from: ${suites.join(", ")}.`);

console.log(`${cpus().length} cores, ${cpus()[0].model}, Node ${process.version}, scale ${values.scale}`);
for (const name of positionals.length > 0 ? positionals : suites) {
  console.log(`\n## ${name}\n`);
  const { run } = await import(`./${name}.bench.ts`);
  await run({
    scale: Number(values.scale),
    profile: values.profile,
    seed: Date.now() % 2 ** 31,
  });
}
