import { formatCount, formatShare, plural } from "../../../client/format.ts";
import { MAX_FUNNEL_STEPS } from "../../../platform/limits/audiences.ts";
import { Card, curl, Empty, Notice, Numbers, Table, When } from "../../components/blocks.tsx";
import { Funnel } from "../../components/funnel.tsx";
import { SelectField } from "../../forms/fields.tsx";
import { NameField } from "../../forms/name-field.tsx";
import { go, type Route } from "../../location.ts";
import { useLoad } from "../../session.ts";
import { GroupName, largestFirst, ShortNotice } from "./groups.tsx";
import type { Scope } from "./scope.ts";

const WINDOW_DAYS = [0, 1, 3, 7, 14, 30, 90];

const withShare = (count: number, whole: number) =>
  whole > 0 ? `${formatCount(count)} (${formatShare(count / whole)})` : formatCount(count);

function Counts({ scope, steps, withinDays }: { scope: Scope; steps: string[]; withinDays?: number }) {
  const { space, from, to, audience, by } = scope;
  const body = { steps, from, to, withinDays, audience, by };
  const loaded = useLoad(
    async (client) => ({
      ...(await client.call("POST /v1/spaces/{space}/funnel", { params: { space }, body })),
      ...{ scope, steps },
    }),
    [space, body],
  );
  return (
    <When loaded={loaded}>
      {({ scope, steps, counts, groups, short }) => (
        <>
          <ShortNotice counts={[{ short }]} />
          <Card title="Funnel" note="Devices that did each step on or after the day of the one before">
            <div class="steps">
              <Funnel
                label="Steps"
                stages={counts.map((count, at) => ({
                  label: `${at + 1}. ${steps[at]}`,
                  text: withShare(count, counts[0]),
                  count,
                  tone: "main",
                }))}
              />
            </div>
          </Card>
          {groups && (
            <Card title={`By ${scope.by}`} note="Shares are of the group's first step">
              <Table columns={["Value", ...steps.map((step, at) => `>${at + 1}. ${step}`)]} isMatrix>
                {largestFirst(groups, ({ counts }) => counts[0]).map(({ value, counts }) => (
                  <tr key={value}>
                    <GroupName scope={scope} value={value} />
                    <Numbers cells={counts.map((count, at) => withShare(count, at > 0 ? counts[0] : 0))} />
                  </tr>
                ))}
              </Table>
            </Card>
          )}
        </>
      )}
    </When>
  );
}

interface Props {
  scope: Scope;
  events: string[];
  query: Route["query"];
  exampleId: string | number;
}

export function Funnels({ scope, events, query, exampleId }: Props) {
  const steps = query.steps?.split(",").filter(Boolean) ?? [];
  const withinDays = /^\d+$/.test(query.within ?? "") ? Number(query.within) : undefined;
  if (events.length + steps.length === 0) {
    const command = curl("POST", `/v1/spaces/${scope.space}/activity`, { ids: [exampleId], event: "signup" });
    return (
      <Empty title="No events yet" command={command}>
        A funnel follows devices from one event to the next. Name the event when you mark devices active.
      </Empty>
    );
  }
  const fields = steps.length < MAX_FUNNEL_STEPS ? [...steps, ""] : steps;
  const windows = [...WINDOW_DAYS, withinDays ?? 0].map((days) => [days, days ? plural(days, "day") : "The same day"]);
  return (
    <>
      <Card title="Steps">
        <div class="filter-row">
          {fields.map((step, at) => (
            <NameField
              key={at}
              label={`Step ${at + 1}`}
              names={events}
              none={step ? "Remove this step" : "Add a step"}
              value={step}
              onChange={(event) => go({ steps: fields.with(at, event).filter(Boolean).join(",") })}
            />
          ))}
          <SelectField
            label="Done within"
            options={{ ...Object.fromEntries(windows), any: "Any time" }}
            value={String(withinDays ?? "any")}
            onChange={(days) => go({ within: days === "any" ? undefined : days })}
          />
        </div>
      </Card>
      {steps.length > 0 ? (
        <Counts {...{ scope, steps, withinDays }} />
      ) : (
        <Notice tone="quiet">Choose the event that starts the funnel.</Notice>
      )}
    </>
  );
}
