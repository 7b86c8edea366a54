import type { Capability } from "../platform/worker.ts";

export const devices: Capability = { routes: [] };
