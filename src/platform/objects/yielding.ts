/** Lets other requests take a turn. Storage, calls to objects and local R2 answer without leaving the current one. */
export const letOthersRun = () => scheduler.wait(0);

/** Returns a function that is told of work done, and lets others run after each `quota` of it. The clock stands still in production. */
export function yieldEvery(quota: number, pause = letOthersRun): (work: number) => Promise<void> {
  let done = 0;
  return async (work) => {
    done += work;
    if (done < quota) return;
    done = 0;
    await pause();
  };
}
