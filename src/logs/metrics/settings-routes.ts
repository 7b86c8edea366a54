import { defineRoute } from "../../platform/http/route.ts";
import { readSettings, saveSettings, settingsSchema } from "./settings.ts";

const route = { path: "/v1/settings", access: "admin", reply: settingsSchema } as const;

export const settingsRoutes = [
  defineRoute({ ...route, method: "get", summary: "How domains are admitted and scraped" }, ({ env }) =>
    readSettings(env, 0),
  ),
  defineRoute(
    {
      ...route,
      method: "put",
      summary: "Replace those settings. What is left out takes its default",
      body: settingsSchema,
    },
    ({ env, body }) => saveSettings(env, body),
  ),
];
