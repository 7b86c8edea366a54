import { formatCount, formatSeconds, formatShare, plural } from "../../../client/format.ts";
import { PageHead, Stat, When } from "../../components/blocks.tsx";
import { useLoad } from "../../session.ts";
import { formatAgo } from "../../time.ts";
import { Refusals } from "./refusals.tsx";
import { Sinks } from "./sinks.tsx";
import { Snapshots } from "./snapshots.tsx";
import { SourceList } from "./source-list.tsx";
import { type Answering, answering } from "./sources.ts";
import { Tokens } from "./tokens.tsx";

function Totals({ sources }: { sources: Answering[] }) {
  const sum = (field: "accepted" | "rejected" | "duplicates") =>
    sources.reduce((total, { intake }) => total + intake[field], 0);
  const sinks = sources.flatMap(({ status }) => status.sinks).filter(({ state }) => state !== "removed");
  const failing = sinks.filter(({ state }) => state === "failing").length;
  const lagSeconds = Math.max(0, ...sinks.map(({ lag }) => lag.seconds));
  const latest = sources
    .flatMap(({ intake }) => intake.lastBatchTime ?? [])
    .sort()
    .at(-1);
  return (
    <dl class="stats">
      <Stat
        label="Lines counted"
        value={formatCount(sum("accepted"))}
        note={`${formatCount(sum("duplicates"))} more were repeats`}
      />
      <Stat
        label="Lines refused"
        value={formatCount(sum("rejected"))}
        note={`${formatShare(sum("rejected") / (sum("rejected") + sum("accepted") || 1))} of all`}
      />
      <Stat label="Last batch" value={latest && formatAgo(latest)} note={plural(sources.length, "source")} />
      <Stat
        label="Longest sink lag"
        value={sinks.length === 0 ? undefined : lagSeconds > 0 ? formatSeconds(lagSeconds) : "None"}
        tone={failing > 0 ? "bad" : undefined}
        note={sinks.length === 0 ? "No sinks" : `${failing} of ${plural(sinks.length, "sink")} failing`}
      />
    </dl>
  );
}

export function PipelinePage() {
  const loaded = useLoad((client) => client.call("GET /v1/sources", { query: { details: true } }), []);
  return (
    <div class="stack">
      <PageHead title="Pipeline" note="What comes in, what is refused, and what goes on" />
      <When loaded={loaded}>
        {({ sources }) => (
          <>
            <Totals sources={answering(sources)} />
            <SourceList sources={sources} />
            <Refusals sources={answering(sources)} />
            <Sinks sources={answering(sources)} />
          </>
        )}
      </When>
      <Snapshots />
      <Tokens />
    </div>
  );
}
