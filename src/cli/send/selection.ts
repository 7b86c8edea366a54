// The files that the command line names: by their paths, by patterns, or by their directories.
import { opendirSync, readdirSync, type Stats, statSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import picomatch from "picomatch";
import { convertPathToPattern, glob, isDynamicPattern } from "tinyglobby";
import { UsageError } from "../output.ts";
import { describeFile, type FoundFile } from "./rotated-files.ts";

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export function isPipe(argument: string): boolean {
  const stats = statOf(argument);
  return argument === "-" || Boolean(stats && !stats.isFile() && !stats.isDirectory());
}

/** For an argument that matches nothing. */
export function depthAdvice(argument: string): string {
  const entries = statOf(argument)?.isDirectory() ? readdirSync(argument, { withFileTypes: true }) : [];
  const hasDirectories = entries.some((entry) => entry.isDirectory());
  return hasDirectories ? ` For files in the directories inside it, give '${join(argument, "**")}'.` : "";
}

function patternIn(directory: string, pattern: string): string {
  try {
    // A search passes over a directory that it cannot read, and would find nothing for ever.
    opendirSync(directory).closeSync();
  } catch (error) {
    const isDenied = (error as NodeJS.ErrnoException).code === "EACCES";
    throw new UsageError(isDenied ? `This user may not read ${directory}.` : `There is no directory ${directory}.`);
  }
  return `${convertPathToPattern(resolve(directory)).replace(/\/$/, "")}/${pattern}`;
}

/** The argument as an absolute pattern, unless it names one file. A name that exists is never taken for a pattern. */
function patternOf(argument: string): string | undefined {
  const stats = statOf(argument);
  if (stats?.isDirectory()) return patternIn(argument, "*");
  if (stats || !isDynamicPattern(argument)) return undefined;
  const { base, glob: rest } = picomatch.scan(argument.replaceAll(sep, "/"), { unescape: true });
  return patternIn(base || ".", rest);
}

export class Selection {
  /** The arguments that each name one file or pipe. */
  readonly paths: string[] = [];
  readonly patterns: string[] = [];
  readonly #named = new Map<string, string>();
  /** By argument. */
  readonly #matchers = new Map<string, (path: string) => boolean>();

  constructor(readonly given: string[]) {
    for (const argument of given) {
      const pattern = argument === "-" ? undefined : patternOf(argument);
      if (pattern) {
        this.patterns.push(pattern);
        this.#matchers.set(argument, picomatch(pattern, { windows: sep === "\\" }));
      } else if (!this.#named.has(resolve(argument))) {
        this.#named.set(resolve(argument), argument);
        this.paths.push(argument);
      }
    }
  }

  /** The argument that names this very file, if there is one. */
  nameOf(path: string): string | undefined {
    return this.#named.get(path);
  }

  includes(path: string): boolean {
    return this.#named.has(path) || [...this.#matchers.values()].some((matches) => matches(path));
  }

  /** The patterns and directories that match none of `files`, as they were given. */
  unmatched(files: FoundFile[]): string[] {
    return [...this.#matchers]
      .filter(([, matches]) => !files.some(({ path }) => matches(path)))
      .map(([given]) => given);
  }

  /** The files that are selected now, and those whose names go on from a match as a rotated file's may. Oldest first. */
  async list(): Promise<FoundFile[]> {
    const patterns = this.patterns.flatMap((pattern) => [pattern, `${pattern}[._-]*`]);
    const matched = await glob(patterns, { absolute: true, expandDirectories: false });
    const paths = new Set([...this.#named.keys(), ...matched.map((path) => resolve(path))]);
    const files = await Promise.all(
      Array.from(paths, async (path) => {
        // A link such as `current` leads to a file that is listed under its own name.
        const target = await realpath(path).catch(() => path);
        return target !== path && paths.has(target) && !this.#named.has(path) ? undefined : describeFile(path);
      }),
    );
    return files.filter((file) => file !== undefined).sort((a, b) => a.modifiedMs - b.modifiedMs);
  }
}
