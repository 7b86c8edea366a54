import { type Grant, missingReach } from "../client/grants.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { report, say, table, UsageError, warn } from "./output.ts";

export async function createToken(
  name: string,
  options: ConnectionOptions & Grant & { expires?: string },
): Promise<void> {
  const { scopes, domains, spaces, expires: expiresAt } = options;
  const missing = missingReach(options);
  if (missing) {
    const fix = missing === "spaces" ? "--spaces default" : "--domains example.com";
    throw new UsageError(`This token would reach nothing. Add ${fix}, or --${missing} '*' for all of them.`);
  }
  const made = await connect(options).call("POST /v1/tokens", { body: { name, scopes, domains, spaces, expiresAt } });
  report(options, made, () => {
    warn(`Made token ${made.id}${expiresAt ? `, which expires at ${expiresAt}` : ""}. Its secret is shown this once:`);
    say(made.token);
  });
}

export async function listTokens(options: ConnectionOptions): Promise<void> {
  report(options, await connect(options).call("GET /v1/tokens"), ({ tokens }) => {
    if (tokens.length === 0) return say("There is only the admin token. `edgetally tokens create` makes others.");
    const list = (names: string[]) => names.join(",") || "-";
    table([
      ["ID", "CREATED", "EXPIRES", "SCOPES", "DOMAINS", "SPACES", "NAME"],
      ...tokens.map(({ id, created, expiresAt, expired, scopes, domains, spaces, name }) => [
        id,
        created.slice(0, 10),
        expired ? "expired" : (expiresAt ?? "never"),
        ...[scopes, domains, spaces].map(list),
        name,
      ]),
    ]);
  });
}

export async function revokeToken(id: string, options: ConnectionOptions): Promise<void> {
  await connect(options).call("DELETE /v1/tokens/{id}", { params: { id } });
  report(options, { revoked: id }, () => say(`Revoked ${id}. It stops working everywhere within 30 seconds.`));
}
