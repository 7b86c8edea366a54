import { formatCount, plural } from "../../../client/format.ts";
import { Badge, Card, Command, Notice, Numbers, Table } from "../../components/blocks.tsx";
import { Actions } from "../../forms/action.tsx";
import { ConfirmButton, DialogButton } from "../../forms/dialog.tsx";
import { useSession } from "../../session.ts";
import { Ago } from "./ago.tsx";
import { SourceForm } from "./source-form.tsx";
import { answering, type Source } from "./sources.ts";

const COLUMNS = ["Source", "Format", "Last batch", ">Counted", ">Refused", ">Left out by rules", ">Repeats", ""];

function DeleteSource({ source: { name, details } }: { source: Source }) {
  const { client } = useSession();
  const label = name === "default" ? "Reset" : "Delete";
  const waiting = details?.status.backlog.records;
  return (
    <ConfirmButton
      label={label}
      subject={`the source ${name}`}
      title={`${label} the source ${name}?`}
      mustType={name}
      action={() => client.call("DELETE /v1/sources/{source}", { params: { source: name } })}
    >
      <p>
        This deletes its settings, its figures, its sinks, its unread lines and the batches that it keeps. What it has
        counted for the domains stays. {name !== "default" && "Logs that are sent to it will be refused."}
      </p>
      {Boolean(waiting) && <Notice tone="warn">{plural(waiting ?? 0, "record")} will never reach a sink.</Notice>}
    </ConfirmButton>
  );
}

function Row({ source }: { source: Source }) {
  const { name, format, logFormat, details } = source;
  const { accepted = 0, rejected = 0, dropped = 0, duplicates = 0 } = details?.intake ?? {};
  return (
    <tr>
      <th scope="row">{name}</th>
      <td>{format ?? (logFormat ? "its own" : "recognised")}</td>
      {details ? (
        <>
          <Ago time={details.intake.lastBatchTime} />
          <Numbers cells={[accepted, rejected, dropped, duplicates].map(formatCount)} />
        </>
      ) : (
        <td colSpan={5}>
          <Badge tone="bad">No reply, so its figures and sinks are missing</Badge>
        </td>
      )}
      <td>
        <Actions>
          <DialogButton label="Edit" subject={`the source ${name}`} kind="small">
            {(close) => <SourceForm source={source} onClose={close} />}
          </DialogButton>
          <DeleteSource source={source} />
        </Actions>
      </td>
    </tr>
  );
}

export function SourceList({ sources }: { sources: Source[] }) {
  // Most deployments with sources of their own never use `default`.
  const unused = answering(sources).findLast(
    ({ name, intake }) => !intake.lastBatchTime && (name !== "default" || sources.length === 1),
  );
  const add = <DialogButton label="New source">{(close) => <SourceForm onClose={close} />}</DialogButton>;
  return (
    <Card title="Sources" note="Lines since each was first used" aside={add}>
      <Table columns={COLUMNS}>
        {sources.map((source) => (
          <Row key={source.name} source={source} />
        ))}
      </Table>
      {unused && (
        <>
          <p class="note">
            Nothing has come to {unused.name} yet. Point a shipper at <code>/v1/logs?source={unused.name}</code>, or
            follow a file:
          </p>
          <Command
            text={`edgetally send --url ${location.origin} --source ${unused.name} --domain example.com --follow access.log`}
          />
        </>
      )}
    </Card>
  );
}
