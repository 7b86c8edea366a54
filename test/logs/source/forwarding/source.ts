import { ndjson } from "../../../harness/log-service.ts";
import { eventually } from "../../../harness/programs.ts";
import type { Service } from "../../../harness/service.ts";

let sources = 0;
/** Before any clock that a test sets: a time in the future would be replaced by the arrival. */
const startTime = new Date().toISOString();

/** A new source, with short ways to set it, send to it and follow its sinks. */
export function newSource(service: Service) {
  const name = `s${++sources}`;
  const path = `/v1/sources/${name}`;
  let made = 0;
  const source = {
    name,
    path,
    put: (settings: object) => service.ok("PUT", path, settings),
    get: () => service.ok("GET", path),
    /** Records that no other call has made, as a sink should receive them. */
    make: (count: number, fields: (index: number) => object = () => ({})) =>
      Array.from({ length: count }, (_, index) => ({
        time: startTime,
        status: 200,
        host: `${name}.example.com`,
        path: `/${made++}`,
        ...fields(index),
      })),
    post: (records: object[]) => service.request("POST", `/v1/logs?source=${name}`, ndjson(records)),
    async send(records: object[]) {
      await service.ok("POST", `/v1/logs?source=${name}`, ndjson(records));
      return records;
    },
    retry: (sink: string, body = {}) => service.ok("POST", `${path}/sinks/${sink}/retry`, body),
    /** A sink's status, once it fits. */
    until: (sink: string, fits: (status) => unknown, timeoutMs = 25_000) =>
      eventually(
        `the sink ${sink}`,
        async () => {
          const status = (await source.get()).status.sinks.find((each) => each.name === sink);
          if (!fits(status)) throw new Error(JSON.stringify(status));
          return status;
        },
        timeoutMs,
      ),
    delivered: (sink: string, timeoutMs?: number) => source.until(sink, ({ lag }) => lag.batches === 0, timeoutMs),
    failing: (sink: string) => source.until(sink, ({ state }) => state === "failing"),
  };
  return source;
}
