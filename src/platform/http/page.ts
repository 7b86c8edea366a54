import dashboard from "edgetally:dashboard";
import { defineRoute } from "./route.ts";
import type { Feature } from "./worker.ts";

/** Only the page's own script and style may run, and it may talk only to this service. */
const POLICY = [
  "default-src 'none'",
  `script-src ${dashboard.scriptHash}`,
  `style-src ${dashboard.styleHash}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const headers = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

export const page: Feature = {
  routes: [
    defineRoute(
      {
        method: "get",
        path: "/",
        summary: "The dashboard, which asks for a token",
        access: "public",
        download: "text/html",
      },
      async () => new Response(dashboard.html, { headers }),
    ),
  ],
};
