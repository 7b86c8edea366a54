import { useState } from "preact/hooks";
import { type Grant, missingReach } from "../../../client/grants.ts";
import { DAY_MS } from "../../../platform/units.ts";
import { Command, Notice } from "../../components/blocks.tsx";
import { Actions, Button } from "../../forms/action.tsx";
import { Dialog } from "../../forms/dialog.tsx";
import { CheckField, FieldGroup, FieldRow, SelectField, TextField, useFields } from "../../forms/fields.tsx";
import { Form } from "../../forms/form.tsx";
import { readList } from "../../forms/typed.ts";
import { useSession } from "../../session.ts";

type Scope = Grant["scopes"][number];

const SCOPES: Record<Scope, string> = {
  ingest: "Send logs",
  metrics: "Scrape with Prometheus",
  read: "Query, scrape and see this dashboard",
  devices: "Change devices and audiences",
  campaigns: "Change campaigns",
};
const LIFETIMES = { never: "Never", "1d": "In a day", "30d": "In 30 days", "90d": "In 90 days", "365d": "In a year" };

export function TokenForm({ onClose }: { onClose(): void }) {
  const { client, refresh } = useSession();
  const { values, bind, change } = useFields({
    name: "",
    scopes: [] as Scope[],
    domains: "",
    spaces: "",
    lifetime: "never",
  });
  const [secret, setSecret] = useState<string>();
  const { name, scopes, lifetime } = values;

  async function make(): Promise<void> {
    const grant = { scopes, domains: readList(values.domains), spaces: readList(values.spaces) };
    if (scopes.length === 0) throw new Error("Tick at least one scope.");
    const missing = missingReach(grant);
    if (missing) throw new Error(`This token would reach nothing. Name some ${missing}, or write * for all of them.`);
    const expiresAt =
      lifetime === "never" ? undefined : new Date(Date.now() + Number.parseInt(lifetime, 10) * DAY_MS).toISOString();
    setSecret((await client.call("POST /v1/tokens", { body: { name: name.trim(), ...grant, expiresAt } })).token);
    refresh();
  }

  if (secret) {
    return (
      <Dialog key="made" title={`The token ${name}`} onClose={onClose}>
        <Notice tone="warn">Copy it now. It is shown only this once.</Notice>
        <Command text={secret} />
        <Actions>
          <Button label="Done" kind="primary" onClick={onClose} />
        </Actions>
      </Dialog>
    );
  }
  return (
    <Dialog title="New token" onClose={onClose}>
      <Form submit="Make the token" onSubmit={make} onCancel={onClose}>
        <TextField label="Name" placeholder="nginx on web-1" required maxLength={100} {...bind("name")} />
        <FieldGroup title="Scopes">
          {(Object.keys(SCOPES) as Scope[]).map((scope) => (
            <CheckField
              key={scope}
              label={scope}
              hint={SCOPES[scope]}
              value={scopes.includes(scope)}
              onChange={(isOn) =>
                change({ scopes: isOn ? [...scopes, scope] : scopes.filter((each) => each !== scope) })
              }
            />
          ))}
        </FieldGroup>
        <TextField label="Domains" hint="Such as shop.example, *.shop.example. Write * for all." {...bind("domains")} />
        <FieldRow>
          <TextField label="Spaces" hint="Write * for all." {...bind("spaces")} />
          <SelectField<string> label="Expires" options={LIFETIMES} {...bind("lifetime")} />
        </FieldRow>
      </Form>
    </Dialog>
  );
}
