import fc from "fast-check";
import { expect, test } from "vitest";
import { campaignBody, campaignDraft } from "../../src/dashboard/pages/campaigns/campaign-draft.ts";
import { formatMoney, moneyField, parseMoney } from "../../src/dashboard/pages/campaigns/money.ts";
import { formatAttained, formatMultiple, paceStatus } from "../../src/dashboard/pages/campaigns/pacing.ts";
import { MAX_MONEY } from "../../src/platform/limits/campaigns.ts";

test("every amount is shown and typed exactly", () => {
  fc.assert(
    fc.property(fc.integer({ min: 0, max: MAX_MONEY }), (amount) => parseMoney(moneyField(amount), "") === amount),
    { seed: 1 },
  );
  expect([2000, 1_234_500_000, 1].map(formatMoney)).toEqual(["0.002", "1,234.50", "0.000001"]);
  expect([" 1,5 ", "0,002", ".25", "7"].map((text) => parseMoney(text, ""))).toEqual([1_500_000, 2000, 250_000, 7e6]);
});

test.each(["1,500", "1.500,00", "$5", "-1", "1e3", "0.0000001", ".", ""])("the amount %j is refused", (text) => {
  expect(() => parseMoney(text, "Price")).toThrow("Price: give an amount");
});

test("a figure below its target never reads as the target", () => {
  expect([1.998, 2, 1.13].map(formatMultiple)).toEqual(["1.99×", "2×", "1.13×"]);
  expect([0.9499, 0.95, 0.57, 0.0002].map(formatAttained)).toEqual(["94.9%", "95.0%", "57.0%", "<0.1%"]);
});

test.each([
  [0.95, 0.1, "Target met"],
  [0.45, 0.5, "On pace"],
  [0.3, 0.5, "Behind pace"],
  [0.94, 1, "Target missed"],
  [0.3, null, "Not running"],
])("%s spent with %s of the time gone is %s", (spent, elapsed, label) => {
  expect(paceStatus(spent, 0.95, elapsed).label).toBe(label);
});

test("a campaign's times are in the space's zone, and one that the clocks skip is refused", () => {
  const zone = "Europe/Berlin";
  const draft = { ...campaignDraft({ startsAt: "2027-07-01T07:00:00Z" }, zone), dailyBudget: "1", price: "1" };
  expect(draft.startsAt).toBe("2027-07-01T09:00");
  expect(campaignBody({ ...draft, endsAt: "2027-12-01T00:00" }, zone)).toMatchObject({
    startsAt: "2027-07-01T07:00:00.000Z",
    endsAt: "2027-11-30T23:00:00.000Z",
  });
  expect(() => campaignBody({ ...draft, startsAt: "2027-03-28T02:30" }, zone)).toThrow("skip 2027-03-28 02:30");
});
