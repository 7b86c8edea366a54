// Each service, domain and source has checkpoints of its own. These names are hashed into those of the state files.
import type { Client } from "../../client/index.ts";
import type { LogQuery } from "../../client/logs.ts";
import { isLoopback } from "../../client/transport.ts";
import { type ConnectionOptions, findService } from "../connection.ts";
import { DataDirectory } from "../files/data-directory.ts";
import { UsageError } from "../output.ts";

type Options = ConnectionOptions & LogQuery;

/** `service` tells it from others that have had its address. */
export const destinationName = (
  client: Client,
  { domain, source = "default" }: LogQuery,
  service: string | false = false,
) => JSON.stringify([client.url, service, domain, source]);

/**
 * On loopback, one address leads to whichever data directory was last served there, so the service is asked for its
 * ID. Release 0.2.0 has none, and used the token in its place.
 */
export async function findDestination(client: Client, options: Options, signal: AbortSignal) {
  if (!isLoopback(client.url)) return { destination: destinationName(client, options) };
  const { token } = findService(options);
  const { deploymentId } = await client.call("GET /v1/access", { signal });
  if (!deploymentId) return { destination: destinationName(client, options, token) };
  const tokens = new Set([token, new DataDirectory(options.data).token ?? token]);
  return {
    deploymentId,
    destination: destinationName(client, options, deploymentId),
    formerDestinations: Array.from(tokens, (each) => destinationName(client, options, each)),
  };
}

/**
 * A check to run before each try of a follower. If it went on under another data directory's checkpoints, its next run
 * would find none, and send those lines again.
 */
export const stopsIfReplaced = (client: Client, deploymentId: string, stop: AbortController) => async () => {
  if ((await client.call("GET /v1/access", { signal: stop.signal })).deploymentId === deploymentId) return;
  stop.abort(
    new UsageError(`Another data directory is now served at ${client.url}. Run this again to send the logs to it.`),
  );
  stop.signal.throwIfAborted();
};
