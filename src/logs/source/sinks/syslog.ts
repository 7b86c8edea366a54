import { MB, SECOND_MS } from "../../../platform/units.ts";
import type { SinkOf } from "../forwarding/settings.ts";
import type { Connect } from "./connection.ts";
import { addressOf, ConnectionFailure, type OpenSocket, openSocket } from "./socket.ts";
import { framedMessages } from "./syslog-message.ts";

/** How long the server must stay connected after the last message. A server writes out its queue well within this. */
const SETTLE_MS = SECOND_MS;

/** How the server ends the connection: with the error, unless it only closes its side. */
async function ending(socket: OpenSocket): Promise<Error | undefined> {
  try {
    const reply = await socket.read();
    return reply && new Error(`${socket.name} sent a reply, so it is not a syslog server of this kind`);
  } catch (error) {
    return error as Error;
  }
}

/**
 * Syslog has no acknowledgement, and a write succeeds as soon as it is in a buffer. A server that is killed with
 * messages in its memory even closes the connection in the usual way. So messages count only once the server has
 * stayed connected for a while after them, and has then answered our close with its own.
 */
export const connectSyslog: Connect<SinkOf<"syslog">> = (sink, { signal }) => {
  const usesTls = new URL(sink.url).protocol === "tls:";
  const address = addressOf(sink.url, usesTls ? 6514 : 514);
  let open: { socket: OpenSocket; ended: Promise<Error | undefined> } | undefined;

  /** Does `work`, and fails if the server ends the connection before it is done. */
  async function whileConnected({ socket, ended }: NonNullable<typeof open>, work: Promise<void>): Promise<void> {
    const hangUp = ended.then((error) => {
      throw error ?? new Error(`${socket.name} hung up first. Check the port, and whether it expects tls://`);
    });
    await Promise.race([hangUp, work]);
  }

  return {
    partBytes: MB,
    async send(part, ndjson) {
      if (!open) {
        const socket = openSocket(address, usesTls, signal);
        open = { socket, ended: ending(socket) };
      }
      await whileConnected(open, open.socket.write(framedMessages(sink, part, ndjson)));
    },
    async confirm() {
      if (!open) return;
      await whileConnected(open, scheduler.wait(SETTLE_MS));
      await open.socket.end();
      const broken = await open.ended;
      open.socket.close();
      if (!broken) return;
      if (!usesTls || !(broken instanceof ConnectionFailure)) throw broken;
      // rsyslog closes without ending TLS first, which the runtime reports just as it does a crash. A server that
      // still takes a connection has not crashed.
      const probe = openSocket(address, usesTls, signal);
      await probe.opened().finally(probe.close);
    },
  };
};
