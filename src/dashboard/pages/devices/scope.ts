// Which devices and days the page counts.
import { printable } from "../../../client/format.ts";
import type { Audience, Client } from "../../../client/index.ts";
import { ACTIVITY_DAYS_KEPT } from "../../../platform/limits/audiences.ts";
import { draftOf } from "../../audiences/draft.ts";
import { type Days, lastDays } from "../../components/day-span.tsx";
import { addDays } from "../../time.ts";
import type { Step } from "./periods.ts";

const USUAL_DAYS = 90;
const LEAST_DAYS = 14;
/** A month is read whole, so the search stays that far inside the days that are kept. */
const SEARCHED_DAYS = ACTIVITY_DAYS_KEPT - 31;

export interface Scope extends Days {
  space: string;
  today: string;
  step: Step;
  event?: string;
  audience?: Audience;
  by?: string;
}

/** The audience in an address, or why it is none. */
export function readAudience(text: string | undefined): { audience?: Audience; fault?: string } {
  try {
    const audience = text ? JSON.parse(text) : undefined;
    if (text) draftOf(audience);
    return { audience };
  } catch {
    return { fault: `The audience in this link cannot be read: ${printable(text ?? "")}` };
  }
}

export const within = (audience: Audience | undefined, term: Audience): Audience =>
  audience ? { and: [...(audience.and ?? [audience]), term] } : term;

export const queryOf = ({ from, to, step, event, audience, by }: Scope) => ({
  ...{ from, to, step, event, by },
  audience: audience && JSON.stringify(audience),
});

async function periodsInUse(client: Client, space: string, days: Days, step: Step = "day") {
  const query = { from: days.from, to: days.to, step };
  const { points } = await client.call("GET /v1/spaces/{space}/activity", { params: { space }, query });
  return points.filter((point) => point.active > 0);
}

export async function lastActiveDay(client: Client, space: string, today: string): Promise<string | undefined> {
  const month = (await periodsInUse(client, space, lastDays(SEARCHED_DAYS, today), "month")).at(-1);
  return month && (await periodsInUse(client, space, month)).at(-1)?.to;
}

/** Ends today, or on the last active day of a space that has been idle. It is null if there is no activity at all. */
export async function usualDays(client: Client, space: string, today: string): Promise<Days | null> {
  async function upTo(to: string) {
    const days = lastDays(USUAL_DAYS, to);
    const from = [days.from, addDays(today, 1 - ACTIVITY_DAYS_KEPT)].sort()[1];
    const first = (await periodsInUse(client, space, { from, to })).at(0);
    return first && { from: [first.from, lastDays(LEAST_DAYS, to).from].sort()[0], to };
  }
  const recent = await upTo(today);
  const last = recent ? undefined : await lastActiveDay(client, space, today);
  return recent ?? (last ? await upTo(last) : undefined) ?? null;
}
