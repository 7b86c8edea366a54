import fc from "fast-check";
import { expect, test } from "vitest";
import { messagesByDevice, messagesInTurn } from "../../../../src/spaces/range/picks/messages.ts";
import { numbersFrom } from "../../../models/ids/stream.ts";

test("a change to one message moves devices only to it, and campaigns split devices independently", () => {
  const offsets = Float64Array.from([...numbersFrom(0, 10_000), ...numbersFrom(2 ** 32, 10_000)]);
  const arms = (campaign: string, weights: object) =>
    messagesByDevice(
      campaign,
      Object.entries(weights).map(([id, weight]) => ({ id, weight })),
      offsets,
    );
  const before = arms("c", { a: 1, b: 1 });
  const agreement = (other: string[]) => other.filter((id, at) => id === before[at]).length / other.length;
  expect(agreement(arms("c", { b: 1, a: 1 }))).toBe(1);
  const widened = arms("c", { a: 1, new: 8, b: 1 });
  expect(widened.every((id, at) => id === "new" || id === before[at])).toBe(true);
  expect(Math.abs(agreement(widened) - 0.2)).toBeLessThan(0.01);
  expect(Math.abs(agreement(arms("d", { a: 1, b: 1 })) - 0.5)).toBeLessThan(0.01);
  expect(Math.abs(agreement(before.slice(10_000)) - 0.5)).toBeLessThan(0.02);
  // Stored reservations and running tests depend on these staying as they are.
  expect(before.slice(0, 24).join("")).toMatchInlineSnapshot(`"babababaabbaabbbaabbbbba"`);
});

test("in a reservation of release 0.2.0, any run of recipients gets each message within two of its weighted share", () => {
  const weights = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(weights, fc.nat(50), fc.nat(200), (weights, start, length) => {
      const messages = weights.map((weight, id) => ({ id: String(id), weight }));
      const run = messagesInTurn(messages, start, Float64Array.from(Array(length).keys()));
      const totalWeight = weights.reduce((sum, weight) => sum + weight);
      for (const [id, weight] of weights.entries()) {
        const given = run.filter((each) => each === String(id)).length;
        expect(Math.abs(given - (length * weight) / totalWeight)).toBeLessThanOrEqual(2);
      }
    }),
  );
});
