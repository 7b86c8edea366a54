import { PACER_TICK_MS, SCRAPED_SURVEY_AGE_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { KeyedMutex } from "../../platform/objects/keyed-mutex.ts";
import { MINUTE_MS } from "../../platform/units.ts";
import type { Kpis, ReservationState, Reserved } from "../campaigns/replies.ts";
import type {
  Campaign,
  CampaignChanges,
  CampaignInput,
  PolicyChanges,
  Publisher,
  PublisherChanges,
  ReservationRequest,
} from "../campaigns/schemas.ts";
import type { SpaceInfo } from "../directory.ts";
import type { Settlement } from "../range/picks/settling.ts";
import { type Desk, picked, today } from "./context.ts";
import { DispatcherStorage } from "./dispatcher-storage.ts";
import { spanOfDay } from "./eligibility.ts";
import { claim, finishDue, listRecipients, settle } from "./handing-out.ts";
import { type Census, censusOfOpenDay, closeDays, kpisOf, takeCensus } from "./kpis.ts";
import { isPaced, pacerStatus, runTick, tickOf } from "./pacer.ts";
import type { Policy } from "./policy.ts";
import { RECOVERY_DELAY_MS, ReservationStore, tallyOf } from "./reservation-store.ts";
import { dryRun, replyFor, reserve } from "./reserving.ts";
import {
  changePolicy,
  deleteCampaign,
  patchCampaign,
  patchPublisher,
  putCampaign,
  putPublisher,
  type WebhookGrant,
} from "./settings.ts";
import { existing } from "./terms.ts";

/** The alarm has no caller to tell it which space this is. It stays out of backups, which go to another space. */
const SPACE_KEY = "space/v1";
const SCRAPED_KEY = "scraped-census/v1";

/** A space's policy, campaigns, publishers, reservations and ledgers. Every method may be called again after a lost reply. */
export class Dispatcher extends DispatcherStorage {
  readonly #store = this.lazy(() => new ReservationStore(this.ctx.storage));
  readonly #lanes = new KeyedMutex();

  getPolicy(): Policy {
    return this.books.settings.policy;
  }

  changePolicy(space: SpaceInfo, changes: PolicyChanges): Promise<Policy> {
    return this.#change(space, (desk) => changePolicy(desk, changes));
  }

  async liftRestoreHold(space: SpaceInfo): Promise<void> {
    await this.#change(space, ({ books }) => books.changeSettings({ restoreHoldUntilMs: 0 }));
  }

  listCampaigns(space: SpaceInfo) {
    return Array.from(this.books.campaigns.all().values(), (each) => this.#shown(space, each));
  }

  getCampaign(space: SpaceInfo, name: string) {
    return this.#shown(space, existing("campaign", name, this.books.campaigns.get(name)));
  }

  async putCampaign(space: SpaceInfo, name: string, input: CampaignInput, grant: WebhookGrant) {
    await this.#change(space, (desk) => putCampaign(desk, name, input, grant));
    return this.#saved(space, name, grant);
  }

  async patchCampaign(space: SpaceInfo, name: string, changes: CampaignChanges, grant: WebhookGrant) {
    await this.#change(space, (desk) => patchCampaign(desk, name, changes, grant));
    return this.#saved(space, name, grant);
  }

  async deleteCampaign(space: SpaceInfo, name: string): Promise<void> {
    await this.#change(space, (desk) => deleteCampaign(desk, name));
  }

  listPublishers(): Publisher[] {
    return [...this.books.publishers.all().values()];
  }

  getPublisher(name: string): Publisher {
    return existing("publisher", name, this.books.publishers.get(name));
  }

  async putPublisher(space: SpaceInfo, publisher: Publisher): Promise<void> {
    await this.#change(space, (desk) => putPublisher(desk, publisher));
  }

  patchPublisher(space: SpaceInfo, name: string, changes: PublisherChanges): Promise<Publisher> {
    return this.#change(space, (desk) => patchPublisher(desk, name, changes));
  }

  async deletePublisher(space: SpaceInfo, name: string): Promise<void> {
    await this.#change(space, ({ books }) => books.publishers.delete(name));
  }

  dryRun(space: SpaceInfo, request: ReservationRequest): Promise<Reserved> {
    return dryRun(this.#desk(space), request);
  }

  async reserve(space: SpaceInfo, key: string, request: ReservationRequest): Promise<Reserved> {
    return replyFor(await reserve(this.#desk(space), key, request));
  }

  getReservation(space: SpaceInfo, key: string): ReservationState {
    const reservation = picked(this.#desk(space), key);
    const { createdMs, day, campaign, publisher, claimed, parts } = reservation;
    const names = { key, campaign: campaign?.name ?? null, publisher };
    const created = new Date(createdMs).toISOString();
    return { ...names, ...replyFor(reservation), created, day, claimed, outcomes: tallyOf(parts) };
  }

  recipients(space: SpaceInfo, key: string, first: number, limit: number) {
    return listRecipients(this.#desk(space), key, first, limit);
  }

  claim(space: SpaceInfo, key: string, limit: number, token: string) {
    return claim(this.#desk(space), key, limit, token);
  }

  settle(space: SpaceInfo, key: string, settlement: Settlement) {
    return settle(this.#desk(space), key, settlement);
  }

  async kpis(space: SpaceInfo, day: string): Promise<Kpis> {
    const desk = this.#desk(space);
    const isOpen = day === today(desk) || desk.books.openDays.get(day);
    return kpisOf(desk, day, isOpen ? await censusOfOpenDay(desk, day) : desk.books.censuses.get(day));
  }

  /** Today's figures for a scrape, or null for a space that has never sent. */
  async scrape(space: SpaceInfo): Promise<{ kpis: Kpis; failing: Map<string, boolean> } | null> {
    const desk = this.#desk(space);
    if (desk.books.isEmpty) return null;
    const day = today(desk);
    let census = this.#scrapedCensus();
    if (census?.day !== day || Date.now() - census.timeMs >= SCRAPED_SURVEY_AGE_MS) {
      census = { day, ...(await takeCensus(desk, day)) };
      this.ctx.storage.kv.put(SCRAPED_KEY, census);
    }
    const paced = [...desk.books.campaigns.all().values()].filter(isPaced);
    const failing = new Map(paced.map((each) => [each.name, pacerStatus(desk, each).state === "failing"]));
    return { kpis: kpisOf(desk, day, census), failing };
  }

  protected override async onAlarm(): Promise<void> {
    const space = this.ctx.storage.kv.get<SpaceInfo>(SPACE_KEY);
    if (!space) return;
    const desk = this.#desk(space);
    const startMs = Date.now();
    for (const duty of [finishDue, closeDays, runTick]) {
      await duty(desk).catch((error) => logFailure("dispatcher_duty_failed", error, { space: space.name }));
    }
    const { books, store } = desk;
    const [openDay] = books.openDays.names();
    const dueMs = [store.nextDueMs()].filter((each) => each !== null);
    // A day that failed to close waits a minute for another try.
    if (openDay) dueMs.push(Math.max(spanOfDay(openDay, space.timeZone).toMs, startMs + MINUTE_MS));
    if (books.campaigns.all().values().some(isPaced)) dueMs.push(tickOf(startMs) + PACER_TICK_MS);
    if (dueMs.length > 0) await this.wakeBy(Math.min(...dueMs));
  }

  #scrapedCensus() {
    return this.ctx.storage.kv.get<Census & { day: string }>(SCRAPED_KEY);
  }

  #shown(space: SpaceInfo, campaign: Campaign) {
    const { id: _, ...shown } = campaign;
    return { ...shown, pacer: pacerStatus(this.#desk(space), campaign) };
  }

  /** The reply shows `spareSecret` if that has become the webhook's secret. */
  #saved(space: SpaceInfo, name: string, { spareSecret }: WebhookGrant) {
    return {
      ...this.getCampaign(space, name),
      secret: this.books.secret(name) === spareSecret ? spareSecret : undefined,
    };
  }

  /** Changes settings, and has the alarm look at them at once. */
  async #change<Result>(space: SpaceInfo, work: (desk: Desk) => Result): Promise<Result> {
    await this.#wake(space, Date.now());
    // The books make their tables when first opened, and a refusal must not roll that back.
    const desk = this.#desk(space);
    return this.transaction(() => {
      this.ctx.storage.kv.delete(SCRAPED_KEY);
      return work(desk);
    });
  }

  async #wake(space: SpaceInfo, timeMs: number): Promise<void> {
    if (!this.ctx.storage.kv.get(SPACE_KEY)) this.ctx.storage.kv.put(SPACE_KEY, space);
    await this.wakeBy(timeMs);
  }

  #desk(space: SpaceInfo): Desk {
    return {
      env: this.env,
      space,
      lanes: this.#lanes,
      books: this.books,
      store: this.#store(),
      transaction: (work) => this.transaction(work),
      armRecovery: (restMs = RECOVERY_DELAY_MS) => this.#wake(space, Date.now() + Math.min(restMs, RECOVERY_DELAY_MS)),
    };
  }
}
