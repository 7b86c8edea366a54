import { gauge } from "../http/exposition.ts";
import type { Feature } from "../http/worker.ts";
import { SECOND_MS } from "../units.ts";
import { tokens } from "./access.ts";
import { tokenRoutes } from "./token-routes.ts";

const EXPIRY = gauge("token_expiry_timestamp_seconds", "When the token with this ID stops working, if it ever does.");

export const auth: Feature = {
  routes: tokenRoutes,
  async collect(exposition, env, access) {
    if (!access.seesEverything) return;
    for (const { id, expiresAt } of (await tokens.all(env)).values()) {
      if (expiresAt) exposition.add(EXPIRY, { id }, Date.parse(expiresAt) / SECOND_MS);
    }
  },
};
