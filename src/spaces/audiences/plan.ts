import { Problem } from "../../platform/http/problem.ts";
import { ACTIVITY_DAYS_KEPT, MAX_AUDIENCE_BITMAPS } from "../../platform/limits/audiences.ts";
import { type Days, daysBetween, eachDay } from "../calendar.ts";
import { flushOutboxes } from "../devices/dictionary.ts";
import type { SpaceInfo } from "../directory.ts";
import { listRanges } from "../range/calls.ts";
import type { Expression, PlannedAudience } from "../range/expression.ts";
import { ASSIGNED, dayBitmap, eventBitmap, setBitmap } from "../range/layout.ts";
import { callSpace } from "../space/calls.ts";
import type { CatalogueEntry, CatalogueView } from "../space/catalogue.ts";
import { type KeptDays, keptDays, shortField } from "./activity-days.ts";
import { type Audience, termsOf } from "./audience.ts";

const overlap = (a: Days, b: Days) => ({ from: [a.from, b.from].sort()[1], to: [a.to, b.to].sort()[0] });

/** Turns audiences into expressions over the bitmaps that one view of the catalogue points to. */
export class Planner {
  /** Whether anything planned so far reads who is assigned. */
  readsAssigned = false;
  #bitmaps = 0;

  constructor(
    readonly view: CatalogueView,
    readonly kept: KeptDays,
  ) {}

  plan(audience: Audience): Expression {
    this.#bitmaps = 0;
    return this.#plan(audience);
  }

  /** Throws if some of the activity on those days has expired: the count would be a partial one. */
  active(days: Days, event?: string): Expression {
    const entry = event === undefined ? undefined : this.view.events.get(event);
    const recorded = (entry ?? this.view).days;
    const wanted = recorded && overlap(days, recorded);
    if (!wanted || wanted.from > wanted.to) return { or: [] };
    if (wanted.from < this.kept.from) {
      throw new Problem(
        422,
        `Activity is kept for ${ACTIVITY_DAYS_KEPT} days, so that of ${wanted.from} has expired. Start at ${this.kept.from} or later.`,
      );
    }
    const { dayGenerations } = this.view.snapshot;
    const onDay = (day: string): Expression => {
      if (!entry) return dayBitmap(day, dayGenerations);
      // Whoever a replacement took out of a day is out of that day's events too.
      const did = eventBitmap(entry.generation, day);
      return day in dayGenerations ? { and: [did, dayBitmap(day, dayGenerations)] } : did;
    };
    return { or: eachDay(wanted).map(onDay) };
  }

  #plan(audience: Audience): Expression {
    if (audience.set !== undefined) {
      return this.#counted(1, setBitmap((this.view.sets.get(audience.set) as CatalogueEntry).generation));
    }
    if (audience.active) {
      const expression = this.active(audience.active, audience.active.event) as { or: Expression[] };
      return this.#counted(expression.or.length, expression);
    }
    if (audience.new) {
      const days = daysBetween(audience.new.from, audience.new.to) + 1;
      return this.#counted(Math.min(days, ACTIVITY_DAYS_KEPT), { new: audience.new });
    }
    if (audience.or) return { or: audience.or.map((term) => this.#plan(term)) };
    const both = { and: [], without: [] };
    this.#intersect(audience, both);
    if (both.and.length > 0) return both;
    this.readsAssigned = true;
    return { ...both, and: [ASSIGNED] };
  }

  /** Every member of anything is assigned, so beside any other term `all` adds nothing and `not` is a subtraction. */
  #intersect(audience: Audience, into: { and: Expression[]; without: Expression[] }): void {
    if (audience.and) for (const term of audience.and) this.#intersect(term, into);
    else if (audience.not) into.without.push(this.#plan(audience.not));
    else if (!audience.all) into.and.push(this.#plan(audience));
  }

  #counted(bitmaps: number, expression: Expression): Expression {
    this.#bitmaps += bitmaps;
    if (this.#bitmaps <= MAX_AUDIENCE_BITMAPS) return expression;
    throw new Problem(422, `This audience reads more than ${MAX_AUDIENCE_BITMAPS} sets and days. Use shorter spans.`);
  }
}

/** A planner for the catalogue as it stands. Throws 404 for a set or event that does not exist. */
export async function openPlanner(env: Env, space: SpaceInfo, sets: string[], events: string[]): Promise<Planner> {
  const view = await callSpace(env, space, (stub) => stub.viewCatalogue(sets, events));
  return new Planner(view, keptDays(Date.now(), space.timeZone));
}

/**
 * Checks an audience against the space, and fixes the generations that it reads and the Ranges to ask (`ranges`).
 * Throws 404 for a set or event that does not exist.
 */
export async function planAudience(
  env: Env,
  space: SpaceInfo,
  audience: Audience,
): Promise<PlannedAudience & { short?: true }> {
  const terms = termsOf(audience);
  const sets = terms.flatMap((term) => term.set ?? []);
  const events = terms.flatMap((term) => term.active?.event ?? []);
  const planner = await openPlanner(env, space, sets, events);
  const spans = terms.flatMap((term) => term.active ?? term.new ?? []);
  const planned = {
    ...planner.view.snapshot,
    ...shortField(planner.view.shortDays, spans),
    expression: planner.plan(audience),
  };
  if (!planner.readsAssigned) return planned;
  // The newest offsets may be the first in their Range.
  await flushOutboxes(env, space);
  return { ...planned, ranges: await listRanges(env, space) };
}
