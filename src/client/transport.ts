import { compressionBySignature } from "../platform/signatures.ts";
import { KB } from "../platform/units.ts";
import { PACKED_TYPE } from "../spaces/tables/device-ids.ts";
import type { Operations } from "./api.ts";
import { randomId } from "./random-id.ts";

export type Operation = keyof Operations;
export type Reply<Name extends Operation> = Operations[Name]["reply"];
export type Input<Name extends Operation> = Omit<Operations[Name], "reply"> &
  CallOptions &
  (Name extends Question ? { filters?: Filters } : unknown);

type Question = `GET /v1/domains/{domain}/${"summary" | "series" | "top/{dimension}" | "changes" | "records"}`;
/** Filters by the name of any dimension, a source's own included. The built-in ones can be given in `query` too. */
export type Filters = Record<string, string | string[]>;

interface CallOptions {
  /** Left out, each write gets a random one that its retries share. */
  idempotencyKey?: string;
  signal?: AbortSignal;
  /** Sends the body as it is, for one that gzip would not shrink. */
  uncompressed?: boolean;
}

export interface ClientOptions {
  /** The service's origin, such as `http://127.0.0.1:8787`. */
  url: string;
  token: string;
  /** Further tries after a 429, a 5xx or a broken connection. Default 8, which spans about a minute. */
  retries?: number;
  /** How long one try may wait for its reply. Default five minutes. */
  timeoutMs?: number;
  /** Whether to gzip large bodies. Default true, except on loopback, where it would only cost time. */
  compress?: boolean;
  /** Called before each wait. Throw from it to give up. */
  onRetry?: (error: EdgetallyError, waitMs: number) => void;
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

/** A refusal, or with `status` 0 a request that got no reply. The message names the cause and the fix. */
export class EdgetallyError extends Error {
  override readonly name = "EdgetallyError";

  constructor(
    message: string,
    readonly status: number,
    /** The whole RFC 9457 document, with its `requestId`. */
    readonly problem: Record<string, unknown> = {},
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** The service's own 413 has a `detail`, and may come after it has stored the start of the body. A proxy's has none. */
export const isTooLargeForProxy = (error: unknown) =>
  error instanceof EdgetallyError && error.status === 413 && !error.problem.detail;

/** For `catch`: turns a 404 into no result. */
export function unlessMissing(error: unknown): undefined {
  if (!(error instanceof EdgetallyError && error.status === 404)) throw error;
}

const FIRST_WAIT_MS = 250;
const MAX_WAIT_MS = 30_000;
const COMPRESS_FROM_BYTES = 16 * KB;
const TEMPORARY_STATUSES = new Set([0, 408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524]);
/** If the first reply was lost, a retry would make a second token and leave the first with an unknown secret. */
const NOT_REPEATABLE: Operation = "POST /v1/tokens";
const TOO_LARGE =
  "A proxy in front of the service refused the request as too large (413). " +
  "Raise its limit, which in nginx is client_max_body_size, or send plain text with one record on each line.";
/** How long a proxy's refusal of a size is trusted. Its limit may be raised at any time. */
const REFUSED_SIZE_KEPT_MS = 60_000;

export const isLoopback = (url: string) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);

export const isCompressed = (head: Uint8Array) => compressionBySignature(head) !== undefined;

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}

async function refusalOf(response: Response): Promise<EdgetallyError> {
  const { status, headers } = response;
  const problem = ((await response.json().catch(() => null)) ?? {}) as Record<string, unknown>;
  const foreign =
    status === 413 ? TOO_LARGE : `The reply was ${status}, and did not come from edgetally. Check the URL.`;
  const detail = problem.detail ?? foreign;
  return new EdgetallyError(String(detail), status, problem, 1000 * Number(headers.get("retry-after")) || 0);
}

type Body = string | Uint8Array | Blob;

interface AnyInput extends CallOptions {
  params?: Record<string, string | number>;
  query?: Record<string, unknown>;
  filters?: Filters;
  body?: unknown;
  upload?: Body;
}

/** Calls any route by its method and path, with types that follow from the route's declaration. */
export class Transport {
  readonly url: string;
  readonly #options: ClientOptions;
  /** For each route, the smallest body that a proxy has refused lately. */
  readonly #refused = new Map<Operation, { bytes: number; untilMs: number }>();

  constructor(options: ClientOptions) {
    if (!/^https?:\/\/[^/]/.test(options.url) || !URL.canParse(options.url)) {
      throw new TypeError(`The URL ${JSON.stringify(options.url)} should look like https://edgetally.example.com.`);
    }
    if (!/^[!-~]+$/.test(options.token ?? "")) throw new TypeError("The token is empty, or has a space in it.");
    this.url = options.url.replace(/\/+$/, "");
    this.#options = options;
  }

