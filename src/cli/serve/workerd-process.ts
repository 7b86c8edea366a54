// Miniflare has no supported way to reach the workerd process that it starts, to learn that it died or to give it a
// descriptor. Node announces each child process on a diagnostics channel just before it starts, so this listens there.
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { basename } from "node:path";
import type { Writable } from "node:stream";
import { HOST_CAPNP_CONNECT } from "miniflare";

/** `spawn` is the method that starts the process. It is Node's own, and has no public type. */
type Announced = { process: ChildProcess & { spawn(options: { file: string; stdio: unknown[] }): unknown } };

/** Miniflare stops workerd on every exit but `kill -9`. A watchdog survives that, and notices its input close. */
function stopWithThisProcess(pid: number): void {
  const watch = `process.stdin.resume().on("close", () => process.kill(${pid}, "SIGKILL"))`;
  const watchdog = spawn(process.execPath, ["-e", watch], { stdio: ["pipe", "ignore", "ignore"], env: {} });
  process.on("exit", () => watchdog.kill());
}

/** Every workerd that this process starts has the same, because the channel also carries RPC between two of them. */
const secret = randomBytes(HOST_CAPNP_CONNECT.length).toString("hex").slice(0, HOST_CAPNP_CONNECT.length);

/**
 * On every socket, Miniflare has workerd answer a CONNECT to one well-known host with a control channel, which needs no
 * token and can fire the cron trigger. No option turns that off. So the host becomes a secret of the same length, in the
 * binary configuration that workerd reads from `input`.
 */
function hideControlChannel(input: Writable): void {
  const write = input.write.bind(input);
  input.write = (config: Buffer) =>
    write(Buffer.from(config.toString("latin1").replaceAll(HOST_CAPNP_CONNECT, secret), "latin1"));
}

/**
 * Gives the workerd process that `start` starts. workerd writes the data, so it inherits the data directory's `lock`,
 * which then lasts as long as either process. On Windows a lock stays with the process that took it, but there Node's
 * children end with it.
 */
export async function captureWorkerd(start: () => Promise<unknown>, lock?: number): Promise<ChildProcess> {
  let workerd: ChildProcess | undefined;
  function onChild(message: unknown): void {
    const { process: child } = message as Announced;
    const startChild = child.spawn.bind(child);
    child.spawn = (options) => {
      if (!basename(options.file).includes("workerd")) return startChild(options);
      workerd = child;
      const result = startChild(lock === undefined ? options : { ...options, stdio: [...options.stdio, lock] });
      if (child.stdin) hideControlChannel(child.stdin);
      if (lock !== undefined && child.pid) stopWithThisProcess(child.pid);
      return result;
    };
  }
  subscribe("child_process", onChild);
  await start().finally(() => unsubscribe("child_process", onChild));
  if (!workerd) throw new Error("Miniflare started no program whose name has `workerd` in it.");
  return workerd;
}
