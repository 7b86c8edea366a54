/** Yields to the event loop. Awaiting storage, an object or local R2 does not, so a long task would hold up other requests. */
export const letOthersRun = () => scheduler.wait(0);

/**
 * Returns a function that is told of work done, and lets others run after each `quota` of it. It counts work and not time,
 * because on Cloudflare the clock does not advance while code runs.
 */
export function yieldEvery(quota: number, pause = letOthersRun): (work: number) => Promise<void> {
  let done = 0;
  return async (work) => {
    done += work;
    if (done < quota) return;
    done = 0;
    await pause();
  };
}
