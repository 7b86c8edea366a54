import { Buffer } from "node:buffer";
import { unescape as percentDecoded } from "node:querystring";
import { digest } from "../../../platform/digest.ts";
import { gzip } from "../../../platform/http/compression.ts";
import type { SinkOf } from "../forwarding/settings.ts";
import type { Connect } from "./connection.ts";
import { request } from "./request.ts";

/** Just under what nginx accepts unless it is told otherwise. */
const DEFAULT_REQUEST_BYTES = 1_000_000;

export const connectHttp: Connect<SinkOf<"http">> = (sink, { signal }) => {
  const url = new URL(sink.url);
  const fixed = new Headers({ "content-type": "application/x-ndjson", "user-agent": "edgetally" });
  if (url.username || url.password) {
    fixed.set(
      "authorization",
      `Basic ${Buffer.from(percentDecoded(`${url.username}:${url.password}`)).toString("base64")}`,
    );
    url.username = url.password = "";
  }
  for (const [name, value] of Object.entries(sink.headers ?? {})) fixed.set(name, value);
  if (sink.compression === "gzip") fixed.set("content-encoding", "gzip");
  const partBytes = sink.maxRequestBytes ?? DEFAULT_REQUEST_BYTES;
  // These settings decide which records a part holds, so they are in its key, or a receiver could drop it as a repeat.
  const settingsHash = digest(JSON.stringify([sink.name, partBytes, sink.filter])).slice(0, 8);
  return {
    partBytes,
    async send({ source, batchId, sequence, index }, ndjson) {
      const headers = new Headers(fixed);
      headers.set("idempotency-key", `${batchId}.${settingsHash}.${index}`);
      headers.set("edgetally-source", source);
      headers.set("edgetally-batch", batchId);
      headers.set("edgetally-cursor", String(sequence));
      const body = sink.compression === "gzip" ? gzip(ndjson) : ndjson;
      await request(url.href, { method: "POST", headers, body, signal });
    },
  };
};
