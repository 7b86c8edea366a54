import { SECOND_MS } from "./units.ts";

/** The result of `work`, or an error once `timeoutMs` have passed. Stopping the work is up to the caller. */
export async function within<Result>(timeoutMs: number, work: Promise<Result>): Promise<Result> {
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(new Error(`No answer in ${Math.round(timeoutMs / SECOND_MS)} s`)), timeoutMs);
  try {
    return await Promise.race([work, timeout]);
  } finally {
    clearTimeout(timer);
  }
}
