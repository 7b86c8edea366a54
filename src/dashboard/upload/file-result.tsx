import { useState } from "preact/hooks";
import { formatBytes, formatCount, formatNames, plural, printable } from "../../client/format.ts";
import type { LogTotal } from "../../client/index.ts";
import { Badge, Meter, Notice, type Tone } from "../components/blocks.tsx";
import { RefusedLines } from "../components/refused-lines.tsx";
import { Actions, Button } from "../forms/action.tsx";
import { ConfirmButton } from "../forms/dialog.tsx";
import { SelectField } from "../forms/fields.tsx";
import { Form } from "../forms/form.tsx";
import { useLoad, useSession } from "../session.ts";
import { isUnderWay, type Queue, type QueuedFile } from "./queue.ts";
import type { FileChoices } from "./send-file.ts";

const STAGES: Record<QueuedFile["stage"], [Tone, string]> = {
  waiting: ["quiet", "Waiting"],
  checking: ["main", "Checking"],
  asking: ["warn", "Needs a domain"],
  sending: ["main", "Sending"],
  sent: ["good", "Done"],
  unreadable: ["bad", "Not read"],
  refused: ["bad", "Refused"],
  failed: ["bad", "Not finished"],
};

function describeTotal({ accepted, duplicates, dropped, format, domains }: LogTotal): string {
  const names = formatNames(domains);
  return [
    accepted > duplicates && `Counted ${plural(accepted - duplicates, "request")} as ${format}, for ${names}.`,
    duplicates > 0 && `${formatCount(duplicates)} had been counted already, and were not counted again.`,
    dropped > 0 && `The source's rules left out ${plural(dropped, "line")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Offers the saved sources, one of which may have the file's format. */
function SourceChoice({ onChoose }: { onChoose(source: string): void }) {
  const { data } = useLoad((client) => client.call("GET /v1/sources"), [], false);
  const names = data?.sources.map(({ name }) => name) ?? [];
  const [chosen, setChosen] = useState<string>();
  if (names.length < 2) return <p class="note">For a format of your own, make a source on the Pipeline page.</p>;
  const source = chosen ?? names[1];
  return (
    <Form submit="Send to this source" onSubmit={() => onChoose(source)}>
      <SelectField label="A source that knows this format" options={names} value={source} onChange={setChosen} />
    </Form>
  );
}

export function FileResult({ queued, send }: { queued: QueuedFile } & Pick<Queue, "send">) {
  const { access } = useSession();
  const { file, choices, stage, share = 0, total, lines, knownBytes = 0, trouble } = queued;
  const again = (changes: FileChoices) => send({ ...queued, choices: { ...choices, ...changes } });
  const [tone, label] = STAGES[stage];
  const counted = total ? describeTotal(total) : "";
  const isEmpty = stage === "sent" && !counted && !total?.rejected;
  return (
    <li class="stack">
      <div class="row-head">
        <h3>
          {printable(file.name)} <span class="note">{formatBytes(file.size)}</span>
        </h3>
        <Badge tone={tone}>{label}</Badge>
      </div>
      {isUnderWay(queued) && <Meter share={share} />}
      <p role="status">
        {knownBytes > 0 && `Passed over ${formatBytes(knownBytes)} that this browser had sent before. `}
        {counted}
        {isEmpty && (knownBytes > 0 ? "There is nothing new." : "There were no lines in it.")}
        {stage === "unreadable" && "No line could be taken, so nothing was counted."}
      </p>
      {trouble && isUnderWay(queued) && <Notice tone="warn">{printable(trouble)} Trying again…</Notice>}
      {total && !isUnderWay(queued) && <RefusedLines total={total} textOf={(line) => lines?.get(line)} />}
      {stage === "unreadable" && access.admin && <SourceChoice onChoose={(source) => again({ source })} />}
      {stage === "refused" && <Notice tone="bad">{printable(trouble ?? "")}</Notice>}
      {stage === "failed" && (
        <>
          <Notice tone="bad">{printable(trouble ?? "")} If you try again, no line counts twice.</Notice>
          <Actions>
            <Button label="Try again" subject={file.name} onClick={() => again({ fromStart: false })} />
          </Actions>
        </>
      )}
      {stage === "sent" && knownBytes > 0 && (
        <Actions>
          <ConfirmButton
            label="Send all of it again"
            kind="small"
            title={`Send all of ${file.name} again?`}
            action={async () => again({ fromStart: true, domain: undefined })}
          >
            <p>
              Do this if its domain was wrong, or has been deleted or restored since. Otherwise its lines may count
              twice.
            </p>
          </ConfirmButton>
        </Actions>
      )}
    </li>
  );
}
