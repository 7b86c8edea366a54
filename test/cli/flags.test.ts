import { expect, test } from "vitest";
import { withFlags } from "../../src/cli/flags.ts";

test.each([
  ["add timeColumn=when or ignoreIds=true.", "add --time-column when or --ignore-ids."],
  ["Choose one with column=.", "Choose one with --column."],
  ['add "replaceKeys": true.', "add --replace-keys."],
])("the advice %s names flags", (advice, right) => {
  expect(withFlags(advice)).toBe(right);
});
