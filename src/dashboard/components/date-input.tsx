import { useLayoutEffect, useRef } from "preact/hooks";

const PAUSE_MS = 700;

interface Props {
  id?: string;
  label: string;
  value: string;
  max: string;
  onChange(value: string): void;
}

/** A browser reports a date at each key, so 2027 arrives as 0002, 0020 and 0202 first. This waits for the whole one. */
export function DateInput({ id, label, value, max, onChange }: Props) {
  const ref = useRef<HTMLInputElement>(null);
  const timer = useRef<number | undefined>(undefined);

  function show() {
    if (ref.current && ref.current.value !== value) ref.current.value = value;
  }

  function report(): boolean {
    clearTimeout(timer.current);
    const input = ref.current;
    if (input?.validity.valid && input.value !== value) onChange(input.value);
    return Boolean(input?.validity.valid);
  }

  useLayoutEffect(show, [value]);
  return (
    <input
      {...{ id, ref, max }}
      type="date"
      min="1970-01-01"
      aria-label={label}
      required
      onInput={() => {
        clearTimeout(timer.current);
        timer.current = setTimeout(report, PAUSE_MS);
      }}
      onKeyDown={({ key, currentTarget }) => key === "Enter" && (report() || currentTarget.reportValidity())}
      onBlur={() => report() || show()}
    />
  );
}
