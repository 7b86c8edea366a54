import { expect, test } from "vitest";
import { CLI, mustRun, run, scratch } from "../harness/commands.ts";
import { serviceForTest } from "../harness/hooks.ts";
import { runCrowd } from "../models/crowd.ts";

test.runIf(process.platform === "linux")("more objects work than may be open at once", async () => {
  const service = await serviceForTest({ variables: { EDGETALLY_OPEN_OBJECTS: "48" } });
  let open = 0;
  async function countOpen() {
    const descriptors = await mustRun("sh", ["-c", `ls -l /proc/${service.workerd.pid}/fd/ || true`]);
    open = descriptors.match(/\/[0-9a-f]{64}\.sqlite$/gm).length;
  }
  await runCrowd(service, { spaces: 16, sources: 3, scrapeMs: 500, log: countOpen });
  // Miniflare's KV and R2 have one each.
  expect(open).toBeGreaterThan(20);
  expect(open).toBeLessThanOrEqual(48 + 2);
});

test("under too low a limit on open files, serve says what it needs", async () => {
  const home = scratch();
  const args = ["-c", 'ulimit -n 256; exec "$@"', "sh", process.execPath, ...CLI, "serve", "--port", "0"];
  const { status, stderr } = await run("sh", args, home.options).finally(home.remove);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/is 256, and serve needs at least 1024.*ulimit -n 8192/)]);
});
