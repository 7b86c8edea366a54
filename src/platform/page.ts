import type { Capability } from "./worker.ts";

export const page: Capability = { routes: [] };
