import type { Capability } from "../platform/worker.ts";

export const campaigns: Capability = { routes: [] };
