import { formatDay, formatMonth, formatShortDay } from "../../time.ts";

export const STEPS = { day: "Day", week: "Week", month: "Month" };
export type Step = keyof typeof STEPS;

/** A period's short and full names. The short one has the year too, unless that is this year. */
export function periodLabels({ from, partial }: { from: string; partial: boolean }, step: Step, today: string) {
  const title = { day: formatDay(from), week: `Week of ${formatDay(from)}`, month: formatMonth(from) }[step];
  const day = from.slice(0, 4) === today.slice(0, 4) ? formatShortDay(from) : formatDay(from);
  return { tick: step === "month" ? title : day, title: partial ? `${title}, so far` : title };
}
