import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, startProgram } from "./programs.ts";

interface Options {
  /** A `log_format` directive that is named `edge`. */
  logFormat: string;
  url: string;
  token: string;
}

/** The guide's own recipe, pointed at this machine and made less patient. */
function recipe(logFile: string, { url, token }: Options): string {
  const guide = readFileSync(new URL("../../docs/shippers.md", import.meta.url), "utf8");
  const changes = {
    "/var/log/nginx/access.log": logFile,
    "https://edgetally.example.com/v1/logs?source=web": url,
    TOKEN: token,
    "batch-timeout(30000)": "batch-timeout(300)",
    "time-reopen(10)": "time-reopen(1)",
  };
  return Object.entries(changes).reduce(
    (text, [from, to]) => {
      if (!text.includes(from)) throw new Error(`The syslog-ng recipe no longer has ${from}.`);
      return text.replace(from, to);
    },
    /```conf\n(.*?)```/s.exec(guide)[1],
  );
}

/** nginx on loopback, which answers 404 under /absent and 200 elsewhere, and syslog-ng shipping its access log. */
export async function startNginxWithSyslogNg(options: Options) {
  const directory = mkdtempSync(join(tmpdir(), "edgetally-shipper-"));
  const file = (name: string) => join(directory, name);
  const port = await freePort();
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    file("nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
     http { ${temporary.join(" ")} ${options.logFormat} access_log access.log edge;
       server { listen 127.0.0.1:${port}; location / { return 200 "hello"; } location /absent { return 404 "no"; } } }`,
  );
  writeFileSync(file("syslog-ng.conf"), `@version: 3.38\n${recipe(file("access.log"), options)}`);
  const paths = { cfgfile: "syslog-ng.conf", "persist-file": "persist", pidfile: "pid", control: "control" };
  const flags = Object.entries(paths).map(([flag, name]) => `--${flag}=${file(name)}`);
  const programs = [await startProgram("nginx", ["-p", directory, "-c", "nginx.conf", "-e", "stderr"], { port })];
  const stop = async () => {
    await Promise.all(programs.map((program) => program.stop("SIGKILL")));
    rmSync(directory, { recursive: true });
  };
  try {
    programs.push(await startProgram("syslog-ng", ["--foreground", "--stderr", "--no-caps", ...flags]));
  } catch (error) {
    await stop();
    throw error;
  }
  return { port, stop, shipperOutput: programs[1].output };
}
