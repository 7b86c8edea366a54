import { eightUploads, flood, fullDomain, largeBody, manyDomains } from "./log-scenarios.ts";
import type { Scenario } from "./measure.ts";
import { importAndMerge, largeBatches, manyBitmaps, queryAndReserve, together, webPush } from "./space-scenarios.ts";

export const SCENARIOS: Record<string, Scenario> = {
  body: largeBody,
  uploads: eightUploads,
  domains: manyDomains,
  snapshot: fullDomain,
  flood,
  import: importAndMerge,
  batches: largeBatches,
  audiences: queryAndReserve,
  bitmaps: manyBitmaps,
  push: webPush,
  together,
};
