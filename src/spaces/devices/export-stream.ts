import { logFailure } from "../../platform/log.ts";
import type { SpaceInfo } from "../directory.ts";

/**
 * The body of an export. A failure before the first piece throws, and so is an ordinary error reply. After it, workerd
 * ends the body as if it were whole. So a text format, in which that would go unnoticed, passes a `lastLine` that says so.
 */
export async function exportStream(
  space: SpaceInfo,
  pieces: AsyncGenerator<Uint8Array, void>,
  { logEvent, lastLine }: { logEvent: string; lastLine?: string },
): Promise<ReadableStream> {
  const first = await pieces.next();
  const pass = (controller: ReadableStreamDefaultController, { done, value }: typeof first) =>
    done ? controller.close() : controller.enqueue(value);
  return new ReadableStream({
    start: (controller) => pass(controller, first),
    async pull(controller) {
      const next = await pieces.next().catch((error) => {
        logFailure(logEvent, error, { space: space.name });
        if (lastLine === undefined) throw error;
        return { value: new TextEncoder().encode(lastLine) };
      });
      pass(controller, next);
    },
    cancel: async () => void (await pieces.return()),
  });
}
