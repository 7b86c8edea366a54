import { connect } from "cloudflare:sockets";

export interface Address {
  host: string;
  port: number;
}

export function addressOf(url: string, defaultPort: number): Address {
  const { hostname, port } = new URL(url);
  return { host: hostname, port: Number(port || defaultPort) };
}

/** The runtime's own messages name neither the server nor, for a bad certificate, the cause. */
export class ConnectionFailure extends Error {
  constructor(server: string, usesTls: boolean, error: unknown) {
    const advice = `Check that it is up${usesTls ? ", speaks TLS, and has a trusted certificate for that name" : ""}`;
    const cause = (error as Error).message.replace(/\.$/, "");
    super(`The connection to ${server} failed (${cause}). ${advice}`);
  }
}

/** A TCP connection that closes when `signal` aborts. With TLS, the runtime checks the certificate and the name. */
export function openSocket({ host, port }: Address, usesTls: boolean, signal: AbortSignal) {
  signal.throwIfAborted();
  const hostname = host.includes(":") && !host.startsWith("[") ? `[${host}]` : host;
  const name = `${hostname}:${port}`;
  const socket = connect({ hostname, port }, { secureTransport: usesTls ? "on" : "off", allowHalfOpen: true });
  const writer = socket.writable.getWriter();
  const reader = socket.readable.getReader();
  const { promise: closed, reject } = Promise.withResolvers<never>();
  // Every failure also reaches whoever is reading or writing.
  for (const promise of [socket.opened, socket.closed, closed]) promise.catch(() => {});
  const close = () => {
    signal.removeEventListener("abort", close);
    reject(new Error("closed"));
    socket.close().catch(() => {});
  };
  signal.addEventListener("abort", close);
  const explained = <Result>(work: Promise<Result>) =>
    Promise.race([work, closed]).catch((error) => {
      throw new ConnectionFailure(name, usesTls, error);
    });
  return {
    name,
    opened: () => explained(socket.opened),
    write: (bytes: Uint8Array) => explained(writer.write(bytes)),
    /** Tells the other side that no more will come. Reading goes on. */
    end: () => explained(writer.close()),
    /** The next piece, or nothing once the other side has closed. */
    read: async (): Promise<Uint8Array | undefined> => (await explained(reader.read())).value,
    close,
  };
}

export type OpenSocket = ReturnType<typeof openSocket>;
