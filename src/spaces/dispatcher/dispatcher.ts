import type { Part } from "../../platform/backup-file/page.ts";
import { RateLimiter } from "../../platform/http/rate-limiter.ts";
import { PACER_TICK_MS, SCRAPED_COUNTS_AGE_MS } from "../../platform/limits/campaigns.ts";
import { BROWSER_REQUESTS_PER_PUBLISHER } from "../../platform/limits/push.ts";
import { logFailure } from "../../platform/log.ts";
import { BackedUpObject } from "../../platform/objects/backed-up-object.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import { KeyedMutex } from "../../platform/objects/keyed-mutex.ts";
import type { FrozenState } from "../../platform/storage/snapshots.ts";
import { MINUTE_MS } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import type { Settlement } from "../range/picks/settling.ts";
import { enterHours } from "./accounting.ts";
import { CampaignStore, type DayCounts } from "./campaign-store.ts";
import { type Context, pickedReservation, today } from "./context.ts";
import { claim, listRecipients } from "./handing-out.ts";
import { closeDays, countDay, countOpenDay, kpisOf } from "./kpis.ts";
import { describe, type ListRequest, listReservations } from "./listing.ts";
import { isPaced, pacerStatus, runTick, tickOf } from "./pacer.ts";
import { isHeld, spanOfDay } from "./policy.ts";
import { PushStore } from "./push-store.ts";
import { Pusher } from "./pusher.ts";
import { RECOVERY_DELAY_MS, ReservationStore } from "./reservation-store.ts";
import { dryRun, replyFor, reserve } from "./reserving.ts";
import { catchUp, readCurrentState, reopen, UNTIL_LIFTED_MS } from "./restoring.ts";
import { type ResultsRequest, readResults } from "./results.ts";
import type {
  Campaign,
  CampaignChanges,
  CampaignInput,
  Policy,
  PolicyChanges,
  Publisher,
  PublisherChanges,
  PublisherInput,
  ReservationRequest,
} from "./schemas.ts";
import {
  changePolicy,
  deleteCampaign,
  deletePublisher,
  patchCampaign,
  patchPublisher,
  putCampaign,
  putPublisher,
  type WebhookGrant,
} from "./settings.ts";
import { cancel, finishDue, settle } from "./settling.ts";

/** The alarm has no caller to tell it which space this is. It stays out of backups, which go to another space. */
const SPACE_KEY = "space/v1";
const SCRAPED_KEY = "scraped-census/v1";

