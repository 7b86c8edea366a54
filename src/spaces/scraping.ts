import type { Access } from "../platform/auth/access.ts";
import { logFailure } from "../platform/log.ts";
import { fanOutWithTimeout } from "../platform/objects/timeout.ts";
import { SECOND_MS } from "../platform/units.ts";
import { listSpaces, type SpaceInfo } from "./directory.ts";

/** Prometheus gives a whole scrape ten seconds unless told otherwise. */
const PACE = { width: 16, waitMs: 5 * SECOND_MS };

/** Reads each space that the token may see. One that is late gives undefined, as does one that fails, which is logged. */
export async function scrapeSpaces<Figures>(
  env: Env,
  access: Access,
  failureEvent: string,
  read: (space: SpaceInfo) => Promise<Figures>,
  use: (labels: { space: string }, figures: Figures | undefined) => void,
): Promise<void> {
  const visible = (await listSpaces(env)).filter(({ name }) => access.seesSpace(name));
  await fanOutWithTimeout(
    visible,
    PACE,
    (space) => read(space).catch((error) => void logFailure(failureEvent, error, { space: space.name })),
    ({ name }, figures) => use({ space: name }, figures),
  );
}
