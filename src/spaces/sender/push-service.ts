// Posts a message to a push service (RFC 8030), and keeps what has been learnt about each service.
import { digest } from "../../platform/digest.ts";
import { MAX_PUSH_BACKOFF_MS, MAX_RETRY_AFTER_MS } from "../../platform/limits/push.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { isPushService, type PushSettings } from "./settings.ts";
import { tokenExpiry, vapidHeader } from "./vapid.ts";

/** What became of a recipient. These are stored. An `unconfirmed` message may have arrived, and is never sent again. */
export const RESULT = { waiting: 0, unconfirmed: 1, sent: 2, failed: 3, invalid: 4 } as const;
export type Result = (typeof RESULT)[keyof typeof RESULT];

/** Refusals that ask for another try. The last five are Cloudflare's, for a connection that was never made. */
const TRY_LATER = new Set([429, 503, 521, 522, 523, 525, 526]);
/** Cloudflare's answer for a host that does not exist, which anyone can make up under a wildcard. Nothing was sent. */
const NO_SUCH_HOST = 530;
/** One lost connection says little. After this many in a row, the service is taken to be down. */
const FAILURES_BEFORE_PAUSE = 3;

/** Anyone can make up hosts under a wildcard, so only this many origins are remembered. */
export const SERVICES_KEPT = 200;

/** What a space's Senders share about one origin, by way of the Dispatcher. */
export interface ServiceState {
  pausedUntilMs: number;
  /** Apple asks for a new token at most once an hour. `stamp` tells whether this one is the one that is due. */
  token?: { stamp: string; header: string } | undefined;
}
export type ServiceStates = Record<string, ServiceState>;

export const originOf = (endpoint: string) => endpoint.slice(0, endpoint.indexOf("/", "https://".length));

function retryAfterMs(header: string | null): number | undefined {
  if (header === null) return undefined;
  const waitMs = /^\d+$/.test(header) ? Number(header) * SECOND_MS : Date.parse(header) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.min(Math.max(waitMs, SECOND_MS), MAX_RETRY_AFTER_MS);
}

/** One origin, as one Sender sees it. */
export class PushService implements ServiceState {
  pausedUntilMs = 0;
  token: ServiceState["token"];
  /** Why the last message that did not go through did not. It quotes no endpoint. */
  error: string | undefined;
  #headers: Headers | undefined;
  #failures = 0;
  #backoffMs = SECOND_MS;

  constructor(readonly origin: string) {}

  /** Takes up a batch's settings, and what the other Senders know. */
  prepare(settings: PushSettings, shared: ServiceState | undefined): void {
    this.pausedUntilMs = Math.max(this.pausedUntilMs, shared?.pausedUntilMs ?? 0);
    this.#headers = undefined;
    if (!isPushService(settings, this.origin)) return;
    const claims = { aud: this.origin, exp: tokenExpiry(Date.now()), sub: settings.subject };
    const stamp = digest(JSON.stringify(claims), settings.keys.publicKey);
    this.token = [shared?.token, this.token].find((token) => token?.stamp === stamp) ?? {
      stamp,
      header: vapidHeader(settings.keys, claims),
    };
    this.#headers = new Headers({
      authorization: this.token.header,
      ttl: String(settings.ttlSeconds),
      "content-encoding": "aes128gcm",
      "content-type": "application/octet-stream",
    });
  }

  get isPaused(): boolean {
    return Date.now() < this.pausedUntilMs;
  }

  /** Never throws. */
  async post(endpoint: string, body: Uint8Array, signal: AbortSignal): Promise<Result> {
    const headers = this.#headers;
    if (!headers) return this.#report("is not among the endpointOrigins", RESULT.failed);
    // Every message to a service that is down is lost, so one goes at a time until it answers.
    if (this.#failures >= FAILURES_BEFORE_PAUSE) this.#pause();
    const ownPauseMs = this.#failures >= FAILURES_BEFORE_PAUSE ? this.pausedUntilMs : undefined;
    try {
      const response = await fetch(endpoint, { method: "POST", headers, body, redirect: "manual", signal });
      // A connection is used again only once its reply has been read. The status stands even if that fails.
      if (response.headers.get("content-length") !== "0")
        await response.body?.pipeTo(new WritableStream()).catch(() => {});
      return this.#resultOf(response, ownPauseMs);
    } catch {
      this.#failures++;
      const cause = signal.aborted ? "did not answer in time" : "could not be reached or hung up";
      return this.#report(cause, RESULT.unconfirmed);
    }
  }

  #resultOf(response: Response, ownPauseMs: number | undefined): Result {
    const { status } = response;
    if (TRY_LATER.has(status)) {
      this.#failures = 0;
      this.#pause(retryAfterMs(response.headers.get("retry-after")));
      return this.#report(`answered ${status}`, RESULT.waiting);
    }
    if (status >= 500 && status !== NO_SUCH_HOST) {
      this.#failures++;
      return this.#report(`answered ${status}`, RESULT.unconfirmed);
    }
    if (this.pausedUntilMs === ownPauseMs) this.pausedUntilMs = 0;
    this.#failures = 0;
    this.#backoffMs = SECOND_MS;
    if (status >= 200 && status < 300) return RESULT.sent;
    if (status === 404 || status === 410) return RESULT.invalid;
    const hint = status === 401 || status === 403 ? ", so check the keys and the subject in PUT /push" : "";
    return this.#report(`answered ${status}${hint}`, RESULT.failed);
  }

  /** Without a time, each pause in a row is twice as long as the last. */
  #pause(waitMs?: number): void {
    if (waitMs === undefined && this.isPaused) return;
    this.pausedUntilMs = Math.max(this.pausedUntilMs, Date.now() + (waitMs ?? this.#backoffMs));
    if (waitMs === undefined) this.#backoffMs = Math.min(2 * this.#backoffMs, MAX_PUSH_BACKOFF_MS);
  }

  #report(cause: string, result: Result): Result {
    this.error = `${this.origin} ${cause}.`;
    return result;
  }
}
