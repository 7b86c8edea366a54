import { readFile, stat } from "node:fs/promises";
import { formatBytes } from "../client/format.ts";
import { MAX_GEO_BYTES } from "../platform/limits/logs.ts";
import { MB } from "../platform/units.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { Input } from "./files/input.ts";
import { report, say, table, UsageError } from "./output.ts";

async function readGeoFile(path: string): Promise<Uint8Array> {
  if (path === "-") return Buffer.concat(await process.stdin.toArray());
  await Input.check(path);
  if ((await stat(path)).size <= MAX_GEO_BYTES) return readFile(path);
  throw new UsageError(
    `${path} is over ${MAX_GEO_BYTES / MB} MB. Use a file of countries or of networks, not one of cities.`,
  );
}

export async function geo(
  field: "country" | "asn" | undefined,
  path: string | undefined,
  options: ConnectionOptions & { remove?: boolean },
): Promise<void> {
  if (options.remove && (!field || path)) throw new UsageError("Name only the field: edgetally geo country --remove");
  const client = connect(options);
  if (field && path) await client.call("PUT /v1/geo/{field}", { params: { field }, upload: await readGeoFile(path) });
  if (field && options.remove) await client.call("DELETE /v1/geo/{field}", { params: { field } });
  report(options, await client.call("GET /v1/geo"), (files) => {
    const rows = Object.entries(files).map(([name, file]) =>
      file ? [name, file.type, file.built.slice(0, 10), formatBytes(file.bytes)] : [name, "no file", "-", "-"],
    );
    table([["FIELD", "TYPE", "BUILT", "SIZE"], ...rows]);
    if (path) say("It applies to the logs that arrive from now on, everywhere within 30 seconds.");
  });
}
