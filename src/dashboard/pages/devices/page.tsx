import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { readFacets } from "../../audiences/catalogue.ts";
import { Choices, curl, Empty, Notice, PageHead, When } from "../../components/blocks.tsx";
import { isDay } from "../../components/day-span.tsx";
import { InSpace, type Space } from "../../components/spaces.tsx";
import { hrefWith, type Route, replace } from "../../location.ts";
import { useLoad, useSession } from "../../session.ts";
import { todayIn } from "../../time.ts";
import { Activity } from "./activity.tsx";
import { Filters } from "./filters.tsx";
import { Funnels } from "./funnels.tsx";
import { DeviceRecord } from "./record.tsx";
import { Retention } from "./retention.tsx";
import { readAudience, type Scope, usualDays } from "./scope.ts";

const REPORTS = { activity: "Activity", retention: "Retention", funnel: "Funnel" };
const EXAMPLE_IDS = { device: "6f1c2d3e-4a5b-4c6d-8e7f-901a2b3c4d5e", text: "user-1", offset: 1 };
/** Settings that name things of one space. */
const OF_ONE_SPACE = ["event", "by", "audience", "steps", "id"];

interface Props {
  space: Space;
  query: Route["query"];
}

/** Finds the days that have data, and writes them into the address. */
function ChooseDays({ space: { name, timeZone, idFormat } }: Pick<Props, "space">) {
  const loaded = useLoad((client) => usualDays(client, name, todayIn(timeZone)), [name]);
  const { data: days } = loaded;
  useLayoutEffect(() => {
    if (days) replace({ ...days });
  }, [days]);
  const command = curl("POST", `/v1/spaces/${name}/activity`, { ids: [EXAMPLE_IDS[idFormat]] });
  return (
    <When loaded={loaded}>
      {() =>
        !days && (
          <Empty title="No activity yet" command={command} hasDemo>
            Tell edgetally which devices were active, and their counts and retention appear here.
          </Empty>
        )
      }
    </When>
  );
}

function Reports({ space, query, view }: Props & { view: string }) {
  const facets = useLoad((client) => readFacets(client, space.name), [space.name], false);
  const { from = "", to = "", event, by } = query;
  const { audience, fault } = readAudience(query.audience);
  if (fault) {
    return (
      <Notice tone="bad">
        {fault}{" "}
        <a class="link" href={hrefWith({ audience: undefined })}>
          Show all devices
        </a>
      </Notice>
    );
  }
  if (!isDay(from) || !isDay(to)) return <ChooseDays space={space} />;
  const step = query.step === "week" || query.step === "month" ? query.step : "day";
  const scope: Scope = { space: space.name, today: todayIn(space.timeZone), from, to, step, event, audience, by };
  return (
    <>
      <When loaded={facets}>
        {({ events, properties }) => (
          <>
            <Filters
              {...{ scope, events }}
              properties={properties.map(({ name }) => name)}
              isFunnel={view === "funnel"}
            />
            {view === "funnel" && <Funnels {...{ scope, events, query }} exampleId={EXAMPLE_IDS[space.idFormat]} />}
          </>
        )}
      </When>
      {view === "activity" && <Activity scope={scope} />}
      {view === "retention" && <Retention scope={scope} query={query} />}
    </>
  );
}

function SpaceDevices({ space, picker, query }: Props & { picker: ComponentChildren }) {
  const seesIds = useSession().access.scopes.includes("devices");
  const view = query.view === "device" || Object.keys(REPORTS).includes(query.view ?? "") ? query.view : undefined;
  return (
    <>
      <PageHead title={space.name} note={`Exact counts. Days are in ${space.timeZone}.`}>
        {picker}
        <Choices
          label="View"
          name="view"
          value={view ?? "activity"}
          options={seesIds ? { ...REPORTS, device: "One device" } : REPORTS}
          clears={{ id: undefined }}
        />
      </PageHead>
      {view !== "device" && <Reports {...{ space, query }} view={view ?? "activity"} />}
      {view === "device" && seesIds && <DeviceRecord space={space} id={query.id} />}
      {view === "device" && !seesIds && <Notice tone="warn">Looking up a device needs the scope devices.</Notice>}
    </>
  );
}

export function DevicesPage({ query }: Pick<Route, "query">) {
  return (
    <InSpace name={query.space} clears={OF_ONE_SPACE}>
      {(space, picker) => <SpaceDevices key={space.name} {...{ space, picker, query }} />}
    </InSpace>
  );
}
