import type { Capability } from "../platform/worker.ts";

export const metrics: Capability = { routes: [] };
