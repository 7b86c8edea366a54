import assert from "node:assert/strict";
import type { Fault } from "../../harness/faults.ts";
import type { Service } from "../../harness/service.ts";

/** Which calls one seed breaks. A few kinds fail often, since a fault deep in a request needs the calls before it to pass. */
const TARGETS = [
  "REGISTRY",
  "SOURCE",
  "PARTITION",
  "RELAY",
  "DOMAIN",
  "SPACE",
  "SHARD",
  "RANGE",
  "DISPATCHER",
  "SENDER",
  "BUCKET",
  "SUMMARIES",
];
const TRIES_WITHOUT_FAULTS = 5;

/** One seed's faults, and clients that get their requests through them. */
export class Injector {
  /** Requests that failed and were sent again. */
  interrupted = 0;
  /** Called as each request is sent. */
  onRequest = () => {};
  /** Settles once a restart is over. */
  restarting: Promise<unknown> = Promise.resolve();
  readonly faults: Fault[];
  #isCleared = false;
  #onCleared: () => void;
  readonly #cleared = new Promise<void>((resolve) => {
    this.#onCleared = resolve;
  });

  constructor(
    private readonly service: Service,
    private readonly random: () => number,
  ) {
    this.faults = TARGETS.flatMap((binding) => {
      const chance = random() < 0.35 ? 0.2 : 0.02;
      const call = `^${binding}\\.`;
      return [
        { call, when: "before", chance, retryable: random() < 0.3 },
        { call, when: "after", chance, retryable: random() < 0.3, delayMs: 3 },
        { call, when: "delay", chance: 0.1, delayMs: 5 },
      ];
    });
  }

  /** Ends the faults, and lets the requests that were put off go again. */
  async clear(): Promise<void> {
    await this.restarting;
    await this.service.setFaults([]);
    this.#isCleared = true;
    this.#onCleared();
  }

  /**
   * A client that sends each request until it is answered. After a failure it may wait for the faults to end, so that
   * others meet the half-done write; it then calls `onPutOff`. Only 429 and 503 count as passing trouble.
   */
  client(onPutOff: () => void) {
    return async (
      method: string,
      path: string,
      body?: unknown,
      { key = "", orStatus = 0, onFailure = () => {} } = {},
    ) => {
      for (let triesWithoutFaults = 0; ; ) {
        await this.restarting;
        if (this.#isCleared) triesWithoutFaults++;
        this.onRequest();
        const headers = key ? { "idempotency-key": key } : {};
        const reply = await this.service.request(method, path, body, { headers }).catch(() => undefined);
        if (reply && (reply.status < 300 || reply.status === orStatus)) return reply.body;
        const mayPass = (!reply || [429, 503].includes(reply.status)) && triesWithoutFaults < TRIES_WITHOUT_FAULTS;
        assert.ok(mayPass, `${method} ${path} gave ${JSON.stringify(reply?.body)}`);
        this.interrupted++;
        onFailure();
        if (this.random() < 0.25) {
          onPutOff();
          await this.#cleared;
        }
      }
    };
  }
}

export type Client = ReturnType<Injector["client"]>;
