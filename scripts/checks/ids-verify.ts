// EDGETALLY_TOKEN=... npx tsx scripts/checks/ids-verify.ts [--url http://127.0.0.1:8787] [--space verify] [--devices 1000000]
// Loads a running service with made-up devices and proves the mapping one to one. They stay, so use a space of its own.
import { parseArgs } from "node:util";
import { Verifier } from "../../test/models/ids/verifier.ts";

const { values } = parseArgs({
  options: {
    url: { type: "string", default: process.env.EDGETALLY_URL ?? "http://127.0.0.1:8787" },
    space: { type: "string", default: "verify" },
    devices: { type: "string", default: "1000000" },
    batch: { type: "string", default: "10000" },
    clients: { type: "string", default: "4" },
    seed: { type: "string", default: String(Date.now() % 2 ** 31) },
  },
});
const token = process.env.EDGETALLY_TOKEN;
if (!token) throw new Error("Set EDGETALLY_TOKEN to the service's admin token.");

const target = { url: values.url, token, space: values.space, seed: Number(values.seed) };
const verifier = new Verifier(target, Number(values.devices));
await verifier.start();
const client = async () => {
  while (!verifier.hasSentAll) await verifier.sendBatch(Number(values.batch));
};
await Promise.all(Array.from({ length: Number(values.clients) }, client));
console.log("One to one:", await verifier.check());
