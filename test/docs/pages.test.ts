// Checks the text of the docs. test/interop/docs.test.ts runs their examples.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { projectFile } from "../../src/cli/project.ts";

const read = (path: string) => readFileSync(projectFile(path), "utf8");
const captures = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), ([, capture]) => capture);
const proseOf = (page: string) => read(page).replace(/^ *```[\s\S]*?^ *```$/gm, "");
const filesIn = (folder: string) =>
  readdirSync(projectFile(folder), { recursive: true }).map((name) => join(folder, name));

const guides = filesIn("docs").filter((path) => path.endsWith(".md"));
const pages = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", ...guides];

/** The fragment that GitHub gives each heading of a page. */
const anchorsOf = (page: string) =>
  captures(proseOf(page), /^#+ (.*)$/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page: string) =>
  captures(proseOf(page), /\]\((?!https?:)([^)\s]+)\)/g).map((link) => {
    const [file, anchor] = link.split("#");
    return { link, anchor, target: file ? join(dirname(page), file) : page };
  });

test.each(pages)("every link in %s leads to a file, and to a heading if it names one", (page) => {
  const broken = linksOf(page).filter(
    ({ target, anchor }) => !existsSync(projectFile(target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken.map(({ link }) => link)).toEqual([]);
});

test.each(pages.filter((page) => page !== "CHANGELOG.md"))("every path that %s names exists", (page) => {
  const paths = captures(read(page), /(?<![\w./-])((?:src|test|scripts|docs|ops|\.ci)\/[\w./-]*[\w/])/g);
  expect(paths.filter((path) => !existsSync(projectFile(path)))).toEqual([]);
});

test("the README or the architecture links to every page", () => {
  const linked = ["README.md", "docs/architecture.md"].flatMap(linksOf).map(({ target }) => target);
  expect(guides.filter((page) => !linked.includes(page))).toEqual([]);
});

test("the architecture names every file that declares a route or an object", () => {
  const declaring = filesIn("src").filter(
    (path) => path.endsWith(".ts") && /defineRoute\(|export class \w+ extends (Stored|BackedUp)Object/.test(read(path)),
  );
  expect(declaring.length).toBeGreaterThan(20);
  expect(declaring.filter((path) => !read("docs/architecture.md").includes(`\`${path}\``))).toEqual([]);
});

test("the shippers' recipes keep the settings without which they lose lines", () => {
  const recipes = captures(read("docs/shippers.md"), /^```(?:yaml|conf)\n([\s\S]*?)^```$/gm).join("");
  const settings = [
    ...["skip_long_lines: on", "retry_limit: no_limits", "storage.type: filesystem"],
    ...["504 => disconnect", "acknowledgements: { enabled: true }", "max_elapsed_time: 0"],
  ];
  expect(settings.filter((setting) => !recipes.includes(setting))).toEqual([]);
});
