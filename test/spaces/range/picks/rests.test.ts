import { expect, test } from "vitest";
import { HOUR_MS } from "../../../../src/platform/units.ts";
import { RANGE_SPAN, ROW_SPAN } from "../../../../src/spaces/range/layout.ts";
import { seededRandom } from "../../../harness/random.ts";
import { NOON, upTo, useService } from "../../campaigns/fixture.ts";

const world = useService();

test("through changing caps, late failures and evictions, counts of the eligible and picks agree with a plain list of sends", async () => {
  const random = seededRandom(5);
  const below = (count: number) => Math.floor(random() * count);
  const devices = [0, ROW_SPAN, RANGE_SPAN].flatMap((first) => upTo(8, first));
  const space = await world.space(devices);
  const key = await space.key();
  let sends: { key: string; device: number; timeMs: number; restMs: number }[] = [];
  let [nowMs, caps] = [NOON, []];
  const seen = { capped: 0, resting: 0 };
  const stateOf = (device: number) => {
    const own = sends.filter((send) => send.device === device);
    const within = (seconds: number) => own.filter(({ timeMs }) => nowMs - timeMs < seconds * 1000).length;
    if (caps.some(({ sends, windowSeconds }) => within(windowSeconds) >= sends)) return "capped";
    return own.some(({ timeMs, restMs }) => nowMs < timeMs + restMs) ? "resting" : "eligible";
  };

  for (const step of upTo(120)) {
    nowMs += below(4) * HOUR_MS;
    await (random() < 0.5 ? world.at(nowMs) : world.service.runAlarms(nowMs));
    if (step % 12 === 6) {
      caps = upTo(below(3)).map(() => ({ sends: 1 + below(7), windowSeconds: 3600 * (3 + below(48)) }));
      await space.ok("PUT", "/policy", { restSeconds: 3600, caps });
    }
    if (step % 25 === 24) await world.service.resetObject("RANGE", `${key}/0`);

    const count = (state: string) => devices.filter((device) => stateOf(device) === state).length;
    const skipped = { capped: count("capped"), resting: count("resting") };
    const [limit, hours] = [1 + below(16), 1 + below(8)];
    const reply = await space.reserve(`r${step}`, { limit, restSeconds: 3600 * hours });
    expect(reply).toMatchObject({ count: Math.min(limit, count("eligible")), skipped });
    for (const device of (await space.recipients(`r${step}`)).offsets) {
      expect(stateOf(device)).toBe("eligible");
      sends.push({ key: `r${step}`, device, timeMs: nowMs, restMs: hours * HOUR_MS });
    }
    for (const state in seen) seen[state] += skipped[state];

    const settled = `r${Math.max(0, step - below(20))}`;
    const failed = devices.filter(() => random() < 0.2);
    await space.settle(settled, { failed });
    sends = sends.filter((send) => send.key !== settled || !failed.includes(send.device));
  }
  expect(Math.min(seen.capped, seen.resting)).toBeGreaterThan(100);
});
