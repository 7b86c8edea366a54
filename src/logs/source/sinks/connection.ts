/** A piece of one batch. It is cut the same way on every attempt, as long as the sink's settings do not change. */
export interface Part {
  source: string;
  batchId: string;
  sequence: number;
  arrivedMs: number;
  /** Counts from 0 within the batch. */
  index: number;
}

/** What every kind of sink offers. It connects when first used, and is not used again after a failure. */
export interface Connection {
  /** The most NDJSON that `send` should be given at once. */
  partBytes: number;
  /** Delivers whole lines, and resolves once the other side has them. */
  send(part: Part, ndjson: Uint8Array): Promise<void>;
  /** For sinks whose `send` cannot tell. Resolves once the other side has all that was sent, and ends the connection. */
  confirm?(): Promise<void>;
  /** For sinks that store gzipped NDJSON, and so can take an unfiltered batch as the log stores it. */
  sendGzipped?(part: Part, gzipped: Uint8Array): Promise<void>;
}

/** Aborting `signal` ends whatever the connection is doing, and closes it. */
export type Connect<Settings> = (sink: Settings, context: { bucket: R2Bucket; signal: AbortSignal }) => Connection;
