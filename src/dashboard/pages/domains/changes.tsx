import { formatCount, formatShare } from "../../../client/format.ts";
import type { Reply } from "../../../client/index.ts";
import { Card, Numbers, Table, When } from "../../components/blocks.tsx";
import { useLoad } from "../../session.ts";
import { KeyLink, nameOf } from "./keys.tsx";
import type { Scope } from "./scope.ts";
import { formatSpan } from "./span-controls.tsx";
import { chooseView } from "./windows.ts";

const MOST_ROWS = 10;

function Findings({
  scope,
  changes,
  reveals,
}: {
  scope: Scope;
  changes: Reply<"GET /v1/domains/{domain}/changes">;
  reveals: string;
}) {
  const { items, baseline, estimated } = changes;
  const about = estimated ? "~" : "";
  if (baseline.requests === 0) return <p>There are no earlier requests to compare with. Choose a shorter span.</p>;
  if (items.length === 0) return <p>No key's share has risen by more than chance explains.</p>;
  return (
    <Table columns={["Key", "Dimension", ">Requests", ">Share before", ">Share now"]}>
      {items.map(({ dimension, key, requests, baselineShare, share }) => (
        <tr key={`${dimension} ${key}`}>
          <th scope="row" class="keyed">
            <KeyLink {...{ scope, dimension, reveals }} value={key} />
          </th>
          <td class="short">{nameOf(dimension)}</td>
          <Numbers
            cells={[formatCount(requests), formatShare(baselineShare), formatShare(share)].map((text) => about + text)}
          />
        </tr>
      ))}
    </Table>
  );
}

/** This is the costliest question, so a tick does not repeat it. Its note says which spans it compared. */
export function Changes({ scope, reveals }: { scope: Scope; reveals: string }) {
  const { input, window, whole, zone } = scope;
  const loaded = useLoad(
    (client) => {
      // All time has nothing before it.
      const span = window === "all" ? chooseView({ window: "15m" }, whole, Date.now()).span : scope.span;
      const query = { ...input.query, ...span, limit: MOST_ROWS };
      return client.call("GET /v1/domains/{domain}/changes", { ...input, query });
    },
    scope.key,
    false,
  );
  const { from, to, baseline } = loaded.data ?? {};
  const note =
    from && to && baseline?.from && baseline.to
      ? `${formatSpan(from, to, zone)}, against ${formatSpan(baseline.from, baseline.to, zone)}`
      : "The keys whose share of the requests has risen";
  return (
    <Card title="What changed" note={note}>
      <When loaded={loaded}>{(changes) => <Findings {...{ scope, changes, reveals }} />}</When>
    </Card>
  );
}
