import { formatCount, formatSeconds, plural, printable } from "../../../client/format.ts";
import type { Client, Schemas } from "../../../client/index.ts";
import { Badge, Card, Notice, Numbers, Table, type Tone } from "../../components/blocks.tsx";
import { ActionButton, Actions } from "../../forms/action.tsx";
import { ConfirmButton, DialogButton } from "../../forms/dialog.tsx";
import { useSession } from "../../session.ts";
import { formatAgo } from "../../time.ts";
import { Ago } from "./ago.tsx";
import { EditSink, SinkForm } from "./sink-form.tsx";
import { type Answering, changeSource } from "./sources.ts";

const COLUMNS = ["Sink", "Type", "State", "Last delivery", ">Lag", ">Waiting", ">Delivered", ""];
const RETRY_POLLS = 20;
const RETRY_POLL_MS = 250;

type Status = Schemas["SinkStatus"];

function stateOf({ state, lastDelivery, lag }: Status): [Tone, string] {
  if (state === "failing") return ["bad", "Failing"];
  if (state === "paused") return ["warn", "Paused"];
  if (state === "removed") return ["quiet", "Removed"];
  if (!lastDelivery) return ["quiet", "Nothing sent yet"];
  return ["good", lag.batches > 0 ? "Delivering" : "Up to date"];
}

/** The service tries in the background, so this waits a few seconds for the outcome. */
async function retry(client: Client, source: string, sink: string): Promise<void> {
  const { failures } = await client.call("POST /v1/sources/{source}/sinks/{sink}/retry", {
    params: { source, sink },
    body: {},
  });
  for (let polls = 0; polls < RETRY_POLLS; polls++) {
    await new Promise((resolve) => setTimeout(resolve, RETRY_POLL_MS));
    const { status } = await client.call("GET /v1/sources/{source}", { params: { source } });
    if (!status.sinks.some((each) => each.name === sink && each.state === "failing" && each.failures === failures))
      return;
  }
}

function SinkActions({ source, status: { name, state, lag } }: { source: string; status: Status }) {
  const { client } = useSession();
  const subject = `the sink ${source} / ${name}`;
  const remove = () =>
    changeSource(client, source, ({ sinks, ...settings }) => ({
      ...settings,
      sinks: sinks?.filter((each) => each.name !== name),
    }));
  return (
    <Actions>
      {state === "failing" && (
        <ActionButton label="Retry" subject={subject} kind="small" action={() => retry(client, source, name)} />
      )}
      <DialogButton label="Edit" subject={subject} kind="small">
        {(close) => <EditSink source={source} name={name} onClose={close} />}
      </DialogButton>
      <ConfirmButton label="Remove" subject={subject} title={`Remove ${subject}?`} action={remove}>
        <p>It gets no more records, and its settings and secrets are deleted. What it has delivered stays there.</p>
        {lag.records > 0 && (
          <Notice tone="warn">
            It has yet to deliver {plural(lag.records, "record")}. They are kept for a day, in case you add it again
            under this name.
          </Notice>
        )}
      </ConfirmButton>
    </Actions>
  );
}

function Rows({ source, status }: { source: Answering; status: Status }) {
  const { name, state, lastDelivery, lastError, lag, deliveredRecords, lostRecords } = status;
  const [tone, label] = stateOf(status);
  const troubles = [
    state === "failing" && lastError && `${lastError.message} (${formatAgo(lastError.time)})`,
    lostRecords > 0 &&
      `${plural(lostRecords, "record")} could not be delivered, because something else had deleted their batch from R2.`,
  ].filter((each) => typeof each === "string");
  return (
    <>
      <tr>
        <th scope="row">{`${source.name} / ${name}`}</th>
        <td>{source.sinks?.find((each) => each.name === name)?.type}</td>
        <td class="state">
          <Badge tone={tone}>{label}</Badge>
        </td>
        <Ago time={lastDelivery} />
        <Numbers
          cells={[
            lag.batches > 0 ? formatSeconds(lag.seconds) : "none",
            formatCount(lag.records),
            formatCount(deliveredRecords),
          ]}
        />
        <td>{state !== "removed" && <SinkActions source={source.name} status={status} />}</td>
      </tr>
      {troubles.map((trouble, index) => (
        <tr key={index} class="sink-trouble">
          <td colSpan={COLUMNS.length}>
            <p class="notice bad">{printable(trouble)}</p>
          </td>
        </tr>
      ))}
    </>
  );
}

export function Sinks({ sources }: { sources: Answering[] }) {
  const hasSinks = sources.some(({ status }) => status.sinks.length > 0);
  const add = (
    <DialogButton label="New sink">
      {(close) => <SinkForm sources={sources.map(({ name }) => name)} onClose={close} />}
    </DialogButton>
  );
  const note = hasSinks
    ? "Lag is the age of the oldest batch that waits. A sink that fails is tried again by itself"
    : "Nothing is forwarded. A source can pass its records on to R2, S3, syslog, HTTP or Kafka.";
  return (
    <Card title="Sinks" note={note} aside={add}>
      {hasSinks && (
        <Table columns={COLUMNS}>
          {sources.flatMap((source) =>
            source.status.sinks.map((status) => (
              <Rows key={`${source.name} ${status.name}`} source={source} status={status} />
            )),
          )}
        </Table>
      )}
    </Card>
  );
}
