import { Problem } from "../../../platform/http/problem.ts";
import { MASK } from "../../parse/rules/settings.ts";
import type { Sink } from "./settings.ts";

/** Some services put the key in the path. No ordinary folder has a name this long. */
const TOKEN_LIKE_LENGTH = 20;
/** Masking anything shorter would garble the message and hide nothing. */
const SHORTEST_REDACTED_LENGTH = 4;

type Replace = (secret: string, place: string) => string;

function replaceInUrl(given: string, replace: Replace): string {
  const url = new URL(given);
  const before = url.href;
  if (url.username) url.username = replace(url.username, "url.username");
  if (url.password) url.password = replace(url.password, "url.password");
  url.pathname = url.pathname
    .split("/")
    .map((part, index) =>
      part.length >= TOKEN_LIKE_LENGTH || part === MASK ? replace(part, `url.path.${index}`) : part,
    )
    .join("/");
  url.search = url.search
    .slice(1)
    .split("&")
    .map((pair, index) => {
      const name = pair.slice(0, pair.indexOf("=") + 1);
      return pair === name ? pair : name + replace(pair.slice(name.length), `url.query.${name || index}`);
    })
    .join("&");
  return url.href === before ? given : url.href;
}

/** The one place that knows where a sink's secrets are. */
function replaceSecrets(sink: Sink, replace: Replace): Sink {
  switch (sink.type) {
    case "http": {
      const headers = Object.entries(sink.headers ?? {}).map(([name, value]) => [
        name,
        replace(value, `headers.${name.toLowerCase()}`),
      ]);
      return { ...sink, url: replaceInUrl(sink.url, replace), headers: sink.headers && Object.fromEntries(headers) };
    }
    case "s3":
      return {
        ...sink,
        accessKeyId: replace(sink.accessKeyId, "accessKeyId"),
        secretAccessKey: replace(sink.secretAccessKey, "secretAccessKey"),
        sessionToken: sink.sessionToken && replace(sink.sessionToken, "sessionToken"),
      };
    case "kafka":
      return { ...sink, sasl: sink.sasl && { ...sink.sasl, password: replace(sink.sasl.password, "sasl.password") } };
    default:
      return sink;
  }
}

function secretsOf(sink: Sink): [place: string, secret: string][] {
  const secrets: [string, string][] = [];
  replaceSecrets(sink, (secret, place) => {
    secrets.push([place, secret]);
    return secret;
  });
  return secrets;
}

export const maskSecrets = (sink: Sink): Sink => replaceSecrets(sink, () => MASK);

/** Everything that decides who receives a sink's secrets. */
function recipientOf(sink: Sink): string {
  const { protocol, host } = new URL(sink.url ?? "r2://own");
  return JSON.stringify([sink.type, protocol, host, sink.type === "kafka" && sink.brokers]);
}

/**
 * Fills the masks in `sink` from the sink as it was saved, so that settings can be read, edited and put back.
 * A secret never follows a sink to another host: that would be a way to read it.
 */
export function restoreSecrets(sink: Sink, saved: Sink | undefined): Sink {
  const known = saved && recipientOf(saved) === recipientOf(sink) ? secretsOf(saved) : [];
  return replaceSecrets(sink, (secret, place) => {
    if (secret !== MASK) return secret;
    // A query may repeat a name, so each saved secret is used once, in order.
    const index = known.findIndex(([knownPlace]) => knownPlace === place);
    if (index >= 0) return known.splice(index, 1)[0][1];
    throw new Problem(
      400,
      `The sink ${sink.name} has ${MASK} in ${place}, but no such secret is saved for that name and host. Give the secret itself.`,
    );
  });
}

/** Masks the sink's secrets in an error's text, which may quote a URL or the other side's reply. */
export function redactSecrets(sink: Sink, text: string): string {
  return secretsOf(sink)
    .map(([, secret]) => secret)
    .filter((secret) => secret.length >= SHORTEST_REDACTED_LENGTH)
    .sort((a, b) => b.length - a.length)
    .reduce((redacted, secret) => redacted.replaceAll(secret, MASK), text);
}
