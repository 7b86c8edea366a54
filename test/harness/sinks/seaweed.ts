import { writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { AwsClient } from "aws4fetch";
import { eventually, startProgram } from "../programs.ts";
import { lastingPort, parseNdjson, type SinkServer, scratchDirectory } from "./server.ts";

const KEYS = { accessKeyId: "test-access-key", secretAccessKey: "test-secret-key" };

/** SeaweedFS with one bucket, which checks every request's signature. */
export async function startSeaweed(): Promise<SinkServer> {
  const { file, remove } = scratchDirectory("seaweed");
  const credentials = [{ accessKey: KEYS.accessKeyId, secretKey: KEYS.secretAccessKey }];
  const identities = [{ name: "test", credentials, actions: ["Admin", "Read", "Write", "List"] }];
  writeFileSync(file("s3.json"), JSON.stringify({ identities }));
  const flags = {
    dir: file(),
    ip: "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": false,
    "master.peers": "none",
    "master.volumeSizeLimitMB": 64,
    "volume.max": 32,
    "volume.minFreeSpace": 0,
    "filer.localSocket": file("filer.sock"),
    s3: true,
    "s3.config": file("s3.json"),
    "s3.localSocket": file("s3.sock"),
    "s3.port.iceberg": 0,
  };
  for (const part of ["master", "volume", "filer", "s3"]) {
    flags[`${part}.port`] = await lastingPort();
    flags[`${part}.port.grpc`] = await lastingPort();
  }
  const args = [`-logdir=${file()}`, "server", ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const bucket = `http://127.0.0.1:${flags["s3.port"]}/logs`;
  const client = new AwsClient({ ...KEYS, service: "s3", retries: 0 });
  let program: Awaited<ReturnType<typeof startProgram>>;
  const up = async () => {
    program = await startProgram("weed", args, { port: flags["s3.port"], cwd: file() });
    await eventually("SeaweedFS to take an object", async () => {
      await client.fetch(bucket, { method: "PUT" });
      return (await client.fetch(`${bucket}/ready`, { method: "PUT", body: "ready" })).ok;
    });
  };
  const down = () => program.stop("SIGKILL");
  await up();
  return {
    sink: (name) => ({ name, type: "s3", url: `${bucket}/${name}`, ...KEYS }),
    async records(name) {
      const listing = await (await client.fetch(`${bucket}?list-type=2&prefix=${name}/`)).text();
      const keys = Array.from(listing.matchAll(/<Key>(.*?)<\/Key>/g), ([, key]) => key);
      const bodies = await Promise.all(keys.map(async (key) => (await client.fetch(`${bucket}/${key}`)).arrayBuffer()));
      return bodies.flatMap((body) => parseNdjson(gunzipSync(body)));
    },
    up,
    down,
    stop: () => down().then(remove),
  };
}
