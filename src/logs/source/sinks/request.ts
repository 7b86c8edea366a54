import { STATUS_CODES } from "node:http";
import { readPieces } from "../../../platform/http/body.ts";
import { KB, SECOND_MS } from "../../../platform/units.ts";
import { ConnectionFailure } from "./socket.ts";

const READ_REPLY_BYTES = 4 * KB;

/** A reply other than 2xx, with its `Retry-After` or else 0. */
export class HttpError extends Error {
  constructor(
    message: string,
    readonly retryAfterMs: number,
  ) {
    super(message);
  }
}

async function startOf(response: Response): Promise<string> {
  for await (const piece of readPieces(response.body, READ_REPLY_BYTES)) return new TextDecoder().decode(piece);
  return "";
}

function retryAfterMs(header: string | null): number {
  if (!header) return 0;
  return (/^\d+$/.test(header) ? Number(header) * SECOND_MS : Date.parse(header) - Date.now()) || 0;
}

/**
 * Sends one request, and throws unless the answer is 2xx. A reply may echo secrets or records, so an error holds only
 * what `explain` picks from it. Redirects are not followed: they would turn a POST into a GET that seems to succeed.
 */
export async function request(url: string, init: RequestInit, explain?: (reply: string) => string | undefined) {
  const response = await fetch(url, { ...init, redirect: "manual" }).catch((error) => {
    const { host, protocol } = new URL(url);
    throw new ConnectionFailure(host, protocol === "https:", error);
  });
  const reason = !response.ok && explain?.(await startOf(response));
  await response.body?.cancel();
  if (response.ok) return;
  const { status, headers } = response;
  const advice = status < 400 ? ". Redirects are not followed: give the final URL" : "";
  const message = `The server answered ${status} ${reason || (STATUS_CODES[status] ?? "")}${advice}`;
  throw new HttpError(message, retryAfterMs(headers.get("retry-after")));
}
