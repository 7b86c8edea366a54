import type { Sink } from "../settings.ts";
import { connectR2, connectS3 } from "./archive.ts";
import type { Connect } from "./connection.ts";
import { connectHttp } from "./http.ts";

export const connectSink: Connect<Sink> = (sink, context) => {
  switch (sink.type) {
    case "r2":
      return connectR2(sink, context);
    case "s3":
      return connectS3(sink, context);
    case "http":
      return connectHttp(sink, context);
    default:
      throw new Error(`This release cannot deliver to a ${sink.type} sink`);
  }
};
