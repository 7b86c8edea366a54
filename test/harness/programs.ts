import { type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Calls `check` until it gives something truthy without throwing, and returns that. */
export async function eventually<T>(what: string, check: () => T | Promise<T>, timeoutMs = 60_000): Promise<T> {
  let cause: unknown;
  for (const deadlineMs = Date.now() + timeoutMs; Date.now() < deadlineMs; await sleep(50)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`Gave up waiting for ${what}`, { cause });
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  await once(socket, "connect");
  socket.destroy();
  return true;
}

/** Starts a program found on PATH, and waits until it listens on the loopback `port`, if one is given. */
export async function startProgram(
  command: string,
  args: string[],
  { port, ...options }: SpawnOptions & { port?: number } = {},
) {
  const child = spawn(command, args, options);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream?.on("data", (text) => {
      output = (output + text).slice(-100_000);
    });
  }
  await once(child, "spawn").catch(() => {
    throw new Error(`${command} is not on PATH. CONTRIBUTING.md says how to install it.`);
  });
  const exited = once(child, "exit");
  const stop = async (signal: NodeJS.Signals = "SIGTERM") => {
    child.kill(signal);
    await exited;
  };
  if (port) {
    await eventually(`${command} to listen`, () => isListening(port)).catch(async (cause) => {
      await stop("SIGKILL");
      throw new Error(`${command} did not start:\n${output}`, { cause });
    });
  }
  return { child, stop, output: () => output };
}

/** The CPU time that a process has used, over all its threads. Linux only. */
export function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ");
  return (Number(fields[13]) + Number(fields[14])) / 100;
}
