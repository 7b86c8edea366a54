// The Worker of `serve --cores 2`, which runs it in two processes. The front one takes every request, and parses logs.
// The main one has all the storage, and answers every other route. Nothing here is deployed to Cloudflare.
import { WorkerEntrypoint } from "cloudflare:workers";
import worker from "./index.ts";
import { problemResponse } from "./platform/http/problem.ts";
import { ISOLATE_MEMORY_BYTES } from "./platform/limits/platform.ts";
import { isolateMemory } from "./platform/memory.ts";
import { callObject } from "./platform/objects/call.ts";

export * from "./index.ts";
export default worker;

type Methods = Record<string, (...args: unknown[]) => unknown>;
type Incoming = Parameters<NonNullable<typeof worker.fetch>>[0];

interface FrontEnv {
  EDGETALLY_TOKEN: string;
  OBJECT_BINDINGS: string[];
  MAIN: Pick<Main, "respond" | "callObject" | "callStore" | "download">;
}

const respond = async (request: Request, env: Env, ctx: ExecutionContext) =>
  (await worker.fetch?.(request as Incoming, env, ctx)) as Response;

/** It has no `fetch`, so its socket answers only RPC, for which a caller needs the secret: see workerd-process.ts. */
export class Main extends WorkerEntrypoint<Env> {
  respond(request: Request): Promise<Response> {
    return respond(request, this.env, this.ctx);
  }

  /** Calls are counted here, where the limit on open objects is kept. */
  callObject(binding: string, name: string, method: string, args: unknown[]): Promise<unknown> {
    const namespace = this.env[binding as "REGISTRY"];
    return callObject(namespace, name, (stub) => (stub as unknown as Methods)[method](...args));
  }

  async callStore(binding: "BUCKET" | "SUMMARIES", method: string, args: unknown[]): Promise<unknown> {
    const reply = await (this.env[binding] as unknown as Methods)[method](...args);
    // R2 describes what was put with an object that RPC cannot carry, and ingest does not look at it.
    return method === "put" ? undefined : reply;
  }

  /** RPC cannot carry R2's own object, and a Response has the same ways to read a body. */
  async download(key: string): Promise<Response | null> {
    const object = await this.env.BUCKET.get(key);
    return object && new Response(object.body);
  }
}

/** An object with every method. The replies of those that are not its `own` must be plain data. */
function forwarding(call: (method: string, args: unknown[]) => Promise<unknown>, own: object = {}) {
  const forward = async (method: string, args: unknown[]) => {
    const reply = await call(method, args);
    // The main process keeps a call open until its reply is disposed of.
    (reply as Partial<Disposable> | undefined)?.[Symbol.dispose]?.();
    return reply;
  };
  return new Proxy(own as Methods, {
    get: (methods, method: string) => methods[method] ?? ((...args: unknown[]) => forward(method, args)),
  });
}

/** Bindings whose methods run in the main process. */
function remoteEnv({ MAIN, OBJECT_BINDINGS, ...variables }: FrontEnv): Env {
  const store = (binding: "BUCKET" | "SUMMARIES", own?: object) =>
    forwarding((method, args) => MAIN.callStore(binding, method, args), own);
  const namespace = (binding: string) => ({
    getByName: (name: string) => forwarding((method, args) => MAIN.callObject(binding, name, method, args)),
  });
  const namespaces = Object.fromEntries(OBJECT_BINDINGS.map((binding) => [binding, namespace(binding)]));
  return {
    ...variables,
    ...namespaces,
    BUCKET: store("BUCKET", { get: (key: string) => MAIN.download(key) }),
    SUMMARIES: store("SUMMARIES"),
  } as unknown as Env;
}

export class Front extends WorkerEntrypoint<FrontEnv> {
  override async fetch(request: Request): Promise<Response> {
    // A token's usual memory holds only two full batches, and this process would be idle while both wait for the main one.
    isolateMemory.extraRequestBytes = ISOLATE_MEMORY_BYTES;
    if (new URL(request.url).pathname === "/v1/logs") return respond(request, remoteEnv(this.env), this.ctx);
    // The path stays out of the log, because it may hold a device's ID.
    return this.env.MAIN.respond(request).catch((error) => problemResponse(error, request, ""));
  }
}
