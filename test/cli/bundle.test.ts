import { expect, test } from "vitest";
import { bundleWorker } from "../../src/cli/bundle.ts";

test("the bundle keeps top-level constants, which V8 folds into hot loops, and has the dashboard's styles", async () => {
  const script = await bundleWorker();
  expect(script.match(/^const [A-Z_]+ = /gm).length).toBeGreaterThan(100);
  // Bowser declares its maps with `var` itself.
  expect(script.match(/^(var|let) (?!\w+_MAP )[A-Z_]{3,} = (?!class\b).*/gm)).toBeNull();
  expect(script).toMatch(/<style>.*:root.*<\/style>/);
});
