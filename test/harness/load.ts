// Puts a service under load, and times it.
import { Agent, request } from "node:http";
import { ADMIN_TOKEN } from "./service.ts";

export async function seconds(work: () => unknown): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

const agent = new Agent({ keepAlive: true, timeout: 2000 });

/** One request that must succeed or redirect. `fetch` would spend a good part of the machine on the client's side. */
export function send(method: string, url: string, body?: string | Uint8Array, headers = {}): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const options = { method, agent, headers: { authorization: `Bearer ${ADMIN_TOKEN}`, ...headers } };
    const onReply = async (reply) => {
      const bytes = Buffer.concat(await reply.toArray());
      if (reply.statusCode < 400) resolve(bytes);
      else reject(new Error(`${method} ${url} gave ${reply.statusCode}: ${bytes}`));
    };
    const sent = request(url, options, onReply);
    // The server closes an idle connection, perhaps while this process was too busy making data to notice.
    sent.on("error", (error) => (sent.reusedSocket ? resolve(send(method, url, body, headers)) : reject(error)));
    sent.end(body);
  });
}

/** Calls `work` on every item, `width` at a time. */
export async function inParallel<Item>(items: Iterable<Item>, width: number, work: (item: Item) => Promise<unknown>) {
  const pending = items[Symbol.iterator]();
  const worker = async () => {
    for (let next = pending.next(); !next.done; next = pending.next()) await work(next.value);
  };
  await Promise.all(Array.from({ length: width }, worker));
}
