import { useState } from "preact/hooks";
import { formatBytes, formatCount, formatSeconds, formatShare, plural, printable } from "../../client/format.ts";
import type { Client } from "../../client/index.ts";
import {
  Badge,
  Card,
  Command,
  curl,
  Notice,
  Numbers,
  PageHead,
  Stat,
  Table,
  type Tone,
  When,
} from "../components/blocks.tsx";
import { useLoad, useSession } from "../session.ts";
import { formatAgo, formatMoment } from "../time.ts";

const LISTED_CAUSES = 20;
const SINK_STATES: Record<string, { tone: Tone; label: string }> = {
  ok: { tone: "good", label: "Delivering" },
  failing: { tone: "bad", label: "Failing" },
  paused: { tone: "warn", label: "Paused" },
  removed: { tone: "quiet", label: "Removed" },
};

async function readSources(client: Client) {
  const { sources } = await client.call("GET /v1/sources");
  return Promise.all(
    sources.map(async ({ name }) => {
      const params = { source: name };
      const [settings, intake] = await Promise.all([
        client.call("GET /v1/sources/{source}", { params }),
        client.call("GET /v1/sources/{source}/intake", { params }),
      ]);
      return { ...settings, intake };
    }),
  );
}

type Sources = { sources: Awaited<ReturnType<typeof readSources>> };

function Ago({ time }: { time?: string | null }) {
  return (
    <td class="short" title={time ? `${formatMoment(time)} UTC` : undefined}>
      {time ? formatAgo(time) : "never"}
    </td>
  );
}

function Totals({ sources }: Sources) {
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

function SourceList({ sources }: Sources) {
  return (
    <Card title="Sources" note="Lines since each was first used">
      <Table columns={["Source", "Format", "Last batch", ">Counted", ">Refused", ">Left out by rules", ">Repeats"]}>
        {sources.map(({ name, format, logFormat, intake }) => (
          <tr key={name}>
            <th scope="row">{name}</th>
            <td>{format ?? (logFormat ? "its own" : "recognised")}</td>
            <Ago time={intake.lastBatchTime} />
            <Numbers cells={[intake.accepted, intake.rejected, intake.dropped, intake.duplicates].map(formatCount)} />
          </tr>
        ))}
      </Table>
      {sources.every(({ intake }) => !intake.lastBatchTime) && (
        <Command text={`edgetally send --url ${location.origin} --domain example.com --follow access.log`} />
      )}
    </Card>
  );
}

function Refusals({ sources }: Sources) {
  const causes = sources.flatMap(({ name, intake: { refusals } }) =>
    [...new Set(refusals.map(({ reason }) => reason))].map((reason) => {
      const alike = refusals.filter((each) => each.reason === reason);
      return { ...alike[0], source: name, count: alike.length };
    }),
  );
  const newest = causes.sort((a, b) => b.time.localeCompare(a.time)).slice(0, LISTED_CAUSES);
  return (
    <Card
      title="Refused lines"
      note={
        newest.length > 0 ? "The latest, by cause. A refused line never fails its batch" : "No line has been refused."
      }
    >
      {newest.length > 0 && (
        <Table columns={["Source", "Cause", "Last seen", ">At line", ">Lately"]}>
          {newest.map(({ source, reason, time, line, count }) => (
            <tr key={`${source} ${reason}`}>
              <th scope="row">{source}</th>
              <td class="prose">{printable(reason)}</td>
              <Ago time={time} />
              <Numbers cells={[line, count].map(formatCount)} />
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function Sinks({ sources }: Sources) {
  const sinks = sources.flatMap(({ name: source, sinks, status }) =>
    status.sinks.map((sink) => ({ ...sink, source, type: sinks?.find(({ name }) => name === sink.name)?.type })),
  );
  if (sinks.length === 0) {
    return (
      <Card
        title="Sinks"
        note="Nothing is forwarded. A source can pass its records on to R2, S3, syslog, HTTP or Kafka:"
      >
        <Command text={curl("PUT", "/v1/sources/archived", { sinks: [{ name: "archive", type: "r2" }] })} />
      </Card>
    );
  }
  return (
    <Card title="Sinks" note="Lag is the age of the oldest batch that waits">
      <Table columns={["Sink", "Type", "State", "Last delivery", ">Lag", ">Waiting", ">Delivered"]}>
        {sinks.map(({ source, name, type, state, lastDelivery, lag, deliveredRecords }) => (
          <tr key={`${source} ${name}`}>
            <th scope="row">{`${source} / ${name}`}</th>
            <td>{type}</td>
            <td>
              <Badge tone={SINK_STATES[state].tone}>{SINK_STATES[state].label}</Badge>
            </td>
            <Ago time={lastDelivery} />
            <Numbers
              cells={[
                lag.batches > 0 ? formatSeconds(lag.seconds) : "none",
                formatCount(lag.records),
                formatCount(deliveredRecords),
              ]}
            />
          </tr>
        ))}
      </Table>
      {sinks
        .filter(({ state }) => state === "failing")
        .map(({ source, name, lastError }) => (
          <Notice
            key={`${source} ${name}`}
            tone="bad"
          >{`${source} / ${name}: ${printable(lastError?.message ?? "")}`}</Notice>
        ))}
    </Card>
  );
}

function Snapshots() {
  const { client, refresh } = useSession();
  const [taking, setTaking] = useState<{ error?: string }>();
  const loaded = useLoad(async () => (await client.call("GET /v1/snapshots")).partitions, [], false);
  function take() {
    setTaking({});
    client.call("POST /v1/snapshots").then(
      () => {
        setTaking(undefined);
        refresh();
      },
      ({ message }) => setTaking({ error: message }),
    );
  }
  const isTaking = taking !== undefined && !taking.error;
  const button = (
    <button type="button" disabled={isTaking} onClick={take}>
      {isTaking ? "Taking snapshots…" : "Snapshot now"}
    </button>
  );
  return (
    <Card
      title="Snapshots"
      note="The domains' copies in R2. Each partition of domains that has changed is copied every 15 minutes"
      aside={button}
    >
      {taking?.error && <Notice tone="bad">{taking.error}</Notice>}
      <When loaded={loaded}>
        {(partitions) =>
          partitions.length > 0 && (
            <Table columns={["Partition", "Newest", ">Size", ">Kept"]}>
              {partitions.map(({ partition, snapshots }) => (
                <tr key={partition}>
                  <th scope="row">{partition}</th>
                  <Ago time={snapshots[0]?.time} />
                  <Numbers
                    cells={[snapshots[0] ? formatBytes(snapshots[0].bytes) : "–", formatCount(snapshots.length)]}
                  />
                </tr>
              ))}
            </Table>
          )
        }
      </When>
    </Card>
  );
}

export function PipelinePage() {
  return (
    <div class="stack">
      <PageHead title="Pipeline" note="What comes in, what is refused, and what goes on" />
      <When loaded={useLoad(readSources, [])}>
        {(sources) => (
          <>
            <Totals sources={sources} />
            <SourceList sources={sources} />
            <Refusals sources={sources} />
            <Sinks sources={sources} />
            <Snapshots />
          </>
        )}
      </When>
    </div>
  );
}
