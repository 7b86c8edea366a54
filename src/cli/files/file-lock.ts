// The kernel holds these locks, so a lock is released even if its holder crashes, and a copy of the file is not locked.
import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/**
 * Gives the descriptor that holds the lock until it is closed, or nothing if another holds it. The file must stay
 * empty, because on Windows nobody else can read a locked file.
 */
export function tryLockFile(path: string, { shared = false } = {}): number | undefined {
  // It is native code, so the commands that need no lock do not load it. Its release 1.6.0 crashes Node 20.
  const {
    tryLock,
  }: { tryLock(descriptor: number, options: { shared: boolean }): boolean } = require("fs-native-extensions");
  const descriptor = openSync(path, shared ? "r" : "a+", 0o600);
  if (tryLock(descriptor, { shared })) return descriptor;
  closeSync(descriptor);
  return undefined;
}

export function isLocked(path: string): boolean {
  const descriptor = tryLockFile(path, { shared: true });
  if (descriptor !== undefined) closeSync(descriptor);
  return descriptor === undefined;
}
