// The same subscriptions and the same stand-in for a push service, over TLS, for edgetally and for web-push in Node.
import { strict as assert } from "node:assert";
import { fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { Agent } from "node:https";
import * as webPush from "web-push";
import { SENDER_CONNECTIONS, SENDERS_PER_SPACE } from "../../src/platform/limits/push.ts";
import { inParallel, seconds } from "../../test/harness/load.ts";
import { cpuSeconds } from "../../test/harness/programs.ts";
import { certificate } from "../../test/harness/sinks/trusted.ts";
import { subscriptionAt, tableOf } from "../../test/models/push/browsers.ts";
import { MESSAGES, newPushSpace, SUBJECT } from "../../test/models/push/space.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";

const SUBSCRIPTIONS = 100_000;
/** The first round warms each sender up and opens its connections, and is not counted. */
const ROUNDS = 4;
const CONNECTIONS = SENDERS_PER_SPACE * SENDER_CONNECTIONS;

function webPushSenders(origin: string) {
  const agent = new Agent({ keepAlive: true, ca: certificate.cert });
  const { publicKey, privateKey } = webPush.generateVAPIDKeys();
  const headers = webPush.getVapidHeaders(origin, SUBJECT, publicKey, privateKey, "aes128gcm");
  // About as long as ours, whose URL is the link that counts the click.
  const payload = JSON.stringify({ ...MESSAGES[0].content, url: `https://shop.example/${"x".repeat(150)}` });
  const sendWith = (options: object) => (subscriptions) =>
    inParallel(subscriptions, CONNECTIONS, (each) => webPush.sendNotification(each, payload, { agent, ...options }));
  return {
    "web-push": sendWith({ vapidDetails: { subject: SUBJECT, publicKey, privateKey } }),
    "web-push, given one token for all": sendWith({ headers }),
  };
}

export async function run(options: BenchOptions): Promise<void> {
  const perRound = Math.ceil((SUBSCRIPTIONS * options.scale) / ROUNDS);
  const standIn = fork(new URL("peers/push-service.ts", import.meta.url), [certificate.keyFile, certificate.certFile]);
  const origin = `https://127.0.0.1:${(await once(standIn, "message"))[0]}`;
  const taken = async () => standIn.send("count") && (await once(standIn, "message"))[0];
  const { service, seconds: profiled } = await benchService(options);
  try {
    // Google's endpoints are about this long.
    const endpoint = () => `${origin}/fcm/send/${randomBytes(114).toString("base64url")}`;
    const subscriptions = Array.from({ length: perRound * ROUNDS }, () => subscriptionAt(endpoint()));
    const space = await newPushSpace(service, [origin], { idFormat: "device" });
    const table = tableOf(subscriptions);
    const importing = await seconds(() => space.ok("POST", "/subscriptions/import", table));
    const stored = await space.ok("GET", "/push");
    assert.equal(stored.subscriptions, subscriptions.length);

    const ours = async (_, round: number) => {
      assert.equal((await space.send(`r${round}`, { limit: perRound })).outcomes.sent, perRound);
    };
    const senders = { "edgetally, from reservation to settled": ours, ...webPushSenders(origin) };
    const rows = Object.entries(senders).map(([name, send]) => ({ name, send, rates: [], cpu: [] }));
    for (let round = 0; round < ROUNDS; round++) {
      for (const { send, rates, cpu } of rows) {
        const [pid, time] = send === ours ? [service.workerd.pid, profiled] : [process.pid, seconds];
        const [before, cpuBefore] = [await taken(), cpuSeconds(pid)];
        const spent = await time(() => send(subscriptions.slice(round * perRound, (round + 1) * perRound), round));
        assert.equal((await taken()) - before, perRound);
        if (round === 0) continue;
        rates.push(perRound / spent);
        cpu.push((1e6 * (cpuSeconds(pid) - cpuBefore)) / perRound);
      }
    }
    printTable(
      rows.map(({ name, rates, cpu }, at) => ({
        Sender: name,
        "Messages/s": median(rates),
        "CPU µs a message": median(cpu),
        "edgetally's speed over it": at > 0 ? median(rows[0].rates) / median(rates) : "",
        Target: at === 1 ? "2" : "",
      })),
    );
    const beside = (bytes: number) => bytes / subscriptions.length;
    const { storedBytes } = await space.ok("GET", "/ids/audit");
    printTable([
      {
        Subscriptions: subscriptions.length,
        "Imported/s": subscriptions.length / importing,
        "Bytes beside the endpoint": beside(stored.storedBytes) - subscriptions[0].endpoint.length,
        "Bytes of its device's ID": beside(storedBytes),
        Target: "under 300",
      },
    ]);
    console.log("web-push picks nobody, charges nothing and keeps nothing on disk. No real push service is called.");
  } finally {
    standIn.kill();
    await service.stop();
  }
}
