import fc from "fast-check";
import { expect, test } from "vitest";
import { addDays, dayOf, Periods, STEPS, startOfDayMs } from "../../src/spaces/calendar.ts";
import { WEEKDAYS } from "../../src/spaces/directory.ts";

test.each([
  ["America/New_York", "2027-03-15", "2027-03-15T04:00:00Z"],
  ["Asia/Kathmandu", "2027-01-02", "2027-01-01T18:15:00Z"],
  ["America/St_Johns", "2027-01-02", "2027-01-02T03:30:00Z"],
  ["Pacific/Kiritimati", "2027-01-02", "2027-01-01T10:00:00Z"],
  // Midnight was skipped, came twice, and the whole day was skipped.
  ["America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z"],
  ["America/Havana", "2023-11-05", "2023-11-05T04:00:00Z"],
  ["Pacific/Apia", "2011-12-30", "2011-12-30T10:00:00Z"],
])("in %s, %s starts at %s", (timeZone, day, start) => {
  expect(startOfDayMs(day, timeZone)).toBe(Date.parse(start));
  expect(dayOf(Date.parse(start) - 1, timeZone)).toBe(addDays(day, -1));
});

test("days agree with Intl in every time zone", () => {
  const instant = fc.integer({ min: Date.parse("2015-01-01"), max: Date.parse("2035-01-01") });
  fc.assert(
    fc.property(fc.constantFrom(...Intl.supportedValuesOf("timeZone")), instant, (timeZone, timeMs) => {
      const day = new Intl.DateTimeFormat("en-CA", { timeZone }).format(timeMs);
      expect(dayOf(timeMs, timeZone)).toBe(day);
      expect(startOfDayMs(day, timeZone) <= timeMs && timeMs < startOfDayMs(addDays(day, 1), timeZone)).toBe(true);
    }),
    { numRuns: 500 },
  );
});

test.each([
  ["monday", "2027-01-03", "2026-W53", "2026-12-28"],
  ["monday", "2024-12-30", "2025-W01", "2024-12-30"],
  ["monday", "2028-01-02", "2027-W52", "2027-12-27"],
  ["sunday", "2027-01-03", "2027-W01", "2027-01-03"],
  ["saturday", "2027-01-01", "2026-W53", "2026-12-26"],
])("with weeks from %s, %s is in %s", (weekStart, day, period, from) => {
  const weeks = new Periods("week", weekStart);
  expect(weeks.at(weeks.numberOf(day))).toEqual({ period, from, to: addDays(from, 6) });
});

test("periods follow one another without gap or repeat, and their names sort", () => {
  for (const step of STEPS) {
    for (const weekStart of WEEKDAYS) {
      const periods = new Periods(step, weekStart);
      const first = periods.numberOf("2023-12-01");
      const all = periods.list(first, first + 400);
      const faulty = all.slice(1).filter(({ period, from, to }, at) => {
        const numbered = periods.numberOf(from) === first + at + 1 && periods.numberOf(to) === first + at + 1;
        return !numbered || from !== addDays(all[at].to, 1) || period <= all[at].period;
      });
      expect(faulty).toEqual([]);
    }
  }
});
