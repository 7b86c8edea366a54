// A stand-in for the part of Cloudflare's API that `edgetally deploy` reaches through Wrangler.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { listen } from "./sinks/server.ts";

const ACCOUNT = "0".repeat(32);

class Refusal {
  constructor(
    readonly status: number,
    readonly code: number,
    readonly message: string,
  ) {}
}

/** One account, which can hold one Worker. */
export async function startCloudflareApi() {
  const account = {
    namespaces: [] as { id: string; title: string }[],
    deletedKeys: [] as string[],
    /** As "JURISDICTION/NAME". */
    buckets: [] as string[],
    /** The metadata of the last upload. */
    worker: undefined,
    secrets: new Map<string, string>(),
    workersDev: false,
    domains: [] as string[],
    uploads: 0,
    /** Requests whose "METHOD path" matches are refused. */
    refuses: undefined as RegExp | undefined,
    unknown: [] as string[],
  };
  const worker = () => {
    if (!account.worker) throw new Refusal(404, 10007, "This Worker does not exist on your account.");
    return account.worker;
  };
  const secrets = () => Array.from(account.secrets.keys(), (name) => ({ name, type: "secret_text" }));
  const bindings = () => [...worker().bindings, ...secrets()];
  const bucketOf = (request: Request, name: string) =>
    `${request.headers.get("cf-r2-jurisdiction") ?? "default"}/${name}`;

  async function upload(request: Request) {
    const metadata = JSON.parse((await request.formData()).get("metadata"));
    const inherited = ({ name }) => worker().bindings.find((each) => each.name === name);
    metadata.bindings = metadata.bindings.map((each) => (each.type === "inherit" ? inherited(each) : each));
    account.worker = metadata;
    account.uploads++;
    return { id: "v", deployment_id: "0".repeat(32), startup_time_ms: 1, resources: { script: {} } };
  }

  const routes: Record<string, (request: Request, last: string) => unknown> = {
    "GET /storage/kv/namespaces": ({ url }) =>
      Number(new URL(url).searchParams.get("page")) > 1 ? [] : account.namespaces,
    async "POST /storage/kv/namespaces"(request) {
      const { title } = await request.json();
      if (account.namespaces.some((each) => each.title === title)) {
        throw new Refusal(400, 10014, "a namespace with this account ID and title already exists");
      }
      account.namespaces.push({ id: `namespace${account.namespaces.length}`, title });
      return account.namespaces.at(-1);
    },
    "DELETE /storage/kv/namespaces/*/values/*": (_, key) => account.deletedKeys.push(decodeURIComponent(key)),
    "GET /r2/buckets": () => ({ buckets: [] }),
    "GET /r2/buckets/*"(request, name) {
      if (!account.buckets.includes(bucketOf(request, name)))
        throw new Refusal(404, 10006, "The bucket does not exist.");
      return { name };
    },
    "POST /r2/buckets": async (request) => account.buckets.push(bucketOf(request, (await request.json()).name)),
    "GET /workers/subdomain": () => ({ subdomain: "example" }),
    "GET /workers/scripts": () => (account.worker ? [{ id: "edgetally", migration_tag: "v2" }] : []),
    "GET /workers/services/*": () =>
      worker() && { default_environment: { script: { last_deployed_from: "wrangler" } } },
    "PUT /workers/scripts/*": upload,
    "POST /workers/scripts/*/versions": upload,
    "POST /workers/scripts/*/deployments": () => ({}),
    "PATCH /workers/scripts/*/script-settings": () => ({}),
    "GET /workers/scripts/*/settings": () => ({ bindings: bindings() }),
    "GET /workers/scripts/*/deployments": () =>
      worker() && { deployments: [{ versions: [{ version_id: "v", percentage: 100 }] }] },
    "GET /workers/scripts/*/versions/*": () => ({ id: "v", resources: { bindings: bindings() } }),
    "GET /workers/scripts/*/subdomain": () => ({ enabled: account.workersDev }),
    async "POST /workers/scripts/*/subdomain"(request) {
      account.workersDev = (await request.json()).enabled;
      return { enabled: account.workersDev };
    },
    "PUT /workers/scripts/*/schedules": () => ({}),
    async "PUT /workers/scripts/*/domains/records"(request) {
      account.domains = (await request.json()).origins.map(({ hostname }) => hostname);
    },
    "GET /workers/scripts/*/secrets": () => worker() && secrets(),
    async "PUT /workers/scripts/*/secrets"(request) {
      const { name, text } = await request.json();
      account.secrets.set(name, text);
    },
  };

  function answer(request: Request) {
    const path = new URL(request.url).pathname.replace(`/accounts/${ACCOUNT}`, "");
    const call = `${request.method} ${path}`;
    if (account.refuses?.test(call)) throw new Refusal(400, 10021, "Refused by the test");
    const route = Object.keys(routes).find((each) => RegExp(`^${each.replaceAll("*", "[^/]+")}$`).test(call));
    if (route) return routes[route](request, path.split("/").at(-1));
    account.unknown.push(call);
    throw new Refusal(404, 7003, "No route for that URI");
  }

  const server = await listen(
    createServer(async (incoming, response) => {
      const { method, headers, url } = incoming;
      const body = method === "GET" ? undefined : await buffer(incoming);
      response.setHeader("content-type", "application/json");
      try {
        const result = (await answer(new Request(`http://127.0.0.1${url}`, { method, headers, body }))) ?? {};
        response.end(JSON.stringify({ success: true, errors: [], messages: [], result }));
      } catch ({ status = 500, code, message }) {
        response.writeHead(status).end(JSON.stringify({ success: false, errors: [{ code, message }], result: null }));
      }
    }),
  );
  const env = {
    CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${server.port}`,
    CLOUDFLARE_API_TOKEN: "token-for-tests",
    CLOUDFLARE_ACCOUNT_ID: ACCOUNT,
    WRANGLER_SEND_ERROR_REPORTS: "false",
  };
  return { account, env, stop: server.stop };
}
