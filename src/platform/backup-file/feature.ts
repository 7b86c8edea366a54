import { tokens } from "../auth/access.ts";
import type { Feature } from "../http/worker.ts";
import { MAX_TOKENS } from "../limits/platform.ts";
import { backupRoutes } from "./backup-routes.ts";
import type { ItemKind } from "./items.ts";
import { forgetExpiredRestores } from "./restore.ts";
import { restoreRoutes } from "./restore-routes.ts";
import { sectionItems } from "./section-items.ts";

/** Items are restored in the order of `kinds`. Tokens come last, so that no program writes before all is there. */
export function backupFiles(kinds: ItemKind[]): Feature {
  const all = [...kinds, sectionItems("tokens", tokens, MAX_TOKENS)];
  return { routes: [...backupRoutes(all), ...restoreRoutes(all)], scheduled: forgetExpiredRestores };
}
