import type { Capability } from "../platform/worker.ts";

export const sources: Capability = { routes: [] };
