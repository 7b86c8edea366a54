import { STATUS_CODES } from "node:http";
import { z } from "@hono/zod-openapi";
import { logFailure } from "../log.ts";

/** An HTTP error whose message names the cause and the fix. It can be thrown anywhere, inside an object too. */
export class Problem extends Error {
  override readonly name = "Problem";

  constructor(
    readonly status: 400 | 401 | 403 | 404 | 405 | 408 | 409 | 410 | 413 | 415 | 422 | 429 | 503 | 507,
    detail: string,
    /** Further members of the problem document. */
    readonly extra: Record<string, unknown> = {},
  ) {
    super(detail);
  }
}

/** An error thrown across RPC keeps its properties but loses its class. */
export function isProblem(error: unknown): error is Problem {
  return error instanceof Error && error.name === "Problem";
}

export const problemSchema = z
  .looseObject({ type: z.string(), title: z.string(), status: z.int(), detail: z.string(), requestId: z.string() })
  .meta({ id: "Problem" });

/**
 * An RFC 9457 reply. Whatever is not a Problem becomes 503, because shippers drop their data on a 500.
 * `path` is what the log shows, for routes whose own path holds a device's ID.
 */
export function problemResponse(error: unknown, request: Request, path = new URL(request.url).pathname): Response {
  const requestId = request.headers.get("cf-ray") ?? crypto.randomUUID();
  const { status, message, extra } = isProblem(error)
    ? error
    : new Problem(503, "The service could not finish this request. Send it again: it takes effect once.");
  if (status >= 500) {
    logFailure("request_failed", error, { requestId, method: request.method, path });
  }
  const headers = new Headers({ "content-type": "application/problem+json", "x-request-id": requestId });
  if (status === 429 || status === 503) headers.set("retry-after", String(extra.retryAfterSeconds ?? 1));
  if (status === 401) headers.set("www-authenticate", "Bearer");
  const document = { type: "about:blank", title: STATUS_CODES[status], status, detail: message, requestId, ...extra };
  return new Response(JSON.stringify(document), { status, headers });
}
