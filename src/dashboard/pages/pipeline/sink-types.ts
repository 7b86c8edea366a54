// The fields of each type of sink, and how a sink turns into a form's values and back.
import type { Schemas } from "../../../client/index.ts";
import { readObject, writeObject } from "../../forms/typed.ts";

export type Sink = Schemas["Sink"];

export interface SinkField {
  /** The member that it sets, with a dot for one inside another. */
  path: string;
  label: string;
  placeholder?: string;
  hint?: string;
  required?: boolean;
  isSecret?: boolean;
  options?: Record<string, string>;
}

const url = (placeholder: string, hint?: string): SinkField => ({
  path: "url",
  label: "URL",
  placeholder,
  hint,
  required: true,
});

export const SINK_TYPES: Record<Sink["type"], { label: string; fields: SinkField[] }> = {
  r2: {
    label: "This service's R2 bucket",
    fields: [{ ...url("r2://FOLDER", "A folder under archive/. Left empty, it is the sink's name."), required: false }],
  },
  s3: {
    label: "S3",
    fields: [
      url("https://BUCKET.s3.eu-west-1.amazonaws.com/FOLDER"),
      { path: "accessKeyId", label: "Access key ID", required: true, isSecret: true },
      { path: "secretAccessKey", label: "Secret access key", required: true, isSecret: true },
    ],
  },
  syslog: {
    label: "Syslog",
    fields: [url("relp+tls://logs.example.com:20514", "It begins with relp+tls://, relp://, tls:// or tcp://.")],
  },
  http: {
    label: "HTTP",
    fields: [
      url("https://logs.example.com/ingest", "Records are posted as NDJSON."),
      { path: "headers.Authorization", label: "Authorization header", placeholder: "Bearer …", isSecret: true },
    ],
  },
  kafka: {
    label: "Kafka",
    fields: [
      url("kafka+tls://broker.example.com:9093/TOPIC", "Without TLS, it begins with kafka://."),
      {
        path: "sasl.mechanism",
        label: "SASL",
        options: { "": "None", plain: "PLAIN", "scram-sha-256": "SCRAM-SHA-256", "scram-sha-512": "SCRAM-SHA-512" },
      },
      { path: "sasl.username", label: "User" },
      { path: "sasl.password", label: "Password", isSecret: true },
    ],
  },
};

type Members = Record<string, unknown>;

export interface SinkValues {
  name: string;
  type: Sink["type"];
  paused: boolean;
  /** By path. */
  texts: Record<string, string>;
  /** The members that have no field, as JSON. */
  more: string;
}

export function valuesOf(sink: Sink): SinkValues {
  const { name, type, paused = false, ...rest } = structuredClone(sink);
  const more: Members = rest;
  const texts: SinkValues["texts"] = {};
  for (const { path } of SINK_TYPES[type].fields) {
    const [outer, inner] = path.split(".");
    const holder = inner ? ((more[outer] ?? {}) as Members) : more;
    texts[path] = String(holder[inner ?? outer] ?? "");
    delete holder[inner ?? outer];
    if (inner && Object.keys(holder).length === 0) delete more[outer];
  }
  return { name, type, paused, texts, more: writeObject(more) };
}

/** The service checks the result. */
export function sinkOf({ name, type, paused, texts, more }: SinkValues): Sink {
  const members = readObject("More settings", more);
  for (const { path, isSecret } of SINK_TYPES[type].fields) {
    const [outer, inner] = path.split(".");
    const text = isSecret ? texts[path] : texts[path]?.trim();
    if (text) members[outer] = inner ? { ...(members[outer] as Members), [inner]: text } : text;
  }
  return { ...members, name: name.trim(), type, paused: paused || undefined } as Sink;
}
