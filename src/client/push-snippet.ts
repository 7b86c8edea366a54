/** What a publisher installs: one line for each of its pages, and one to serve as /sw.js. */
export function pushSnippet(serviceUrl: string, space: string, publisher?: string) {
  const scripts = `${serviceUrl}/push/${space}`;
  return {
    page: `<script src="${scripts}/sdk.js"${publisher ? ` data-publisher="${publisher}"` : ""} async></script>`,
    worker: `importScripts("${scripts}/sw.js");`,
  };
}
