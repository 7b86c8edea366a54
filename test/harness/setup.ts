import fc from "fast-check";
import { vi } from "vitest";

fc.configureGlobal({ seed: 20270102 });

// Each file gets fresh copies of the project's own modules and of the environment, whichever files ran before it.
vi.resetModules();
vi.unstubAllEnvs();
