import { SLOTS, slotOf } from "../../src/logs/metrics/slots.ts";
import type { Service } from "./service.ts";

/** The partitions' first slots, which are their names. */
export async function partitionsOf(service: Service): Promise<number[]> {
  const { json } = await service.callObject("REGISTRY", "registry", "read", "partitions", -1);
  return [...new Set([0, ...JSON.parse(json).map(([name]) => Number(name))])].sort((a, b) => a - b);
}

export const split = (service: Service, partition: number) => service.callObject("PARTITION", `${partition}`, "split");

/** Splits every partition, `times` over. */
export async function splitAll(service: Service, times = 1): Promise<void> {
  for (let round = 0; round < times; round++)
    for (const partition of await partitionsOf(service)) await split(service, partition);
}

/** Splits partitions until `host` shares one with none of `others`, and returns its name. */
export async function setApart(service: Service, host: string, others: string[]): Promise<number> {
  for (let splits = 0; 2 ** splits <= SLOTS; splits++) {
    const starts = await partitionsOf(service);
    const holder = (name: string) => starts.findLast((start) => start <= slotOf(name));
    if (others.every((other) => holder(other) !== holder(host))) return holder(host);
    await split(service, holder(host));
  }
  throw new Error(`${host} shares its slot.`);
}
