import { useState } from "preact/hooks";
import { AudienceBuilder } from "../../audiences/builder.tsx";
import { describeAudience } from "../../audiences/describe.ts";
import { audienceOf, draftOf } from "../../audiences/draft.ts";
import { DaySpan } from "../../components/day-span.tsx";
import { Button } from "../../forms/action.tsx";
import { DialogButton, FormDialog } from "../../forms/dialog.tsx";
import { SelectField } from "../../forms/fields.tsx";
import { NameField } from "../../forms/name-field.tsx";
import { go } from "../../location.ts";
import { useSession } from "../../session.ts";
import { STEPS } from "./periods.ts";
import type { Scope } from "./scope.ts";

function AudienceDialog({ scope: { space, audience }, onClose }: { scope: Scope; onClose(): void }) {
  const { client } = useSession();
  const [draft, setDraft] = useState(draftOf(audience ?? { all: true }));
  async function apply() {
    const chosen = audienceOf(draft);
    // A refusal shows here, where the audience can be mended.
    await client.space(space).count(chosen);
    go({ audience: chosen.all ? undefined : JSON.stringify(chosen) });
  }
  return (
    <FormDialog title="Audience" submit="Apply" onSubmit={apply} onClose={onClose} isWide>
      <AudienceBuilder space={space} value={draft} onChange={setDraft} />
    </FormDialog>
  );
}

interface Props {
  scope: Scope;
  events: string[];
  properties: string[];
  /** A funnel has no periods, and events of its own. */
  isFunnel: boolean;
}

export function Filters({ scope, events, properties, isFunnel }: Props) {
  const { step, event = "", by = "", audience } = scope;
  return (
    <section class="card" aria-label="Filters">
      <div class="filter-row">
        <DaySpan {...scope} lengths={[7, 30, 90, 365, 730]} />
        {!isFunnel && <SelectField label="Period" options={STEPS} value={step} onChange={(step) => go({ step })} />}
        {!isFunnel && (
          <NameField
            label="Event"
            names={events}
            none="Any activity"
            value={event}
            onChange={(event) => go({ event })}
          />
        )}
        <NameField label="Break down by" names={properties} none="Nothing" value={by} onChange={(by) => go({ by })} />
      </div>
      <div class="audience-line">
        <p>
          <span class="note">Audience:</span> {describeAudience(audience ?? { all: true })}
        </p>
        <DialogButton label="Change" subject="the audience" kind="small">
          {(close) => <AudienceDialog scope={scope} onClose={close} />}
        </DialogButton>
        {audience && (
          <Button label="Clear" subject="the audience" kind="small" onClick={() => go({ audience: undefined })} />
        )}
      </div>
    </section>
  );
}
