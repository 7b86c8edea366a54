import { once } from "node:events";
import { createServer } from "node:http";
import { decryptAt, subscriptionAt } from "./browsers.ts";

/** A status, with the seconds of `Retry-After`. `drop` takes the message and hangs up without an answer. */
type Answer = number | "drop" | { status: number; headers: Record<string, string> };

/** A push service on a loopback port. An endpoint's path is its browser's name. */
export async function startStandIn(answer: (name: string, message) => Answer | Promise<Answer> = () => 201) {
  const server = createServer((request, response) => {
    const pieces = [];
    request.on("data", (piece) => pieces.push(piece));
    request.on("end", async () => {
      const name = request.url.slice(1);
      const open = () => decryptAt(standIn.origin + request.url, Buffer.concat(pieces));
      const message = { name, headers: request.headers, open };
      standIn.requests++;
      const given = await standIn.answer(name, message);
      const { status, headers = {} } = typeof given === "object" ? given : { status: given };
      if (standIn.keeps && (status === 201 || status === "drop")) standIn.taken.push(message);
      if (status === "drop") response.destroy();
      else response.writeHead(status, headers).end();
    });
  });
  // On a frozen clock the service cannot tell that a connection has been idle.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const standIn = {
    origin: `http://127.0.0.1:${server.address().port}`,
    answer,
    requests: 0,
    keeps: true,
    /** The messages that a browser would get. */
    taken: [],
    names: () => standIn.taken.map(({ name }) => name).sort(),
    subscription: (name: string | number) => subscriptionAt(`${standIn.origin}/${name}`),
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return standIn;
}
