import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { LogRecord } from "../../../src/logs/parse/records/fields.ts";
import { eventually } from "../programs.ts";
import type { Service } from "../service.ts";

/** The far end of a sink, on loopback. */
export interface SinkServer {
  /** The settings of a sink that delivers here. Sinks with different names do not see each other's records. */
  sink(name: string): { name: string; type: string; url?: string };
  /** What has arrived for that sink, in order, repeats included. */
  records(name: string, service: Service): Promise<LogRecord[]>;
  down(service: Service): Promise<unknown>;
  /** Comes back at the same address, with what it had. */
  up(service: Service): Promise<unknown>;
  stop(): Promise<unknown>;
}

export const parseNdjson = (text: string | Buffer): LogRecord[] =>
  String(text)
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export function scratchDirectory(name: string) {
  const path = mkdtempSync(join(tmpdir(), `edgetally-${name}-`));
  return { file: (file = "") => join(path, file), remove: () => rmSync(path, { recursive: true, force: true }) };
}

/** A self-signed certificate for 127.0.0.1. */
export function makeCertificate() {
  const { file, remove } = scratchDirectory("certificate");
  const [keyFile, certFile] = [file("key.pem"), file("cert.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1";
  const names = "subjectAltName=IP:127.0.0.1,DNS:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-addext", names, "-keyout", keyFile, "-out", certFile], {
    stdio: "pipe",
  });
  return { keyFile, certFile, key: readFileSync(keyFile), cert: readFileSync(certFile), remove };
}

export type Certificate = ReturnType<typeof makeCertificate>;

let nextPort = 12_000 + Math.floor(Math.random() * 18_000);

/** A free port below those that the system hands out, so that nothing takes it while its server starts or is down. */
export const lastingPort = () =>
  eventually("a free port", async () => {
    const port = nextPort++;
    const server = createServer().listen(port, "127.0.0.1");
    await once(server, "listening");
    await new Promise((resolve) => server.close(resolve));
    return port;
  });

/** Puts a Node server on a loopback port. `down` also cuts its connections. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => {});
  });
  const port = await lastingPort();
  const up = () => once(server.listen(port, "127.0.0.1"), "listening");
  await up();
  const down = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  return { port, down, stop: down, up };
}
