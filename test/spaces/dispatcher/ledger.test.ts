import fc from "fast-check";
import { expect, test } from "vitest";
import { DAY_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { affordableSends, chargeFor, costPerSend, emptyLedger } from "../../../src/spaces/dispatcher/ledger.ts";
import { noOutcomes, sendsOf } from "../../../src/spaces/range/picks/outcomes.ts";

const change = (counts) => ({ ...noOutcomes(), ...counts });
const affordable = (ledger, pricing, nowMs) =>
  affordableSends(ledger, pricing, costPerSend(pricing, [ledger], nowMs), nowMs);

test("whatever is sent, refunded and clicked, neither pricing is charged past the budget", () => {
  const step = fc.record({ wanted: fc.nat(500), failing: fc.nat(100), clicking: fc.nat(100), waitMinutes: fc.nat(90) });
  const pricing = fc.record({ per: fc.constantFrom("send", "click"), amount: fc.integer({ min: 1, max: 700 }) });
  fc.assert(
    fc.property(pricing, fc.nat(20_000), fc.array(step, { maxLength: 30 }), (pricing, budget, steps) => {
      const ledger = emptyLedger(budget);
      let nowMs = DAY_MS;
      for (const { wanted, failing, clicking, waitMinutes } of steps) {
        const reservedAtMs = nowMs;
        const reserved = Math.min(wanted, affordable(ledger, pricing, nowMs));
        chargeFor(ledger, pricing, change({ reserved }), reservedAtMs, nowMs);
        expect(ledger.spent).toBeLessThanOrEqual(budget);
        nowMs += waitMinutes * MINUTE_MS;
        const failed = Math.floor((reserved * failing) / 100);
        const clicked = Math.floor(((reserved - failed) * clicking) / 100);
        chargeFor(ledger, pricing, change({ failed, clicked, sent: clicked }), reservedAtMs, nowMs);
        const billable = pricing.per === "send" ? sendsOf(ledger) : ledger.clicked;
        expect(ledger.spent + ledger.waived).toBe(billable * pricing.amount);
        expect(ledger.spent).toBeLessThanOrEqual(budget);
      }
    }),
  );
});

test("a new per-click campaign expects every send to be clicked, unless it is given a rate", () => {
  const pricing = { per: "click", amount: 100 };
  const ledger = emptyLedger(1000);
  expect(affordable(ledger, { ...pricing, clickRate: 0.1 }, DAY_MS)).toBe(100);
  expect(affordable(ledger, pricing, DAY_MS)).toBe(10);
  chargeFor(ledger, pricing, change({ reserved: 10 }), DAY_MS, DAY_MS);
  expect(affordable(ledger, pricing, DAY_MS + 1000)).toBe(0);
});

test("a campaign whose clicks are never reported stops at 200 sends for each click of its budget", () => {
  const pricing = { per: "click", amount: 100 };
  const ledger = emptyLedger(1000);
  for (let nowMs = DAY_MS; nowMs < 2 * DAY_MS; nowMs += 5 * MINUTE_MS) {
    chargeFor(ledger, pricing, change({ reserved: affordable(ledger, pricing, nowMs) }), nowMs, nowMs);
  }
  expect(ledger.reserved).toBe(2000);
});
