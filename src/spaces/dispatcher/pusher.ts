// Sends reservations by Web Push, in the background. It passes over a reservation in batches, which the Senders share
// out, and passes again while a push service has left anyone waiting. A page leaves out whoever has an outcome, and
// everyone who may have been sent to has one before the next batch starts, so nobody is sent to twice.
import { Semaphore } from "async-mutex";
import { isProblem, Problem } from "../../platform/http/problem.ts";
import { MAX_PUSHES, PUSH_BATCH, PUSH_BATCH_MS } from "../../platform/limits/push.ts";
import { logFailure } from "../../platform/log.ts";
import { letOthersRun } from "../../platform/objects/yielding.ts";
import { DAY_MS, SECOND_MS } from "../../platform/units.ts";
import { callSenders } from "../sender/calls.ts";
import type { Notification } from "../sender/payload.ts";
import { RESULT } from "../sender/push-service.ts";
import type { BatchReport } from "../sender/sender.ts";
import { findPushSettings, NOT_SET_UP, type PushSettings, pushSettings } from "../sender/settings.ts";
import { senderOfOffset } from "../sender/subscription-store.ts";
import { accountForUnconfirmed } from "./accounting.ts";
import type { Channel } from "./channel.ts";
import { type Context, pickedReservation, withReservationLock } from "./context.ts";
import { readPage, sentByPacer } from "./handing-out.ts";
import { checkMayHandOut, endMsOf, findHandOutBlocker } from "./policy.ts";
import type { Push, PushStore } from "./push-store.ts";
import { messagesOf } from "./recipients.ts";
import { keptUntilMs, outcomesOf, type Reservation, restEndMs } from "./reservation-store.ts";
import { type Campaign, notificationOf } from "./schemas.ts";
import { giveBackUnsent, settleLocked } from "./settling.ts";

/** While one batch is being read or settled, or waits for its slowest Sender, the others keep the connections busy. */
const BATCHES_AT_ONCE = 3;
/** How soon the alarm takes up a push after a crash or a failure. */
const WATCH_MS = 3 * SECOND_MS;
/** How often a push that waits for a paused campaign, or for the end of quiet hours, looks again. */
const BLOCKED_MS = 30 * SECOND_MS;

export function pushChannel(context: Context): Channel {
  return {
    key: "webpush",
    // A push service cannot be asked whether it is up.
    ping: async () => undefined,
    deliver: ({ reservation, deadlineMs }) => context.pusher.start(context, reservation.key, deadlineMs),
  };
}

/** Marks Web Push campaigns as failing until the space is set up. With no subscribers, they would otherwise show as running. */
export async function reportPushSetUp({ env, space, store }: Context, campaigns: Campaign[]): Promise<void> {
  const pushed = campaigns.filter(({ delivery }) => delivery);
  const isSetUp = pushed.length > 0 && (await findPushSettings(env, space));
  for (const { name } of pushed) {
    if (!isSetUp) store.changePacerState(name, { error: NOT_SET_UP });
    else if (store.pacerState(name).error === NOT_SET_UP) store.resetPacerState(name);
  }
}

/** The current contents of a reservation's messages, in their order, or why they cannot be pushed. */
function contentsOf({ store }: Context, { campaign, paced }: Reservation): Notification[] | string {
  if (!campaign) return "This reservation has no campaign, and so no message. Reserve with a campaign.";
  const current = store.campaigns.get(campaign.name);
  if (paced && !current?.delivery) return `The campaign ${campaign.name} no longer goes by Web Push.`;
  try {
    return campaign.messages.map(({ id }) => {
      const message = current?.messages.find((each) => each.id === id);
      if (!message) throw new Problem(409, `The campaign no longer has the message ${JSON.stringify(id)}.`);
      return notificationOf(message);
    });
  } catch (error) {
    if (isProblem(error)) return error.message;
    throw error;
  }
}

export class Pusher {
  readonly #running = new Map<string, Promise<void>>();
  readonly #batches = new Semaphore(BATCHES_AT_ONCE);

  constructor(
    private readonly store: () => PushStore,
    private readonly wakeBy: (space: Context["space"], timeMs: number) => Promise<void>,
    private readonly waitUntil: (work: Promise<void>) => void,
  ) {}

  get isBusy(): boolean {
    return this.#running.size > 0;
  }

