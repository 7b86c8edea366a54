import type { Capability } from "../platform/worker.ts";

export const ingest: Capability = { routes: [] };
