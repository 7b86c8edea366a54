// Runs each page's `sh` blocks in order, in one shell, against a fresh service.
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { projectFile } from "../../src/cli/project.ts";
import { CLI, run, scratch } from "../harness/commands.ts";
import { serviceForTest } from "../harness/hooks.ts";

const BLOCK_END = "end-of-block";
const guides = readdirSync(projectFile("docs")).filter((name) => name.endsWith(".md"));
const pages = ["README.md", ...guides.map((name) => `docs/${name}`)].map((path) => {
  const text = readFileSync(projectFile(path), "utf8");
  return {
    path,
    // The sentence "The answer is `x`" behind a block says what the first row of its list names.
    answers: text
      .split(/^ *```sh\n/m)
      .slice(1)
      .map((part, block) => ({ block, answer: /^The answer is `(.*?)`/m.exec(part)?.[1] }))
      .filter(({ answer }) => answer),
    script: Array.from(text.matchAll(/^ *```sh\n([\s\S]*?)^ *```$/gm), ([, block]) => block).join(
      `echo ${BLOCK_END}\n`,
    ),
  };
});

/** The CLI as `edgetally` and `npx edgetally`, beside the folders that guides name. */
function installCommands(home: ReturnType<typeof scratch>): void {
  const bin = home.path("node_modules/.bin");
  mkdirSync(bin, { recursive: true });
  const command = [process.execPath, ...CLI].map((word) => `'${word}'`).join(" ");
  writeFileSync(`${bin}/edgetally`, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  symlinkSync(projectFile("node_modules/.bin/tsx"), `${bin}/tsx`);
  for (const folder of ["scripts", "ops"]) symlinkSync(projectFile(folder), home.path(folder));
  writeFileSync(home.path("package.json"), "{}");
  Object.assign(home.options.env, { PATH: bin + delimiter + process.env.PATH, npm_config_offline: "true" });
}

test.each(pages.filter(({ script }) => script))("the commands of $path work", async ({ script, answers }) => {
  const service = await serviceForTest({ harness: false });
  const home = scratch(service.url);
  onTestFinished(home.remove);
  installCommands(home);
  const { status, stdout, stderr } = await run("bash", ["-euo", "pipefail", "-c", script], home.options);
  expect(status, `${stdout.slice(-2000)}\n${stderr}`).toBe(0);
  // curl succeeds on a refusal unless it is told not to.
  expect(stdout).not.toMatch(/"type":\s*"about:blank"/);
  const outputs = stdout.split(BLOCK_END);
  for (const { block, answer } of answers) {
    // A list's rows begin with a figure.
    const firstRow = /^ +\d.*/m.exec(outputs[block])?.[0];
    expect(firstRow?.split(" ").at(-1), outputs[block]).toBe(answer);
  }
});

test("the guide to questions states the answer to each of its incidents", () => {
  const { answers } = pages.find(({ path }) => path === "docs/questions.md");
  const culprits = ["/api/checkout", "/api/search", "203.0.113.0/24", "198.51.100.23", "video.example"];
  expect(answers.map(({ answer }) => answer)).toEqual(culprits);
});
