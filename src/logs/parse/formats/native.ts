import { NUMBER_FIELDS, TEXT_FIELDS } from "../records/fields.ts";
import type { Format, Lookup } from "./format.ts";

/** Envoy, Rails and many loggers write a `duration` too, in milliseconds or less. These names show such a line. */
export const nativeDuration: Lookup = {
  from: "duration",
  notWith: [
    ...["level", "msg", "controller", "response_flags", "upstream_host", "authority", "start_time"],
    ...["user_agent", "remote_addr", "remote_ip", "client_ip", "bytes_sent", "request_id"],
  ],
};

/** edgetally's own record. */
export const native: Format = {
  name: "json",
  fields: {
    ...Object.fromEntries([...NUMBER_FIELDS, ...TEXT_FIELDS].map((field) => [field, [field]])),
    duration: [nativeDuration],
  },
};
