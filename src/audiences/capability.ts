import type { Capability } from "../platform/worker.ts";

export const audiences: Capability = { routes: [] };
