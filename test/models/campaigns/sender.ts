import { once } from "node:events";
import { createServer } from "node:http";
import { Webhook } from "standardwebhooks";

export const SECRET = `whsec_${Buffer.from("a secret for local runs only, 32").toString("base64")}`;

/**
 * A user's sender on a loopback port. `answer` gets each event and the response, and returns the reply's JSON, unless
 * it deals with the response itself. Signatures are checked by the specification's own library.
 */
export async function startSender(answer: (event, response) => unknown, secret = () => SECRET) {
  const faults: unknown[] = [];
  const server = createServer(async (request, response) => {
    try {
      const body = Buffer.concat(await request.toArray()).toString();
      // `verify` would refuse the time of an injected clock, so the signature is made again instead.
      const time = new Date(Number(request.headers["webhook-timestamp"]) * 1000);
      const signature = new Webhook(secret()).sign(request.headers["webhook-id"], time, body);
      if (signature !== request.headers["webhook-signature"]) throw new Error("A post's signature is wrong.");
      const reply = await answer({ ...JSON.parse(body), raw: { body, headers: request.headers } }, response);
      if (!response.headersSent && !response.destroyed) response.end(JSON.stringify(reply));
    } catch (error) {
      faults.push(error);
      response.writeHead(400).end();
    }
  }).listen(0, "127.0.0.1");
  // On a frozen clock the pacer cannot tell that a connection has been idle.
  server.keepAliveTimeout = 0;
  await once(server, "listening");
  const { port } = server.address();
  return {
    url: `http://127.0.0.1:${port}/send`,
    faults,
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
    resume: () => once(server.listen(port, "127.0.0.1"), "listening"),
  };
}
