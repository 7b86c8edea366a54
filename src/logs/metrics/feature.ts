import { Access, matchesAny } from "../../platform/auth/access.ts";
import type { Feature } from "../../platform/http/worker.ts";
import { logFailure } from "../../platform/log.ts";
import { callObject, fanOut } from "../../platform/objects/call.ts";
import { createdObjects } from "../../platform/objects/created-objects.ts";
import { visibleDomains } from "./admission.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { saveRanking } from "./listing.ts";
import { DOMAINS_AT_ONCE } from "./reach.ts";
import { catchUpMade } from "./relay/calls.ts";
import { domainRoutes } from "./routes.ts";
import { scrapeDomains } from "./scrape.ts";
import { readSettings, settingsRoutes } from "./settings.ts";
import { snapshotRoutes } from "./snapshot-routes.ts";

/** The gap between one domain's snapshot and the next one's. */
const STAGGER_MS = 100;

export const metrics: Feature = {
  routes: [...domainRoutes, ...snapshotRoutes, ...settingsRoutes],

  async collect(exposition, env, access) {
    const domains = await visibleDomains(env, access);
    await scrapeDomains(exposition, env, access, { domains, areAll: access.seesEveryDomain });
  },

  async scheduled(env) {
    const { domainCap, allowedDomains } = await readSettings(env, 0);
    const isBehind = await catchUpMade(env, await createdObjects(env));
    // A Relay may just have given `_other` its first records.
    const hasOther = (await createdObjects(env))(OTHER_DOMAIN);
    const domains = (await visibleDomains(env, Access.admin)).filter((domain) => hasOther || domain !== OTHER_DOMAIN);
    const isAtCap = domains.filter((domain) => domain !== OTHER_DOMAIN).length >= domainCap;
    const ranking = await fanOut(domains, DOMAINS_AT_ONCE, async (domain, index): Promise<[string, number]> => {
      const mayRetire = isAtCap && domain !== OTHER_DOMAIN && !matchesAny(allowedDomains, domain) && !isBehind(domain);
      const woken = callObject(env.DOMAIN, domain, (stub) => stub.wake(mayRetire, index * STAGGER_MS));
      return [domain, (await woken.catch((error) => logFailure("domain_not_woken", error, { domain }))) ?? 0];
    });
    await saveRanking(env, ranking);
  },
};
