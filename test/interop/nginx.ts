import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startProgram } from "../harness/programs.ts";

/** Starts nginx with all its files in `directory`. `http` is the text of its http block, which listens on `port`. */
export function startNginx(directory: string, port: number, http: string) {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    join(directory, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {} http { ${temporary.join(" ")} ${http} }`,
  );
  return startProgram("nginx", ["-p", directory, "-c", "nginx.conf", "-e", "stderr"], { port });
}
