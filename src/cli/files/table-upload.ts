import { plural } from "../../client/format.ts";
import { rethrowWithFlags, withFlags } from "../flags.ts";
import { progress, UsageError } from "../output.ts";
import { Input } from "./input.ts";

export interface Total {
  imported: number;
  unchanged?: number;
  rejected: number;
  errors: { line: number; reason: string }[];
}

const rowsIn = ({ imported, unchanged = 0, rejected }: Total) => imported + unchanged + rejected;

/** Sends a file or standard input with `send`, and shows the progress. */
export async function uploadTable<Reply extends Total>(
  path: string,
  send: (table: AsyncIterable<Uint8Array>, onProgress: (total: Total) => void) => Promise<Reply>,
): Promise<Reply> {
  return Input.using(path, async (input) => {
    const draw = progress(input.name);
    const onProgress = (sum: Total) => draw(plural(rowsIn(sum), "row"), input.position, input.sizeBytes);
    const total = await send(input.read(), onProgress).catch(rethrowWithFlags);
    if (rowsIn(total) === 0) throw new UsageError(`There are no rows in ${input.name}.`);
    return { ...total, errors: total.errors.map(({ line, reason }) => ({ line, reason: withFlags(reason) })) };
  });
}
