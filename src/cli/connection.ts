import { formatSeconds } from "../client/format.ts";
import { Client } from "../client/index.ts";
import { isLoopback } from "../client/transport.ts";
import { DataDirectory } from "./files/data-directory.ts";
import { UsageError, warn } from "./output.ts";

export const LOOPBACK = "127.0.0.1";
export const DEFAULT_PORT = 8787;

export interface ConnectionOptions {
  url?: string;
  token?: string;
  data: string;
  json?: boolean;
}

/** From the options and the environment, or else from the `serve` that runs on the data directory. */
export function findService(options: ConnectionOptions): { url: string; token: string } {
  const directory = new DataDirectory(options.data);
  const url = options.url || directory.owner?.url || `http://${LOOPBACK}:${DEFAULT_PORT}`;
  if (!/^https?:\/\/[^/]/.test(url) || !URL.canParse(url)) {
    throw new UsageError(`The URL ${url} should look like https://edgetally.example.com or http://127.0.0.1:8787.`);
  }
  // The local secret never leaves this machine.
  const token =
    options.token?.trim() || (isLoopback(url) || url === directory.owner?.url ? directory.token : undefined);
  if (token) return { url, token };
  const local = isLoopback(url) ? ", or run this in the directory where `edgetally serve` was started" : "";
  throw new UsageError(`There is no token for ${url}. Set EDGETALLY_TOKEN${local}.`);
}

/** Unless `retries` is given, a service that has never answered is reported at once. One that has answered is retried. */
export function connect(options: ConnectionOptions, retries?: number, beforeTry?: () => Promise<void>): Client {
  let hasAnswered = retries !== undefined;
  return new Client({
    ...findService(options),
    retries,
    async fetch(url, init) {
      await beforeTry?.();
      const response = await fetch(url, init);
      hasAnswered = true;
      return response;
    },
    onRetry({ status, message, problem }, waitMs) {
      if (!hasAnswered && !/^(ECONNRESET|EPIPE|UND_ERR_SOCKET)$/.test(String(problem.code))) {
        throw new UsageError(
          `${message} Start it with \`edgetally serve\`, or name another with EDGETALLY_URL or --url.`,
        );
      }
      // Short waits are not reported. They follow an idle connection that the service closed, or brief backpressure.
      if (waitMs > (status === 429 ? 5000 : 400)) warn(`${message} Trying again in ${formatSeconds(waitMs / 1000)}.`);
    },
  });
}

/** The fragment of a link never reaches a server, and the dashboard drops it from the address at once. */
export const signInLink = (url: string, token: string) => `${url}/#/?token=${encodeURIComponent(token)}`;
