import { expect, test } from "vitest";
import { bundleWorker } from "../../src/cli/bundle.ts";

test("the bundle keeps top-level constants, which V8 folds into hot loops, and has the dashboard's styles", async () => {
  const script = await bundleWorker();
  expect(script.match(/^const [A-Z_]+ = /gm).length).toBeGreaterThan(100);
  const own = script
    .split("//#region ")
    .filter((module) => module.startsWith("src/"))
    .join("");
  expect(own.length).toBeGreaterThan(script.length / 3);
  expect(own.match(/^(var|let) [A-Z_]{3,} = (?!class\b).*/gm)).toBeNull();
  expect(script).toMatch(/<style>.*:root.*<\/style>/);
});
