import { logFailure } from "../../../platform/log.ts";
import { SECOND_MS } from "../../../platform/units.ts";
import type { BatchLog } from "../batch-log/batch-log.ts";
import { deliverBacklog } from "./delivery.ts";

/** While there is work, an alarm is set this far ahead, which takes the work up again if the object crashes. */
export const WATCHDOG_MS = 5 * SECOND_MS;

/**
 * Runs a background task for each sink that is behind. The alarm starts tasks but does not wait for them, because an
 * object has only one alarm, and a sink that hangs would hold it up for the others.
 */
export class DeliveryTasks {
  readonly #running = new Map<string, AbortController>();

  constructor(
    private readonly log: BatchLog,
    private readonly wakeBy: (timeMs: number) => Promise<void>,
  ) {}

  /** Call it after a commit or a change of sinks. It sets the alarm even with no sink, because the log needs sweeping. */
  async resume(): Promise<void> {
    await this.wakeBy(Date.now() + WATCHDOG_MS);
    this.#start();
  }

  /** The alarm's work. */
  async startDue(): Promise<void> {
    const nextMs = this.#start();
    if (nextMs !== undefined) await this.wakeBy(nextMs);
  }

  get isRunning(): boolean {
    return this.#running.size > 0;
  }

  abort(sink: string): void {
    this.#running.get(sink)?.abort();
  }

  /** Starts a task for each sink that is behind and not backing off. Returns when to look again. */
  #start(): number | undefined {
    const [sinks, index, nowMs] = [this.log.sinks(), this.log.index(), Date.now()];
    const wakeTimesMs = sinks.all
      .filter(({ name, paused }) => !paused && sinks.cursor(name).after < index.head)
      .map(({ name }) => {
        if (sinks.cursor(name).nextTryMs > nowMs) return sinks.cursor(name).nextTryMs;
        if (!this.#running.has(name)) {
          this.#run(name).catch((error) => logFailure("delivery_failed", error, { source: this.log.source }));
        }
        return nowMs + WATCHDOG_MS;
      });
    return wakeTimesMs.length > 0 ? Math.min(...wakeTimesMs) : undefined;
  }

  async #run(name: string): Promise<void> {
    const task = new AbortController();
    this.#running.set(name, task);
    try {
      await deliverBacklog({ ...this.log, signal: task.signal }, name);
    } finally {
      task.abort();
      this.#running.delete(name);
    }
    // A batch may have come, or the sink may have been changed, while the task was closing its connection.
    await this.wakeBy(this.#start() ?? Date.now() + WATCHDOG_MS);
  }
}
