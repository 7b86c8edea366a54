import { CLI } from "../harness/commands.ts";

const PRELOAD = `
  import { syncBuiltinESMExports } from "node:module";
  import timers from "node:timers/promises";
  const { setTimeout: sleep } = timers;
  timers.setTimeout = (ms, ...rest) => sleep(ms / 10, ...rest);
  syncBuiltinESMExports();
`;

/** As `CLI`, but its polls of files, records and locks come ten times as often. */
export const QUICK_CLI = ["--import", `data:text/javascript,${encodeURIComponent(PRELOAD)}`, ...CLI];
