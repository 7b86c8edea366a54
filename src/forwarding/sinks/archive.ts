import { Buffer } from "node:buffer";
import { AwsV4Signer } from "aws4fetch";
import { MB } from "../../platform/units.ts";
import { gzip } from "../batch-log.ts";
import type { SinkOf } from "../settings.ts";
import type { Connect, Connection, Part } from "./connection.ts";
import { request } from "./request.ts";

const PART_BYTES = 4 * MB;
const CONTENT_TYPE = "application/gzip";

/**
 * Hive-style folders by arrival, and names that sort in the log's order. A second try overwrites the first, but
 * another sink that shares the folder does not.
 */
function objectName(sink: string, { source, batchId, sequence, arrivedMs, index }: Part): string {
  const time = new Date(arrivedMs).toISOString();
  const name = `${String(sequence).padStart(12, "0")}-${String(index).padStart(2, "0")}-${sink}-${batchId}`;
  return `source=${source}/date=${time.slice(0, 10)}/hour=${time.slice(11, 13)}/${name}.ndjson.gz`;
}

function archive(
  sink: string,
  folder: string,
  put: (path: string, gzipped: Uint8Array) => Promise<unknown>,
): Connection {
  const sendGzipped = async (part: Part, gzipped: Uint8Array) => {
    await put(`${folder.replace(/\/$/, "")}/${objectName(sink, part)}`, gzipped);
  };
  return { partBytes: PART_BYTES, sendGzipped, send: (part, ndjson) => sendGzipped(part, gzip(ndjson)) };
}

/** Everything goes under archive/, so that no setting can reach the service's own objects. */
export const connectR2: Connect<SinkOf<"r2">> = ({ name, url }, { bucket }) =>
  archive(name, `archive/${url?.slice("r2://".length) ?? name}`, (key, gzipped) =>
    bucket.put(key, gzipped, { httpMetadata: { contentType: CONTENT_TYPE } }),
  );

export const connectS3: Connect<SinkOf<"s3">> = (sink, { signal }) =>
  archive(sink.name, sink.url, async (url, body) => {
    const { accessKeyId, secretAccessKey, sessionToken, region } = sink;
    // With the body's hash signed, the store refuses an object that was changed on the way.
    const hash = Buffer.from(await crypto.subtle.digest("SHA-256", body)).toString("hex");
    const signed = await new AwsV4Signer({
      ...{ accessKeyId, secretAccessKey, sessionToken, region, service: "s3" },
      method: "PUT",
      url,
      headers: { "content-type": CONTENT_TYPE, "x-amz-content-sha256": hash },
    }).sign();
    const errorCode = (reply: string) => /<Code>(\w{1,64})<\/Code>/.exec(reply)?.[1];
    await request(url, { method: "PUT", headers: signed.headers, body, signal }, errorCode);
  });
