// The cards with top lists. Each shows one of a few related dimensions, so the page asks for few lists at a time.
import { Card, Choices, When } from "../../components/blocks.tsx";
import { Lazy } from "../../components/lazy.tsx";
import { type Loaded, useLoad } from "../../session.ts";
import { extrasOf, nameOf } from "./keys.tsx";
import type { Scope, Summary } from "./scope.ts";
import { type List, type Measure, TopRows } from "./top-rows.tsx";

const MOST_ROWS = 50;
const PATHS_ID = "paths";
const MEASURES = { requests: "By requests", bytes: "By bytes" };
const LABELS = { status: "Status", method: "Method", cache: "Cache" };
const LABEL_COUNTS = { status: "statuses", method: "methods", cache: "caches" } as const;

interface CardProps {
  scope: Scope;
  title: string;
  /** The parameter that holds the chosen dimension. */
  name: string;
  /** Labels by dimension. */
  tabs: Record<string, string>;
  by: Measure;
  reveals?: string;
}

const chosenOf = ({ scope, name, tabs }: Omit<CardProps, "title" | "by">) =>
  Object.keys(tabs).find((dimension) => dimension === scope.query[name]) ?? Object.keys(tabs)[0];

function ListCard({ loaded, ...props }: CardProps & { loaded: Loaded<List> }) {
  const { scope, title, name, tabs, by, reveals } = props;
  const choices = Object.keys(tabs).length > 1 && (
    <Choices label={`${title} by`} name={name} value={chosenOf(props)} options={tabs} />
  );
  return (
    <Card
      title={title}
      note={by === "duration" && "By the total time spent on them. A p95 is within 5%"}
      aside={choices}
    >
      <When loaded={loaded}>{(list) => <TopRows {...{ scope, list, reveals }} />}</When>
    </Card>
  );
}

function TopList(props: CardProps) {
  const { scope, by } = props;
  const dimension = chosenOf(props);
  const loaded = useLoad(
    async (client) => {
      const { params, query, filters } = scope.input;
      const input = { params: { ...params, dimension }, query: { ...query, by, limit: MOST_ROWS }, filters };
      return { dimension, by, ...(await client.call("GET /v1/domains/{domain}/top/{dimension}", input)) };
    },
    [scope.key, dimension, by],
  );
  return <ListCard {...props} loaded={loaded} />;
}

/** The summary has these counts already. */
function Statuses({ scope, loaded }: { scope: Scope; loaded: Loaded<{ summary: Summary }> }) {
  const card = { scope, title: "Statuses", name: "statuses", tabs: LABELS, by: "requests" } as const;
  const dimension = chosenOf(card) as keyof typeof LABELS;
  const summary = loaded.data?.summary;
  const data = summary && {
    ...{ dimension, by: card.by, total: summary.requests, estimated: summary.estimated, maxError: 0 },
    items: Object.entries(summary[LABEL_COUNTS[dimension]])
      .map(([key, count]) => ({ key, count, lower: count, upper: count }))
      .sort((a, b) => b.count - a.count),
  };
  return <ListCard {...card} loaded={{ ...loaded, data }} />;
}

export function TopLists({ scope, traffic }: { scope: Scope; traffic: Loaded<{ summary: Summary }> }) {
  const { whole, query } = scope;
  const by = query.by === "bytes" ? "bytes" : "requests";
  const hasDurations = (whole.figures ?? traffic.data?.summary)?.duration.count !== 0;
  const list = (title: string, tabs: CardProps["tabs"], others?: Partial<CardProps>) => (
    <Lazy>
      <TopList {...{ scope, title, tabs, by }} name={title.split(" ")[0].toLowerCase()} {...others} />
    </Lazy>
  );
  const extras = Object.fromEntries(extrasOf(scope).map((dimension) => [dimension, nameOf(dimension)]));
  return (
    <>
      {whole.figures?.bytes !== 0 && (
        <div class="ranking">
          <Choices label="Top lists" name="by" value={by} options={MEASURES} />
        </div>
      )}
      <div class="grid halves lists">
        {whole.dimensions.includes("host") && list("Hosts", { host: "All" })}
        <div id={PATHS_ID} tabIndex={-1}>
          {list("Paths", { path: "All", error_path: "Errors", server_error_path: "5xx" })}
        </div>
        {list(
          "Clients",
          { ip: "Addresses", network: "Networks", asn: "Operators", country: "Countries" },
          { reveals: PATHS_ID },
        )}
        <Statuses scope={scope} loaded={traffic} />
        {hasDurations && list("Slowest paths", { path: "All" }, { by: "duration" })}
        {list("Agents", { user_agent: "All", bot: "Bots", browser: "Browsers", os: "Systems" })}
        {list("Other fields", { referer: "Referers", content_type: "Content types", ...extras })}
      </div>
    </>
  );
}
