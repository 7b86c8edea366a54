import type { Input } from "../../../client/index.ts";
import { ActionButton } from "../../forms/action.tsx";
import { ConfirmButton } from "../../forms/dialog.tsx";
import { useSession } from "../../session.ts";
import type { Campaign } from "./campaign-draft.ts";
import { hrefOf } from "./links.ts";

interface Props {
  space: string;
  campaign: Campaign;
  /** The service's time when the page's figures were counted. */
  countedAt: string | null;
}

export function CampaignActions({ space, campaign, countedAt }: Props) {
  const { client } = useSession();
  const { name, paused, pacer, startsAt } = campaign;
  const params = { space, name };
  const patch = (body: Input<"PATCH /v1/spaces/{space}/campaigns/{name}">["body"]) =>
    client.call("PATCH /v1/spaces/{space}/campaigns/{name}", { params, body });

  async function end() {
    // The browser's clock may be ahead of the service's, and the campaign would then go on sending for a while.
    const now = countedAt ?? new Date().toISOString();
    const hasStarted = !startsAt || Date.parse(startsAt) < Date.parse(now);
    await patch(hasStarted ? { endsAt: now } : { endsAt: now, startsAt: null });
  }

  return (
    <>
      <a class="link-button" href={hrefOf("edit", { campaign: name })} aria-label={`Edit ${name}`}>
        Edit
      </a>
      {pacer.state !== "ended" && (
        <>
          <ActionButton
            label={paused ? "Resume" : "Pause"}
            subject={name}
            kind="small"
            action={() => patch({ paused: !paused })}
          />
          <ConfirmButton label="End" subject={name} title={`End the campaign ${name}?`} action={end}>
            <p>It sends nothing from now on. Its results stay, and clicks on what it has sent are still charged.</p>
          </ConfirmButton>
        </>
      )}
      <ConfirmButton
        label="Delete"
        subject={name}
        title={`Delete the campaign ${name}?`}
        action={() => client.call("DELETE /v1/spaces/{space}/campaigns/{name}", { params })}
      >
        <p>Its audience, messages and settings are lost, and so is a webhook's secret. Its results stay.</p>
      </ConfirmButton>
    </>
  );
}
