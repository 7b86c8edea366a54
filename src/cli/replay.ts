import { plural } from "../client/format.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { report, say } from "./output.ts";

export async function replay(source: string, sink: string, options: ConnectionOptions & { from: string }) {
  const { from } = options;
  const status = await connect(options).call("POST /v1/sources/{source}/sinks/{sink}/retry", {
    params: { source, sink },
    body: { from },
  });
  report(options, status, ({ lag, state }) => {
    if (lag.records === 0) return say(`Nothing has arrived since ${from}.`);
    const when = state === "paused" ? "once it is no longer paused" : "now";
    say(`${sink} goes through ${plural(lag.records, "record")} ${when}, and gets those that pass its filter.`);
  });
}
