import type { Feature } from "../../platform/http/worker.ts";
import { logFailure } from "../../platform/log.ts";
import { fanOut } from "../../platform/objects/call.ts";
import { callPartition, PARTITIONS_AT_ONCE, partitions } from "./partition/calls.ts";
import { questionRoutes } from "./question-routes.ts";
import { domainRoutes } from "./routes.ts";
import { collectDomains } from "./scrape.ts";
import { settingsRoutes } from "./settings-routes.ts";
import { snapshotRoutes } from "./snapshot-routes.ts";

export const metrics: Feature = {
  routes: [...domainRoutes, ...questionRoutes, ...snapshotRoutes, ...settingsRoutes],
  collect: collectDomains,
  isSharded: true,

  /** A partition lists itself when it is first called, so this creates none. */
  async scheduled(env) {
    await fanOut((await partitions.all(env, 0)).keys(), PARTITIONS_AT_ONCE, (name) =>
      callPartition(env, Number(name), (stub) => stub.wake()).catch((error) =>
        logFailure("partition_not_woken", error, { partition: name }),
      ),
    );
  },
};