  async call<Name extends Operation>(
    name: Name,
    ...[input]: Record<never, never> extends Input<Name> ? [Input<Name>?] : [Input<Name>]
  ): Promise<Reply<Name>> {
    const { params, query, filters, body, upload, idempotencyKey, signal, uncompressed } = (input ?? {}) as AnyInput;
    const [method, path] = name.split(" ");
    const url = this.#urlOf(path, params, query, filters);
    const headers: Record<string, string> = { authorization: `Bearer ${this.#options.token}` };
    if (method !== "GET") headers["idempotency-key"] = idempotencyKey ?? randomId();
    if (body !== undefined) headers["content-type"] = "application/json";
    const plain = body === undefined ? upload : JSON.stringify(body);
    const sent = plain && !uncompressed ? await this.#compressed(plain) : plain;
    if (sent !== plain) headers["content-encoding"] = "gzip";
    const attempt = () => this.#attempt(url, { method, headers, body: sent as RequestInit["body"] }, signal);
    const send = () => (name === NOT_REPEATABLE ? attempt() : this.retrying(attempt, signal));
    return (sent ? this.#unlessTooLarge(name, sent, send) : send()) as Promise<Reply<Name>>;
  }

  /** Saves uploading a body only to have it refused, as each part of a large file otherwise would be. */
  async #unlessTooLarge(name: Operation, body: Body, send: () => Promise<unknown>): Promise<unknown> {
    const bytes = () => (body instanceof Uint8Array ? body.length : new Blob([body]).size);
    const refused = this.#refused.get(name);
    if (refused && Date.now() < refused.untilMs && bytes() >= refused.bytes) throw new EdgetallyError(TOO_LARGE, 413);
    try {
      return await send();
    } catch (error) {
      if (isTooLargeForProxy(error))
        this.#refused.set(name, { bytes: bytes(), untilMs: Date.now() + REFUSED_SIZE_KEPT_MS });
      throw error;
    }
  }

  /** Runs `attempt` until it succeeds, fails for good or has had its tries. */
  async retrying<Result>(attempt: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    for (let tries = 0; ; tries++) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        const isTemporary = error instanceof EdgetallyError && TEMPORARY_STATUSES.has(error.status);
        if (!isTemporary || tries >= (this.#options.retries ?? 8)) throw error;
        const backoffMs = Math.min(MAX_WAIT_MS, FIRST_WAIT_MS * 2 ** tries) * (0.75 + Math.random() / 2);
        const waitMs = Math.max(backoffMs, Math.min(error.retryAfterMs, 2 * MAX_WAIT_MS));
        this.#options.onRetry?.(error, waitMs);
        await sleep(waitMs, signal);
      }
    }
  }

  #urlOf(path: string, params: AnyInput["params"] = {}, query: AnyInput["query"] = {}, filters: Filters = {}): string {
    const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
      const value = String(params[name] ?? "");
      // URLs drop these segments, so the request would reach another route: deleting the ID `..` would delete a space.
      if (/^\.{0,2}$/.test(value)) throw new TypeError(`The ${name} ${JSON.stringify(value)} cannot be part of a URL.`);
      return encodeURIComponent(value);
    });
    // A list is a parameter that is given once for each value.
    const given = [...Object.entries(query), ...Object.entries(filters)].flatMap(([name, value]) =>
      [value ?? []].flat().map((each): [string, string] => [name, String(each)]),
    );
    return `${this.url}${filled}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
  }

  async #compressed(body: Body): Promise<Body> {
    if (!(this.#options.compress ?? !isLoopback(this.url))) return body;
    const blob = new Blob([body as Blob]);
    if (blob.size < COMPRESS_FROM_BYTES || isCompressed(new Uint8Array(await blob.slice(0, KB).arrayBuffer()))) {
      return body;
    }
    return new Uint8Array(await new Response(blob.stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer());
  }

  /** A JSON or packed reply is read inside the try, so that one which breaks off is retried too. */
  async #attempt(url: string, init: RequestInit, signal?: AbortSignal): Promise<unknown> {
    const { fetch: send = fetch, timeoutMs = 300_000 } = this.#options;
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(new Error(`no reply in ${timeoutMs / 1000} s`)), timeoutMs);
    const abort = () => stop.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      const response = await send(url, { ...init, signal: stop.signal });
      if (!response.ok) throw await refusalOf(response);
      if (response.status === 204) return undefined;
      const type = response.headers.get("content-type");
      if (type === PACKED_TYPE) return new Response(await response.arrayBuffer(), response);
      return type?.startsWith("application/json") ? await response.json() : response;
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof EdgetallyError ? error : unreachable(this.url, error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}

export function unreachable(url: string, error: unknown): EdgetallyError {
  const { message, code } = ((error as Error).cause ?? error) as Error & { code?: string };
  return new EdgetallyError(`No reply from ${url}: ${message || code}.`, 0, { code });
}
