// Chooses whole days of a space.
import { Field, SelectField } from "../forms/fields.tsx";
import { go } from "../location.ts";
import { addDays } from "../time.ts";
import { DateInput } from "./date-input.tsx";

export interface Days {
  from: string;
  to: string;
}

export const isDay = (text = "") => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

export const lastDays = (count: number, to: string): Days => ({ from: addDays(to, 1 - count), to });

/** `lengths` are the numbers of days that are offered. A date that passes the other one takes it along. */
export function DaySpan({ from, to, today, lengths }: Days & { today: string; lengths: number[] }) {
  const length = to === today ? lengths.find((each) => lastDays(each, today).from === from) : undefined;
  const options = Object.fromEntries(lengths.map((each) => [each, each === 1 ? "Today" : `Last ${each} days`]));
  return (
    <>
      <Field label="From">
        {({ id }) => (
          <DateInput
            id={id}
            label="From"
            value={from}
            max={today}
            onChange={(day) => go({ from: day, to: day > to ? day : to })}
          />
        )}
      </Field>
      <Field label="To">
        {({ id }) => (
          <DateInput
            id={id}
            label="To"
            value={to}
            max={today}
            onChange={(day) => go({ from: day < from ? day : from, to: day })}
          />
        )}
      </Field>
      <SelectField
        label="Dates"
        options={length ? options : { ...options, other: "Other dates" }}
        value={String(length ?? "other")}
        onChange={(count) => go({ ...lastDays(Number(count), today) })}
      />
    </>
  );
}
