/** Stores that want the region in their host name, besides Amazon S3, R2 and Backblaze B2, which aws4fetch knows. */
const HOSTS = [
  /(?:^|\.)s3\.([\w-]+)\.(?:scw\.cloud|wasabisys\.com|(?:io|perf)\.cloud\.ovh\.(?:net|us))$/,
  /(?:^|\.)([\w-]+)\.your-objectstorage\.com$/,
  /\.compat\.objectstorage\.([\w-]+)\.(?:oraclecloud|oci\.customer-oci)\.com$/,
];

/** Only known hosts are read: in `s3.eu.example.com`, the second label may be anything. */
export function regionInHost(url: string): string | undefined {
  const { hostname } = new URL(url);
  return HOSTS.map((pattern) => pattern.exec(hostname)?.[1]).find(Boolean);
}

/** The region that a store's error says that it expected. */
export function regionInError(reply: string): string | undefined {
  return /(?:<Region>|expecting (?:'|&apos;|&#39;))([\w-]{1,64})/.exec(reply)?.[1];
}
