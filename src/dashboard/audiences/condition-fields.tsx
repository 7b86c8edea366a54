import { Field, SelectField, TextArea, TextField } from "../forms/fields.tsx";
import { NameField } from "../forms/name-field.tsx";
import type { Catalogue } from "./catalogue.ts";
import { valueLabel } from "./describe.ts";
import type { Condition } from "./draft.ts";

interface Props {
  condition: Condition;
  catalogue: Catalogue;
  change(changes: Partial<Condition>): void;
}

function Span({ condition, change }: Props) {
  const bind = (field: "days" | "from" | "to" | "atLeast") => ({
    value: condition[field],
    onChange: (value: string) => change({ [field]: value }),
  });
  const spans = { last: "In the last…", dates: "Between…" };
  return (
    <>
      <SelectField label="When" options={spans} value={condition.span} onChange={(span) => change({ span })} />
      {condition.span === "last" ? (
        <TextField label="Days" type="number" min={1} required {...bind("days")} />
      ) : (
        <>
          <TextField label="First day" type="date" required {...bind("from")} />
          <TextField label="Last day" type="date" required {...bind("to")} />
        </>
      )}
      {condition.kind !== "new" && (
        <TextField label="On at least" type="number" min={1} placeholder="1 day" {...bind("atLeast")} />
      )}
    </>
  );
}

function Property({ condition: { name, values }, catalogue: { properties }, change }: Props) {
  const known = properties.find((each) => each.name === name)?.values ?? [];
  const chosen = new Set(values);
  return (
    <>
      <NameField
        label="Property"
        names={properties.map((each) => each.name)}
        value={name}
        onChange={(name) => change({ name, values: [] })}
      />
      {name && (
        <Field label="Is any of">
          {(control) => (
            <select
              {...control}
              multiple
              required
              onChange={({ currentTarget }) =>
                change({ values: Array.from(currentTarget.selectedOptions, ({ value }) => value) })
              }
            >
              {[...new Set([...known, ...values, ""])].map((value) => (
                <option key={value} value={value} selected={chosen.has(value)}>
                  {valueLabel(value)}
                </option>
              ))}
            </select>
          )}
        </Field>
      )}
    </>
  );
}

/** The fields that a condition of this kind needs. The builder draws a group's. */
export function ConditionFields(props: Props) {
  const { condition, catalogue, change } = props;
  const name = { value: condition.name, onChange: (name: string) => change({ name }) };
  switch (condition.kind) {
    case "active":
    case "new":
      return <Span {...props} />;
    case "event":
      return (
        <>
          <NameField label="Event" names={catalogue.events} {...name} />
          <Span {...props} />
        </>
      );
    case "property":
      return <Property {...props} />;
    case "set":
      return <NameField label="Set" names={catalogue.sets} {...name} />;
    case "subscribed":
      return <NameField label="Publisher" names={catalogue.publishers} none="Any" {...name} />;
    case "json":
      return (
        <TextArea label="Expression" isCode required value={condition.json} onChange={(json) => change({ json })} />
      );
    case "group":
      return null;
    default:
      return <NameField label="Campaign" names={catalogue.campaigns} {...name} />;
  }
}
