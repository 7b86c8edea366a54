import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parse } from "smol-toml";

/** A file of the checkout or the installed package. This module lies two folders deep in both. */
export const projectFile = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

interface WranglerConfig {
  name: string;
  main: string;
  compatibility_date: string;
  compatibility_flags: string[];
  vars?: Record<string, string>;
  triggers: { crons: string[] };
  kv_namespaces: { binding: string }[];
  r2_buckets: { binding: string }[];
  durable_objects: { bindings: { name: string; class_name: string }[] };
}

export const config = parse(readFileSync(projectFile("wrangler.toml"), "utf8")) as unknown as WranglerConfig;
