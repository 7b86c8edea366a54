// The two usual homes of an ID-to-offset table, each made durable and used in its fastest batch form.
import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { eventually, freePort, startProgram } from "../../../test/harness/programs.ts";
import { CLIENTS } from "../../../test/models/ids/load.ts";
import { startRedisServer } from "./redis.ts";

export interface Peer {
  /** Gets or assigns the offset of each ID. */
  resolve(ids: string[]): Promise<unknown[]>;
  /** Stores IDs that are all new, before anything is timed. */
  load(ids: string[]): Promise<unknown>;
  settle(): Promise<unknown>;
  size(): Promise<{ ids: number; bytes: number }>;
  stop(): Promise<void>;
}

// HMGET and HSET in runs of a thousand take less time than a call for each ID.
const GET_OR_ASSIGN = `
local offsets, fresh, nextOffset = {}, {}, redis.call('HLEN', KEYS[1])
for first = 1, #ARGV, 1000 do
  local known, writes = redis.call('HMGET', KEYS[1], unpack(ARGV, first, math.min(first + 999, #ARGV))), {}
  for n = 1, #known do
    local id = ARGV[first + n - 1]
    local offset = known[n] or fresh[id]
    if not offset then
      offset, fresh[id], nextOffset = nextOffset, nextOffset, nextOffset + 1
      writes[#writes + 1] = id
      writes[#writes + 1] = offset
    end
    offsets[first + n - 1] = offset
  end
  if #writes > 0 then redis.call('HSET', KEYS[1], unpack(writes)) end
end
return offsets`;

export async function startRedis(): Promise<Peer> {
  const durable = ["--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"];
  const { client, usedBytes, stop } = await startRedisServer(durable);
  const script = await client.script("LOAD", GET_OR_ASSIGN);
  const resolve = (ids: string[]) => client.evalsha(script, 1, "ids", ids);
  const size = async () => ({ ids: await client.hlen("ids"), bytes: await usedBytes() });
  return { resolve, load: resolve, settle: async () => {}, size, stop };
}

const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const TABLE = `CREATE TABLE ids (id bytea PRIMARY KEY, "offset" bigint GENERATED ALWAYS AS IDENTITY (CACHE 1000))`;
// The subquery makes every ID an index lookup, where a join could be planned as a scan of the table.
const LOOKUP = `SELECT json_agg((SELECT "offset" FROM ids WHERE ids.id = asked.id)) AS offsets
  FROM unnest($1::bytea[]) AS asked (id)`;
const INSERT = `WITH fresh AS (INSERT INTO ids SELECT id FROM unnest($1::bytea[]) AS asked (id) ORDER BY id
  ON CONFLICT DO NOTHING RETURNING id, "offset")
  SELECT json_agg("offset" ORDER BY place) AS offsets
  FROM unnest($1::bytea[]) WITH ORDINALITY AS asked (id, place) LEFT JOIN fresh USING (id)`;

/** An array literal of the IDs as 17 bytes each, as compact as our own. */
const asBytes = (ids: string[]) => `{${ids.map((id) => `"\\\\x68${id.slice(1)}"`)}}`;

export async function startPostgres(): Promise<Peer> {
  const directory = mkdtempSync(join(tmpdir(), "edgetally-postgres-"));
  const programs = join(DEBIAN_POSTGRES, readdirSync(DEBIAN_POSTGRES).sort().at(-1), "bin");
  // PostgreSQL does not run as root, so root runs it as the account that Debian made for it.
  const account = (flag: string) => Number(execFileSync("id", [flag, "postgres"]));
  const user = process.getuid() === 0 ? { uid: account("-u"), gid: account("-g") } : {};
  if (user.uid) chownSync(directory, user.uid, user.gid);
  const options = { ...user, cwd: directory };
  execFileSync(
    join(programs, "initdb"),
    ["-D", directory, "-U", "bench", "-A", "trust", "--no-sync", "--locale=C"],
    options,
  );
  const port = await freePort();
  const settings = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "shared_buffers=1GB",
    "max_wal_size=8GB",
    "jit=off",
  ];
  const args = ["-D", directory, "-p", `${port}`, ...settings.flatMap((setting) => ["-c", setting])];
  const server = await startProgram(join(programs, "postgres"), args, { ...options, port });
  const pool = new pg.Pool({ host: "127.0.0.1", port, user: "bench", database: "postgres", max: CLIENTS });
  await eventually("PostgreSQL to take queries", () => pool.query(TABLE));
  const ask = async (text: string, ids: string[]) => (await pool.query(text, [asBytes(ids)])).rows[0].offsets;
  return {
    async resolve(ids) {
      const offsets = new Map(ids.map((id) => [id, null]));
      // An ID that another client inserted first is left out by the insert, and found by the second lookup.
      for (const text of [LOOKUP, INSERT, LOOKUP]) {
        const missing = [...offsets.keys()].filter((id) => offsets.get(id) === null);
        if (missing.length === 0) break;
        for (const [index, offset] of (await ask(text, missing)).entries()) offsets.set(missing[index], offset);
      }
      return ids.map((id) => offsets.get(id));
    },
    load: (ids) => pool.query("INSERT INTO ids SELECT unnest($1::bytea[])", [asBytes(ids)]),
    settle: async () => [await pool.query("VACUUM ANALYZE ids"), await pool.query("CHECKPOINT")],
    async size() {
      const { rows } = await pool.query("SELECT count(*) AS ids, pg_total_relation_size('ids') AS bytes FROM ids");
      return { ids: Number(rows[0].ids), bytes: Number(rows[0].bytes) };
    },
    async stop() {
      await pool.end();
      await server.stop();
      rmSync(directory, { recursive: true });
    },
  };
}
