import { expect, test } from "vitest";
import { dollarsFor } from "../../scripts/checks/cost/prices.ts";

test.each([
  ["Object duration, GB-s (assumed)", 400_000, 0],
  ["Object duration, GB-s (assumed)", 552_960, 12.5],
  ["R2 writes and lists", 1_000_001, 4.5],
  ["R2 writes and lists", 3_000_000, 9],
  ["Workers Logs events", 21_500_000, 1.2],
] as const)("%s: %d cost $%d", (item, used, dollars) => {
  expect(dollarsFor(item, used)).toBe(dollars);
});