/** A space's policy, campaigns, publishers, reservations and ledgers. Every method may be called again after a lost reply. */
export class Dispatcher extends BackedUpObject {
  readonly #store = this.lazyUntilWiped(() => new CampaignStore(this.ctx.storage));
  readonly #reservations = this.lazy(() => new ReservationStore(this.ctx.storage));
  readonly #mutexes = new KeyedMutex();
  readonly #pusher = new Pusher(
    this.lazy(() => new PushStore(this.ctx.storage)),
    (space, timeMs) => this.#wake(space, timeMs),
    (work) => this.ctx.waitUntil(work),
  );
  readonly #browserRequests = new RateLimiter(BROWSER_REQUESTS_PER_PUBLISHER);

  getPolicy(): Policy {
    return this.#store().settings.policy;
  }

  changePolicy(space: SpaceInfo, changes: PolicyChanges): Promise<Policy> {
    return this.#change(space, (context) => changePolicy(context, changes));
  }

  isHeld(): boolean {
    return isHeld(this.#store());
  }

  async setHeld(space: SpaceInfo, held: boolean): Promise<void> {
    await this.#change(space, ({ store }) => store.changeSettings({ restoreHoldUntilMs: held ? UNTIL_LIFTED_MS : 0 }));
  }

  listCampaigns(space: SpaceInfo) {
    return this.#store()
      .campaigns.values()
      .map((each) => this.#shown(space, each));
  }

  getCampaign(space: SpaceInfo, name: string) {
    return this.#shown(space, this.#store().campaign(name));
  }

  async putCampaign(space: SpaceInfo, name: string, input: CampaignInput, grant: WebhookGrant) {
    await this.#change(space, (context) => putCampaign(context, name, input, grant));
    return this.#saved(space, name, grant);
  }

  async patchCampaign(space: SpaceInfo, name: string, changes: CampaignChanges, grant: WebhookGrant) {
    await this.#change(space, (context) => patchCampaign(context, name, changes, grant));
    return this.#saved(space, name, grant);
  }

  async deleteCampaign(space: SpaceInfo, name: string): Promise<void> {
    await this.#change(space, (context) => deleteCampaign(context, name));
  }

  /** For an audience: the holdout of each named campaign that exists or has a history, and the named publishers that exist. */
  findNames(
    campaignNames: string[],
    publisherNames: string[],
  ): { holdouts: Map<string, number>; publishers: string[] } {
    const { campaigns, deleted, publishers } = this.#store();
    const found = campaignNames.map((name) => [name, campaigns.get(name) ?? deleted.get(name)] as const);
    return {
      holdouts: new Map(found.flatMap(([name, campaign]) => (campaign ? [[name, campaign.holdout ?? 0]] : []))),
      publishers: publisherNames.filter((name) => publishers.get(name)),
    };
  }

  listPublishers(): Publisher[] {
    return this.#store().publishers.values();
  }

  getPublisher(name: string): Publisher {
    return this.#store().publisher(name);
  }

  putPublisher(space: SpaceInfo, name: string, input: PublisherInput): Promise<Publisher> {
    return this.#change(space, (context) => putPublisher(context, name, input));
  }

  patchPublisher(space: SpaceInfo, name: string, changes: PublisherChanges): Promise<Publisher> {
    return this.#change(space, (context) => patchPublisher(context, name, changes));
  }

  async deletePublisher(space: SpaceInfo, name: string): Promise<void> {
    await this.#change(space, (context) => deletePublisher(context, name));
  }

  /** The publishers that have this origin, or only the one that is named. The request counts against the first one's rate limit. */
  admitBrowser(origin: string, name: string | undefined): string[] {
    const { publishers } = this.#store();
    const named = name === undefined ? publishers.values() : [publishers.get(name)];
    const found = named.flatMap((publisher) => (publisher?.origins?.includes(origin) ? publisher.name : []));
    if (found.length > 0) this.#browserRequests.check(found[0], "from this publisher's pages");
    return found;
  }

  dryRun(space: SpaceInfo, request: ReservationRequest) {
    return dryRun(this.#context(space), request);
  }

  async reserve(space: SpaceInfo, key: string, request: ReservationRequest) {
    return replyFor(await reserve(this.#context(space), key, request));
  }

  getReservation(space: SpaceInfo, key: string) {
    return describe(pickedReservation(this.#context(space), key));
  }

  listReservations(space: SpaceInfo, request: ListRequest) {
    return listReservations(this.#context(space), request);
  }

  async cancelReservation(space: SpaceInfo, key: string) {
    const context = this.#context(space);
    const cancelled = await cancel(context, key);
    if (!cancelled.push) return describe(cancelled);
    await this.#pusher.endCancelled(context, key);
    return this.getReservation(space, key);
  }

  recipients(space: SpaceInfo, key: string, first: number, limit: number) {
    return listRecipients(this.#context(space), key, first, limit);
  }

  claim(space: SpaceInfo, key: string, limit: number, token: string) {
    return claim(this.#context(space), key, limit, token);
  }

  settle(space: SpaceInfo, key: string, settlement: Settlement, id?: string) {
    return settle(this.#context(space), key, settlement, id);
  }

  async send(space: SpaceInfo, key: string) {
    await this.#pusher.start(this.#context(space), key);
    return this.getReservation(space, key);
  }

  async kpis(space: SpaceInfo, day: string) {
    const context = this.#context(space);
    const isOpen = day === today(context) || context.store.openDays.get(day);
    return kpisOf(context, day, isOpen ? await countOpenDay(context, day) : context.store.dayCounts.get(day));
  }

  results(space: SpaceInfo, request: ResultsRequest) {
    return readResults(this.#context(space), request);
  }

  /** Today's figures for a scrape, or null for a space that has never sent. */
  async scrape(space: SpaceInfo) {
    const context = this.#context(space);
    if (context.store.isEmpty) return null;
    const day = today(context);
    let counts = this.#scrapedCounts();
    if (counts?.day !== day || Date.now() - counts.timeMs >= SCRAPED_COUNTS_AGE_MS) {
      counts = { day, ...(await countDay(context, day)) };
      this.ctx.storage.kv.put(SCRAPED_KEY, counts);
    }
    const paced = context.store.campaigns.values().filter(isPaced);
    const failing = new Map(paced.map((each) => [each.name, pacerStatus(context, each).state === "failing"]));
    return { kpis: kpisOf(context, day, counts), failing };
  }

  currentState(after: string) {
    this.#enterHours();
    return readCurrentState(this.#store(), after);
  }

  catchUp(space: SpaceInfo, old: SpaceInfo): Promise<boolean> {
    return catchUp(this.#context(space), old);
  }

  reopen(space: SpaceInfo, hasCaughtUp: boolean) {
    return reopen(this.#context(space), hasCaughtUp);
  }

  protected override get hasBackgroundWork(): boolean {
    return this.#pusher.isBusy;
  }

  /** Reservations and webhook secrets are in tables of their own, so no backup has them. */
  protected override freezeState(): FrozenState {
    this.#enterHours();
    return this.#store().blobs.freeze();
  }

  protected override loadParts(parts: Part[]): void {
    for (const [key, bytes] of parts) this.#store().blobs.put(key, bytes);
  }

  override readExtras() {
    const secrets = this.#store().secrets();
    return { parts: secrets.map(([name, secret]): Part => [name, new TextEncoder().encode(secret)]) };
  }

  override async restoreExtras(parts: Part[]): Promise<void> {
    for (const [name, secret] of parts) this.#store().setSecret(name, new TextDecoder().decode(secret));
  }

  protected override async onAlarm(): Promise<void> {
    const space = this.ctx.storage.kv.get<SpaceInfo>(SPACE_KEY);
    if (!space) return;
    noteUse(space.key);
    const context = this.#context(space);
    const startMs = Date.now();
    // Pushes do not wait for a tick, which may take minutes.
    this.#pusher.runDue(context);
    for (const task of [finishDue, closeDays, runTick]) {
      await task(context).catch((error) => logFailure("dispatcher_duty_failed", error, { space: space.name }));
    }
    this.#enterHours();
    const { store, reservations } = context;
    const [openDay] = store.openDays.names();
    const dueMs = [reservations.nextDueMs(), this.#pusher.runDue(context)].filter((each) => each !== null);
    // A day that failed to close waits a minute for another try.
    if (openDay) dueMs.push(Math.max(spanOfDay(openDay, space.timeZone).toMs, startMs + MINUTE_MS));
    if (store.campaigns.values().some(isPaced)) dueMs.push(tickOf(startMs) + PACER_TICK_MS);
    if (dueMs.length > 0) await this.wakeBy(Math.min(...dueMs));
  }

  #enterHours(): void {
    const stores = { store: this.#store(), reservations: this.#reservations() };
    this.transaction(() => enterHours(stores));
  }

  #scrapedCounts() {
    return this.ctx.storage.kv.get<DayCounts & { day: string }>(SCRAPED_KEY);
  }

  #shown(space: SpaceInfo, campaign: Campaign) {
    const { id: _, ...shown } = campaign;
    const totalSpent = campaign.totalBudget === undefined ? undefined : this.#store().totalUsed(campaign.name);
    return { ...shown, totalSpent, pacer: pacerStatus(this.#context(space), campaign) };
  }

  /** The reply shows `spareSecret` if that has become the webhook's secret. */
  #saved(space: SpaceInfo, name: string, { spareSecret }: WebhookGrant) {
    return {
      ...this.getCampaign(space, name),
      secret: this.#store().secret(name) === spareSecret ? spareSecret : undefined,
    };
  }

  /** Changes settings, and has the alarm look at them at once. */
  async #change<Result>(space: SpaceInfo, work: (context: Context) => Result): Promise<Result> {
    await this.#wake(space, Date.now());
    const context = this.#context(space);
    return this.transaction(() => {
      this.ctx.storage.kv.delete(SCRAPED_KEY);
      return work(context);
    });
  }

  async #wake(space: SpaceInfo, timeMs: number): Promise<void> {
    if (!this.ctx.storage.kv.get(SPACE_KEY)) this.ctx.storage.kv.put(SPACE_KEY, space);
    await this.wakeBy(timeMs);
  }

  #context(space: SpaceInfo): Context {
    return {
      env: this.env,
      space,
      mutexes: this.#mutexes,
      pusher: this.#pusher,
      store: this.#store(),
      reservations: this.#reservations(),
      transaction: (work) => this.transaction(work),
      armRecovery: (restMs = RECOVERY_DELAY_MS) => this.#wake(space, Date.now() + Math.min(restMs, RECOVERY_DELAY_MS)),
    };
  }
}
