import { counter, gauge } from "../../platform/http/exposition.ts";
import type { Feature } from "../../platform/http/worker.ts";
import { callObject, fanOut } from "../../platform/objects/call.ts";
import { allSources } from "../source/settings.ts";
import { unreadRoutes } from "../source/unread/routes.ts";
import { logRoutes } from "./routes.ts";

const SOURCES_AT_ONCE = 16;

const LINES = counter(
  "ingest_lines_total",
  "Log lines received, by what became of them: accepted, rejected, dropped or duplicate.",
);
const LAST_BATCH = gauge("ingest_last_batch_timestamp_seconds", "When the source last received a batch.");

export const ingest: Feature = {
  routes: [...logRoutes, ...unreadRoutes],

  async collect(exposition, env, access) {
    if (!access.seesEveryDomain) return;
    await fanOut((await allSources(env)).keys(), SOURCES_AT_ONCE, async (source) => {
      const { accepted, rejected, dropped, duplicates, lastBatchTime } = await callObject(
        env.SOURCE,
        source,
        async (stub) => stub.intake(true),
      );
      for (const [result, lines] of Object.entries({ accepted, rejected, dropped, duplicate: duplicates })) {
        exposition.add(LINES, { source, result }, lines);
      }
      if (lastBatchTime) exposition.add(LAST_BATCH, { source }, Date.parse(lastBatchTime) / 1000);
    });
  },
};
