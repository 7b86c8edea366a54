// The package's `edgetally/client`. It needs only `fetch` and Web Crypto, so it runs in Node, Workers and browsers.
import { MAX_RECORDS_PAGE } from "../platform/limits/metrics.ts";
import { download } from "./download.ts";
import { type BatchOptions, LogBatcher, type SendOptions, sendParts } from "./logs.ts";
import { pages } from "./pages.ts";
import { type Content, cutAtLineEnds, piecesOf } from "./parts.ts";
import { Space } from "./space.ts";
import { type Filters, type Input, Transport } from "./transport.ts";

export type { Operations, Schemas } from "./api.ts";
export type { LogTotal, SourceSettings } from "./logs.ts";
export type { Audience, Id, ResultsQuery, Space } from "./space.ts";
export {
  type ClientOptions,
  EdgetallyError,
  type Filters,
  type Input,
  type Operation,
  type Reply,
} from "./transport.ts";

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

  /** The domains that the token may see, busiest first. */
  async *domains(query: Input<"GET /v1/domains">["query"] = {}) {
    const read = (cursor?: string) => this.call("GET /v1/domains", { query: { ...query, cursor } });
    for await (const { domains } of pages(read, query.cursor)) yield* domains;
  }

  /** The kept rows of a domain, or of a pattern's domains, newest first. `limit` is the size of a page. */
  async *records(domain: string, query: Input<"GET /v1/domains/{domain}/records">["query"] = {}, filters?: Filters) {
    const read = (cursor?: string) =>
      this.call("GET /v1/domains/{domain}/records", {
        params: { domain },
        query: { limit: MAX_RECORDS_PAGE, ...query, cursor },
        filters,
      });
    for await (const { records } of pages(read, query.cursor)) yield* records;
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
    const read = (cursor?: string) => this.call("GET /v1/archive", { query: { ...query, cursor } });
    for await (const { files } of pages(read, query.cursor ?? undefined)) yield* files;
  }

  /** One of those files, as gzipped NDJSON. */
  readArchiveFile(key: string): Promise<Uint8Array> {
    const request = () => this.call("GET /v1/archive/{key}", { params: { key } });
    return download(this, request, (bytes) => bytes);
  }
}
