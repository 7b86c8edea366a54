import { useLayoutEffect } from "preact/hooks";
import { Choices, Notice, PageHead } from "../../components/blocks.tsx";
import { InSpace, type Space } from "../../components/spaces.tsx";
import type { Route } from "../../location.ts";
import { CampaignEditor } from "./campaign-editor.tsx";
import { Day } from "./day.tsx";
import { useMayEdit } from "./editing.ts";
import { PublisherEditor } from "./publisher-editor.tsx";
import { Results } from "./results.tsx";

const VIEWS = { day: "Pace", results: "Results" };
/** Settings that name things of one space. */
const OF_ONE_SPACE = ["campaign", "publisher"];

function View({ space, query }: { space: Space; query: Route["query"] }) {
  const { view, campaign, publisher } = query;
  const mayEdit = useMayEdit();
  // The link that led here may have been far down the page.
  useLayoutEffect(() => void scrollTo(0, 0), [view, campaign, publisher]);
  if (!mayEdit && (view === "edit" || (view === "publisher" && !publisher)))
    return <Notice tone="warn">Making changes needs the scope campaigns.</Notice>;
  if (view === "edit") return <CampaignEditor key={campaign} space={space} name={campaign} />;
  if (view === "publisher") return <PublisherEditor key={publisher} space={space.name} name={publisher} />;
  return view === "results" ? <Results space={space} query={query} /> : <Day space={space} day={query.day} />;
}

export function CampaignsPage({ query }: Pick<Route, "query">) {
  return (
    <InSpace name={query.space} clears={OF_ONE_SPACE}>
      {(space, picker) => (
        <>
          <PageHead title={space.name} note={`Days are in ${space.timeZone}. Money is in your currency's units.`}>
            {query.view !== "edit" && query.view !== "publisher" && picker}
            <Choices
              label="View"
              name="view"
              value={query.view ?? "day"}
              options={VIEWS}
              clears={{ campaign: undefined, publisher: undefined }}
            />
          </PageHead>
          <View key={space.name} space={space} query={query} />
        </>
      )}
    </InSpace>
  );
}
