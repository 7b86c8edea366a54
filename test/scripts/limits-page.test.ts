import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { LIMITS_PAGE, limitsPage } from "../../scripts/generate/limits-page.ts";

test("docs/limits.md agrees with the constants (if not, npm run generate)", async () => {
  expect(readFileSync(LIMITS_PAGE, "utf8")).toBe(await limitsPage());
});
