import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { Cron } from "croner";
import { Client } from "../../client/index.ts";
import { bundleWorker } from "../bundle.ts";
import { signInLink } from "../connection.ts";
import { fillWithDemo } from "../demo/demo.ts";
import { DataDirectory, newToken } from "../files/data-directory.ts";
import { report, say, UsageError, warn } from "../output.ts";
import { config } from "../project.ts";
import { checkFileLimit } from "./open-files.ts";
import { startRuntime, TWO_CORES_ENTRY } from "./runtime.ts";

const PARENT_POLL_MS = 200;

interface ServeOptions {
  host: string;
  port: number;
  data: string;
  cores: number;
  demo?: boolean;
  json?: boolean;
}

/** Checks that the port is free, and gives the IP address that `host` names. */
async function checkAddress({ host, port }: ServeOptions): Promise<string> {
  // Node would take an empty host, as from an unset variable, for every address.
  if (!host) throw new UsageError("--host is empty. Give an address such as 127.0.0.1, or 0.0.0.0 for all.");
  const server = createServer().listen(port, host.replace(/^\[(.*)\]$/, "$1"));
  await once(server, "listening").catch(({ code, syscall }) => {
    if (syscall === "getaddrinfo" || ["EADDRNOTAVAIL", "EAFNOSUPPORT", "EINVAL"].includes(code)) {
      throw new UsageError(
        `${host} is not an address of this machine. Give --host one, without a scheme or a port, or 0.0.0.0 for all.`,
      );
    }
    const cause = code === "EADDRINUSE" ? "is in use" : `cannot be opened (${code})`;
    throw new UsageError(`Port ${port} ${cause}. Choose another with --port, or any free one with --port 0.`);
  });
  const { address } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return address;
}

/** npm passes a signal only to the shell that it started, which dies without passing it on. */
function stopWithNpm(): void {
  if (!/^(start|npx)$/.test(process.env.npm_lifecycle_event ?? "")) return;
  const shell = process.ppid;
  setInterval(() => process.ppid === shell || process.exit(), PARENT_POLL_MS).unref();
}

function printGreeting(url: string, directory: DataDirectory, token: string, origin: "given" | "kept" | "new"): void {
  const inShell = { given: "$EDGETALLY_TOKEN", kept: `$(cat '${directory.tokenFile}')`, new: token }[origin];
  if (origin === "new") {
    say(`Admin token, shown this once and kept in ${directory.tokenFile}:`, "", `  EDGETALLY_TOKEN=${token}`, "");
  }
  say(
    `edgetally is listening on ${url}, with its data in ${directory.path}. Send a log:`,
    "",
    `  curl -H "Authorization: Bearer ${inShell}" '${url}/v1/logs?domain=example.com' --data-binary \\`,
    `    '192.0.2.7 - - [02/Jan/2027:10:00:00 +0000] "GET /hello HTTP/1.1" 200 512 "-" "curl/8"'`,
    "",
    origin === "new"
      ? `Dashboard: ${signInLink(url, token)}`
      : `Dashboard: ${url}/ (\`${process.env.npm_command ? "npx " : ""}edgetally dashboard\` prints a link that signs you in)`,
  );
}

export async function serve(options: ServeOptions): Promise<void> {
  checkFileLimit();
  const directory = new DataDirectory(options.data);
  const lock = await directory.lock();
  stopWithNpm();
  const host = await checkAddress(options);
  const given = process.env.EDGETALLY_TOKEN;
  const origin = given ? "given" : directory.token ? "kept" : "new";
  const token = given || directory.token || newToken();
  if (/[^!-~]/.test(token)) throw new UsageError("The admin token must be ASCII without spaces, to fit in a header.");
  const { url, workerd, front, fireCron } = await startRuntime({
    script: await bundleWorker(options.cores === 2 ? TWO_CORES_ENTRY : undefined),
    cores: options.cores,
    dataDirectory: directory.path,
    lock,
    host,
    port: options.port,
    token,
  });
  function onExit(code: number | null, signal: string | null): void {
    warn(`workerd stopped (${signal ?? `exit code ${code}`}). What it acknowledged is on disk: start it again.`);
    process.exit(1);
  }
  workerd.once("exit", onExit);
  front?.workerd.once("exit", onExit);
  if (origin === "new") directory.saveToken(token);
  directory.recordOwner(url, workerd.pid as number);
  for (const cron of config.triggers.crons) new Cron(cron, { timezone: "UTC", catch: true }, () => fireCron(cron));
  if (!/^(127\.|::1$)/.test(host)) {
    warn(`Other machines can reach ${host} over plain HTTP. Outside a network that you trust, put TLS in front of it.`);
  }
  if (options.demo) await fillWithDemo(new Client({ url, token }));
  const started = { url, data: directory.path, ...(origin === "new" && { token }) };
  report(options, started, () => printGreeting(url, directory, token, origin));
}
