// Labelled controls. The caller holds their values, so a refusal or a refresh never clears what was typed.
import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId, useState } from "preact/hooks";

interface FieldProps<Value> {
  label: string;
  hint?: ComponentChildren;
  value: Value;
  onChange(value: Value): void;
}

/** A form's values, and the props that tie a field to one of them: `<TextField label="Name" {...bind("name")} />`. */
export function useFields<Values extends object>(initial: Values) {
  const [values, setValues] = useState(initial);
  const change = (changes: Partial<Values>) => setValues((before) => ({ ...before, ...changes }));
  const bind = <Name extends keyof Values>(name: Name) => ({
    value: values[name],
    onChange: (value: Values[Name]) => setValues((before) => ({ ...before, [name]: value })),
  });
  return { values, bind, change };
}

interface LabelledProps extends Pick<FieldProps<unknown>, "label" | "hint"> {
  children(control: { id: string; "aria-describedby"?: string }): ComponentChildren;
}

/** Puts a label above any control, and a hint below it. */
export function Field({ label, hint, children }: LabelledProps) {
  const id = useId();
  const hintId = hint ? `${id}-hint` : undefined;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hintId })}
      {hint && (
        <p id={hintId} class="note">
          {hint}
        </p>
      )}
    </div>
  );
}

/** Most fields hold names and addresses, which a phone must not correct. */
const AS_TYPED = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

type InputProps = Pick<
  InputHTMLAttributes,
  "required" | "disabled" | "placeholder" | "min" | "max" | "step" | "maxLength" | "inputMode" | "autocomplete"
> & { type?: "text" | "number" | "date" | "datetime-local" | "url" | "password"; list?: string };

export function TextField({ label, hint, onChange, type = "text", ...input }: FieldProps<string> & InputProps) {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <input
          {...AS_TYPED}
          {...control}
          {...input}
          type={type as "text"}
          onInput={({ currentTarget }) => onChange(currentTarget.value)}
        />
      )}
    </Field>
  );
}

type AreaProps = { rows?: number; required?: boolean; placeholder?: string; isCode?: boolean };

export function TextArea({ label, hint, onChange, isCode, rows = 3, ...area }: FieldProps<string> & AreaProps) {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <textarea
          {...(isCode && AS_TYPED)}
          {...control}
          {...area}
          rows={rows}
          class={isCode ? "code" : undefined}
          onInput={({ currentTarget }) => onChange(currentTarget.value)}
        />
      )}
    </Field>
  );
}

interface SelectProps<Value extends string> extends FieldProps<Value> {
  /** The values, or labels by value. */
  options: readonly Value[] | Partial<Record<Value, string>>;
}

export function SelectField<Value extends string>({ label, hint, onChange, options, value }: SelectProps<Value>) {
  const entries: string[][] = Array.isArray(options) ? options.map((each) => [each, each]) : Object.entries(options);
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <select {...control} value={value} onChange={({ currentTarget }) => onChange(currentTarget.value as Value)}>
          {entries.map(([option, text]) => (
            <option key={option} value={option}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function CheckField({ label, hint, value, onChange }: FieldProps<boolean>) {
  return (
    <label class="check">
      <input type="checkbox" checked={value} onChange={({ currentTarget }) => onChange(currentTarget.checked)} />
      <span>
        {label} {hint && <span class="note">{hint}</span>}
      </span>
    </label>
  );
}

/** For the members of a request that have no field of their own. It starts open if it holds any. */
export function MoreSettings({ example, ...field }: Omit<FieldProps<string>, "label"> & { example: string }) {
  const [startsOpen] = useState(field.value !== "");
  const rows = Math.min(14, field.value.split("\n").length + 2);
  return (
    <details open={startsOpen}>
      <summary>More settings</summary>
      <TextArea label="Other settings, as JSON" placeholder={example} rows={rows} isCode {...field} />
    </details>
  );
}

/** Fields side by side, as far as there is room. */
export const FieldRow = ({ children }: { children: ComponentChildren }) => <div class="field-row">{children}</div>;

export const FieldGroup = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <fieldset class="stack">
    <legend>{title}</legend>
    {children}
  </fieldset>
);
