import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { listen, parseNdjson, type SinkServer } from "./server.ts";

/** The service's own bucket, taken down by an injected fault. */
export function r2Archive(): SinkServer {
  return {
    sink: (name) => ({ name, type: "r2" }),
    async records(name, service) {
      const bucket = await service.runtime.miniflare.getR2Bucket("BUCKET");
      const { objects } = await bucket.list({ prefix: `archive/${name}/` });
      const bodies = await Promise.all(objects.map(async ({ key }) => (await bucket.get(key)).arrayBuffer()));
      return bodies.flatMap((body) => parseNdjson(gunzipSync(body)));
    },
    down: (service) => service.setFaults([{ call: "^BUCKET.put archive/", when: "before" }]),
    up: (service) => service.setFaults([]),
    stop: async () => {},
  };
}

/** Takes every POST, unless `answers` holds another way to answer that sink. */
export async function startHttpReceiver() {
  const requests: { name: string; url: string; headers: IncomingHttpHeaders; body: Buffer; taken: boolean }[] = [];
  const answers = new Map<string, (response: ServerResponse) => unknown>();
  const server = await listen(
    createServer(async (request, response) => {
      const sent = await buffer(request).catch(() => undefined);
      if (!sent) return;
      const { url, headers } = request;
      const name = url.split(/[/?]/)[1];
      const body = headers["content-encoding"] === "gzip" ? gunzipSync(sent) : sent;
      if (answers.has(name)) answers.get(name)(response);
      else response.end();
      requests.push({ name, url, headers, body, taken: response.writableEnded && response.statusCode === 200 });
    }),
  );
  const requestsOf = (name: string) => requests.filter((request) => request.name === name);
  return {
    ...server,
    answers,
    requestsOf,
    sink: (name: string) => ({ name, type: "http", url: `http://127.0.0.1:${server.port}/${name}` }),
    records: async (name: string) => requestsOf(name).flatMap(({ body, taken }) => (taken ? parseNdjson(body) : [])),
  };
}
