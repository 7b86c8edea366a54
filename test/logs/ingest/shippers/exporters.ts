import { OTLPLogExporter as JsonExporter } from "@opentelemetry/exporter-logs-otlp-http";
import { OTLPLogExporter as ProtobufExporter } from "@opentelemetry/exporter-logs-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";

export const EXPORTERS = { json: JsonExporter, protobuf: ProtobufExporter };

/** Sends records through the official SDK and exporter, and returns what came of each export. */
export async function exportLogs(encoding: keyof typeof EXPORTERS, config: object, records: object[]) {
  const official = new EXPORTERS[encoding](config);
  const results = [];
  const exporter = {
    export: (logs, done) =>
      official.export(logs, (result) => {
        results.push(result);
        done(result);
      }),
    forceFlush: () => official.forceFlush(),
    shutdown: () => official.shutdown(),
  };
  const provider = new LoggerProvider({
    resource: resourceFromAttributes({ "service.name": "checkout" }),
    processors: [new BatchLogRecordProcessor({ exporter })],
  });
  for (const record of records) provider.getLogger("access").emit(record);
  await provider.shutdown();
  return results;
}
