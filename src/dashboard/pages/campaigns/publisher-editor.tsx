// One publisher: what its site must install, and its settings.
import { useState } from "preact/hooks";
import { printable } from "../../../client/format.ts";
import type { Reply } from "../../../client/index.ts";
import { pushSnippet } from "../../../client/push-snippet.ts";
import { AudienceBuilder } from "../../audiences/builder.tsx";
import { audienceOf, draftOf } from "../../audiences/draft.ts";
import { Card, Command, Notice, When } from "../../components/blocks.tsx";
import { ConfirmButton } from "../../forms/dialog.tsx";
import { CheckField, FieldRow, TextArea, TextField, useFields } from "../../forms/fields.tsx";
import { Form } from "../../forms/form.tsx";
import { changedFields, fromField, inField } from "../../forms/values.ts";
import { go, replace } from "../../location.ts";
import { useLoad, useSession } from "../../session.ts";
import { HOUR_SECONDS, PERCENT } from "./campaign-draft.ts";
import { checkFree, readPush, setUpPushCommand, useMayEdit } from "./editing.ts";
import { viewOf } from "./links.ts";
import { moneyField, parseMoney } from "./money.ts";

type Publisher = Reply<"GET /v1/spaces/{space}/publishers/{name}">;

function publisherDraft({ name = "", audience = { subscribed: name }, ...publisher }: Partial<Publisher> = {}) {
  const isOwn = audience.subscribed === name;
  return {
    ...{ name, isOwn, audience: draftOf(name ? audience : { all: true }) },
    dailyCapacity: moneyField(publisher.dailyCapacity),
    revenueShare: inField(publisher.revenueShare, PERCENT),
    restHours: inField(publisher.restSeconds, HOUR_SECONDS),
    origins: publisher.origins?.join("\n") ?? "",
    blockedAdvertisers: publisher.blockedAdvertisers?.join("\n") ?? "",
  };
}

function linesOf(text: string): string[] | null {
  const lines = text.split("\n").flatMap((line) => line.trim() || []);
  return lines.length > 0 ? lines : null;
}

const publisherBody = (draft: ReturnType<typeof publisherDraft>) => ({
  audience: draft.isOwn ? { subscribed: draft.name.trim() } : audienceOf(draft.audience),
  dailyCapacity: parseMoney(draft.dailyCapacity, "Daily capacity"),
  revenueShare: fromField(draft.revenueShare, PERCENT, 6),
  restSeconds: fromField(draft.restHours, HOUR_SECONDS),
  origins: linesOf(draft.origins),
  blockedAdvertisers: linesOf(draft.blockedAdvertisers),
});

function PublisherForm({ space, publisher }: { space: string; publisher?: Publisher }) {
  const { client } = useSession();
  const [initial] = useState(() => publisherDraft(publisher));
  const { values, bind } = useFields(initial);
  const params = { space, name: values.name.trim() };

  async function save() {
    const body = publisherBody(values);
    if (publisher) {
      const changes = changedFields(publisherBody(initial), body);
      await client.call("PATCH /v1/spaces/{space}/publishers/{name}", { params, body: changes });
      return go(viewOf("day"));
    }
    await checkFree(client, "publisher", params);
    await client.call("PUT /v1/spaces/{space}/publishers/{name}", { params, body });
    replace({ publisher: params.name });
  }

  async function remove() {
    await client.call("DELETE /v1/spaces/{space}/publishers/{name}", { params });
    replace(viewOf("day"));
  }

  const remover = publisher && (
    <ConfirmButton label="Delete" subject={params.name} title={`Delete the publisher ${params.name}?`} action={remove}>
      <p>
        Its settings and its rules for its subscribers are lost, and its sites can sign up nobody. Its earnings stay.
      </p>
    </ConfirmButton>
  );
  return (
    <Card title="Settings" aside={remover}>
      <Form submit={publisher ? "Save" : "Create"} onSubmit={save} onCancel={() => go(viewOf("day"))}>
        <FieldRow>
          <TextField label="Name" required disabled={Boolean(publisher)} maxLength={64} {...bind("name")} />
          <TextField
            label="Daily capacity"
            hint="What it is expected to earn"
            inputMode="decimal"
            required
            {...bind("dailyCapacity")}
          />
          <TextField
            label="Revenue share, %"
            type="number"
            step={0.0001}
            min={0}
            max={100}
            placeholder="100"
            {...bind("revenueShare")}
          />
          <TextField
            label="Rest, hours"
            hint="After any send"
            type="number"
            step="any"
            min={0}
            {...bind("restHours")}
          />
        </FieldRow>
        <FieldRow>
          <TextArea label="Sites" hint="One to a line, such as https://news.example" isCode {...bind("origins")} />
          <TextArea label="Blocked advertisers" hint="One to a line" {...bind("blockedAdvertisers")} />
        </FieldRow>
        <CheckField label="Its audience is those who subscribed through it" {...bind("isOwn")} />
        {!values.isOwn && <AudienceBuilder space={space} {...bind("audience")} />}
      </Form>
    </Card>
  );
}

function Snippet({ space, publisher, serviceUrl }: { space: string; publisher: Publisher; serviceUrl?: string }) {
  const { name, origins = [] } = publisher;
  if (!serviceUrl) {
    return (
      <Card title="Install snippet" note="The admin must first set up Web Push in this space">
        <Command text={setUpPushCommand(space)} />
      </Card>
    );
  }
  const snippet = pushSnippet(serviceUrl, space, name);
  return (
    <Card title="Install snippet" note={origins.length > 0 && `It works on ${printable(origins.join(", "))}`}>
      {origins.length === 0 && <Notice tone="warn">No browser can subscribe until the publisher has a site.</Notice>}
      <p>Add this line to each page:</p>
      <Command text={snippet.page} />
      <p>Serve this line as /sw.js on the same site:</p>
      <Command text={snippet.worker} />
    </Card>
  );
}

/** Shows the publisher that is named, or makes one. */
export function PublisherEditor({ space, name }: { space: string; name?: string }) {
  const mayEdit = useMayEdit();
  const loaded = useLoad(
    (client) =>
      Promise.all([
        name ? client.call("GET /v1/spaces/{space}/publishers/{name}", { params: { space, name } }) : undefined,
        readPush(client, space),
      ]),
    [space, name],
    false,
  );
  return (
    <div class="editor stack">
      <h2>{name ? `The publisher ${name}` : "New publisher"}</h2>
      <When loaded={loaded}>
        {([publisher, push]) => (
          <>
            {publisher && <Snippet {...{ space, publisher }} serviceUrl={push?.serviceUrl} />}
            {mayEdit && <PublisherForm {...{ space, publisher }} />}
          </>
        )}
      </When>
    </div>
  );
}