  /** Takes over those of a reservation who have not been handed out. Only the pacer gives a deadline. */
  async start(context: Context, key: string, deadlineMs?: number): Promise<void> {
    await pushSettings(context.env, context.space);
    await withReservationLock(context, key, async () => {
      await this.wakeBy(context.space, Date.now() + WATCH_MS);
      const reservation = pickedReservation(context, key);
      if (reservation.push) return;
      if (deadlineMs === undefined) this.#checkMayStart(context, reservation);
      const { id, paced, claimed, handedOut = 0, parts } = reservation;
      const first = Math.max(claimed, handedOut);
      const endMs = Math.min(deadlineMs ?? Number.POSITIVE_INFINITY, restEndMs(reservation));
      context.transaction(() => {
        this.store().save({ key, id, dueMs: 0, deadlineMs: endMs, first, next: first, batches: 0 });
        // All count as claimed from here on, so that nothing else hands them out or gives them back.
        context.reservations.save({
          ...reservation,
          claimed: outcomesOf(parts).reserved,
          handedOut: undefined,
          paced: paced && { delivering: false },
          push: { state: "sending", unconfirmed: 0, detail: null },
        });
      });
    });
    this.runDue(context);
  }

  /** Starts the pushes that are due, and returns when the alarm must call this again. */
  runDue(context: Context): number | null {
    const pushes = this.store().all();
    for (const push of pushes) if (push.dueMs <= Date.now()) this.#launch(context, push);
    const times = pushes.map(({ key, dueMs }) => (this.#running.has(key) ? Date.now() + WATCH_MS : dueMs));
    return times.length > 0 ? Math.min(...times) : null;
  }

  /** Ends a cancelled push without waiting for its next pass. Returns once the batch under way has been settled. */
  async endCancelled(context: Context, key: string): Promise<void> {
    await this.#running.get(key);
    const push = this.store()
      .all()
      .find((each) => each.key === key);
    if (push) this.#launch(context, { ...push, dueMs: 0 });
    await this.#running.get(key);
  }

  #launch(context: Context, push: Push): void {
    if (this.#running.has(push.key)) return;
    const running = this.#run(context, push).finally(() => this.#running.delete(push.key));
    this.#running.set(push.key, running);
    this.waitUntil(running);
  }

  #checkMayStart(context: Context, reservation: Reservation): void {
    if (reservation.paced) throw sentByPacer();
    // Release 0.2.0 did not record which pages were read.
    if (Date.now() >= restEndMs(reservation) || reservation.rotation === undefined) {
      throw new Problem(410, "This reservation is too old to be sent. Make a new one.");
    }
    checkMayHandOut(context, reservation);
    const contents = contentsOf(context, reservation);
    if (typeof contents === "string") throw new Problem(409, contents);
    if (this.store().count >= MAX_PUSHES) {
      throw new Problem(429, `${MAX_PUSHES} reservations are being sent. Wait for some of them to end.`);
    }
  }

  /** Works until the push has ended or must wait. After a failure, the alarm starts it again from what is stored. */
  async #run(context: Context, push: Push): Promise<void> {
    try {
      let goesOn = true;
      while (goesOn && push.dueMs <= Date.now()) {
        goesOn = await this.#batches.runExclusive(() => this.#step(context, push));
        // A batch whose messages all fail before they leave has waited for nothing.
        if (goesOn) await letOthersRun();
      }
      if (goesOn) await this.wakeBy(context.space, push.dueMs);
    } catch (error) {
      logFailure("push_interrupted", error, { space: context.space.name });
      // After an outage of days, the reservation or its picks are gone.
      if (isProblem(error) && [404, 410].includes(error.status) && Date.now() >= push.deadlineMs + DAY_MS) {
        this.store().delete(push.key);
      }
    }
  }

  /** Sends one batch, ends a pass, or ends the push. Returns whether there is more to do. */
  async #step(context: Context, push: Push): Promise<boolean> {
    if (push.open) await this.#settleBatch(context, push);
    const settings = await pushSettings(context.env, context.space);
    const reservation = pickedReservation(context, push.key, push.id);
    const isPassOver = push.next >= outcomesOf(reservation.parts).reserved;
    if (isPassOver && push.retryAtMs === undefined) return this.#end(context, push);
    if (Date.now() >= push.deadlineMs)
      return this.#end(context, push, "The time ran out, and those who still waited were given back.");
    const blocker = findHandOutBlocker(context, reservation);
    const mayWait = !reservation.paced && ["paused", "quietHours"].includes(blocker?.reason as string);
    if (blocker && !mayWait) return this.#end(context, push, blocker.detail);
    const contents = contentsOf(context, reservation);
    if (typeof contents === "string") return this.#end(context, push, contents);

