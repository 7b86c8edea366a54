import type { Sink } from "../forwarding/settings.ts";
import { connectR2, connectS3 } from "./archive.ts";
import type { Connect } from "./connection.ts";
import { connectHttp } from "./http.ts";
import { connectKafka } from "./kafka/producer.ts";
import { connectRelp } from "./relp.ts";
import { connectSyslog } from "./syslog.ts";

export const connectSink: Connect<Sink> = (sink, context) => {
  switch (sink.type) {
    case "r2":
      return connectR2(sink, context);
    case "s3":
      return connectS3(sink, context);
    case "http":
      return connectHttp(sink, context);
    case "syslog":
      return (/^relp/i.test(sink.url) ? connectRelp : connectSyslog)(sink, context);
    case "kafka":
      return connectKafka(sink, context);
  }
};
