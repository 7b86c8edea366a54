import { meterCall } from "./meter.ts";
import { seededRandom } from "./random.ts";

export interface Fault {
  /** A regular expression over "BINDING.method name", such as "SPACE.lease default" or "BUCKET.put logs/...". */
  call: string;
  /** Fail `before` the call takes effect, lose its reply `after`, or only `delay` it. */
  when: "before" | "after" | "delay";
  delayMs?: number;
  /** The chance that a matching call is hit. Left out, every one is. */
  chance?: number;
  /** How many calls to hit. Left out, there is no end. */
  times?: number;
  /** Whether the error says that trying again may help, as most of the runtime's do. */
  retryable?: boolean;
}

let faults: Fault[] = [];
let random = seededRandom(0);
/** Calls made through the bindings, by "BINDING.method". */
export const callCounts: Record<string, number> = {};
/** Calls that were made to fail, by "BINDING when". */
export const faultCounts: Record<string, number> = {};

/** Each "JURISDICTION HINT" with which an object was called. workerd has neither, so they are only noted. */
export const placements = new Set<string>();

export function setFaults(next: Fault[], seed: number): void {
  faults = next;
  random = seededRandom(seed);
}

async function throughFaults(method: string, name: unknown, run: () => Promise<unknown>) {
  callCounts[method] = (callCounts[method] ?? 0) + 1;
  const call = `${method} ${name}`;
  const fault = faults.find(
    (each) => each.times !== 0 && RegExp(each.call).test(call) && random() < (each.chance ?? 1),
  );
  if (!fault) return run();
  if (fault.times) fault.times--;
  if (fault.delayMs) await scheduler.wait(fault.delayMs);
  if (fault.when === "delay") return run();
  const kind = `${method.split(".")[0]} ${fault.when}`;
  faultCounts[kind] = (faultCounts[kind] ?? 0) + 1;
  if (fault.when === "after") await run();
  throw Object.assign(new Error(`Injected fault ${fault.when} ${call}`), { retryable: fault.retryable ?? true });
}

function faulty(binding: string, target: object, objectName?: string, jurisdiction?: string) {
  return new Proxy(target, {
    get(_, method: string) {
      if (method === "jurisdiction") return (name: string) => faulty(binding, target, undefined, name);
      if (method === "getByName") {
        return (name: string, options) => {
          placements.add(`${jurisdiction ?? "-"} ${options?.locationHint ?? "-"}`);
          return faulty(binding, target[method](name), name);
        };
      }
      if (method === "then" || typeof target[method] !== "function")
        return method === "then" ? undefined : target[method];
      return (...args: unknown[]) =>
        throughFaults(`${binding}.${method}`, objectName ?? args[0], () =>
          meterCall(`${binding}.${method}`, args, () => target[method](...args)),
        );
    },
  });
}

/** The same bindings, with every call to an object, R2 or KV passing through the faults that are set. */
export function faultyEnv(env: Env): Env {
  const wrap = ([name, value]) => [name, typeof value === "object" ? faulty(name, value) : value];
  return Object.fromEntries(Object.entries(env).map(wrap));
}
