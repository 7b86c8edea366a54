import { useState } from "preact/hooks";
import { formatSeconds, plural } from "../../../client/format.ts";
import { AudienceBuilder } from "../../audiences/builder.tsx";
import { Card, Command, Notice, When } from "../../components/blocks.tsx";
import type { Space } from "../../components/spaces.tsx";
import { Button } from "../../forms/action.tsx";
import { CheckField, FieldRow, SelectField, TextField, useFields } from "../../forms/fields.tsx";
import { Form } from "../../forms/form.tsx";
import { changedFields } from "../../forms/values.ts";
import { go } from "../../location.ts";
import { useLoad, useSession } from "../../session.ts";
import { type Campaign, type CampaignDraft, campaignBody, campaignDraft, HOUR_SECONDS } from "./campaign-draft.ts";
import { checkFree, readPush, setUpPushCommand } from "./editing.ts";
import { viewOf } from "./links.ts";
import { Messages } from "./messages.tsx";

const DELIVERIES = { webpush: "Web Push", webhook: "A webhook of mine", manual: "My own reservations" };
const PRICINGS = { send: "Each send", click: "Each click" };
/** A campaign cannot send without a rest, so a new one is offered this where the policy has none. */
const USUAL_REST_SECONDS = 24 * HOUR_SECONDS;

interface Props {
  space: Space;
  campaign?: Campaign;
  /** The policy's rest. */
  restSeconds: number;
  hasPush: boolean;
}
type Section = Props & ReturnType<typeof useFields<CampaignDraft>>;

function Delivery({ space, campaign, hasPush, values, bind }: Section) {
  return (
    <Card title="Campaign">
      <FieldRow>
        <TextField label="Name" required disabled={Boolean(campaign)} maxLength={64} {...bind("name")} />
        <TextField label="Advertiser" hint="Who is billed, if anyone" {...bind("advertiser")} />
        <SelectField label="Sent by" options={DELIVERIES} {...bind("delivery")} />
      </FieldRow>
      {values.delivery === "webhook" && (
        <FieldRow>
          <TextField label="Webhook's address" type="url" required {...bind("webhookUrl")} />
          <TextField label="Recipients in a batch" type="number" min={1} placeholder="1000" {...bind("batchSize")} />
        </FieldRow>
      )}
      {campaign?.webhook && values.delivery !== "webhook" && (
        <Notice tone="warn">Saving removes the webhook, and its secret is lost.</Notice>
      )}
      {values.delivery === "webpush" && !hasPush && (
        <>
          <Notice tone="warn">Nothing is sent until the admin has set up Web Push in this space:</Notice>
          <Command text={setUpPushCommand(space.name)} />
        </>
      )}
    </Card>
  );
}

const Budget = ({ values, bind }: Section) => (
  <Card title="Budget" note="In whole units of your currency. A price of 0 sets no limit.">
    <FieldRow>
      <TextField label="Daily budget" inputMode="decimal" required {...bind("dailyBudget")} />
      <TextField label="Total budget" inputMode="decimal" placeholder="No limit" {...bind("totalBudget")} />
      <SelectField label="Pay for" options={PRICINGS} {...bind("per")} />
      <TextField label="Price" inputMode="decimal" required {...bind("price")} />
      {values.per === "click" && (
        <TextField
          label="Expected click rate, %"
          type="number"
          step="any"
          min={0.5}
          max={100}
          placeholder="100"
          {...bind("clickRate")}
        />
      )}
    </FieldRow>
  </Card>
);

const Schedule = ({ space, restSeconds, bind }: Section) => (
  <Card title="Schedule and limits" note={`Times are in ${space.timeZone}. An empty field sets no limit.`}>
    <FieldRow>
      <TextField label="Starts" type="datetime-local" {...bind("startsAt")} />
      <TextField label="Ends" type="datetime-local" {...bind("endsAt")} />
    </FieldRow>
    <FieldRow>
      <TextField
        label="Rest after a send, hours"
        hint={restSeconds > 0 ? `At least the policy's ${formatSeconds(restSeconds)}` : "The policy sets none"}
        {...{ step: "any", min: 0 }}
        type="number"
        {...bind("restHours")}
      />
      <TextField label="Most sends to one device" type="number" min={1} {...bind("maxPerDevice")} />
      <TextField
        label="Holdout, %"
        hint="These devices never get it"
        type="number"
        step="any"
        min={0}
        {...bind("holdout")}
      />
    </FieldRow>
  </Card>
);

function CampaignForm(props: Props) {
  const { space, campaign, restSeconds, hasPush } = props;
  const { client } = useSession();
  const usual = {
    delivery: hasPush ? ("webpush" as const) : undefined,
    restSeconds: restSeconds > 0 ? undefined : USUAL_REST_SECONDS,
  };
  const [initial] = useState(() => campaignDraft(campaign ?? usual, space.timeZone));
  const fields = useFields(initial);
  const [secret, setSecret] = useState<string>();
  const { values, bind } = fields;
  const showToday = () => go(viewOf("day", { day: undefined }));

  async function save() {
    const params = { space: space.name, name: values.name.trim() };
    const body = campaignBody(values, space.timeZone);
    if (!campaign) await checkFree(client, "campaign", params);
    const saved = campaign
      ? await client.call("PATCH /v1/spaces/{space}/campaigns/{name}", {
          params,
          body: changedFields(campaignBody(initial, space.timeZone), body),
        })
      : await client.call("PUT /v1/spaces/{space}/campaigns/{name}", { params, body });
    if (saved.secret) setSecret(saved.secret);
    else showToday();
  }

  if (secret) {
    return (
      <Card title="The webhook's secret" note="The campaign is saved. Your sender checks each post with this secret.">
        <Notice tone="warn">Copy it now, because it is never shown again.</Notice>
        <Command text={secret} />
        <Button label="Done" onClick={showToday} />
      </Card>
    );
  }
  const section = { ...props, ...fields };
  const isPushed = values.delivery === "webpush";
  return (
    <Form submit={campaign ? "Save" : "Create"} onSubmit={save} onCancel={() => go(viewOf("day"))}>
      <Delivery {...section} />
      <Card title="Audience" note="Opt-outs, rests and caps come off this count">
        <AudienceBuilder space={space.name} isPushed={isPushed} {...bind("audience")} />
      </Card>
      <Card
        title="Messages"
        note={values.messages.length > 1 && `Each device gets one of the ${plural(values.messages.length, "message")}`}
      >
        <Messages isPushed={isPushed} {...bind("messages")} />
      </Card>
      <Budget {...section} />
      <Schedule {...section} />
      <CheckField label="Paused" hint="Nothing is sent until you resume it." {...bind("paused")} />
    </Form>
  );
}

/** Edits the campaign that is named, or makes one. */
export function CampaignEditor({ space, name }: { space: Space; name?: string }) {
  const params = { space: space.name };
  const loaded = useLoad(
    (client) =>
      Promise.all([
        name ? client.call("GET /v1/spaces/{space}/campaigns/{name}", { params: { ...params, name } }) : undefined,
        client.call("GET /v1/spaces/{space}/policy", { params }),
        readPush(client, space.name),
      ]),
    [params, name],
    false,
  );
  return (
    <div class="editor stack">
      <h2>{name ? `Edit ${name}` : "New campaign"}</h2>
      <When loaded={loaded}>
        {([campaign, { restSeconds = 0 }, push]) => (
          <CampaignForm {...{ space, campaign, restSeconds }} hasPush={Boolean(push)} />
        )}
      </When>
    </div>
  );
}
