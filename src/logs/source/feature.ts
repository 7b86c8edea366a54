import type { Feature } from "../../platform/http/worker.ts";
import { exposeForwarding } from "./forwarding/exposition.ts";
import { keepsBatches } from "./forwarding/settings.ts";
import { sourceRoutes } from "./routes.ts";
import { allSources } from "./settings.ts";

export const sources: Feature = {
  routes: sourceRoutes,
  async collect(exposition, env, access) {
    if (!access.seesEveryDomain) return;
    const names = [...(await allSources(env))].filter(([, settings]) => keepsBatches(settings)).map(([name]) => name);
    await exposeForwarding(exposition, env, names);
  },
};
