import { printable } from "../../client/format.ts";
import { Field } from "./fields.tsx";

interface Props {
  label: string;
  names: string[];
  /** What choosing no name means. Without it, a name is required. */
  none?: string;
  value: string;
  onChange(name: string): void;
}

/** Chooses one of some names. A value that is not among them, as after a deletion, stays chosen and is marked. */
export function NameField({ label, names, none, value, onChange }: Props) {
  return (
    <Field label={label}>
      {(control) => (
        <select {...control} value={value} required={!none} onChange={(event) => onChange(event.currentTarget.value)}>
          <option value="">{none ?? (names.length > 0 ? "Choose…" : "There are none")}</option>
          {value && !names.includes(value) && <option value={value}>{printable(value)} (not found)</option>}
          {names.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </Field>
  );
}
