import { availableParallelism } from "node:os";
import { cloudflareTest } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// Nothing that the tests start may call home.
process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

const timeouts = { testTimeout: 120_000, hookTimeout: 120_000 };
const setupFiles = ["test/harness/setup.ts"];
const LONG_TESTS = "test/**/*.long.test.ts";

/** These take longest, and would hold up the end of a run if they started late. */
const LONGEST = [
  "guarantees/production-limits.long",
  "cli/backup-file/round-trip.long",
  "spaces/audiences/simulation.long",
  "guarantees/stored-formats",
  "spaces/push/sending",
  "logs/metrics/queries",
  "logs/metrics/partitions",
  "guarantees/past-limits",
  "cli/send/follower",
  "cli/commands",
  "cli/send/send",
  "spaces/campaigns/long-runs",
  "guarantees/faults",
].map((name) => `test/${name}.test.ts`);

/** In a fresh checkout Vitest goes by the size of a file, and some of the longest to run are the smallest. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const first = LONGEST.flatMap((name) => files.filter(({ moduleId }) => moduleId.endsWith(name)));
    return [...first, ...(await super.sort(files.filter((file) => !first.includes(file))))];
  }
}

export default defineConfig({
  test: {
    // Tests spend much of their time waiting for timers and other processes, so one for each core leaves cores idle.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: LongestFirst },
    globalSetup: ["test/harness/build-package.ts", "test/harness/data-root.ts"],
    projects: [
      // Pure code, and the whole service in workerd over HTTP.
      {
        test: {
          name: "node",
          include: ["test/**/*.test.ts"],
          exclude: ["test/interop/**", "**/*.workerd.test.ts", LONG_TESTS],
          // Files share a process, so that libraries are loaded and the Worker is bundled once. See the setup file.
          isolate: false,
          setupFiles,
          ...timeouts,
        },
      },
      // Units that need workerd's own storage or built-ins.
      {
        plugins: [
          cloudflareTest({
            main: "test/harness/scratch-worker.ts",
            miniflare: {
              compatibilityDate: "2026-04-26",
              compatibilityFlags: ["nodejs_compat"],
              durableObjects: { SCRATCH: { className: "Scratch", useSQLite: true } },
              r2Buckets: ["BUCKET"],
            },
          }),
        ],
        test: { name: "workerd", include: ["test/**/*.workerd.test.ts"], setupFiles, ...timeouts },
      },
      // Real servers and clients, which npm cannot install, and the tests that would make `npm test` too slow.
      { test: { name: "interop", include: ["test/interop/**/*.test.ts", LONG_TESTS], setupFiles, ...timeouts } },
    ],
  },
});
