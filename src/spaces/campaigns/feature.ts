import { defineRoute } from "../../platform/http/route.ts";
import type { Feature } from "../../platform/http/worker.ts";
import { dayOf, daySchema } from "../calendar.ts";
import { spaceParams } from "../directory.ts";
import { askDispatcher, READERS } from "../dispatcher/calls.ts";
import { exclusionRoutes } from "./exclusion-routes.ts";
import { kpisSchema } from "./replies.ts";
import { reservationRoutes } from "./reservation-routes.ts";
import { collectKpis } from "./scrape.ts";
import { settingsRoutes } from "./settings-routes.ts";

const kpisRoute = defineRoute(
  {
    method: "get",
    path: "/v1/spaces/{space}/kpis",
    summary: "A day's spend, reach and publishers' revenue against their targets, with each campaign's funnel",
    access: READERS,
    params: spaceParams,
    query: { day: daySchema.optional().describe("In the space's time zone. Left out, today") },
    reply: kpisSchema,
  },
  (call) =>
    askDispatcher(call, async (stub, space) => {
      return await stub.kpis(space, call.query.day ?? dayOf(Date.now(), space.timeZone));
    }),
);

export const campaigns: Feature = {
  routes: [...reservationRoutes, ...exclusionRoutes, ...settingsRoutes, kpisRoute],
  collect: collectKpis,
};
