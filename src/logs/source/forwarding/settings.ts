import { z } from "@hono/zod-openapi";
import { checkFetchable } from "../../../platform/http/network.ts";
import { nameSchema, timeSchema } from "../../../platform/http/schemas.ts";
import { MAX_RETENTION_MS, MAX_SINKS } from "../../../platform/limits/forwarding.ts";
import { KB, MB, SECOND_MS } from "../../../platform/units.ts";
import { fieldSchema, filterSchema } from "../../parse/rules/conditions.ts";

function urlSchema(schemes: string[], example: string) {
  const protocol = RegExp(`^(${schemes.join("|").replaceAll("+", "\\+")})$`);
  const error = `use a URL such as ${example} (${schemes.join(" or ")})`;
  return z.url({ protocol, hostname: /./, error, abort: true }).max(2000);
}

/** Only an HTTP sink's URL may hold secrets, since only that one is masked when it is shown. */
const plainUrlSchema = (schemes: string[], example: string) =>
  urlSchema(schemes, example).refine((given) => !/[@?#]/.test(given), {
    error: "leave credentials and parameters out of the URL: they have fields of their own",
    abort: true,
  });

const credential = z.string().min(1).max(4096);
const headerText = credential.regex(/^[\x20-\x7e]+$/, "use printable ASCII on one line");
const PREFIX = /^(\/[\w=-][\w.=-]*)*\/?$/;
const PREFIX_ADVICE = "use letters, digits and . _ = - in the names of folders";

export const pastTimeSchema = timeSchema.refine(
  (time) => !(Date.parse(time) > Date.now()),
  "use a time that has passed",
);

const common = {
  name: nameSchema,
  filter: filterSchema.optional().describe("Only records that meet one of these conditions are sent"),
  start: z
    .union([z.enum(["now", "oldest"]), pastTimeSchema], "use now, oldest or a past time such as 2027-01-02T10:00:00Z")
    .optional()
    .describe("Where a new sink begins in the batch log. By default, now"),
  paused: z.boolean().optional().describe("Sends nothing, and lets the backlog grow"),
};

const r2Sink = z.strictObject({
  ...common,
  type: z.literal("r2"),
  url: plainUrlSchema(["r2"], "r2://FOLDER")
    .refine((given) => PREFIX.test(given.slice("r2:/".length)), PREFIX_ADVICE)
    .optional()
    .describe("r2://FOLDER, under archive/ in the service's own bucket. By default, the sink's name"),
});

const s3Sink = z.strictObject({
  ...common,
  type: z.literal("s3"),
  url: plainUrlSchema(["https", "http"], "https://BUCKET.s3.REGION.amazonaws.com/FOLDER").refine(
    (given) => PREFIX.test(new URL(given).pathname),
    PREFIX_ADVICE,
  ),
  region: nameSchema
    .optional()
    .describe("By default, the one in a known host name, or else the one that the store asks for"),
  accessKeyId: headerText,
  secretAccessKey: credential,
  sessionToken: headerText.optional(),
});

const syslogSink = z.strictObject({
  ...common,
  type: z.literal("syslog"),
  url: plainUrlSchema(["relp", "relp+tls", "tls", "tcp"], "tls://logs.example.com:6514"),
  framing: z.enum(["octet-counting", "newline"]).optional(),
  maxMessageBytes: z.int().min(KB).optional().describe("A longer record is sent in numbered pieces. By default 8,000"),
  facility: z.int().min(0).max(23).optional().describe("By default 16, local0"),
  appName: z
    .string()
    .regex(/^[!-~]{1,48}$/, "use 1 to 48 ASCII characters without spaces")
    .optional(),
});

const RESERVED_HEADERS = /^(host|connection|content-length|content-encoding|transfer-encoding|idempotency-key)$/i;

const httpSink = z.strictObject({
  ...common,
  type: z.literal("http"),
  url: urlSchema(["https", "http"], "https://logs.example.com/ingest"),
  headers: z
    .record(z.string(), headerText)
    .superRefine((headers, context) => {
      for (const name of Object.keys(headers)) {
        if (/^[\w-]{1,100}$/.test(name) && !RESERVED_HEADERS.test(name)) continue;
        context.addIssue({ code: "custom", path: [name], message: "this is not a header that a sink can set" });
      }
    })
    .optional(),
  compression: z.enum(["none", "gzip"]).optional(),
  maxRequestBytes: z
    .int()
    .min(KB)
    .max(4 * MB)
    .optional()
    .describe("Before compression. By default 1,000,000"),
});

const isHostAndPort = (given: string) =>
  /^[^/@?#\s]{1,253}:\d+$/.test(given) && z.url().safeParse(`kafka://${given}`).success;

const kafkaSink = z.strictObject({
  ...common,
  type: z.literal("kafka"),
  url: plainUrlSchema(["kafka+tls", "kafka"], "kafka+tls://broker.example.com:9093/TOPIC").refine(
    (given) => /^\/[\w.-]{1,249}$/.test(new URL(given).pathname),
    "end the URL with the topic's name, as in kafka+tls://broker.example.com:9093/TOPIC",
  ),
  brokers: z
    .array(z.string().refine(isHostAndPort, "use HOST:PORT"))
    .max(8)
    .optional()
    .describe("Further brokers to ask when the URL's does not answer"),
  sasl: z
    .strictObject({
      mechanism: z
        .string()
        .toLowerCase()
        .pipe(z.enum(["plain", "scram-sha-256", "scram-sha-512"])),
      username: credential,
      password: credential,
    })
    .optional(),
  key: fieldSchema.optional().describe("The field that keys messages. Without it, all go to one partition, in order"),
  compression: z.enum(["none", "gzip"]).optional(),
});

const sinkSchema = z.discriminatedUnion("type", [r2Sink, s3Sink, syslogSink, httpSink, kafkaSink]).meta({ id: "Sink" });

export type Sink = z.output<typeof sinkSchema>;
export type SinkOf<Type extends Sink["type"]> = Extract<Sink, { type: Type }>;

/** The members of a source's settings that say where its records go. */
export const forwardingSettings = {
  sinks: z
    .array(sinkSchema)
    .max(MAX_SINKS)
    .refine((sinks) => new Set(sinks.map(({ name }) => name)).size === sinks.length, "give each sink its own name")
    .optional(),
  retentionSeconds: z
    .int()
    .min(0)
    .max(MAX_RETENTION_MS / SECOND_MS)
    .optional()
    .describe("Keeps every batch at least this long, for other consumers and for replays"),
  maxBacklogBytes: z.int().min(1).optional().describe("Ingest answers 429 while this much NDJSON waits for a sink"),
};

export type ForwardingSettings = z.output<z.ZodObject<typeof forwardingSettings>>;

/** Refuses a sink that could never be reached from here, whose backlog would only grow. */
export function checkSinks(env: Env, sinks: Sink[] = []): void {
  for (const { type, url, name } of sinks) {
    if (type === "http" || type === "s3") checkFetchable(env, url, `The sink ${name}`);
  }
}

/** Whether a source's batches go to the batch log. */
export function keepsBatches({ sinks, retentionSeconds }: { sinks?: unknown[]; retentionSeconds?: number }): boolean {
  return Boolean(sinks?.length || retentionSeconds);
}
