// The small JSON files in which `send` keeps its progress between runs.
import { createHash } from "node:crypto";
import { closeSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { DAY_MS } from "../../platform/units.ts";
import { warn } from "../output.ts";
import { tryLockFile } from "./file-lock.ts";

const KEPT_MS = 400 * DAY_MS;

/** States that could not be written. This run still needs them, to recognise a file that it sent after a rotation. */
const unsaved = new Map<string, string>();

/** The names that this process has locked. */
const locked = new Set<string>();

const directory = () => join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "edgetally", "sent");

export const hashOf = (content: string | Uint8Array) => createHash("sha256").update(content).digest("hex");

/** Where the file `name` may be written. */
export function statePath(name: string): string {
  mkdirSync(directory(), { recursive: true, mode: 0o700 });
  return join(directory(), name);
}

export function readState<State extends { version: number }>(name: string, version: number): State | undefined {
  try {
    const state: State = JSON.parse(unsaved.get(name) ?? readFileSync(join(directory(), name), "utf8"));
    return state.version === version ? state : undefined;
  } catch {
    return undefined;
  }
}

export function writeState(name: string, state: { version: number }): void {
  const text = JSON.stringify(state);
  try {
    const file = statePath(name);
    writeFileSync(`${file}.${process.pid}`, text);
    renameSync(`${file}.${process.pid}`, file);
    unsaved.delete(name);
  } catch (error) {
    if (unsaved.size === 0) {
      warn(
        `Progress cannot be saved, so a later run would start over: ${(error as Error).message}. Set XDG_STATE_HOME.`,
      );
    }
    unsaved.set(name, text);
  }
}

/** When the file `name` was last written, or 0 if it never was. */
export function writtenMs(name: string): number {
  try {
    return unsaved.has(name) ? Date.now() : statSync(join(directory(), name)).mtimeMs;
  } catch {
    return 0;
  }
}

export function deleteState(name: string): void {
  try {
    rmSync(join(directory(), name));
  } catch {
    // The directory is read-only, or another run has just deleted it.
  }
}

export const isLockedHere = (name: string) => locked.has(name);

/** Locks the file `name`, and gives a function that unlocks it. Gives nothing if it is locked already. */
export function lockState(name: string): (() => void) | undefined {
  const unlock = locked.has(name) ? undefined : lockFile(name);
  if (!unlock) return undefined;
  locked.add(name);
  return () => {
    locked.delete(name);
    unlock();
  };
}

function lockFile(name: string): (() => void) | undefined {
  try {
    const descriptor = tryLockFile(statePath(`${name}.lock`));
    return descriptor === undefined ? undefined : () => closeSync(descriptor);
  } catch {
    // A read-only home has no locks, nor has Alpine Linux. Logs must still be sent from there.
    return () => {};
  }
}

/** Deletes the states of logs that have not been seen for a long time. */
export function pruneStates(): void {
  try {
    for (const name of readdirSync(directory())) {
      // A lock file is never written to, so it is kept for as long as the state that it guards.
      const usedMs = Math.max(writtenMs(name), writtenMs(name.replace(/\.lock$/, "")));
      if (usedMs < Date.now() - KEPT_MS) rmSync(join(directory(), name));
    }
  } catch {
    // There are none yet, or another run is pruning them.
  }
}
