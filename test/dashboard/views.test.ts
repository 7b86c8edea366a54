import fc from "fast-check";
import { expect, test } from "vitest";
import { filtersOf, parseTerm, termsOf, toggled, withTerms } from "../../src/dashboard/pages/domains/filter.ts";
import { chooseView, WINDOW_LABELS } from "../../src/dashboard/pages/domains/windows.ts";

const NOW_MS = Date.parse("2027-01-02T10:30:20Z");
const minutesAgo = (minutes: number) => new Date((Math.floor(NOW_MS / 60_000) - minutes) * 60_000).toISOString();

test("every window holds the newest record, however old it is", () => {
  const windows = fc.constantFrom(undefined, "constructor", ...Object.keys(WINDOW_LABELS));
  const zones = fc.constantFrom("UTC", "Europe/Berlin", "Asia/Kathmandu", "America/Santiago");
  const minutes = fc.oneof(fc.nat(200), fc.nat(1_000_000));
  fc.assert(
    fc.property(windows, zones, minutes, minutes, (window, zone, age, length) => {
      const { span } = chooseView(
        { window },
        { from: minutesAgo(age + length), to: minutesAgo(age - 1) },
        NOW_MS,
        zone,
      );
      const newestMs = Date.parse(minutesAgo(age));
      expect(!span.from || (Date.parse(span.from) <= newestMs && newestMs < Date.parse(span.to))).toBe(true);
    }),
    { numRuns: 1000 },
  );
});

test("a new domain opens on the hour, a live one on the day, and an old file on all time", () => {
  const opensOn = (first, last) => chooseView({}, { from: minutesAgo(first), to: minutesAgo(last) }, NOW_MS).window;
  expect([opensOn(5, 0), opensOn(9000, 0), opensOn(9000, 3000)]).toEqual(["1h", "24h", "all"]);
});

test("a window of days runs between local midnights, also where the clocks change", () => {
  const nowMs = Date.parse("2026-10-27T12:00:00Z");
  expect(chooseView({ window: "7d" }, { from: null, to: null }, nowMs, "Europe/Berlin").span).toEqual({
    from: "2026-10-20T22:00:00Z",
    to: "2026-10-27T23:00:00Z",
  });
});

test("any key comes back from the address as it went in", () => {
  const value = fc.string({ unit: fc.constantFrom(..."!=:*&#%+ \n/é"), minLength: 1 });
  const term = fc.record({
    dimension: fc.constant("path"),
    value,
    isExact: fc.constant(true),
    isNegated: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.uniqueArray(term, { selector: (each) => each.value, maxLength: 12 }), (terms) => {
      const given = Object.entries(withTerms({ f20: "status:200" }, terms)).filter(([, text]) => text);
      expect(termsOf(Object.fromEntries(new URLSearchParams(String(new URLSearchParams(given)))))).toEqual(terms);
    }),
  );
});

test("a clicked key replaces its dimension's alternatives, and a second click lets go of it", () => {
  const before = [parseTerm("status", "5xx"), parseTerm("status", "!503"), parseTerm("path", "/a")];
  const after = toggled(before, parseTerm("status", "=502"));
  expect(filtersOf(after)).toEqual({ status: ["!503", "=502"], path: ["/a"] });
  expect(toggled(after, parseTerm("status", "=502"))).toEqual(before.slice(1));
});
