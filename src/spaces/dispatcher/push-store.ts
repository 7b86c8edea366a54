import { migrate } from "../../platform/storage/migrations.ts";
import { SERVICES_KEPT, type ServiceStates } from "../sender/push-service.ts";

const LAYOUT = ["CREATE TABLE pushes (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"];
const SERVICES_KEY = "push-services/v1";

/** A reservation that is being sent by Web Push. */
export interface Push {
  key: string;
  /** The reservation's ID. */
  id: string;
  /** Nothing is to be done before this. */
  dueMs: number;
  /** Whoever has not been sent to by then is given back. */
  deadlineMs: number;
  /** The position at which each pass starts. Those before it were handed to another sender. */
  first: number;
  /** The position that this pass has reached. */
  next: number;
  /** Set once this pass has left anyone waiting: when the next pass may start. */
  retryAtMs?: number | undefined;
  batches: number;
  /** Set from before the last batch is given to these Senders until its outcomes are settled. */
  open?: { senders: number[]; size: number } | undefined;
}

/** The pushes under way, and what the Senders know of the push services. Like reservations, neither is backed up. */
export class PushStore {
  constructor(private readonly storage: DurableObjectStorage) {
    migrate(storage, "pushes", LAYOUT);
  }

  all(): Push[] {
    return Array.from(this.storage.sql.exec<{ json: string }>("SELECT json FROM pushes"), (row) =>
      JSON.parse(row.json),
    );
  }

  get count(): number {
    return this.storage.sql.exec<{ count: number }>("SELECT count(*) AS count FROM pushes").one().count;
  }

  save(push: Push): void {
    const upsert = "INSERT INTO pushes VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json";
    this.storage.sql.exec(upsert, push.key, JSON.stringify(push));
  }

  delete(key: string): void {
    this.storage.sql.exec("DELETE FROM pushes WHERE key = ?", key);
  }

  get services(): ServiceStates {
    return this.storage.kv.get<ServiceStates>(SERVICES_KEY) ?? {};
  }

  /** Keeps each origin's longest pause and its latest token. */
  mergeServices(reported: ServiceStates[]): void {
    const before = this.services;
    const merged = new Map(Object.entries(before));
    for (const [origin, { pausedUntilMs, token }] of reported.flatMap((each) => Object.entries(each))) {
      merged.set(origin, { pausedUntilMs: Math.max(pausedUntilMs, merged.get(origin)?.pausedUntilMs ?? 0), token });
    }
    const after = Object.fromEntries([...merged].slice(-SERVICES_KEPT));
    if (JSON.stringify(after) !== JSON.stringify(before)) this.storage.kv.put(SERVICES_KEY, after);
  }
}
