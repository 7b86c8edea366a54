// The package's `edgetally/hono`: reports the requests that a Hono app serves.
import type { Context, Env, MiddlewareHandler } from "hono";
import type { Schemas } from "./api.ts";
import { type ClientOptions, Transport } from "./transport.ts";

type LogRecord = Schemas["Record"];

export interface ReportOptions extends Pick<ClientOptions, "url" | "token" | "fetch"> {
  source?: string;
  /** How long a record waits for others. Default five seconds, and at most fifteen. */
  maxDelayMs?: number;
  /** Records in one request. Default 1,000. */
  maxRecords?: number;
  /** Fields to add to this request's record or to replace in it, such as `deviceId`. */
  record?: Partial<LogRecord>;
  /** Gets whatever kept records from being reported. Default `console.error`. */
  onError?: (error: unknown) => void;
}

/** Workers end `waitUntil` 30 seconds after the response, and the wait and all the tries must fit in that. */
const MAX_DELAY_MS = 15_000;
const TRIES = { retries: 2, timeoutMs: 4000 };
/** If a batch is this long overdue, the request that was to send it was cancelled, so the next one sends it. */
const OVERDUE_MS = 1000;

interface Batch {
  lines: string[];
  dueMs: number;
}

function recordOf({ req, res }: Context, startMs: number): LogRecord {
  const { hostname, pathname } = new URL(req.url);
  const { cf } = req.raw as { cf?: { country?: string; asn?: number } };
  // Only Cloudflare sets `cf`, and it replaces these headers. Anywhere else they hold whatever the client chose.
  const fromCloudflare = (header: string) => (cf ? req.header(header) : undefined);
  const size = (header: string | null | undefined) => (header ? Number(header) : undefined);
  return {
    time: new Date(startMs).toISOString(),
    host: hostname,
    method: req.method,
    path: pathname,
    status: res.status,
    bytes: size(res.headers.get("content-length")),
    requestBytes: size(req.header("content-length")),
    duration: (Date.now() - startMs) / 1000,
    ip: fromCloudflare("cf-connecting-ip"),
    referer: req.header("referer")?.split(/[?#]/)[0],
    userAgent: req.header("user-agent"),
    country: cf?.country,
    asn: cf?.asn,
    cache: res.headers.get("cf-cache-status") ?? undefined,
    contentType: res.headers.get("content-type") ?? undefined,
    requestId: fromCloudflare("cf-ray"),
  };
}

function keepAlive(context: Context, work: Promise<void>): void {
  try {
    context.executionCtx.waitUntil(work);
  } catch {
    // Outside Workers there is no execution context, and the work runs on by itself.
  }
}

/**
 * Reports each request after its response, in batches, and never fails or delays one. `optionsFor` is called once the
 * response is ready: it can read the Worker's secrets, and can return nothing to leave the request out.
 */
export function edgetally<App extends Env>(
  optionsFor: (context: Context<App>) => ReportOptions | undefined,
): MiddlewareHandler<App> {
  // Requests share only this plain data, since one request of a Worker may not wait on a promise of another.
  const batches = new Map<string, Batch>();

  async function report(record: LogRecord, options: ReportOptions): Promise<void> {
    const { url, token, source, maxDelayMs = 5000, maxRecords = 1000 } = options;
    const destination = JSON.stringify([url, token, source]);
    const batch = batches.get(destination) ?? { lines: [], dueMs: Date.now() + Math.min(maxDelayMs, MAX_DELAY_MS) };
    batches.set(destination, batch);
    const count = batch.lines.push(JSON.stringify({ ...record, ...options.record }));
    if (count < maxRecords && Date.now() < batch.dueMs + OVERDUE_MS) {
      if (count > 1) return;
      await new Promise((resolve) => setTimeout(resolve, batch.dueMs - Date.now()));
      if (batches.get(destination) !== batch) return;
    }
    batches.delete(destination);
    const transport = new Transport({ url, token, fetch: options.fetch, ...TRIES });
    await transport.call("POST /v1/logs", { query: { source }, upload: batch.lines.splice(0).join("\n") });
  }

  return async (context, next) => {
    const startMs = Date.now();
    await next();
    let options: ReportOptions | undefined;
    const observe = async () => {
      options = optionsFor(context);
      if (options) await report(recordOf(context, startMs), options);
    };
    keepAlive(
      context,
      observe().catch((error) => (options?.onError ?? console.error)(error)),
    );
  };
}
