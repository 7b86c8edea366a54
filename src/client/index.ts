// The package's `edgetally/client`. It needs only `fetch` and Web Crypto, so it runs in Node, Workers and browsers.
import { type BatchOptions, LogBatcher, type SendOptions, sendParts } from "./logs.ts";
import { type Content, cutAtLineEnds, piecesOf } from "./parts.ts";
import { Space } from "./space.ts";
import { type Input, Transport, unreachable } from "./transport.ts";

export type { Operations, Schemas } from "./api.ts";
export type { LogTotal, SourceSettings } from "./logs.ts";
export type { Audience, Id, ResultsQuery, Space } from "./space.ts";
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

  /** The files that `r2` sinks have written, in the order of their keys. */
  async *archiveFiles(query: Input<"GET /v1/archive">["query"] = {}) {
    for (let page = query; ; ) {
      const { files, cursor } = await this.call("GET /v1/archive", { query: page });
      yield* files;
      if (cursor === null) return;
      page = { ...query, cursor };
    }
  }

  /** One of those files, as gzipped NDJSON. */
  async readArchiveFile(key: string): Promise<Uint8Array> {
    const request = () => this.call("GET /v1/archive/{key}", { params: { key } });
    let unread: Response | undefined = await request();
    // A download that breaks off is made again.
    return this.retrying(async () => {
      const response = unread ?? (await request());
      unread = undefined;
      const bytes = await response.arrayBuffer().catch((error) => {
        throw unreachable(this.url, error);
      });
      return new Uint8Array(bytes);
    });
  }
}