    if (blocker || isPassOver) {
      push.dueMs = Math.min(blocker ? Date.now() + BLOCKED_MS : (push.retryAtMs as number), push.deadlineMs);
      if (!blocker) Object.assign(push, { next: push.first, retryAtMs: undefined });
      this.store().save(push);
      return true;
    }
    await this.#startBatch(context, push, settings, contents);
    if (push.open) await this.#settleBatch(context, push);
    return true;
  }

  #startBatch(context: Context, push: Push, settings: PushSettings, contents: Notification[]): Promise<void> {
    const { env, space } = context;
    // A change that is acknowledged after the last check below finds the batch under way.
    return withReservationLock(context, push.key, async () => {
      const reservation = pickedReservation(context, push.key, push.id);
      if (findHandOutBlocker(context, reservation)) return;
      const campaign = context.store.campaign(reservation.campaign?.name as string);
      const untilMs = Math.min(Date.now() + PUSH_BATCH_MS, push.deadlineMs, endMsOf(campaign));
      const request = { first: push.next, limit: PUSH_BATCH, sentByMs: untilMs };
      const { page, withheldFrom } = await readPage(context, reservation, request);
      const failed = withheldFrom(push.next);
      if (failed.length > 0) await settleLocked(context, reservation, { failed });
      if (findHandOutBlocker(context, reservation)) return;

      const bySender = Map.groupBy(page.offsets.keys(), (at) => senderOfOffset(page.offsets[at]));
      push.next = page.next;
      if (bySender.size === 0) return this.store().save(push);
      push.open = { senders: [...bySender.keys()], size: page.offsets.length };
      push.batches++;
      this.store().save(push);
      const ids = reservation.campaign?.messages.map(({ id }) => id) ?? [];
      const messages = messagesOf(page);
      const { services } = this.store();
      const batch = { ...batchId(push, reservation), space, settings, services, key: push.key, untilMs, contents };
      // The recipients of a Sender that cannot be started are left for the next pass.
      await callSenders(env, space, bySender.keys(), (stub, sender) => {
        const own = bySender.get(sender) as number[];
        return stub.start({
          ...batch,
          offsets: Float64Array.from(own, (at) => page.offsets[at]),
          messages: Uint8Array.from(own, (at) => ids.indexOf(messages[at] as string)),
        });
      }).catch((error) => logFailure("push_batch_not_started", error, { space: space.name }));
    });
  }

  async #settleBatch(context: Context, push: Push): Promise<void> {
    const { senders, size } = push.open as NonNullable<Push["open"]>;
    const id = batchId(push, pickedReservation(context, push.key, push.id));
    const reports: BatchReport[] = await callSenders(context.env, context.space, senders, async (stub) => {
      return await stub.collect(id);
    });
    const withResult = (...wanted: number[]) =>
      new Float64Array(
        reports.flatMap(({ offsets, results }) => [...offsets].filter((_, at) => wanted.includes(results[at]))),
      );
    // The unconfirmed are settled as sent. Left open, they would be in the next pass.
    const sent = withResult(RESULT.sent, RESULT.unconfirmed);
    const [failed, invalid, unconfirmed] = [RESULT.failed, RESULT.invalid, RESULT.unconfirmed].map((each) =>
      withResult(each),
    );
    if (sent.length + failed.length + invalid.length < size) {
      const known = reports.flatMap(({ retryAtMs }) => retryAtMs ?? []);
      const retryAtMs = known.length > 0 ? Math.min(...known) : Date.now() + SECOND_MS;
      push.retryAtMs = Math.min(push.retryAtMs ?? retryAtMs, retryAtMs);
    }
    const error = reports.find((report) => report.error)?.error;
    await withReservationLock(context, push.key, async () => {
      const reservation = pickedReservation(context, push.key, push.id);
      await settleLocked(context, reservation, { sent, failed, invalid });
      const status = reservation.push as NonNullable<Reservation["push"]>;
      status.unconfirmed += unconfirmed.length;
      status.detail = error ?? status.detail;
      push.open = undefined;
      context.transaction(() => {
        if (unconfirmed.length > 0) accountForUnconfirmed(context, reservation, unconfirmed.length);
        if (error || unconfirmed.length > 0) context.reservations.save(reservation);
        this.store().save(push);
        this.store().mergeServices(reports.map(({ services }) => services));
      });
    });
  }

  /** `cause` says why it ends before everyone has an outcome. Those who have none are given back. */
  #end(context: Context, push: Push, cause?: string): Promise<false> {
    return withReservationLock(context, push.key, async () => {
      const reservation = pickedReservation(context, push.key, push.id);
      if (cause) await giveBackUnsent(context, reservation, push.first);
      const status = reservation.push as NonNullable<Reservation["push"]>;
      const { sent } = outcomesOf(reservation.parts);
      context.transaction(() => {
        if (reservation.paced && reservation.campaign && status.detail && sent === status.unconfirmed) {
          context.store.changePacerState(reservation.campaign.name, { error: status.detail });
        }
        const detail = [status.detail, cause].filter(Boolean).join(" ") || null;
        context.reservations.save({ ...reservation, push: { ...status, state: "done", detail } });
        this.store().delete(push.key);
      });
      return false as const;
    });
  }
}

const batchId = ({ id, batches }: Push, reservation: Reservation) => ({
  reservation: id,
  keptUntilMs: keptUntilMs(reservation),
  number: batches,
});
