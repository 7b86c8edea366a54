import { startKafka } from "./kafka.ts";
import { r2Archive, startHttpReceiver } from "./local.ts";
import { startRsyslog } from "./rsyslog.ts";
import { startSeaweed } from "./seaweed.ts";
import type { SinkServer } from "./server.ts";
import { certificate } from "./trusted.ts";

/**
 * A real server for every kind of sink, plain and secured. Import trusted.ts before the service.
 * `sinks(prefix)` goes into a source's settings, and `servers[kind].records(prefix + kind, service)` reads back.
 */
export async function startSinkServers() {
  const sasl = { mechanism: "scram-sha-512", username: "edgetally", password: "test-kafka-password" };
  const starting = {
    r2: r2Archive(),
    http: startHttpReceiver(),
    s3: startSeaweed(),
    syslog: startRsyslog(),
    "syslog-tls": startRsyslog(certificate),
    relp: startRsyslog(undefined, { relp: true }),
    kafka: startKafka(),
    "kafka-tls": startKafka({ certificate, sasl }),
  };
  const outcomes = await Promise.allSettled(Object.values(starting));
  const stop = async () => {
    await Promise.all(outcomes.map(({ value }) => value?.stop()));
    certificate.remove();
  };
  const failure = outcomes.find(({ status }) => status === "rejected");
  if (failure) throw await stop().then(() => failure.reason);
  const servers: Record<string, SinkServer> = Object.fromEntries(
    Object.keys(starting).map((kind, index) => [kind, outcomes[index].value]),
  );
  const sinks = (prefix = "") => Object.entries(servers).map(([kind, server]) => server.sink(prefix + kind));
  return { servers, sinks, certificate, stop };
}
