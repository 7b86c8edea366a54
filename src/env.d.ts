/** The bindings in wrangler.toml, and the secret. */
interface Env {
  EDGETALLY_TOKEN?: string;
  /** Only in a local service, where `fetch` also reaches private addresses. This one does not. */
  PUBLIC_NETWORK?: Fetcher;
  BUCKET: R2Bucket;
  SUMMARIES: KVNamespace;
  REGISTRY: DurableObjectNamespace<import("./index.ts").Registry>;
  SOURCE: DurableObjectNamespace<import("./index.ts").Source>;
  PARTITION: DurableObjectNamespace<import("./index.ts").Partition>;
  RELAY: DurableObjectNamespace<import("./index.ts").Relay>;
  DOMAIN: DurableObjectNamespace<import("./index.ts").Domain>;
  SPACE: DurableObjectNamespace<import("./index.ts").Space>;
  SHARD: DurableObjectNamespace<import("./index.ts").Shard>;
  RANGE: DurableObjectNamespace<import("./index.ts").Range>;
  DISPATCHER: DurableObjectNamespace<import("./index.ts").Dispatcher>;
  SENDER: DurableObjectNamespace<import("./index.ts").Sender>;
}
