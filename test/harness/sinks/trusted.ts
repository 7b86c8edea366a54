// Miniflare reads NODE_EXTRA_CA_CERTS once, as it is loaded, so a test of a TLS sink imports this file first of all.
import { createRequire } from "node:module";
import { makeCertificate } from "./server.ts";

const require = createRequire(import.meta.url);
if (require.resolve("miniflare") in require.cache) {
  throw new Error('Make `import ".../harness/sinks/trusted.ts";` the first import, or no TLS sink will be trusted.');
}

/** The one certificate that the service trusts. */
export const certificate = makeCertificate();
process.env.NODE_EXTRA_CA_CERTS = certificate.certFile;
process.once("exit", certificate.remove);
