// Builds an audience from conditions, and counts it as it changes.
import { plural, printable } from "../../client/format.ts";
import { When } from "../components/blocks.tsx";
import { Button } from "../forms/action.tsx";
import { SelectField } from "../forms/fields.tsx";
import { useSettled } from "../forms/typed.ts";
import { useLoad, useSession } from "../session.ts";
import { type Catalogue, readCatalogue } from "./catalogue.ts";
import { ConditionFields } from "./condition-fields.tsx";
import { audienceOf, type Condition, type Draft, NEW_CONDITION } from "./draft.ts";

const MATCHES = { and: "All of these conditions", or: "Any of these conditions" };
const SIGNS = { with: "Those that", without: "All but those that" };
const KINDS: Record<Condition["kind"], string> = {
  active: "were active",
  event: "did an event",
  new: "were first seen",
  property: "have a property",
  set: "are in a set",
  subscribed: "subscribed to push",
  received: "received a campaign",
  clicked: "clicked a campaign",
  holdout: "are in a holdout",
  group: "match a group",
  json: "match JSON",
};

interface DraftProps {
  value: Draft;
  onChange(value: Draft): void;
}

function Conditions({ value, onChange, catalogue, path = "" }: DraftProps & { catalogue: Catalogue; path?: string }) {
  const { match, conditions } = value;
  const set = (changed: Condition[]) => onChange({ match, conditions: changed });
  return (
    <div class="conditions">
      {conditions.length > 1 && (
        <SelectField
          label="Match"
          options={MATCHES}
          value={match}
          onChange={(match) => onChange({ match, conditions })}
        />
      )}
      {conditions.map((condition, index) => {
        const { kind, isNot, group } = condition;
        const number = `${path}${index + 1}`;
        const change = (changes: Partial<Condition>) => set(conditions.with(index, { ...condition, ...changes }));
        return (
          <fieldset key={index} class="condition" aria-label={`Condition ${number}`}>
            <SelectField
              label="Devices"
              options={SIGNS}
              value={isNot ? "without" : "with"}
              onChange={(sign) => change({ isNot: sign === "without" })}
            />
            <SelectField
              label="Condition"
              options={KINDS}
              value={kind}
              onChange={(kind) => change({ kind, name: "" })}
            />
            <ConditionFields {...{ condition, catalogue, change }} />
            <Button
              label="Remove"
              subject={`condition ${number}`}
              kind="small"
              onClick={() => set(conditions.toSpliced(index, 1))}
            />
            {kind === "group" && (
              <Conditions
                value={group}
                onChange={(group) => change({ group })}
                catalogue={catalogue}
                path={`${number}.`}
              />
            )}
          </fieldset>
        );
      })}
      <Button
        label="Add a condition"
        subject={path ? `to group ${path.slice(0, -1)}` : undefined}
        kind="small"
        onClick={() => set([...conditions, NEW_CONDITION])}
      />
    </div>
  );
}

interface CountProps {
  space: string;
  /** Only subscribers can be reached, so they are counted too. */
  isPushed?: boolean;
}

function Count({ space, isPushed, draft }: CountProps & { draft: Draft }) {
  const typed = JSON.stringify(draft);
  const settled = useSettled(typed);
  const { data, error, isLoading } = useLoad(
    async (client) => {
      const audience = audienceOf(JSON.parse(settled));
      const audiences = isPushed ? [audience, { and: [audience, { subscribed: true as const }] }] : [audience];
      return Promise.all(audiences.map((each) => client.space(space).count(each)));
    },
    [space, settled, isPushed],
  );
  const isCounting = isLoading || settled !== typed;
  return (
    <p class="audience-count" role="status" aria-busy={isCounting}>
      {data && <strong>{plural(data[0], "device")}</strong>}
      {data?.[1] !== undefined && `, of which Web Push can reach ${plural(data[1], "subscriber")}`}
      {!data && (error ? printable(error.message) : "Counting…")}
    </p>
  );
}

export function AudienceBuilder({ space, isPushed, value, onChange }: CountProps & DraftProps) {
  const { scopes } = useSession().access;
  const seesCampaigns = scopes.includes("read") || scopes.includes("campaigns");
  const loaded = useLoad((client) => readCatalogue(client, space, seesCampaigns), [space], false);
  return (
    <>
      {value.conditions.length === 0 && <p class="note">With no conditions, the audience is every device.</p>}
      <When loaded={loaded}>{(catalogue) => <Conditions {...{ value, onChange, catalogue }} />}</When>
      <Count {...{ space, isPushed }} draft={value} />
    </>
  );
}
