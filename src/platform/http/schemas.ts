import { z } from "@hono/zod-openapi";

/** The name of a source, space, set, campaign and the like. Safe in a URL, an R2 key and an object's name. */
export const nameSchema = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use 1 to 64 letters, digits, dots, dashes and underscores");

/** Names, `*.example.com` or `*`. Host names are compared in lower case, and spaces are named in it. */
export const namePatterns = z
  .array(
    z
      .string()
      .max(255)
      .toLowerCase()
      .regex(/^(\*|(\*\.)?[\w.:[\]-]+)$/, "use a name, *.example.com or *"),
  )
  .max(1000);

/** `true` or `false` in a query. */
export const flagSchema = z.stringbool().default(false);

export const timeSchema = z.iso.datetime({
  offset: true,
  error: "use RFC 3339 with a zone, such as 2027-01-02T10:00:00Z",
});

/** An IANA time zone. It parses to its usual spelling. */
export const timeZoneSchema = z
  .string()
  .max(64)
  .transform((timeZone, context) => {
    try {
      return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    } catch {
      context.addIssue("use an IANA time zone, such as Europe/Berlin");
      return z.NEVER;
    }
  });
