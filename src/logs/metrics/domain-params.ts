import { z } from "@hono/zod-openapi";
import { cleanHost } from "../parse/records/clean.ts";
import { isHostName, OTHER_DOMAIN } from "./dimensions.ts";

const isDomain = (name: string) => name === OTHER_DOMAIN || isHostName(name);

export const domainSchema = z
  .string()
  .overwrite(cleanHost)
  .refine(isDomain, "use a host name, such as www.example.com");
export const domainParams = { domain: domainSchema };

/** For the routes that can answer for many domains together. */
export const domainsParams = {
  domain: z
    .string()
    .overwrite(cleanHost)
    .refine((name) => name === "*" || isDomain(name.replace(/^\*\./, "")), "use a host name, *.example.com or *")
    .describe("A domain. With * or *.example.com, all such domains that the token may see, together"),
};
