import { createHash } from "node:crypto";
import { AwsV4Signer } from "aws4fetch";
import { gzip } from "../../../platform/http/compression.ts";
import { MB } from "../../../platform/units.ts";
import type { SinkOf } from "../forwarding/settings.ts";
import { ARCHIVE_ROOT, hourFolder } from "./archive-listing.ts";
import type { Connect, Connection, Part } from "./connection.ts";
import { request } from "./request.ts";
import { regionInError, regionInHost } from "./s3-region.ts";

const PART_BYTES = 4 * MB;
export const ARCHIVE_TYPE = "application/gzip";

/**
 * Hive-style folders by arrival, and names that sort in the log's order. A retry overwrites its earlier attempt,
 * but two sinks that share a folder never overwrite each other.
 */
function objectName(sink: string, { source, batchId, sequence, arrivedMs, index }: Part): string {
  const name = `${String(sequence).padStart(12, "0")}-${String(index).padStart(2, "0")}-${sink}-${batchId}`;
  return `source=${source}/${hourFolder(arrivedMs)}${name}.ndjson.gz`;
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

export const connectR2: Connect<SinkOf<"r2">> = ({ name, url }, { bucket }) =>
  archive(name, ARCHIVE_ROOT + (url?.slice("r2://".length) ?? name), (key, gzipped) =>
    bucket.put(key, gzipped, { httpMetadata: { contentType: ARCHIVE_TYPE } }),
  );

export const connectS3: Connect<SinkOf<"s3">> = (sink, { signal }) => {
  const { accessKeyId, secretAccessKey, sessionToken } = sink;
  let region = sink.region ?? regionInHost(sink.url);
  let expectedRegion: string | undefined;
  const explain = (reply: string) => {
    const code = /<Code>(\w{1,64})<\/Code>/.exec(reply)?.[1];
    expectedRegion = regionInError(reply);
    return code && expectedRegion ? `${code}. It expects the region ${expectedRegion}` : code;
  };
  async function put(url: string, body: Uint8Array): Promise<void> {
    const headers = {
      "content-type": ARCHIVE_TYPE,
      // With the body's hash signed, the store refuses an object that was changed on the way.
      "x-amz-content-sha256": createHash("sha256").update(body).digest("hex"),
      // A bucket with Object Lock wants a checksum besides, and this is the one that every store knows.
      "content-md5": createHash("md5").update(body).digest("base64"),
    };
    const credentials = { accessKeyId, secretAccessKey, sessionToken, region, service: "s3" };
    const signed = await new AwsV4Signer({ ...credentials, method: "PUT", url, headers }).sign();
    await request(url, { method: "PUT", headers: signed.headers, body, signal }, explain);
  }
  return archive(sink.name, sink.url, (url, body) =>
    put(url, body).catch((error) => {
      if (sink.region || !expectedRegion || expectedRegion === region) throw error;
      region = expectedRegion;
      return put(url, body);
    }),
  );
};
