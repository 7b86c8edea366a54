import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Cron } from "croner";
import { bundleWorker, config, startRuntime } from "./runtime.ts";

/** The admin token, and how to name it in a shell command without showing it a second time. */
function adminToken(dataDirectory: string): { token: string; inShell: string } {
  if (process.env.EDGETALLY_TOKEN) return { token: process.env.EDGETALLY_TOKEN, inShell: "$EDGETALLY_TOKEN" };
  const file = join(dataDirectory, "token");
  if (existsSync(file)) return { token: readFileSync(file, "utf8").trim(), inShell: `$(cat '${file}')` };
  const token = `et_${randomBytes(24).toString("base64url")}`;
  writeFileSync(file, `${token}\n`, { mode: 0o600 });
  console.log(`Admin token, shown this once and kept in ${file}:\n\n  EDGETALLY_TOKEN=${token}\n`);
  return { token, inShell: token };
}

export async function serve({ port, data }: { port: number; data: string }): Promise<void> {
  const dataDirectory = resolve(data);
  mkdirSync(dataDirectory, { recursive: true });
  const { token, inShell } = adminToken(dataDirectory);
  const { url, fireCron } = await startRuntime({ script: await bundleWorker(), dataDirectory, port, token });
  for (const cron of config.triggers.crons) new Cron(cron, { timezone: "UTC", catch: true }, () => fireCron(cron));
  console.log(`edgetally is listening on ${url}, with its data in ${dataDirectory}. Send a log:

  curl -H "Authorization: Bearer ${inShell}" '${url}/v1/logs?domain=example.com' --data-binary \\
    '192.0.2.7 - - [02/Jan/2027:10:00:00 +0000] "GET /hello HTTP/1.1" 200 512 "-" "curl/8"'
`);
}
