import { formatCount, plural, printable } from "../../../client/format.ts";
import { causeOf } from "../../../platform/causes.ts";
import { Card } from "../../components/blocks.tsx";
import { Actions } from "../../forms/action.tsx";
import { ConfirmButton, DialogButton } from "../../forms/dialog.tsx";
import { useSession } from "../../session.ts";
import { formatAgo } from "../../time.ts";
import type { Answering } from "./sources.ts";
import { FixFormat, Replay } from "./unread.tsx";

function Discard({ source: { name, unreadLines } }: { source: Answering }) {
  const { client } = useSession();
  const isKept = unreadLines > 0;
  return (
    <ConfirmButton
      label={isKept ? "Discard" : "Clear"}
      subject={`the refused lines of ${name}`}
      title={isKept ? `Discard the unread lines of ${name}?` : `Clear the causes of ${name}?`}
      action={() => client.call("DELETE /v1/sources/{source}/unread", { params: { source: name } })}
    >
      <p>
        {isKept && `This deletes ${plural(unreadLines, "line")}, which can then never be replayed. `}
        The list of causes starts afresh, and the count of refused lines stays.
      </p>
    </ConfirmButton>
  );
}

function SourceRefusals({ source }: { source: Answering }) {
  const { name, intake, unreadLines } = source;
  return (
    <li class="stack">
      <div class="row-head">
        <h3>
          {name}{" "}
          <span class="note">
            {unreadLines > 0 ? `keeps ${plural(unreadLines, "line")} for a replay` : "has kept none of these lines"}
          </span>
        </h3>
        <Actions>
          <DialogButton
            label={unreadLines > 0 ? "See the lines and fix" : "Fix the format"}
            subject={name}
            kind="small"
          >
            {(close) => <FixFormat source={source} onClose={close} />}
          </DialogButton>
          {unreadLines > 0 && (
            <DialogButton label="Replay" subject={name} kind="small">
              {(close) => <Replay source={source} onClose={close} />}
            </DialogButton>
          )}
          <Discard source={source} />
        </Actions>
      </div>
      <ul class="causes">
        {intake.causes
          .toSorted((a, b) => b.count - a.count)
          .map(({ reason, count, time }) => (
            <li key={causeOf(reason)}>
              <b class="number">{formatCount(count)}</b>
              <span>{printable(reason)}</span>
              <span class="note">{formatAgo(time)}</span>
            </li>
          ))}
      </ul>
    </li>
  );
}

export function Refusals({ sources }: { sources: Answering[] }) {
  const refusing = sources.filter(({ intake, unreadLines }) => intake.causes.length + unreadLines > 0);
  const note =
    refusing.length > 0
      ? "By cause, with one line's reason. A refused line never fails its batch"
      : "There are none to deal with.";
  return (
    <Card title="Refused lines" note={note}>
      {refusing.length > 0 && (
        <ul class="rows">
          {refusing.map((source) => (
            <SourceRefusals key={source.name} source={source} />
          ))}
        </ul>
      )}
    </Card>
  );
}
