import { access, constants, realpath, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { UsageError } from "../output.ts";

/**
 * Where a command's output goes, and the file that is there now. It is written as `draft`, and renamed to `target`
 * once it is whole. A link stays a link. Gives nothing for a device or a pipe, which a file must not replace.
 */
export async function findOutputFile(path: string) {
  const earlier = await stat(path).catch(() => undefined);
  if (earlier?.isDirectory()) throw new UsageError(`${path} is a directory. Name a file.`);
  if (earlier?.isFile() === false) return undefined;
  const target = earlier ? await realpath(path) : path;
  await access(dirname(target), constants.W_OK).catch(() => {
    throw new UsageError(`The folder ${dirname(target)} does not exist, or you may not write to it.`);
  });
  return { target, draft: `${target}.partial`, earlier };
}
