import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Redis from "ioredis";
import { freePort, startProgram } from "../../../test/harness/programs.ts";

/** Redis on a loopback port, and a client. It stores nothing on disk unless `settings` say so. */
export async function startRedisServer(settings: string[] = []) {
  const directory = mkdtempSync(join(tmpdir(), "edgetally-redis-"));
  const port = await freePort();
  const args = ["--bind", "127.0.0.1", "--port", `${port}`, "--dir", directory, "--save", "", ...settings];
  const server = await startProgram("redis-server", args, { port });
  const client = new Redis(port, "127.0.0.1");
  return {
    client,
    usedBytes: async () => Number(/used_memory:(\d+)/.exec(await client.info("memory"))[1]),
    async stop() {
      client.disconnect();
      await server.stop("SIGKILL");
      rmSync(directory, { recursive: true });
    },
  };
}
