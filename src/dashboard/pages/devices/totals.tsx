import { formatCount, formatShare } from "../../../client/format.ts";
import type { Client } from "../../../client/index.ts";
import { Notice, Stat, When } from "../../components/blocks.tsx";
import { useLoad } from "../../session.ts";
import { formatDay } from "../../time.ts";
import { lastActiveDay, queryOf, type Scope } from "./scope.ts";

async function readTotals(client: Client, scope: Scope) {
  const { space, to, today, audience, event } = scope;
  async function over(rolling: number) {
    const query = { ...queryOf({ ...scope, from: to, step: "day", by: undefined }), rolling };
    return (await client.call("GET /v1/spaces/{space}/activity", { params: { space }, query })).points[0];
  }
  const counting = client.space(space).count(audience ?? { all: true });
  const [day, week, month, all] = await Promise.all([over(1), over(7), over(30), counting]);
  const recent = { active: { from: "-29d", to: "today" } };
  const isIdle = (to < today || month.active === 0) && (await client.space(space).count(recent)) === 0;
  const idleSince = isIdle ? await lastActiveDay(client, space, today) : undefined;
  return { day, week, month, all, idleSince, verb: event ? `Did ${event}` : "Active", isNarrowed: Boolean(audience) };
}

/** The figures up to the last of the chosen days. */
export function Totals({ scope }: { scope: Scope }) {
  const { space, to, today, audience, event } = scope;
  const loaded = useLoad((client) => readTotals(client, scope), [space, to, audience, event]);
  return (
    <When loaded={loaded}>
      {({ day, week, month, all, idleSince, verb, isNarrowed }) => {
        const [on, upTo] = day.to === today ? ["today", ""] : [`on ${formatDay(day.to)}`, ` to ${formatDay(day.to)}`];
        const spans = { [on]: day, [`in 7 days${upTo}`]: week, [`in 30 days${upTo}`]: month };
        return (
          <>
            {idleSince && <Notice tone="warn">No device has been active since {formatDay(idleSince)}.</Notice>}
            <dl class="stats">
              {Object.entries(spans).map(([when, { active, new: fresh }]) => (
                <Stat
                  key={when}
                  label={`${verb} ${when}`}
                  value={formatCount(active)}
                  note={`${formatCount(fresh)} new`}
                />
              ))}
              <Stat
                label={isNarrowed ? "In the audience" : "All devices"}
                value={formatCount(all)}
                note={all > 0 ? `${formatShare(month.active / all)} of them in those 30 days` : undefined}
              />
            </dl>
          </>
        );
      }}
    </When>
  );
}
