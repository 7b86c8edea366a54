import { type Transport, unreachable } from "./transport.ts";

/**
 * Reads the whole reply to `request`, and gives what `decode` makes of it. The transport repeats only a request that
 * fails. This also repeats one whose reply breaks off, or for which `decode` throws a temporary error.
 */
export async function download<Result>(
  client: Transport,
  request: () => Promise<Response>,
  decode: (bytes: Uint8Array) => Result,
): Promise<Result> {
  // The first request has had its own retries, so it stays outside these.
  let unread: Response | undefined = await request();
  return client.retrying(async () => {
    const response = unread ?? (await request());
    unread = undefined;
    const buffer = await response.arrayBuffer().catch((error) => Promise.reject(unreachable(client.url, error)));
    return decode(new Uint8Array(buffer));
  });
}
