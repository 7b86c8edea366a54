import { MB } from "../../platform/units.ts";
import type { SinkOf } from "../settings.ts";
import type { Connect } from "./connection.ts";
import { addressOf, ConnectionFailure, type OpenSocket, openSocket } from "./socket.ts";
import { syslogMessages } from "./syslog-message.ts";

/** A TLS port that gets plain text, or a proxy with no server behind it, reads and then hangs up. This lets it. */
const FIRST_CLOSE_DELAY_MS = 300;

/**
 * Syslog has no acknowledgement, and a write succeeds as soon as it is in a buffer. So each part has a connection of
 * its own, and counts once the server has answered our close with its own, which it does after reading everything.
 * Returns the error, if that answer was a broken connection.
 */
async function sendAndAwaitClose(socket: OpenSocket, messages: Uint8Array, delayMs: number): Promise<unknown> {
  let isEnded = false;
  const write = async () => {
    await socket.write(messages);
    await scheduler.wait(delayMs);
    isEnded = true;
    await socket.end();
  };
  const awaitClose = async () => {
    if (await socket.read()) throw new Error(`${socket.name} sent a reply, so it is not a syslog server of this kind`);
    if (!isEnded) throw new Error(`${socket.name} hung up first. Check the port, and whether it expects tls://`);
  };
  const closing = awaitClose().catch((error) => {
    if (!isEnded) throw error;
    return error;
  });
  return (await Promise.all([closing, write()]))[0];
}

export const connectSyslog: Connect<SinkOf<"syslog">> = (sink, { signal }) => {
  const usesTls = new URL(sink.url).protocol === "tls:";
  const address = addressOf(sink.url, usesTls ? 6514 : 514);
  let delayMs = FIRST_CLOSE_DELAY_MS;
  return {
    partBytes: MB,
    async send(part, ndjson) {
      const messages = syslogMessages(sink, part, ndjson);
      const socket = openSocket(address, usesTls, signal);
      const broken = await sendAndAwaitClose(socket, messages, delayMs).finally(socket.close);
      delayMs = 0;
      if (!broken) return;
      if (!usesTls || !(broken instanceof ConnectionFailure)) throw broken;
      // rsyslog closes without ending TLS first, which the runtime reports just as it does a crash. A server that
      // still takes a connection has not crashed.
      const probe = openSocket(address, usesTls, signal);
      await probe.opened().finally(probe.close);
    },
  };
};
