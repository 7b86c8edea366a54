import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { eventually, freePort, startProgram } from "../programs.ts";
import { type Security, startGateways } from "./kafka-gateway.ts";
import { parseNdjson } from "./server.ts";

function clientSettings({ certificate, sasl }: Security): string[] {
  return Object.entries({
    "security.protocol": `${sasl ? "sasl_" : ""}${certificate ? "ssl" : "plaintext"}`,
    "check.crcs": true,
    "fetch.wait.max.ms": 10,
    "ssl.ca.location": certificate?.certFile,
    "sasl.mechanism": sasl?.mechanism.toUpperCase(),
    "sasl.username": sasl?.username,
    "sasl.password": sasl?.password,
  }).flatMap(([name, value]) => (value ? ["-X", `${name}=${value}`] : []));
}

/**
 * librdkafka's mock cluster of three brokers, where a topic has four partitions. kcat reads back through the same
 * gateways as the sink writes through, so their TLS and SASL are held to what a real client expects.
 */
export async function startKafka(security: Security = {}) {
  // kcat insists on an address, and the mock cluster then replaces it.
  const args = ["-P", "-t", "idle", "-b", `127.0.0.1:${await freePort()}`, "-X", "test.mock.num.brokers=3"];
  const cluster = await startProgram("kcat", args);
  const [, addresses] = await eventually("the mock cluster", () => /replaced with (\S+)\s/.exec(cluster.output()));
  const brokerPorts = addresses.split(",").map((address) => Number(address.split(":")[1]));
  const gateways = await startGateways(brokerPorts, security);
  const address = `127.0.0.1:${gateways[0].port}`;
  const kcat = (...rest: string[]) =>
    promisify(execFile)("kcat", ["-b", address, ...clientSettings(security), ...rest], {
      maxBuffer: 2 ** 27,
      timeout: 30_000,
    });
  const messages = async (topic: string) => parseNdjson((await kcat("-C", "-t", topic, "-e", "-J")).stdout);
  const down = () => Promise.all(gateways.map((gateway) => gateway.down()));
  const scheme = security.certificate ? "kafka+tls" : "kafka";
  return {
    sink: (name: string) => ({ name, type: "kafka", url: `${scheme}://${address}/${name}`, sasl: security.sasl }),
    kcat,
    messages,
    records: async (name: string) => (await messages(name)).map(({ payload }) => JSON.parse(payload)),
    down,
    up: () => Promise.all(gateways.map((gateway) => gateway.up())),
    stop: () => down().then(() => cluster.stop("SIGKILL")),
  };
}
