import { Problem } from "../../platform/http/problem.ts";
import { ACTIVITY_DAYS_KEPT, MAX_AUDIENCE_BITMAPS } from "../../platform/limits/audiences.ts";
import { type Days, daysBetween, eachDay, resolveDays } from "../calendar.ts";
import { flushOutboxes } from "../devices/dictionary.ts";
import type { SpaceInfo } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { listRanges } from "../range/calls.ts";
import type { Expression, PlannedAudience, ReadSnapshot } from "../range/expression.ts";
import {
  ASSIGNED,
  clickedBitmap,
  dayBitmap,
  eventBitmap,
  holdoutBitmap,
  receivedBitmap,
  SUBSCRIBED,
  setBitmap,
  subscribedBitmap,
} from "../range/layout.ts";
import { callSpace } from "../space/calls.ts";
import { type CatalogueEntry, type CatalogueView, noSuch } from "../space/catalogue.ts";
import { type KeptDays, keptDays, shortField } from "./activity-days.ts";
import { type Audience, campaignOf, termsOf } from "./audience.ts";
import { type GivenValue, textOf } from "./properties.ts";

const NO_DAYS = { from: "9000-01-01", to: "1970-01-01" };

const overlap = (a: Days, b: Days) => ({ from: [a.from, b.from].sort()[1], to: [a.to, b.to].sort()[0] });

/** Turns audiences into expressions over the bitmaps that one view of the catalogue points to. */
export class Planner {
  /** Whether anything planned so far reads who is assigned. */
  readsAssigned = false;
  /** The days that the audiences planned so far depend on. */
  readonly #spans: Days[] = [];
  #bitmaps = 0;

  constructor(
    readonly view: CatalogueView,
    readonly kept: KeptDays,
    /** The campaigns that audiences may name, each with its holdout. */
    readonly holdouts: Map<string, number>,
    /** The publishers that audiences may name. */
    readonly publishers: Set<string>,
  ) {}

  plan(audience: Audience): Expression {
    this.#bitmaps = 0;
    return this.#plan(audience);
  }

