// Services wait for the disk at every commit, so tests keep their data in memory where there is room. `kill -9` leaves
// the operating system's cache intact, so a disk would show nothing more. Benchmarks run no setup, and use the disk.
import { existsSync, mkdtempSync, rmSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GB } from "../../src/platform/units.ts";

const MEMORY = "/dev/shm";

/** Where services' data directories go. */
export const dataRoot = () => process.env.TEST_DATA_ROOT ?? tmpdir();

export default function setup() {
  // In a container it often has only 64 MB.
  const { bavail = 0, bsize = 0 } = existsSync(MEMORY) ? statfsSync(MEMORY) : {};
  const root = mkdtempSync(join(bavail * bsize >= 2 * GB ? MEMORY : tmpdir(), "edgetally-tests-"));
  process.env.TEST_DATA_ROOT = root;
  return () => rmSync(root, { recursive: true, force: true });
}
