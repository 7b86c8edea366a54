import { cloudflareTest } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

// Nothing that the tests start may call home.
process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

const timeouts = { testTimeout: 120_000, hookTimeout: 120_000 };
const setupFiles = ["test/harness/setup.ts"];

export default defineConfig({
  test: {
    // The default leaves a core free, which on a machine with two runs one file at a time.
    maxWorkers: "100%",
    globalSetup: "test/harness/build-package.ts",
    projects: [
      // Pure code, and the whole service in workerd over HTTP.
      {
        test: {
          name: "node",
          include: ["test/**/*.test.ts"],
          exclude: ["test/interop/**", "**/*.workerd.test.ts"],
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
      // Real servers and clients, which npm cannot install.
      { test: { name: "interop", include: ["test/interop/**/*.test.ts"], setupFiles, ...timeouts } },
    ],
  },
});