  /** The `short` field of a figure over these days, within the audiences that have been planned. */
  short(spans: Days[] = []): { short?: true } {
    return shortField(this.view.shortDays, [...spans, ...this.#spans]);
  }

  /** The generation of a property, or 404. */
  property(name: string): number {
    const generation = this.view.properties.get(name);
    if (generation === undefined) throw noSuch("property", name);
    return generation;
  }

  /** The part of a span from the first to the last day with any activity, or with the event. It may run backwards. */
  recorded(days: Days, event?: string): Days {
    const entry = event === undefined ? this.view : this.view.events.get(event);
    return overlap(days, entry?.days ?? NO_DAYS);
  }

  /** Throws if some of the activity on those days has expired: the count would be a partial one. */
  active(days: Days, event?: string): { or: Expression[] } {
    const entry = event === undefined ? undefined : this.view.events.get(event);
    const wanted = this.recorded(days, event);
    if (wanted.from > wanted.to) return { or: [] };
    if (wanted.from < this.kept.from) {
      throw new Problem(
        422,
        `Activity is kept for ${ACTIVITY_DAYS_KEPT} days, so that of ${wanted.from} has expired. Start at ${this.kept.from} or later.`,
      );
    }
    const { dayGenerations } = this.view.snapshot;
    const onDay = (day: string): Expression => {
      if (!entry) return dayBitmap(day, dayGenerations);
      // A device that an upload took out of a day is out of that day's events too.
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
      const { event, atLeast = 1 } = audience.active;
      const { or: days } = this.active(this.#span(audience.active), event);
      return this.#counted(days.length, atLeast === 1 ? { or: days } : { atLeast, of: days });
    }
    if (audience.new) {
      const span = this.#span(audience.new);
      const days = Math.max(0, daysBetween(span.from, span.to) + 1);
      return this.#counted(Math.min(days, ACTIVITY_DAYS_KEPT), { new: span });
    }
    if (audience.property) {
      return { and: Object.entries(audience.property).map(([name, wanted]) => this.#having(name, [wanted].flat())) };
    }
    const campaign = campaignOf(audience);
    if (campaign !== undefined) return this.#ofCampaign(campaign, audience);
    if (audience.subscribed) return this.#counted(1, this.#subscribers(audience.subscribed));
    if (audience.or) return { or: audience.or.map((term) => this.#plan(term)) };
    const both = { and: [], without: [] };
    this.#intersect(audience, both);
    if (both.and.length > 0) return both;
    this.readsAssigned = true;
    return { ...both, and: [ASSIGNED] };
  }

  #span(days: Days): Days {
    const span = resolveDays(days, this.kept.today);
    if (span.from <= span.to) this.#spans.push(span);
    return span;
  }

  #having(name: string, wanted: GivenValue[]): Expression {
    const property = this.property(name);
    const values = wanted.flatMap((value) => textOf(value) ?? []);
    const valued = this.#counted(values.length, { property, values });
    if (values.length === wanted.length) return valued;
    this.readsAssigned = true;
    const unvalued = { and: [ASSIGNED], without: [{ property }] };
    return values.length > 0 ? { or: [valued, unvalued] } : unvalued;
  }

  #subscribers(publisher: true | string): Expression {
    if (publisher === true) return SUBSCRIBED;
    if (!this.publishers.has(publisher)) throw noSuch("publisher", publisher);
    return subscribedBitmap(publisher);
  }

  #ofCampaign(name: string, { received, clicked }: Audience): Expression {
    const holdout = this.holdouts.get(name);
    if (holdout === undefined) throw noSuch("campaign", name);
    const bitmap = received ? receivedBitmap(name) : clicked ? clickedBitmap(name) : holdoutBitmap(name, holdout);
    // A restored space's history can have devices that its backup lacked.
    this.readsAssigned = true;
    return this.#counted(1, { and: [ASSIGNED, bitmap] });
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
    throw new Problem(
      422,
      `This audience reads more than ${MAX_AUDIENCE_BITMAPS} sets, days and values. Use shorter spans or lists.`,
    );
  }
}

/** A planner for these audiences and events, as the catalogue stands. Throws 404 for a set or event that does not exist. */
export async function openPlanner(
  env: Env,
  space: SpaceInfo,
  audiences: Audience[],
  otherEvents: string[] = [],
): Promise<Planner> {
  const terms = audiences.flatMap(termsOf);
  const sets = [...new Set(terms.flatMap((term) => term.set ?? []))];
  const events = [...new Set([...otherEvents, ...terms.flatMap((term) => term.active?.event ?? [])])];
  const view = await callSpace(env, space, (stub) => stub.viewCatalogue(sets, events));
  const campaigns = [...new Set(terms.flatMap((term) => campaignOf(term) ?? []))];
  const publishers = terms.flatMap(({ subscribed }) => (typeof subscribed === "string" ? subscribed : []));
  const found =
    campaigns.length + publishers.length > 0
      ? await callDispatcher(env, space, async (stub) => await stub.findNames(campaigns, publishers))
      : undefined;
  return new Planner(view, keptDays(Date.now(), space.timeZone), new Map(found?.holdouts), new Set(found?.publishers));
}

/** The snapshot on which to run what has been planned. */
export async function snapshotFor(env: Env, space: SpaceInfo, planner: Planner): Promise<ReadSnapshot> {
  if (!planner.readsAssigned) return planner.view.snapshot;
  // The newest offsets may be the first in their Range.
  await flushOutboxes(env, space);
  return { ...planner.view.snapshot, ranges: await listRanges(env, space) };
}

/**
 * Checks an audience against the space, and fixes the generations that it reads and the Ranges to ask (`ranges`).
 * Throws 404 for a set, event, property, campaign or publisher that does not exist.
 */
export async function planAudience(
  env: Env,
  space: SpaceInfo,
  audience: Audience,
): Promise<PlannedAudience & { short?: true }> {
  const planner = await openPlanner(env, space, [audience]);
  const expression = planner.plan(audience);
  return { ...(await snapshotFor(env, space, planner)), ...planner.short(), expression };
}
