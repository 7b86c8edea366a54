// The package's `edgetally/client`. It needs only `fetch` and Web Crypto, so it runs in Node, Workers and browsers.
import { type BatchOptions, LogBatcher, type SendOptions, sendParts } from "./logs.ts";
import { type Content, cutAtLineEnds, piecesOf } from "./parts.ts";
import { Space } from "./space.ts";
import { Transport } from "./transport.ts";

export type { Operations, Schemas } from "./api.ts";
export type { LogTotal, SourceSettings } from "./logs.ts";
export type { Audience, Id, Space } from "./space.ts";
export { type ClientOptions, EdgetallyError, type Input, type Operation, type Reply } from "./transport.ts";

export class Client extends Transport {
  space(name = "default"): Space {
    return new Space(this, name);
  }

  /** Sends a log of any size. The same content sent again within 24 hours counts once. */
  sendLog(log: Content, { partBytes, ...options }: SendOptions & { partBytes?: number } = {}) {
    return sendParts(this, cutAtLineEnds(piecesOf(log), { partBytes }), options);
  }

  logBatcher(options: BatchOptions = {}): LogBatcher {
    return new LogBatcher(this, options);
  }

  /** A source's kept batches after a cursor, oldest first, until there are no more for now. */
  async *batches(source: string, after?: string) {
    for (let cursor = after, more = true; more; ) {
      const page = await this.call("GET /v1/sources/{source}/batches", {
        params: { source },
        query: { after: cursor },
      });
      yield* page.batches;
      ({ cursor, more } = page);
    }
  }
}
