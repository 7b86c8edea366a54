import fc from "fast-check";
import { expect, test } from "vitest";
import { paceStatus, shareOfDay } from "../../src/dashboard/pacing.ts";
import { chooseView, WINDOW_LABELS } from "../../src/dashboard/windows.ts";

const NOW_MS = Date.parse("2027-01-02T10:30:20Z");
const minutesAgo = (minutes: number) => new Date((Math.floor(NOW_MS / 60_000) - minutes) * 60_000).toISOString();

test("every window holds the newest record, however old it is", () => {
  const windows = fc.constantFrom(undefined, "constructor", ...Object.keys(WINDOW_LABELS));
  const minutes = fc.oneof(fc.nat(200), fc.nat(1_000_000));
  fc.assert(
    fc.property(windows, minutes, minutes, (window, age, length) => {
      const { span } = chooseView({ window }, { from: minutesAgo(age + length), to: minutesAgo(age - 1) }, NOW_MS);
      expect(!span.from || (span.from <= minutesAgo(age) && minutesAgo(age) < span.to)).toBe(true);
    }),
    { numRuns: 1000 },
  );
});

test("a new domain opens on the hour, a live one on the day, and an old file on all time", () => {
  const opensOn = (first, last) => chooseView({}, { from: minutesAgo(first), to: minutesAgo(last) }, NOW_MS).window;
  expect([opensOn(5, 0), opensOn(9000, 0), opensOn(9000, 3000)]).toEqual(["1h", "24h", "all"]);
});

test("pace is judged against the hours in which sending is allowed", () => {
  expect(shareOfDay("06:00:00")).toBe(0.25);
  expect(["07:00", "15:00", "23:00"].map((clock) => shareOfDay(clock, { from: "22:00", to: "08:00" }))).toEqual([
    0, 0.5, 1,
  ]);
  const verdicts = [
    [0.95, 0.1],
    [0.45, 0.5],
    [0.3, 0.5],
    [0.94, 1],
  ].map(([spent, day]) => paceStatus(spent, 0.95, day).label);
  expect(verdicts).toEqual(["Target met", "On pace", "Behind pace", "Target missed"]);
});
