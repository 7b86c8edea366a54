import { NUMBER_FIELDS, TEXT_FIELDS } from "../records/fields.ts";
import type { Format, Origin } from "./format.ts";

/** Envoy, Rails and many loggers write a `duration` too, in milliseconds or less. These names give them away. */
export const ownDuration: Origin = {
  from: "duration",
  unless: [
    ...["level", "msg", "controller", "response_flags", "upstream_host", "authority", "start_time"],
    ...["user_agent", "remote_addr", "remote_ip", "client_ip", "bytes_sent", "request_id"],
  ],
};

/** The product's own record. */
export const own: Format = {
  name: "json",
  fields: {
    ...Object.fromEntries([...NUMBER_FIELDS, ...TEXT_FIELDS].map((field) => [field, [field]])),
    duration: [ownDuration],
  },
};
