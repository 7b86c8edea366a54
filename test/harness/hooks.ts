import { afterAll, afterEach, beforeAll, onTestFinished } from "vitest";
import { Service, type ServiceOptions } from "./service.ts";

/** A service that runs from a file's first test to its last. Faults are cleared after each test. */
export function serviceForFile(options: ServiceOptions = {}): Service {
  const service = new Service(options);
  beforeAll(() => service.resume());
  if (options.harness !== false) afterEach(() => service.setFaults([]));
  afterAll(() => service.stop());
  return service;
}

/** A service that stops when the running test ends. Starting one costs far more than sharing the file's. */
export async function serviceForTest(options: ServiceOptions = {}): Promise<Service> {
  const service = await Service.start(options);
  onTestFinished(() => service.stop());
  return service;
}
