// Written by `npm run generate` from the routes' declarations. Do not edit.

export interface Schemas {
  Problem: {
    type: string;
    title: string;
    status: number;
    detail: string;
    requestId: string;
  };
  Record: {
    time?: string;
    host?: string;
    method?: string;
    path?: string;
    status: number;
    bytes?: number;
    requestBytes?: number;
    duration?: number;
    upstreamDuration?: number;
    ip?: string;
    referer?: string;
    userAgent?: string;
    country?: string;
    asn?: number;
    cache?: string;
    contentType?: string;
    /** The backend that answered: its address or name, as it was logged */
    upstream?: string;
    requestId?: string;
    deviceId?: string;
    extra?: Record<string, string>;
  };
  Rules: {
    /** Behind these, the client's address is taken from X-Forwarded-For */
    trustedProxies?: Array<string>;
    /** Where the device ID is found */
    deviceId?: string | {
      field: string;
    } | {
      query: string;
    } | {
      cookie: string;
    } | Array<string | {
      field: string;
    } | {
      query: string;
    } | {
      cookie: string;
    }>;
    /** Properties of the device by name, and where each one's value is found */
    properties?: Record<string, string | {
      field: string;
    } | {
      query: string;
    } | {
      cookie: string;
    } | Array<string | {
      field: string;
    } | {
      query: string;
    } | {
      cookie: string;
    }>>;
    /** Further top lists by name, and where each one's value is found */
    dimensions?: Record<string, string | {
      field: string;
    } | {
      query: string;
    } | {
      cookie: string;
    } | Array<string | {
      field: string;
    } | {
      query: string;
    } | {
      cookie: string;
    }>>;
    /** The dimensions that a token for only some domains may see too */
    sharedDimensions?: Array<string>;
    /** Only records that meet one of these conditions are kept */
    keep?: Array<Schemas["Condition"]>;
    /** Records that meet one of these conditions are dropped */
    drop?: Array<Schemas["Condition"]>;
    /** A path becomes the first pattern that it matches */
    paths?: Array<string | {
      match: string;
      as: string;
    }>;
    /** In other paths, numbers, UUIDs and hashes become :id */
    groupIds?: boolean;
    /** What becomes of clients' addresses */
    addresses?: "keep" | "truncate" | "hash";
    /** The key of hashed addresses. It is never returned. Left out, the saved one is kept or one is made */
    hashKey?: string;
    /** The share of requests that the sender logs */
    sampleRate?: number;
  };
  Condition: Record<string, string | number | Array<string | number> | {
    equals?: string | number | Array<string | number>;
    not?: string | number | Array<string | number>;
    prefix?: string | Array<string>;
    cidr?: string | Array<string>;
    gt?: number;
    gte?: number;
    lt?: number;
    lte?: number;
    exists?: boolean;
  }>;
  Sink: {
    name: string;
    /** Only records that meet one of these conditions are sent */
    filter?: Array<Schemas["Condition"]>;
    /** Where a new sink begins in the batch log. By default, now */
    start?: "now" | "oldest" | string;
    /** Sends nothing, and lets the backlog grow */
    paused?: boolean;
    type: "r2";
    /** r2://FOLDER, under archive/ in the service's own bucket. By default, the sink's name */
    url?: string;
  } | {
    name: string;
    /** Only records that meet one of these conditions are sent */
    filter?: Array<Schemas["Condition"]>;
    /** Where a new sink begins in the batch log. By default, now */
    start?: "now" | "oldest" | string;
    /** Sends nothing, and lets the backlog grow */
    paused?: boolean;
    type: "s3";
    url: string;
    /** By default, the one in a known host name, or else the one that the store asks for */
    region?: string;
    accessKeyId: string;
    secretAccessKey: string;
    sessionToken?: string;
  } | {
    name: string;
    /** Only records that meet one of these conditions are sent */
    filter?: Array<Schemas["Condition"]>;
    /** Where a new sink begins in the batch log. By default, now */
    start?: "now" | "oldest" | string;
    /** Sends nothing, and lets the backlog grow */
    paused?: boolean;
    type: "syslog";
    url: string;
    framing?: "octet-counting" | "newline";
    /** A longer record is sent in numbered pieces. By default 8,000 */
    maxMessageBytes?: number;
    /** By default 16, local0 */
    facility?: number;
    appName?: string;
  } | {
    name: string;
    /** Only records that meet one of these conditions are sent */
    filter?: Array<Schemas["Condition"]>;
    /** Where a new sink begins in the batch log. By default, now */
    start?: "now" | "oldest" | string;
    /** Sends nothing, and lets the backlog grow */
    paused?: boolean;
    type: "http";
    url: string;
    headers?: Record<string, string>;
    compression?: "none" | "gzip";
    /** Before compression. By default 1,000,000 */
    maxRequestBytes?: number;
  } | {
    name: string;
    /** Only records that meet one of these conditions are sent */
    filter?: Array<Schemas["Condition"]>;
    /** Where a new sink begins in the batch log. By default, now */
    start?: "now" | "oldest" | string;
    /** Sends nothing, and lets the backlog grow */
    paused?: boolean;
    type: "kafka";
    url: string;
    /** Further brokers to ask when the URL's does not answer */
    brokers?: Array<string>;
    sasl?: {
      mechanism: string;
      username: string;
      password: string;
    };
    /** The field that keys messages. Without it, all go to one partition, in order */
    key?: string;
    compression?: "none" | "gzip";
  };
  SinkStatus: {
    name: string;
    state: "ok" | "failing" | "paused" | "removed";
    /** The last batch that was delivered */
    cursor: string;
    lag: {
      batches: number;
      records: number;
      /** As NDJSON, before compression */
      bytes: number;
      /** Since the oldest of them arrived */
      seconds: number;
    };
    deliveredRecords: number;
    /** Records whose batch someone else deleted from R2 before it was delivered */
    lostRecords: number;
    failures: number;
    lastDelivery: string | null;
    lastError: {
      time: string;
      message: string;
    } | null;
    nextTry: string | null;
  };
  Space: {
    name: string;
    timeZone: string;
    weekStart: "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";
    capacity: number;
    idFormat: "device" | "text" | "offset";
    shards: number;
    /** Starts the names of the space's objects and backups */
    key: string;
    assign: boolean;
    offsetFloor: number;
  };
  /** Exactly one of the fields. Days are inclusive, in the space's time zone. */
  Audience: {
    set?: string;
    active?: {
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      from: string;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      to: string;
      event?: string;
      /** On at least this many of the days */
      atLeast?: number;
    };
    new?: {
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      from: string;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      to: string;
    };
    /** Each property has the value, or any of the list. null stands for no value */
    property?: Record<string, string | number | boolean | null | Array<string | number | boolean | null>>;
    /** Those whom this campaign was sent to */
    received?: string;
    /** Those who clicked this campaign */
    clicked?: string;
    /** Those whom this campaign holds out, whether or not they are in its audience */
    holdout?: string;
    all?: true;
    subscribed?: true | string;
    and?: Array<Schemas["Audience"]>;
    or?: Array<Schemas["Audience"]>;
    not?: Schemas["Audience"];
  };
  Kpis: {
    day: string;
    timeZone: string;
    /** When the funnels and the reach were counted */
    surveyed: string | null;
    /** How much of the day's sending time has passed, by each device's own quiet hours */
    elapsed: number | null;
    spend: {
      budget: number;
      /** The campaigns' spendable, less what the stopped ones have left */
      spendable: number;
      spent: number;
      /** What an even pace would have spent by now */
      due: number;
      /** null where there is nothing to divide by */
      share: number | null;
      target: number;
    };
    reach: {
      devices: number;
      /** The devices, less those that are opted out or suppressed and were not reached */
      reachable: number;
      reached: number;
      /** reached / reachable */
      share: number | null;
      target: number;
    };
    campaigns: Array<{
      name: string;
      budget: number;
      /** The budget, or what the audience could absorb under the policy if that is less */
      spendable: number;
      spent: number;
      held: number;
      /** The worth of clicks past the budget, which were not charged */
      waived: number;
      /** null where there is nothing to divide by */
      budgetShare: number | null;
      /** spent / spendable */
      share: number | null;
      target: number;
      /** How much of the day's sending time has passed, by each device's own quiet hours */
      elapsed: number | null;
      /** Why it can spend no more on the day */
      stopped?: "paused" | "ended" | "deleted";
      /** Why its audience cannot be read */
      problem?: string;
      /** null if the audience could not be counted */
      funnel: {
        audience: number;
        optedOut: number;
        suppressed: number;
        capped: number;
        resting: number;
        /** Only with a holdout */
        heldOut?: number;
        /** Only if a publisher blocks the advertiser */
        blocked?: number;
        /** Only with maxPerDevice */
        maxedOut?: number;
        /** Only during some zone's local quiet hours */
        quiet?: number;
        eligible: number;
      } | null;
      /** Those who clicked are among the sent */
      outcomes: {
        reserved: number;
        sent: number;
        failed: number;
        invalid: number;
        clicked: number;
      };
    }>;
    publishers: Array<{
      name: string;
      dailyCapacity: number;
      revenue: number;
      sends: number;
      clicks: number;
      /** revenue / dailyCapacity */
      multiple: number | null;
      target: number;
      deleted?: true;
      /** Why its audience cannot be read */
      problem?: string;
    }>;
  };
  Results: {
    from: string;
    to: string;
    step: "hour" | "day" | null;
    timeZone: string;
    total: {
      /** The reserved, less the failed and the invalid */
      sends: number;
      clicks: number;
      failed: number;
      invalid: number;
      spent: number;
      /** Those of the sends by Web Push that no push service said it took */
      unconfirmed: number;
    };
    periods?: Array<{
      /** A day, the start of an hour, or without a step the first and last days */
      period: string;
      /** The reserved, less the failed and the invalid */
      sends: number;
      clicks: number;
      failed: number;
      invalid: number;
      spent: number;
      /** Those of the sends by Web Push that no push service said it took */
      unconfirmed: number;
    }>;
    campaigns?: Array<{
      /** A day, the start of an hour, or without a step the first and last days */
      period: string;
      campaign: string;
      advertiser: string | null;
      /** The reserved, less the failed and the invalid */
      sends: number;
      clicks: number;
      failed: number;
      invalid: number;
      spent: number;
      /** Those of the sends by Web Push that no push service said it took */
      unconfirmed: number;
    }>;
    messages?: Array<{
      /** A day, the start of an hour, or without a step the first and last days */
      period: string;
      campaign: string;
      message: string;
      /** The reserved, less the failed and the invalid */
      sends: number;
      clicks: number;
      clickRate: number | null;
      /** With `high`, the 95% interval of the click rate */
      low: number;
      high: number;
      /** Whether its interval lies above those of the campaign's other messages */
      winner: boolean;
    }>;
    advertisers?: Array<{
      /** A day, the start of an hour, or without a step the first and last days */
      period: string;
      advertiser: string | null;
      /** The reserved, less the failed and the invalid */
      sends: number;
      clicks: number;
      failed: number;
      invalid: number;
      spent: number;
      /** Those of the sends by Web Push that no push service said it took */
      unconfirmed: number;
    }>;
    publishers?: Array<{
      /** A day, the start of an hour, or without a step the first and last days */
      period: string;
      publisher: string;
      /** The reserved, less the failed and the invalid */
      sends: number;
      clicks: number;
      /** What its sends were charged */
      gross: number;
      /** Its share of that */
      revenue: number;
    }>;
  };
  BackupItem: {
    /** Such as spaces, domains, settings, sources or tokens */
    kind: string;
    /** Empty for a kind that is backed up as a whole */
    name: string;
    /** A space's key */
    key?: string;
    /** A space's capacity */
    capacity?: number;
  };
}

export interface Operations {
  /** The dashboard, which asks for a token */
  "GET /": {
    reply: Response;
  };
  /** Whether the service answers */
  "GET /healthz": {
    reply: {
      ok: boolean;
    };
  };
  /** This document */
  "GET /openapi.json": {
    reply: Response;
  };
  /** Prometheus metrics for everything that the token may see */
  "GET /metrics": {
    query?: {
      /** A fixed part of the domains, as in 2/8. The first part also has the series that belong to no domain */
      shard?: string;
      /** Whether to include the top lists */
      top?: boolean;
    };
    reply: Response;
  };
  /** Make a token. Its secret is shown this once */
  "POST /v1/tokens": {
    body: {
      name: string;
      scopes: Array<"ingest" | "metrics" | "read" | "devices" | "campaigns">;
      domains?: Array<string>;
      spaces?: Array<string>;
      /** When the token stops working. Left out, never */
      expiresAt?: string;
    };
    reply: {
      id: string;
      created: string;
      name: string;
      scopes: Array<"ingest" | "metrics" | "read" | "devices" | "campaigns">;
      domains: Array<string>;
      spaces: Array<string>;
      /** When the token stops working. Left out, never */
      expiresAt?: string;
      token: string;
    };
  };
  /** List tokens, without their secrets */
  "GET /v1/tokens": {
    reply: {
      tokens: Array<{
        id: string;
        created: string;
        name: string;
        scopes: Array<"ingest" | "metrics" | "read" | "devices" | "campaigns">;
        domains: Array<string>;
        spaces: Array<string>;
        /** When the token stops working. Left out, never */
        expiresAt?: string;
        expired?: true;
      }>;
    };
  };
  /** Revoke a token. Every isolate refuses it within 30 seconds */
  "DELETE /v1/tokens/{id}": {
    params: {
      id: string;
    };
    reply: undefined;
  };
  /** What the calling token may do and see */
  "GET /v1/access": {
    reply: {
      admin: boolean;
      scopes: Array<"ingest" | "metrics" | "read" | "devices" | "campaigns">;
      domains: Array<string>;
      spaces: Array<string>;
      /** When the token stops working. Left out, never */
      expiresAt?: string;
      /** Tells this service's data from another's at the same address */
      deploymentId: string;
    };
  };
  /** Count a batch of access logs */
  "POST /v1/logs": {
    query?: {
      /** The host of records that have none */
      domain?: string;
      /** Left out, it is recognised line by line */
      format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
      /** The zone of times that name none. Left out, the source's, or UTC */
      timeZone?: string;
      source?: string;
      /** Show the records and store nothing */
      dryRun?: boolean;
    };
    /** Text lines, NDJSON, a JSON array, OTLP or a Firehose delivery; plain, gzip, deflate or zstd */
    upload: string | Uint8Array | Blob;
    reply: {
      /** Records that are now counted, those counted by an earlier try included */
      accepted: number;
      rejected: number;
      /** How many of the accepted records an earlier try had counted */
      duplicates: number;
      /** Records that a rule left out */
      dropped: number;
      /** The first of the rejected lines */
      errors: Array<{
        line: number;
        reason: string;
      }>;
      /** The format of the first record */
      format: string | null;
      domains: Array<string>;
      /** The earliest record's time */
      from: string | null;
      /** The latest record's time */
      to: string | null;
      /** Records counted without marking their device: its ID or day is bad, or the token may not see the space */
      devicesRefused?: number;
      /** How many of the rejected lines the source keeps for a replay */
      kept?: number;
      /** In a dry run, the records that name no host and were given no `domain` */
      withoutHost?: number;
      /** Set where the lists were cut to the size that Fluent Bit can read */
      truncated?: boolean;
      /** In a dry run, the first records */
      records?: Array<Schemas["Record"]>;
    };
  };
  /** The same as POST, for Fastly endpoints that are set to PUT */
  "PUT /v1/logs": {
    query?: {
      /** The host of records that have none */
      domain?: string;
      /** Left out, it is recognised line by line */
      format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
      /** The zone of times that name none. Left out, the source's, or UTC */
      timeZone?: string;
      source?: string;
      /** Show the records and store nothing */
      dryRun?: boolean;
    };
    /** Text lines, NDJSON, a JSON array, OTLP or a Firehose delivery; plain, gzip, deflate or zstd */
    upload: string | Uint8Array | Blob;
    reply: {
      /** Records that are now counted, those counted by an earlier try included */
      accepted: number;
      rejected: number;
      /** How many of the accepted records an earlier try had counted */
      duplicates: number;
      /** Records that a rule left out */
      dropped: number;
      /** The first of the rejected lines */
      errors: Array<{
        line: number;
        reason: string;
      }>;
      /** The format of the first record */
      format: string | null;
      domains: Array<string>;
      /** The earliest record's time */
      from: string | null;
      /** The latest record's time */
      to: string | null;
      /** Records counted without marking their device: its ID or day is bad, or the token may not see the space */
      devicesRefused?: number;
      /** How many of the rejected lines the source keeps for a replay */
      kept?: number;
      /** In a dry run, the records that name no host and were given no `domain` */
      withoutHost?: number;
      /** Set where the lists were cut to the size that Fluent Bit can read */
      truncated?: boolean;
      /** In a dry run, the first records */
      records?: Array<Schemas["Record"]>;
    };
  };
  /** Tells Fastly that any of its services may send logs here, given a token */
  "GET /.well-known/fastly/logging/challenge": {
    reply: Response;
  };
  /** The batches of lines that a source could not read, oldest first */
  "GET /v1/sources/{source}/unread": {
    params: {
      source: string;
    };
    query?: {
      /** The cursor of an earlier reply */
      after?: number | null;
      limit?: number;
    };
    reply: {
      /** In all the kept batches */
      lines: number;
      /** In all the kept batches, compressed */
      bytes: number;
      /** Lines that expired, made room or were deleted without being replayed */
      discarded: number;
      batches: Array<{
        cursor: string;
        /** When it arrived */
        time: string;
        lines: number;
        /** Why its first line was rejected */
        reason: string;
        /** The path that downloads it */
        url: string;
      }>;
      cursor: string;
      more: boolean;
    };
  };
  /** Discard every unread batch of a source, and clear the refusals in its intake */
  "DELETE /v1/sources/{source}/unread": {
    params: {
      source: string;
    };
    reply: undefined;
  };
  /** One unread batch's lines, as they came */
  "GET /v1/sources/{source}/unread/{cursor}": {
    params: {
      source: string;
      cursor?: number | null;
    };
    reply: Response;
  };
  /** Read unread batches again with the source's present settings */
  "POST /v1/sources/{source}/unread/replay": {
    params: {
      source: string;
    };
    query?: {
      /** The cursor of an earlier reply */
      after?: number | null;
      limit?: number;
      /** In place of the source's */
      format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
      /** Show the records and change nothing */
      dryRun?: boolean;
    };
    reply: {
      /** Records that are now counted, those counted by an earlier try included */
      accepted: number;
      rejected: number;
      /** How many of the accepted records an earlier try had counted */
      duplicates: number;
      /** Records that a rule left out */
      dropped: number;
      /** The first of the rejected lines */
      errors: Array<{
        line: number;
        reason: string;
      }>;
      /** The format of the first record */
      format: string | null;
      domains: Array<string>;
      /** The earliest record's time */
      from: string | null;
      /** The latest record's time */
      to: string | null;
      /** Records counted without marking their device: its ID or day is bad, or the token may not see the space */
      devicesRefused?: number;
      /** How many of the rejected lines the source keeps for a replay */
      kept?: number;
      /** In a dry run, the records that name no host and were given no `domain` */
      withoutHost?: number;
      /** Set where the lists were cut to the size that Fluent Bit can read */
      truncated?: boolean;
      /** In a dry run, the first records */
      records?: Array<Schemas["Record"]>;
      cursor: string;
      more: boolean;
    };
  };
  /** Create or replace a source: how its logs are read, and where they are forwarded */
  "PUT /v1/sources/{source}": {
    params: {
      source: string;
    };
    body: {
      format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
      /** A format of nginx, Apache, HAProxy or Envoy, as it stands in the configuration, or a list of them */
      logFormat?: string | Array<string>;
      /** Where each of the record's fields is found, with dots for nested JSON */
      fields?: {
        time?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        status?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        bytes?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        requestBytes?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        duration?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        upstreamDuration?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        host?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        method?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        path?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        ip?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        referer?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        userAgent?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        country?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        asn?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        cache?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        contentType?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        upstream?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        requestId?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        deviceId?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        query?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        cookie?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        forwardedFor?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        subrequest?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
      };
      /** The zone of times that name none. Left out, UTC */
      timeZone?: string;
      rules?: Schemas["Rules"];
      /** How long unreadable lines are kept as they came. By default three days, or none if addresses are hidden */
      keepUnreadSeconds?: number;
      sinks?: Array<Schemas["Sink"]>;
      /** Keeps every batch at least this long, for other consumers and for replays */
      retentionSeconds?: number;
      /** Ingest answers 429 while this much NDJSON waits for a sink */
      maxBacklogBytes?: number;
      /** The space in which the records' device IDs are marked active */
      space?: string;
      /** Ignored */
      name?: string;
      /** Ignored */
      status?: unknown;
    };
    reply: {
      name: string;
      format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
      /** A format of nginx, Apache, HAProxy or Envoy, as it stands in the configuration, or a list of them */
      logFormat?: string | Array<string>;
      /** Where each of the record's fields is found, with dots for nested JSON */
      fields?: {
        time?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        status?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        bytes?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        requestBytes?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        duration?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        upstreamDuration?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        host?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        method?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        path?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        ip?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        referer?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        userAgent?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        country?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        asn?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        cache?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        contentType?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        upstream?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        requestId?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        deviceId?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        query?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        cookie?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        forwardedFor?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        subrequest?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
      };
      /** The zone of times that name none. Left out, UTC */
      timeZone?: string;
      rules?: Schemas["Rules"];
      /** How long unreadable lines are kept as they came. By default three days, or none if addresses are hidden */
      keepUnreadSeconds?: number;
      sinks?: Array<Schemas["Sink"]>;
      /** Keeps every batch at least this long, for other consumers and for replays */
      retentionSeconds?: number;
      /** Ingest answers 429 while this much NDJSON waits for a sink */
      maxBacklogBytes?: number;
      /** The space in which the records' device IDs are marked active */
      space?: string;
      status: {
        /** Everything in the batch log */
        kept: {
          batches: number;
          records: number;
          /** As NDJSON, before compression */
          bytes: number;
          /** Since the oldest of them arrived */
          seconds: number;
        };
        /** What waits for the slowest sink */
        backlog: {
          batches: number;
          records: number;
          /** As NDJSON, before compression */
          bytes: number;
          /** Since the oldest of them arrived */
          seconds: number;
        };
        maxBacklogBytes: number;
        sinks: Array<Schemas["SinkStatus"]>;
      };
    };
  };
  /** A source's settings without their secrets, and each sink's lag and last error */
  "GET /v1/sources/{source}": {
    params: {
      source: string;
    };
    reply: {
      name: string;
      format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
      /** A format of nginx, Apache, HAProxy or Envoy, as it stands in the configuration, or a list of them */
      logFormat?: string | Array<string>;
      /** Where each of the record's fields is found, with dots for nested JSON */
      fields?: {
        time?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        status?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        bytes?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        requestBytes?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        duration?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        upstreamDuration?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        host?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        method?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        path?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        ip?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        referer?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        userAgent?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        country?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        asn?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        cache?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        contentType?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        upstream?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        requestId?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        deviceId?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        query?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        cookie?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        forwardedFor?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
        subrequest?: string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        } | Array<string | {
          from: string;
          as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
        }>;
      };
      /** The zone of times that name none. Left out, UTC */
      timeZone?: string;
      rules?: Schemas["Rules"];
      /** How long unreadable lines are kept as they came. By default three days, or none if addresses are hidden */
      keepUnreadSeconds?: number;
      sinks?: Array<Schemas["Sink"]>;
      /** Keeps every batch at least this long, for other consumers and for replays */
      retentionSeconds?: number;
      /** Ingest answers 429 while this much NDJSON waits for a sink */
      maxBacklogBytes?: number;
      /** The space in which the records' device IDs are marked active */
      space?: string;
      status: {
        /** Everything in the batch log */
        kept: {
          batches: number;
          records: number;
          /** As NDJSON, before compression */
          bytes: number;
          /** Since the oldest of them arrived */
          seconds: number;
        };
        /** What waits for the slowest sink */
        backlog: {
          batches: number;
          records: number;
          /** As NDJSON, before compression */
          bytes: number;
          /** Since the oldest of them arrived */
          seconds: number;
        };
        maxBacklogBytes: number;
        sinks: Array<Schemas["SinkStatus"]>;
      };
    };
  };
  /** Delete a source, its figures, its sinks and its batch log, delivered or not. `default` goes back to no settings */
  "DELETE /v1/sources/{source}": {
    params: {
      source: string;
    };
    reply: undefined;
  };
  /** Show how lines would be read under settings that are not saved */
  "POST /v1/sources/{source}/dry-run": {
    params: {
      source: string;
    };
    body: {
      /** What PUT would be given */
      settings: {
        format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
        /** A format of nginx, Apache, HAProxy or Envoy, as it stands in the configuration, or a list of them */
        logFormat?: string | Array<string>;
        /** Where each of the record's fields is found, with dots for nested JSON */
        fields?: {
          time?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          status?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          bytes?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          requestBytes?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          duration?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          upstreamDuration?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          host?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          method?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          path?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          ip?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          referer?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          userAgent?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          country?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          asn?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          cache?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          contentType?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          upstream?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          requestId?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          deviceId?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          query?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          cookie?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          forwardedFor?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          subrequest?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
        };
        /** The zone of times that name none. Left out, UTC */
        timeZone?: string;
        rules?: Schemas["Rules"];
        /** How long unreadable lines are kept as they came. By default three days, or none if addresses are hidden */
        keepUnreadSeconds?: number;
        sinks?: Array<Schemas["Sink"]>;
        /** Keeps every batch at least this long, for other consumers and for replays */
        retentionSeconds?: number;
        /** Ingest answers 429 while this much NDJSON waits for a sink */
        maxBacklogBytes?: number;
        /** The space in which the records' device IDs are marked active */
        space?: string;
        /** Ignored */
        name?: string;
        /** Ignored */
        status?: unknown;
      };
      /** The text of a log */
      lines: string;
      /** The host of records that have none */
      domain?: string;
      /** Overrides the format of the settings */
      format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
      /** Overrides the zone of the settings */
      timeZone?: string;
    };
    reply: {
      /** Records that are now counted, those counted by an earlier try included */
      accepted: number;
      rejected: number;
      /** How many of the accepted records an earlier try had counted */
      duplicates: number;
      /** Records that a rule left out */
      dropped: number;
      /** The first of the rejected lines */
      errors: Array<{
        line: number;
        reason: string;
      }>;
      /** The format of the first record */
      format: string | null;
      domains: Array<string>;
      /** The earliest record's time */
      from: string | null;
      /** The latest record's time */
      to: string | null;
      /** Records counted without marking their device: its ID or day is bad, or the token may not see the space */
      devicesRefused?: number;
      /** How many of the rejected lines the source keeps for a replay */
      kept?: number;
      /** In a dry run, the records that name no host and were given no `domain` */
      withoutHost?: number;
      /** Set where the lists were cut to the size that Fluent Bit can read */
      truncated?: boolean;
      /** In a dry run, the first records */
      records?: Array<Schemas["Record"]>;
    };
  };
  /** List sources */
  "GET /v1/sources": {
    query?: {
      /** Adds each one's intake, its count of unread lines and its sinks' status */
      details?: boolean;
    };
    reply: {
      sources: Array<{
        name: string;
        format?: "json" | "logpush" | "nginx" | "caddy" | "traefik" | "combined" | "vhost-combined" | "forwarded-combined" | "ingress-nginx" | "traefik-clf" | "alb" | "elb" | "s3" | "haproxy" | "haproxy-tcp" | "squid" | "nginx-proxy-manager" | "bunny" | "w3c" | "iis" | "cloudfront" | "vector" | "fluent-bit" | "fastly" | "logstash" | "otlp" | "envoy" | "google-cloud" | "common" | "vhost-common" | "varnish" | "istio";
        /** A format of nginx, Apache, HAProxy or Envoy, as it stands in the configuration, or a list of them */
        logFormat?: string | Array<string>;
        /** Where each of the record's fields is found, with dots for nested JSON */
        fields?: {
          time?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          status?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          bytes?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          requestBytes?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          duration?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          upstreamDuration?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          host?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          method?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          path?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          ip?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          referer?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          userAgent?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          country?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          asn?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          cache?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          contentType?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          upstream?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          requestId?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          deviceId?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          query?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          cookie?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          forwardedFor?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
          subrequest?: string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          } | Array<string | {
            from: string;
            as?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "requestLine";
          }>;
        };
        /** The zone of times that name none. Left out, UTC */
        timeZone?: string;
        rules?: Schemas["Rules"];
        /** How long unreadable lines are kept as they came. By default three days, or none if addresses are hidden */
        keepUnreadSeconds?: number;
        sinks?: Array<{
          name: string;
          type: string;
        }>;
        /** Keeps every batch at least this long, for other consumers and for replays */
        retentionSeconds?: number;
        /** Ingest answers 429 while this much NDJSON waits for a sink */
        maxBacklogBytes?: number;
        /** The space in which the records' device IDs are marked active */
        space?: string;
        /** With `details=true`. Null if the source does not answer */
        details?: {
          intake: {
            /** Records taken, not counting repeats */
            accepted: number;
            /** Lines refused */
            rejected: number;
            /** Records that a rule left out */
            dropped: number;
            /** Records that were sent again */
            duplicates: number;
            lastBatchTime: string | null;
            /** The newest first */
            refusals: Array<{
              time: string;
              line: number;
              reason: string;
            }>;
            /** The refused lines by cause, each with a line of its newest batch. Lines leave when they are replayed or discarded */
            causes: Array<{
              time: string;
              line: number;
              reason: string;
              count: number;
            }>;
          };
          unreadLines: number;
          status: {
            /** Everything in the batch log */
            kept: {
              batches: number;
              records: number;
              /** As NDJSON, before compression */
              bytes: number;
              /** Since the oldest of them arrived */
              seconds: number;
            };
            /** What waits for the slowest sink */
            backlog: {
              batches: number;
              records: number;
              /** As NDJSON, before compression */
              bytes: number;
              /** Since the oldest of them arrived */
              seconds: number;
            };
            maxBacklogBytes: number;
            sinks: Array<Schemas["SinkStatus"]>;
          };
        } | null;
      }>;
    };
  };
  /** Try a sink now. With `after`, go on from that cursor, which replays or skips batches. With `from`, replay from that time */
  "POST /v1/sources/{source}/sinks/{sink}/retry": {
    params: {
      source: string;
      sink: string;
    };
    body: {
      after?: string;
      /** A time of arrival */
      from?: string;
    };
    reply: Schemas["SinkStatus"];
  };
  /** What a source has been sent, and the lines it refused lately */
  "GET /v1/sources/{source}/intake": {
    params: {
      source: string;
    };
    reply: {
      /** Records taken, not counting repeats */
      accepted: number;
      /** Lines refused */
      rejected: number;
      /** Records that a rule left out */
      dropped: number;
      /** Records that were sent again */
      duplicates: number;
      lastBatchTime: string | null;
      /** The newest first */
      refusals: Array<{
        time: string;
        line: number;
        reason: string;
      }>;
      /** The refused lines by cause, each with a line of its newest batch. Lines leave when they are replayed or discarded */
      causes: Array<{
        time: string;
        line: number;
        reason: string;
        count: number;
      }>;
    };
  };
  /** The batches that follow a cursor, oldest first */
  "GET /v1/sources/{source}/batches": {
    params: {
      source: string;
    };
    query?: {
      after?: string | null;
      limit?: number;
    };
    reply: {
      batches: Array<{
        id: string;
        cursor: string;
        /** When it arrived */
        time: string;
        records: number;
        /** As NDJSON, before compression */
        bytes: number;
        /** The path that downloads it */
        url: string;
      }>;
      cursor: string;
      more: boolean;
    };
  };
  /** One batch's records */
  "GET /v1/sources/{source}/batches/{cursor}": {
    params: {
      source: string;
      cursor: string;
    };
    reply: Response;
  };
  /** The files that r2 sinks have written, by folder, source and time */
  "GET /v1/archive": {
    query?: {
      /** A sink's name, or the folder in its URL */
      folder?: string;
      source?: string;
      /** The time up to now. With neither this nor from and to, all time */
      window?: string;
      from?: string;
      /** Not part of the span, unless it is a day. Left out, now */
      to?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      cursor?: string | null;
      limit?: number;
    };
    reply: {
      files: Array<{
        key: string;
        folder: string;
        source: string;
        /** The start of the hour in which its records arrived */
        hour: string;
        /** As gzip */
        bytes: number;
        /** The path that downloads it */
        url: string;
      }>;
      /** Null after the last page. An earlier page may be empty */
      cursor: string | null;
    };
  };
  /** One file of the archive, which is gzipped NDJSON */
  "GET /v1/archive/{key}": {
    params: {
      key: string;
    };
    reply: Response;
  };
  /** Set the MMDB file that gives a country or a network operator to records that have none */
  "PUT /v1/geo/{field}": {
    params: {
      field: "country" | "asn";
    };
    /** An MMDB file: plain, compressed, or in a .tar.gz */
    upload: string | Uint8Array | Blob;
    reply: {
      /** What the file calls itself, such as GeoLite2-Country */
      type: string;
      built: string;
      uploaded: string;
      bytes: number;
      sha256: string;
    };
  };
  /** The geo file that is in use for a field */
  "GET /v1/geo/{field}": {
    params: {
      field: "country" | "asn";
    };
    reply: {
      /** What the file calls itself, such as GeoLite2-Country */
      type: string;
      built: string;
      uploaded: string;
      bytes: number;
      sha256: string;
    };
  };
  /** Delete a geo file. Records keep what it gave them */
  "DELETE /v1/geo/{field}": {
    params: {
      field: "country" | "asn";
    };
    reply: undefined;
  };
  /** The geo files that are in use */
  "GET /v1/geo": {
    reply: {
      country: {
        /** What the file calls itself, such as GeoLite2-Country */
        type: string;
        built: string;
        uploaded: string;
        bytes: number;
        sha256: string;
      } | null;
      asn: {
        /** What the file calls itself, such as GeoLite2-Country */
        type: string;
        built: string;
        uploaded: string;
        bytes: number;
        sha256: string;
      } | null;
    };
  };
  /** The domains that the token may see, busiest first */
  "GET /v1/domains": {
    query?: {
      /** The time up to now. With neither this nor from and to, all time */
      window?: string;
      from?: string;
      /** Not part of the span, unless it is a day. Left out, now */
      to?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      /** Only the domains whose names hold this text */
      q?: string;
      limit?: number;
      /** From the page before */
      cursor?: string;
      /** Has no effect: every domain's figures are current */
      ask?: number | null;
    };
    reply: {
      domains: Array<{
        name: string;
        requests?: number;
        bytes?: number;
        /** Requests with status 400 and up */
        errors?: number;
        /** The start of the span really covered; null if there is no data at all */
        from?: string | null;
        /** Its end, which is not part of it */
        to?: string | null;
        /** Set if the domain could not be reached, and this is from its last snapshot */
        stale?: boolean;
        snapshotTime?: string;
        /** Whether the domain answered. If not, its figures are stale or missing */
        up?: boolean;
      }>;
      /** The domains on all pages */
      total: number;
      /** Their requests */
      requests: number;
      /** Gives the next page, if there is one */
      cursor: string | null;
      /** Set if a partition did not answer, so that its newest domains are missing */
      incomplete?: boolean;
    };
  };
  /** Forget a domain, with its snapshots */
  "DELETE /v1/domains/{domain}": {
    params: {
      domain: string;
    };
    reply: undefined;
  };
  /** Prometheus metrics for one domain */
  "GET /v1/domains/{domain}/metrics": {
    params: {
      /** A domain. With * or *.example.com, all such domains that the token may see, together */
      domain: string;
    };
    reply: Response;
  };
  /** Counts, statuses, clients and durations */
  "GET /v1/domains/{domain}/summary": {
    params: {
      /** A domain. With * or *.example.com, all such domains that the token may see, together */
      domain: string;
    };
    query?: {
      /** The time up to now. With neither this nor from and to, all time */
      window?: string;
      from?: string;
      /** Not part of the span, unless it is a day. Left out, now */
      to?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      referer?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      user_agent?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      country?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      asn?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      content_type?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      status?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      method?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      cache?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      network?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      bot?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      browser?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      os?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      server_error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      slow_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      host?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      upstream?: string | Array<string>;
    };
    reply: {
      requests: number;
      /** With upper, a 99% interval for the requests where a bucket's sample gives them */
      lower: number;
      upper: number;
      bytes: number;
      requestBytes: number;
      /** Requests with status 400 and up */
      errors: number;
      statuses: Record<string, number>;
      methods: Record<string, number>;
      caches: Record<string, number>;
      uniqueClients: number;
      /** The standard error of uniqueClients, as a share of it */
      uniqueClientsError: number;
      /** In seconds. Quantiles are within 5% */
      duration: {
        count: number;
        mean: number | null;
        p50: number | null;
        p95: number | null;
        p99: number | null;
      };
      /** In seconds. Quantiles are within 5% */
      upstreamDuration: {
        count: number;
        mean: number | null;
        p50: number | null;
        p95: number | null;
        p99: number | null;
      };
      /** Whether some of the counts are scaled up from a sample: a bucket's, or that of a sampled source */
      estimated: boolean;
      /** The start of the span really covered; null if there is no data at all */
      from: string | null;
      /** Its end, which is not part of it */
      to: string | null;
      /** The minutes from the first record to the last, whatever the span and the filter */
      allTime: {
        /** The start of the span really covered; null if there is no data at all */
        from: string | null;
        /** Its end, which is not part of it */
        to: string | null;
      };
      /** Those that have sketches */
      dimensions: Array<string>;
      /** The others, which are worked out from rows and samples */
      derivedDimensions: Array<string>;
      /** Set if the domain could not be reached, and this is from its last snapshot */
      stale?: boolean;
      snapshotTime?: string;
    };
  };
  /** A top list, with bounds between which each key's true count lies */
  "GET /v1/domains/{domain}/top/{dimension}": {
    params: {
      /** A domain. With * or *.example.com, all such domains that the token may see, together */
      domain: string;
      /** path, ip, referer, user_agent, country, asn, content_type, error_path, ip_path, status, method, cache, network, bot, browser, os, server_error_path, slow_path, host, upstream, or a source's extra one */
      dimension: string;
    };
    query?: {
      /** The time up to now. With neither this nor from and to, all time */
      window?: string;
      from?: string;
      /** Not part of the span, unless it is a day. Left out, now */
      to?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      limit?: number;
      /** With duration, by total seconds */
      by?: "requests" | "bytes" | "duration";
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      referer?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      user_agent?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      country?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      asn?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      content_type?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      status?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      method?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      cache?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      network?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      bot?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      browser?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      os?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      server_error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      slow_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      host?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      upstream?: string | Array<string>;
    };
    reply: {
      total: number;
      items: Array<{
        key: string;
        lower: number;
        upper: number;
        /** The figure that the list is ranked by: the lower bound, or the estimate */
        count: number;
        /** In seconds. Quantiles are within 5% */
        duration?: {
          count: number;
          mean: number | null;
          p50: number | null;
          p95: number | null;
          p99: number | null;
        };
      }>;
      /** No bounds are further apart than this, and no key that was not counted weighs more */
      maxError: number;
      /** Whether some of the counts are scaled up from a sample: a bucket's, or that of a sampled source */
      estimated: boolean;
      /** The start of the span really covered; null if there is no data at all */
      from: string | null;
      /** Its end, which is not part of it */
      to: string | null;
    };
  };
  /** The summary's figures for each minute, five minutes, hour or day */
  "GET /v1/domains/{domain}/series": {
    params: {
      /** A domain. With * or *.example.com, all such domains that the token may see, together */
      domain: string;
    };
    query?: {
      /** The time up to now. With neither this nor from and to, all time */
      window?: string;
      from?: string;
      /** Not part of the span, unless it is a day. Left out, now */
      to?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      /** Left out, the finest of 1m, 1h and 1d that fits */
      step?: "1m" | "5m" | "1h" | "1d";
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      referer?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      user_agent?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      country?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      asn?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      content_type?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      status?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      method?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      cache?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      network?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      bot?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      browser?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      os?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      server_error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      slow_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      host?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      upstream?: string | Array<string>;
    };
    reply: {
      step: string;
      /** Only the buckets that hold data */
      points: Array<{
        requests: number;
        /** With upper, a 99% interval for the requests where a bucket's sample gives them */
        lower: number;
        upper: number;
        bytes: number;
        requestBytes: number;
        /** Requests with status 400 and up */
        errors: number;
        statuses: Record<string, number>;
        methods: Record<string, number>;
        caches: Record<string, number>;
        uniqueClients: number;
        /** The standard error of uniqueClients, as a share of it */
        uniqueClientsError: number;
        /** In seconds. Quantiles are within 5% */
        duration: {
          count: number;
          mean: number | null;
          p50: number | null;
          p95: number | null;
          p99: number | null;
        };
        /** In seconds. Quantiles are within 5% */
        upstreamDuration: {
          count: number;
          mean: number | null;
          p50: number | null;
          p95: number | null;
          p99: number | null;
        };
        /** Whether some of the counts are scaled up from a sample: a bucket's, or that of a sampled source */
        estimated: boolean;
        time: string;
      }>;
      /** The figures of all the points together */
      total: {
        requests: number;
        /** With upper, a 99% interval for the requests where a bucket's sample gives them */
        lower: number;
        upper: number;
        bytes: number;
        requestBytes: number;
        /** Requests with status 400 and up */
        errors: number;
        statuses: Record<string, number>;
        methods: Record<string, number>;
        caches: Record<string, number>;
        uniqueClients: number;
        /** The standard error of uniqueClients, as a share of it */
        uniqueClientsError: number;
        /** In seconds. Quantiles are within 5% */
        duration: {
          count: number;
          mean: number | null;
          p50: number | null;
          p95: number | null;
          p99: number | null;
        };
        /** In seconds. Quantiles are within 5% */
        upstreamDuration: {
          count: number;
          mean: number | null;
          p50: number | null;
          p95: number | null;
          p99: number | null;
        };
        /** Whether some of the counts are scaled up from a sample: a bucket's, or that of a sampled source */
        estimated: boolean;
      };
      /** Whether some of the counts are scaled up from a sample: a bucket's, or that of a sampled source */
      estimated: boolean;
      /** The start of the span really covered; null if there is no data at all */
      from: string | null;
      /** Its end, which is not part of it */
      to: string | null;
    };
  };
  /** What sets a span's requests apart from those before it, most telling first */
  "GET /v1/domains/{domain}/changes": {
    params: {
      /** A domain. With * or *.example.com, all such domains that the token may see, together */
      domain: string;
    };
    query?: {
      /** The time up to now. With neither this nor from and to, 15m */
      window?: string;
      from?: string;
      /** Not part of the span, unless it is a day. Left out, now */
      to?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      /** How much of the time before it to compare with. Left out, four times its length */
      baseline?: string;
      limit?: number;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      referer?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      user_agent?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      country?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      asn?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      content_type?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      status?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      method?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      cache?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      network?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      bot?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      browser?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      os?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      server_error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      slow_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      host?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      upstream?: string | Array<string>;
    };
    reply: {
      items: Array<{
        dimension: string;
        key: string;
        requests: number;
        /** The share of the span's requests that have this key */
        share: number;
        /** The same before the span */
        baselineShare: number;
      }>;
      requests: number;
      baseline: {
        requests: number;
        from: string | null;
        to: string | null;
      };
      /** Whether some of the counts come from samples */
      estimated: boolean;
      from: string | null;
      to: string | null;
    };
  };
  /** The kept rows, newest first */
  "GET /v1/domains/{domain}/records": {
    params: {
      /** A domain. With * or *.example.com, all such domains that the token may see, together */
      domain: string;
    };
    query?: {
      /** The time up to now. With neither this nor from and to, all time */
      window?: string;
      from?: string;
      /** Not part of the span, unless it is a day. Left out, now */
      to?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      limit?: number;
      /** From the page before */
      cursor?: string;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      referer?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      user_agent?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      country?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      asn?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      content_type?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      ip_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      status?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      method?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      cache?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      network?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      bot?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      browser?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      os?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      server_error_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      slow_path?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      host?: string | Array<string>;
      /** A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front */
      upstream?: string | Array<string>;
    };
    reply: {
      records: Array<{
        time?: string;
        host?: string;
        method?: string;
        path?: string;
        status: number;
        bytes?: number;
        requestBytes?: number;
        duration?: number;
        upstreamDuration?: number;
        ip?: string;
        referer?: string;
        userAgent?: string;
        country?: string;
        asn?: number;
        cache?: string;
        contentType?: string;
        /** The backend that answered: its address or name, as it was logged */
        upstream?: string;
        requestId?: string;
        deviceId?: string;
        extra?: Record<string, string>;
        /** The requests that a sampled source's record stands for */
        weight?: number;
      }>;
      /** Gives the next page of older records, if there is one */
      cursor: string | null;
    };
  };
  /** Each domain's exact requests, bytes and 95th-percentile bandwidth in a month */
  "GET /v1/usage": {
    query?: {
      /** Left out, the current one */
      month?: string;
      /** The zone that days and months follow */
      timeZone?: string;
      /** A domain. With * or *.example.com, all such domains that the token may see, together */
      domain?: string;
      /** One of some stable parts of the domains, as in 2/8 */
      shard?: string;
      format?: "json" | "csv";
    };
    reply: {
      from: string;
      to: string;
      timeZone: string;
      domains: Array<{
        name: string;
        requests: number;
        bytes: number;
        /** Null for a month that was partly counted by 0.2.0, or is over 13 months old */
        p95BitsPerSecond: number | null;
        /** Set where such a month's totals are of whole UTC days or hours */
        approximate?: boolean;
      }>;
    } | Response;
  };
  /** Snapshot every domain that has changed, now */
  "POST /v1/snapshots": {
    reply: {
      snapshots: Array<{
        id: string;
        time: string;
        bytes: number;
        domain: string;
      }>;
    };
  };
  /** Each partition's snapshots, newest first */
  "GET /v1/snapshots": {
    reply: {
      partitions: Array<{
        partition: number;
        snapshots: Array<{
          id: string;
          time: string;
          bytes: number;
        }>;
      }>;
    };
  };
  /** Restore every domain from the snapshots in the bucket */
  "POST /v1/snapshots/restore": {
    body: {
      /** Left out, the newest snapshots */
      before?: string;
      /** Allows replacing all the domains that are there now */
      overwrite?: boolean;
    };
    reply: {
      domains: number;
      /** Those that were used */
      snapshots: Array<{
        id: string;
        time: string;
        bytes: number;
        partition: number;
      }>;
    };
  };
  /** The snapshots that hold a domain, newest first */
  "GET /v1/domains/{domain}/snapshots": {
    params: {
      domain: string;
    };
    reply: {
      snapshots: Array<{
        id: string;
        time: string;
        bytes: number;
      }>;
    };
  };
  /** Roll a domain back to a snapshot. Its Prometheus counters do not fall */
  "POST /v1/domains/{domain}/restore": {
    params: {
      domain: string;
    };
    body: {
      /** Left out, the newest snapshot */
      id?: string;
    };
    reply: {
      id: string;
      time: string;
      bytes: number;
    };
  };
  /** How domains are admitted and scraped */
  "GET /v1/settings": {
    reply: {
      /** Domains are admitted on sight up to this */
      domainCap: number;
      /** Admitted even at the cap, and never folded into _other when idle */
      allowedDomains: Array<string>;
      /** Hosts that always count under _other */
      deniedDomains: Array<string>;
      /** How long after their arrival whole rows may be kept. With 0, no rows and no samples are */
      rowRetentionSeconds: number;
      /** Whether client addresses may become Prometheus labels */
      addressLabels: boolean;
    };
  };
  /** Replace those settings. What is left out takes its default */
  "PUT /v1/settings": {
    body: {
      /** Domains are admitted on sight up to this */
      domainCap?: number;
      /** Admitted even at the cap, and never folded into _other when idle */
      allowedDomains?: Array<string>;
      /** Hosts that always count under _other */
      deniedDomains?: Array<string>;
      /** How long after their arrival whole rows may be kept. With 0, no rows and no samples are */
      rowRetentionSeconds?: number;
      /** Whether client addresses may become Prometheus labels */
      addressLabels?: boolean;
    };
    reply: {
      /** Domains are admitted on sight up to this */
      domainCap: number;
      /** Admitted even at the cap, and never folded into _other when idle */
      allowedDomains: Array<string>;
      /** Hosts that always count under _other */
      deniedDomains: Array<string>;
      /** How long after their arrival whole rows may be kept. With 0, no rows and no samples are */
      rowRetentionSeconds: number;
      /** Whether client addresses may become Prometheus labels */
      addressLabels: boolean;
    };
  };
  /** Back a space up now */
  "POST /v1/spaces/{space}/backups": {
    params: {
      space: string;
    };
    reply: {
      id: string;
      time: string;
    };
  };
  /** List a space's backups, newest first */
  "GET /v1/spaces/{space}/backups": {
    params: {
      space: string;
    };
    reply: {
      backups: Array<{
        id: string;
        time: string;
      }>;
    };
  };
  /** Make this space, which must be new, from a backup of another */
  "POST /v1/spaces/{space}/restore": {
    params: {
      space: string;
    };
    body: {
      from: string;
      /** Left out, the newest */
      backup?: string;
      /** Read nothing from the old space, as if it were lost */
      backupOnly?: boolean;
    };
    reply: {
      name: string;
      timeZone: string;
      weekStart: "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";
      capacity: number;
      idFormat: "device" | "text" | "offset";
      shards: number;
      /** Starts the names of the space's objects and backups */
      key: string;
      assign: boolean;
      offsetFloor: number;
      backup: {
        id: string;
        time: string;
      };
      /** Whether the space hands nobody out until DELETE /restore-hold */
      held: boolean;
      /** What may have changed without the restored space knowing */
      unknown: Array<"optOuts" | "erasures" | "suppressions" | "rests" | "spend">;
      warning?: string;
    };
  };
  /** Delete a space with its devices, audiences, campaigns and backups */
  "DELETE /v1/spaces/{space}": {
    params: {
      space: string;
    };
    reply: undefined;
  };
  /** A space's settings */
  "GET /v1/spaces/{space}": {
    params: {
      space: string;
    };
    reply: Schemas["Space"];
  };
  /** Make a space. Its settings are fixed from then on */
  "PUT /v1/spaces/{space}": {
    params: {
      space: string;
    };
    body: {
      timeZone?: string;
      weekStart?: "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";
      capacity?: number;
      idFormat?: "device" | "text" | "offset";
    };
    reply: Schemas["Space"];
  };
  /** Stop or resume giving new offsets, or raise the floor that they start from */
  "PATCH /v1/spaces/{space}": {
    params: {
      space: string;
    };
    body: {
      assign?: boolean;
      offsetFloor?: number;
    };
    reply: Schemas["Space"];
  };
  /** Import a table of IDs, with or without their offsets */
  "POST /v1/spaces/{space}/ids/import": {
    params: {
      space: string;
    };
    query?: {
      dryRun?: boolean;
      /** How to read a date such as 01/02/2026 */
      dateOrder?: "dmy" | "mdy";
      /** The column that has the IDs: its name in the header, or its number from 1 */
      column?: string;
      /** Columns to pass over, separated by commas */
      ignore?: string;
      maxErrors?: number | null;
      /** Take placeholders such as null, in rows that have an offset */
      allowPlaceholders?: boolean;
    };
    /** CSV of id, optional offset and optional first_seen, plain or compressed */
    upload: string | Uint8Array | Blob;
    reply: {
      imported: number;
      unchanged: number;
      rejected: number;
      errors: Array<{
        line: number;
        reason: string;
      }>;
      ignoredColumns?: Array<string>;
      warning?: string;
    };
  };
  /** Stream the table of IDs as CSV, in offset order */
  "GET /v1/spaces/{space}/ids/export": {
    params: {
      space: string;
    };
    query?: {
      /** The first offset */
      from?: number | null;
      /** The offset to stop before */
      to?: number | null;
      /** Whether to add opt-outs, suppressions, erased offsets and rests. Left out, yes if there are any */
      full?: boolean;
    };
    reply: Response;
  };
  /** All that is held about one device */
  "GET /v1/spaces/{space}/ids/{id}/profile": {
    params: {
      space: string;
      id: string;
    };
    reply: {
      id: string;
      offset: number;
      /** null if it has never been active, or was imported without a date */
      firstSeen: string | null;
      lastSeen: string | null;
      /** The days on which it was active */
      active: Array<string>;
      /** Each event that it did, with the days */
      events: Record<string, Array<string>>;
      properties: Record<string, string>;
      sets: Array<string>;
      optedOut: boolean;
      suppressed: boolean;
      restingUntil: string | null;
      /** Its push subscription, without the keys */
      subscription?: {
        endpoint: string;
        publisher: string | null;
      };
      campaigns: Array<{
        name: string;
        sends: number;
        clicked: boolean;
      }>;
      /** The reservations that picked it and are still kept, oldest first */
      sends: Array<{
        time: string;
        campaign: string | null;
        publisher: string | null;
        outcome: "sent" | "failed" | "invalid" | "clicked" | null;
      }>;
    };
  };
  /** List the spaces that the token may see */
  "GET /v1/spaces": {
    reply: {
      spaces: Array<{
        name: string;
        timeZone: string;
        weekStart: "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";
        capacity: number;
        idFormat: "device" | "text" | "offset";
        shards: number;
      }>;
    };
  };
  /** Get the offset of each ID, assigning one to those that have none */
  "POST /v1/spaces/{space}/ids/resolve": {
    params: {
      space: string;
    };
    body: {
      ids: Array<string | number>;
    };
    reply: {
      offsets: Array<number | null>;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
      created: number;
    };
  };
  /** Get the offset of each ID that has one */
  "POST /v1/spaces/{space}/ids/lookup": {
    params: {
      space: string;
    };
    body: {
      ids: Array<string | number>;
    };
    reply: {
      offsets: Array<number | null>;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** Resolve device IDs that are sent as bytes */
  "POST /v1/spaces/{space}/ids/resolve/packed": {
    params: {
      space: string;
    };
    /** For each ID a byte that says 16 or 17, its 16 bytes, and then its leading character if it has one */
    upload: string | Uint8Array | Blob;
    reply: Response;
  };
  /** Look up device IDs that are sent as bytes */
  "POST /v1/spaces/{space}/ids/lookup/packed": {
    params: {
      space: string;
    };
    /** For each ID a byte that says 16 or 17, its 16 bytes, and then its leading character if it has one */
    upload: string | Uint8Array | Blob;
    reply: Response;
  };
  /** Get the ID of each offset that has one */
  "POST /v1/spaces/{space}/ids/reverse": {
    params: {
      space: string;
    };
    body: {
      offsets: Array<number>;
    };
    reply: {
      ids: Array<string | null>;
    };
  };
  /** Erase many devices everywhere */
  "POST /v1/spaces/{space}/ids/erase": {
    params: {
      space: string;
    };
    body: {
      ids: Array<string | number>;
    };
    reply: {
      /** Devices */
      erased: number;
      /** IDs that had no offset */
      unknown: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** Account for every offset below the high-water mark */
  "GET /v1/spaces/{space}/ids/audit": {
    params: {
      space: string;
    };
    reply: {
      /** The sum of assigned, leased, erased and gaps */
      highWater: number;
      assigned: number;
      /** Leased to a shard and not used yet */
      leased: number;
      erased: number;
      /** Holes in imported tables, and offsets passed over by a floor or a restore */
      gaps: number;
      /** The size of the dictionary */
      storedBytes: number;
    };
  };
  /** Get or assign one ID's offset */
  "PUT /v1/spaces/{space}/ids/{id}": {
    params: {
      space: string;
      id: string;
    };
    reply: {
      id: string;
      offset: number;
    };
  };
  /** Get one ID's offset */
  "GET /v1/spaces/{space}/ids/{id}": {
    params: {
      space: string;
      id: string;
    };
    reply: {
      id: string;
      offset: number;
    };
  };
  /** Erase a device everywhere */
  "DELETE /v1/spaces/{space}/ids/{id}": {
    params: {
      space: string;
      id: string;
    };
    reply: undefined;
  };
  /** Mark devices active, now or at a given time, and as having done an event or having properties */
  "POST /v1/spaces/{space}/activity": {
    params: {
      space: string;
    };
    body: {
      ids?: Array<string | number>;
      offsets?: Array<number>;
      time?: string;
      event?: string;
      /** Each device gets these values. null removes one */
      properties?: Record<string, string | number | boolean | null>;
    };
    reply: {
      accepted: number;
      /** Devices that were given an offset */
      created: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
      day: string;
    };
  };
  /** Active and new devices for each day, week or month */
  "GET /v1/spaces/{space}/activity": {
    params: {
      space: string;
    };
    query?: {
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      from?: string;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      to?: string;
      step?: "day" | "week" | "month";
      event?: string;
      /** An audience, as JSON. Only its members are counted */
      audience?: string;
      /** A property. The reply then also has a group for each of its values */
      by?: string;
      rolling?: number;
    };
    reply: {
      timeZone: string;
      points: Array<{
        period: string;
        from: string;
        to: string;
        partial: boolean;
        /** Present if the space was full or paused and turned away devices that belong in this figure */
        short?: true;
        active: number;
        new: number;
      }>;
      /** With by: each value that a counted device has, in order */
      groups?: Array<{
        /** null for the devices that have none */
        value: string | null;
        timeZone: string;
        points: Array<{
          period: string;
          from: string;
          to: string;
          partial: boolean;
          /** Present if the space was full or paused and turned away devices that belong in this figure */
          short?: true;
          active: number;
          new: number;
        }>;
      }>;
    };
  };
  /** Import a table of events over any days, with the devices' properties */
  "POST /v1/spaces/{space}/activity/import": {
    params: {
      space: string;
    };
    query?: {
      dryRun?: boolean;
      /** How to read a date such as 01/02/2026 */
      dateOrder?: "dmy" | "mdy";
      /** The column that has the IDs: its name in the header, or its number from 1 */
      column?: string;
      /** Columns to pass over, separated by commas */
      ignore?: string;
      maxErrors?: number | null;
      /** The column that has the times */
      timeColumn?: string;
      /** The column that has the events */
      eventColumn?: string;
      /** The event of rows that name none */
      event?: string;
      /** The only columns that are properties, separated by commas */
      properties?: string;
    };
    /** CSV or NDJSON of id, time, optional event and properties, plain or compressed */
    upload: string | Uint8Array | Blob;
    reply: {
      /** Rows */
      imported: number;
      /** Devices that were given an offset. A dry run does not count them */
      created: number;
      rejected: number;
      errors: Array<{
        line: number;
        reason: string;
      }>;
      /** The first day of the imported rows */
      from?: string;
      to?: string;
      events: Array<string>;
      properties: Array<string>;
      ignoredColumns?: Array<string>;
    };
  };
  /** Replace who was active on a day, all at once */
  "PUT /v1/spaces/{space}/activity/{day}": {
    params: {
      space: string;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      day: string;
    };
    query?: {
      format?: "ids" | "roaring32" | "roaring64";
      allowEmpty?: boolean;
      skipInvalid?: boolean;
      /** The column that has the IDs: its name in the header, or its number from 1 */
      column?: string;
    };
    /** One ID to a line, a CSV with an id column, or a portable Roaring bitmap of offsets. Plain or compressed. */
    upload: string | Uint8Array | Blob;
    reply: {
      count: number;
      rejected: number;
      errors: Array<{
        line: number;
        reason: string;
      }>;
    };
  };
  /** Export who was active on a day */
  "GET /v1/spaces/{space}/activity/{day}": {
    params: {
      space: string;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      day: string;
    };
    query?: {
      format?: "ids" | "roaring32" | "roaring64";
    };
    reply: Response;
  };
  /** How many of each period's new or active devices were active in the periods after it */
  "GET /v1/spaces/{space}/retention": {
    params: {
      space: string;
    };
    query?: {
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      from?: string;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      to?: string;
      step?: "day" | "week" | "month";
      event?: string;
      /** An audience, as JSON. Only its members are counted */
      audience?: string;
      /** A property. The reply then also has a group for each of its values */
      by?: string;
      cohort?: "new" | "active";
      periods?: number;
    };
    reply: {
      timeZone: string;
      cohorts: Array<{
        period: string;
        from: string;
        to: string;
        partial: boolean;
        /** Present if the space was full or paused and turned away devices that belong in this figure */
        short?: true;
        size: number;
        retained: Array<number | null>;
      }>;
      /** With by: each value that a counted device has, in order */
      groups?: Array<{
        /** null for the devices that have none */
        value: string | null;
        timeZone: string;
        cohorts: Array<{
          period: string;
          from: string;
          to: string;
          partial: boolean;
          /** Present if the space was full or paused and turned away devices that belong in this figure */
          short?: true;
          size: number;
          retained: Array<number | null>;
        }>;
      }>;
    };
  };
  /** How many devices did each of some events, on or after the day of the one before */
  "POST /v1/spaces/{space}/funnel": {
    params: {
      space: string;
    };
    body: {
      steps: Array<string>;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      from: string;
      /** YYYY-MM-DD, today, or a number of days ago such as -7d */
      to: string;
      /** The most days by which a step may follow the first */
      withinDays?: number;
      audience?: Schemas["Audience"];
      /** A property. The reply then also has a group for each of its values */
      by?: string;
    };
    reply: {
      counts: Array<number>;
      /** Present if the space was full or paused and turned away devices that belong in this figure */
      short?: true;
      /** With by: each value that a counted device has, in order */
      groups?: Array<{
        /** null for the devices that have none */
        value: string | null;
        counts: Array<number>;
        /** Present if the space was full or paused and turned away devices that belong in this figure */
        short?: true;
      }>;
    };
  };
  /** List the events, each with its first and last day */
  "GET /v1/spaces/{space}/events": {
    params: {
      space: string;
    };
    reply: {
      events: Array<{
        name: string;
        from?: string;
        to?: string;
      }>;
    };
  };
  /** Forget an event. Those who did it stay active */
  "DELETE /v1/spaces/{space}/events/{event}": {
    params: {
      space: string;
      event: string;
    };
    reply: undefined;
  };
  /** Set properties of devices, without marking them active */
  "POST /v1/spaces/{space}/properties": {
    params: {
      space: string;
    };
    body: {
      ids?: Array<string | number>;
      offsets?: Array<number>;
      /** Each device gets these values. null removes one */
      properties: Record<string, string | number | boolean | null>;
    };
    reply: {
      accepted: number;
      /** Devices that were given an offset */
      created: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** List the properties, each with the values that it has been given */
  "GET /v1/spaces/{space}/properties": {
    params: {
      space: string;
    };
    reply: {
      properties: Array<{
        name: string;
        values: Array<string>;
      }>;
    };
  };
  /** Forget a property and its values. Audiences that name it then fail */
  "DELETE /v1/spaces/{space}/properties/{name}": {
    params: {
      space: string;
      name: string;
    };
    reply: undefined;
  };
  /** List the sets */
  "GET /v1/spaces/{space}/sets": {
    params: {
      space: string;
    };
    reply: {
      sets: Array<{
        name: string;
      }>;
    };
  };
  /** Add devices to a set, making it if there is none */
  "POST /v1/spaces/{space}/sets/{name}/add": {
    params: {
      space: string;
      name: string;
    };
    body: {
      ids?: Array<string | number>;
      offsets?: Array<number>;
    };
    reply: {
      accepted: number;
      /** Devices that were given an offset */
      created: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** Remove devices from a set */
  "POST /v1/spaces/{space}/sets/{name}/remove": {
    params: {
      space: string;
      name: string;
    };
    body: {
      ids?: Array<string | number>;
      offsets?: Array<number>;
    };
    reply: {
      accepted: number;
      /** Devices that were given an offset */
      created: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** Make or replace a set, all at once */
  "PUT /v1/spaces/{space}/sets/{name}": {
    params: {
      space: string;
      name: string;
    };
    query?: {
      format?: "ids" | "roaring32" | "roaring64";
      allowEmpty?: boolean;
      skipInvalid?: boolean;
      /** The column that has the IDs: its name in the header, or its number from 1 */
      column?: string;
    };
    /** One ID to a line, a CSV with an id column, or a portable Roaring bitmap of offsets. Plain or compressed. */
    upload: string | Uint8Array | Blob;
    reply: {
      count: number;
      rejected: number;
      errors: Array<{
        line: number;
        reason: string;
      }>;
    };
  };
  /** Export a set */
  "GET /v1/spaces/{space}/sets/{name}": {
    params: {
      space: string;
      name: string;
    };
    query?: {
      format?: "ids" | "roaring32" | "roaring64";
    };
    reply: Response;
  };
  /** Delete a set. Audiences that name it then fail */
  "DELETE /v1/spaces/{space}/sets/{name}": {
    params: {
      space: string;
      name: string;
    };
    reply: undefined;
  };
  /** Count an audience exactly, as a whole or by a property */
  "POST /v1/spaces/{space}/count": {
    params: {
      space: string;
    };
    body: {
      audience?: Schemas["Audience"];
      /** A property. The reply then also has a group for each of its values */
      by?: string;
    };
    reply: {
      count: number;
      /** Present if the space was full or paused and turned away devices that belong in this figure */
      short?: true;
      /** With by: each value that a counted device has, in order */
      groups?: Array<{
        /** null for the devices that have none */
        value: string | null;
        count: number;
        /** Present if the space was full or paused and turned away devices that belong in this figure */
        short?: true;
      }>;
    };
  };
  /** List an audience's members in offset order, a page at a time */
  "POST /v1/spaces/{space}/members": {
    params: {
      space: string;
    };
    body: {
      audience: Schemas["Audience"];
      cursor?: string | null;
      limit?: number;
    };
    reply: {
      ids: Array<string>;
      offsets: Array<number>;
      cursor: string | null;
    };
  };
  /** Export a whole audience */
  "POST /v1/spaces/{space}/members/export": {
    params: {
      space: string;
    };
    query?: {
      format?: "ids" | "roaring32" | "roaring64";
    };
    body: {
      audience: Schemas["Audience"];
    };
    reply: Response;
  };
  /** Pick eligible devices, start their rests and charge the campaign */
  "PUT /v1/spaces/{space}/reservations/{key}": {
    params: {
      space: string;
      key: string;
    };
    query?: {
      dryRun?: boolean;
    };
    body: {
      audience?: Schemas["Audience"];
      limit: number;
      restSeconds?: number;
      campaign?: string;
      publisher?: string;
    };
    reply: {
      count: number;
      /** How many could have been picked */
      eligible: number;
      skipped: {
        optedOut: number;
        suppressed: number;
        capped: number;
        resting: number;
        /** Only with a holdout */
        heldOut?: number;
        /** Only if a publisher blocks the advertiser */
        blocked?: number;
        /** Only with maxPerDevice */
        maxedOut?: number;
        /** Only during some zone's local quiet hours */
        quiet?: number;
      };
      /** Why `count` is below `limit` */
      limitedBy: "audience" | "budget" | "paused" | "deleted" | "notStarted" | "ended" | "blocked" | "quietHours" | "restore" | null;
      restUntil: string;
    };
  };
  /** A reservation and its outcomes so far */
  "GET /v1/spaces/{space}/reservations/{key}": {
    params: {
      space: string;
      key: string;
    };
    reply: {
      count: number;
      /** How many could have been picked */
      eligible: number;
      skipped: {
        optedOut: number;
        suppressed: number;
        capped: number;
        resting: number;
        /** Only with a holdout */
        heldOut?: number;
        /** Only if a publisher blocks the advertiser */
        blocked?: number;
        /** Only with maxPerDevice */
        maxedOut?: number;
        /** Only during some zone's local quiet hours */
        quiet?: number;
      };
      /** Why `count` is below `limit` */
      limitedBy: "audience" | "budget" | "paused" | "deleted" | "notStarted" | "ended" | "blocked" | "quietHours" | "restore" | null;
      restUntil: string;
      key: string;
      created: string;
      /** The day whose budget pays */
      day: string;
      campaign: string | null;
      publisher: string | null;
      claimed: number;
      cancelled: boolean;
      /** Those who clicked are among the sent */
      outcomes: {
        reserved: number;
        sent: number;
        failed: number;
        invalid: number;
        clicked: number;
      };
      /** Present once it is sent by Web Push */
      push?: {
        state: "sending" | "done";
        /** Counted as sent, although no push service said that it took them */
        unconfirmed: number;
        /** The last trouble with a push service, and why it ended early */
        detail: string | null;
      };
    };
  };
  /** Cancel a reservation, which frees and refunds those who have not been handed out */
  "DELETE /v1/spaces/{space}/reservations/{key}": {
    params: {
      space: string;
      key: string;
    };
    reply: {
      count: number;
      /** How many could have been picked */
      eligible: number;
      skipped: {
        optedOut: number;
        suppressed: number;
        capped: number;
        resting: number;
        /** Only with a holdout */
        heldOut?: number;
        /** Only if a publisher blocks the advertiser */
        blocked?: number;
        /** Only with maxPerDevice */
        maxedOut?: number;
        /** Only during some zone's local quiet hours */
        quiet?: number;
      };
      /** Why `count` is below `limit` */
      limitedBy: "audience" | "budget" | "paused" | "deleted" | "notStarted" | "ended" | "blocked" | "quietHours" | "restore" | null;
      restUntil: string;
      key: string;
      created: string;
      /** The day whose budget pays */
      day: string;
      campaign: string | null;
      publisher: string | null;
      claimed: number;
      cancelled: boolean;
      /** Those who clicked are among the sent */
      outcomes: {
        reserved: number;
        sent: number;
        failed: number;
        invalid: number;
        clicked: number;
      };
      /** Present once it is sent by Web Push */
      push?: {
        state: "sending" | "done";
        /** Counted as sent, although no push service said that it took them */
        unconfirmed: number;
        /** The last trouble with a push service, and why it ended early */
        detail: string | null;
      };
    };
  };
  /** List reservations, the newest first */
  "GET /v1/spaces/{space}/reservations": {
    params: {
      space: string;
    };
    query?: {
      campaign?: string;
      cursor?: string;
      limit?: number;
    };
    reply: {
      reservations: Array<{
        count: number;
        /** How many could have been picked */
        eligible: number;
        skipped: {
          optedOut: number;
          suppressed: number;
          capped: number;
          resting: number;
          /** Only with a holdout */
          heldOut?: number;
          /** Only if a publisher blocks the advertiser */
          blocked?: number;
          /** Only with maxPerDevice */
          maxedOut?: number;
          /** Only during some zone's local quiet hours */
          quiet?: number;
        };
        /** Why `count` is below `limit` */
        limitedBy: "audience" | "budget" | "paused" | "deleted" | "notStarted" | "ended" | "blocked" | "quietHours" | "restore" | null;
        restUntil: string;
        key: string;
        created: string;
        /** The day whose budget pays */
        day: string;
        campaign: string | null;
        publisher: string | null;
        claimed: number;
        cancelled: boolean;
        /** Those who clicked are among the sent */
        outcomes: {
          reserved: number;
          sent: number;
          failed: number;
          invalid: number;
          clicked: number;
        };
        /** Present once it is sent by Web Push */
        push?: {
          state: "sending" | "done";
          /** Counted as sent, although no push service said that it took them */
          unconfirmed: number;
          /** The last trouble with a push service, and why it ended early */
          detail: string | null;
        };
      }>;
      cursor: string | null;
    };
  };
  /** A page of a reservation's recipients */
  "GET /v1/spaces/{space}/reservations/{key}/recipients": {
    params: {
      space: string;
      key: string;
    };
    query?: {
      cursor?: string;
      limit?: number;
    };
    reply: {
      ids: Array<string>;
      offsets: Array<number>;
      /** Each recipient's message ID, or null without a campaign */
      messages: Array<string | null>;
      /** The publisher that each send earns for, or null */
      publishers: Array<string | null>;
      cursor: string | null;
    };
  };
  /** The next recipients, each handed out once */
  "POST /v1/spaces/{space}/reservations/{key}/claim": {
    params: {
      space: string;
      key: string;
    };
    body: {
      limit?: number;
    };
    reply: {
      ids: Array<string>;
      offsets: Array<number>;
      /** Each recipient's message ID, or null without a campaign */
      messages: Array<string | null>;
      /** The publisher that each send earns for, or null */
      publishers: Array<string | null>;
      /** At most this many are left to claim */
      remaining: number;
    };
  };
  /** Send a reservation by Web Push, in the background */
  "POST /v1/spaces/{space}/reservations/{key}/send": {
    params: {
      space: string;
      key: string;
    };
    reply: {
      count: number;
      /** How many could have been picked */
      eligible: number;
      skipped: {
        optedOut: number;
        suppressed: number;
        capped: number;
        resting: number;
        /** Only with a holdout */
        heldOut?: number;
        /** Only if a publisher blocks the advertiser */
        blocked?: number;
        /** Only with maxPerDevice */
        maxedOut?: number;
        /** Only during some zone's local quiet hours */
        quiet?: number;
      };
      /** Why `count` is below `limit` */
      limitedBy: "audience" | "budget" | "paused" | "deleted" | "notStarted" | "ended" | "blocked" | "quietHours" | "restore" | null;
      restUntil: string;
      key: string;
      created: string;
      /** The day whose budget pays */
      day: string;
      campaign: string | null;
      publisher: string | null;
      claimed: number;
      cancelled: boolean;
      /** Those who clicked are among the sent */
      outcomes: {
        reserved: number;
        sent: number;
        failed: number;
        invalid: number;
        clicked: number;
      };
      /** Present once it is sent by Web Push */
      push?: {
        state: "sending" | "done";
        /** Counted as sent, although no push service said that it took them */
        unconfirmed: number;
        /** The last trouble with a push service, and why it ended early */
        detail: string | null;
      };
    };
  };
  /** Say what became of recipients */
  "POST /v1/spaces/{space}/reservations/{key}/settle": {
    params: {
      space: string;
      key: string;
    };
    body: {
      sent?: Array<string | number>;
      failed?: Array<string | number>;
      invalid?: Array<string | number>;
      clicked?: Array<string | number>;
    };
    reply: {
      /** The whole reservation, so far */
      outcomes: {
        reserved: number;
        sent: number;
        failed: number;
        invalid: number;
        clicked: number;
      };
      /** Listed IDs that are unknown, not in this reservation, or changed nothing because another outcome stands */
      ignored: number;
    };
  };
  /** Never pick these devices, whether or not they have been seen yet */
  "POST /v1/spaces/{space}/opt-outs/add": {
    params: {
      space: string;
    };
    body: {
      ids: Array<string | number>;
    };
    reply: {
      accepted: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** Let these devices be picked again */
  "POST /v1/spaces/{space}/opt-outs/remove": {
    params: {
      space: string;
    };
    body: {
      ids: Array<string | number>;
    };
    reply: {
      accepted: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** List the devices that have opted out, a page at a time */
  "GET /v1/spaces/{space}/opt-outs": {
    params: {
      space: string;
    };
    query?: {
      cursor?: string;
      limit?: number;
    };
    reply: {
      ids: Array<string>;
      offsets: Array<number>;
      cursor: string | null;
      /** Opt-outs that are kept as a hash, since the ID was erased or not seen. Add up the pages */
      hashed: number;
    };
  };
  /** Never pick these devices, as if they were settled as invalid */
  "POST /v1/spaces/{space}/suppressions/add": {
    params: {
      space: string;
    };
    body: {
      ids: Array<string | number>;
    };
    reply: {
      accepted: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** Let suppressed devices be picked again */
  "POST /v1/spaces/{space}/suppressions/remove": {
    params: {
      space: string;
    };
    body: {
      ids: Array<string | number>;
    };
    reply: {
      accepted: number;
      rejected: number;
      errors: Array<{
        index: number;
        reason: string;
      }>;
    };
  };
  /** List the suppressed devices, a page at a time */
  "GET /v1/spaces/{space}/suppressions": {
    params: {
      space: string;
    };
    query?: {
      cursor?: string;
      limit?: number;
    };
    reply: {
      ids: Array<string>;
      offsets: Array<number>;
      cursor: string | null;
    };
  };
  /** Replace the limits that hold for every send */
  "PUT /v1/spaces/{space}/policy": {
    params: {
      space: string;
    };
    body: {
      /** The least time between two sends to one device */
      restSeconds?: number;
      caps?: Array<{
        sends: number;
        windowSeconds: number;
      }>;
      /** In the space's time zone, unless they are `local` */
      quietHours?: {
        from: string;
        to: string;
        /** By each device's property `timeZone`, where it has one */
        local?: boolean;
      } | null;
    };
    reply: {
      /** The least time between two sends to one device */
      restSeconds: number;
      caps: Array<{
        sends: number;
        windowSeconds: number;
      }>;
      /** In the space's time zone, unless they are `local` */
      quietHours: {
        from: string;
        to: string;
        /** By each device's property `timeZone`, where it has one */
        local?: boolean;
      } | null;
    };
  };
  /** Replace the given fields of the policy, and keep the others */
  "PATCH /v1/spaces/{space}/policy": {
    params: {
      space: string;
    };
    body: {
      /** The least time between two sends to one device */
      restSeconds?: number;
      caps?: Array<{
        sends: number;
        windowSeconds: number;
      }>;
      /** In the space's time zone, unless they are `local` */
      quietHours?: {
        from: string;
        to: string;
        /** By each device's property `timeZone`, where it has one */
        local?: boolean;
      } | null;
    };
    reply: {
      /** The least time between two sends to one device */
      restSeconds: number;
      caps: Array<{
        sends: number;
        windowSeconds: number;
      }>;
      /** In the space's time zone, unless they are `local` */
      quietHours: {
        from: string;
        to: string;
        /** By each device's property `timeZone`, where it has one */
        local?: boolean;
      } | null;
    };
  };
  /** The policy */
  "GET /v1/spaces/{space}/policy": {
    params: {
      space: string;
    };
    reply: {
      /** The least time between two sends to one device */
      restSeconds: number;
      caps: Array<{
        sends: number;
        windowSeconds: number;
      }>;
      /** In the space's time zone, unless they are `local` */
      quietHours: {
        from: string;
        to: string;
        /** By each device's property `timeZone`, where it has one */
        local?: boolean;
      } | null;
    };
  };
  /** Let a restored space send, though it does not know who opted out or was messaged after its backup */
  "DELETE /v1/spaces/{space}/restore-hold": {
    params: {
      space: string;
    };
    reply: undefined;
  };
  /** Make or replace a campaign. What it has spent today stays, and so does a pause */
  "PUT /v1/spaces/{space}/campaigns/{name}": {
    params: {
      space: string;
      name: string;
    };
    body: {
      /** If given, the name in the path */
      name?: string;
      audience: Schemas["Audience"];
      dailyBudget: number;
      pricing: {
        per: "send" | "click";
        amount: number;
        /** The rate assumed before any is seen */
        clickRate?: number;
      };
      /** A rest after this campaign's sends, where it is longer than the policy's */
      restSeconds?: number | null;
      /** With it, the pacer runs the campaign and sends by Web Push */
      delivery?: "webpush" | null;
      /** Nobody is reserved before then */
      startsAt?: string | null;
      /** Nobody is reserved or handed out from then on */
      endsAt?: string | null;
      /** The most that it may spend over all days */
      totalBudget?: number | null;
      /** The most sends that one device gets, over all days */
      maxPerDevice?: number | null;
      /** The share of devices that never get it */
      holdout?: number | null;
      /** Who is billed for it */
      advertiser?: string | null;
      /** Left out, a campaign stays as it is, and a new one is not paused */
      paused?: boolean;
      /** Ignored, so that a reply may be sent back */
      pacer?: unknown;
      /** Ignored too */
      totalSpent?: unknown;
      /** A string stands for {id} */
      messages: Array<{
        id: string;
        weight?: number;
        /** Any JSON for a webhook, or {title, body, url, icon?} for Web Push */
        content?: unknown;
      }>;
      /** With one, the pacer runs the campaign. A string stands for {url} */
      webhook?: {
        url: string;
        batchSize?: number;
        /** Whether the URL may lead to an address that is not public. Only the admin token can turn it on */
        allowPrivate?: boolean;
        /** Left out, the campaign keeps its secret, or gets a new one that is shown once */
        secret?: string;
      } | null;
    };
    reply: {
      name: string;
      audience: Schemas["Audience"];
      dailyBudget: number;
      pricing: {
        per: "send" | "click";
        amount: number;
        /** The rate assumed before any is seen */
        clickRate?: number;
      };
      /** A rest after this campaign's sends, where it is longer than the policy's */
      restSeconds?: number;
      /** With it, the pacer runs the campaign and sends by Web Push */
      delivery?: "webpush";
      /** Nobody is reserved before then */
      startsAt?: string;
      /** Nobody is reserved or handed out from then on */
      endsAt?: string;
      /** The most that it may spend over all days */
      totalBudget?: number;
      /** The most sends that one device gets, over all days */
      maxPerDevice?: number;
      /** The share of devices that never get it */
      holdout?: number;
      /** Who is billed for it */
      advertiser?: string;
      paused: boolean;
      messages: Array<{
        id: string;
        weight: number;
        /** Any JSON for a webhook, or {title, body, url, icon?} for Web Push */
        content?: unknown;
      }>;
      webhook: {
        url: string;
        batchSize: number;
        /** Whether the URL may lead to an address that is not public. Only the admin token can turn it on */
        allowPrivate?: boolean;
      } | null;
      /** What it has used of its totalBudget, if it has one */
      totalSpent?: number;
      pacer: {
        state: "manual" | "paused" | "running" | "waiting" | "failing" | "ended";
        /** Why it waits or fails, and the fix */
        detail: string | null;
      };
      /** The webhook's secret, only in the reply of the request that made it */
      secret?: string;
    };
  };
  /** Replace the given fields of a campaign, such as `paused`, and keep the others */
  "PATCH /v1/spaces/{space}/campaigns/{name}": {
    params: {
      space: string;
      name: string;
    };
    body: {
      /** If given, the name in the path */
      name?: string;
      audience?: Schemas["Audience"];
      dailyBudget?: number;
      pricing?: {
        per: "send" | "click";
        amount: number;
        /** The rate assumed before any is seen */
        clickRate?: number;
      };
      /** A rest after this campaign's sends, where it is longer than the policy's */
      restSeconds?: number | null;
      /** With it, the pacer runs the campaign and sends by Web Push */
      delivery?: "webpush" | null;
      /** Nobody is reserved before then */
      startsAt?: string | null;
      /** Nobody is reserved or handed out from then on */
      endsAt?: string | null;
      /** The most that it may spend over all days */
      totalBudget?: number | null;
      /** The most sends that one device gets, over all days */
      maxPerDevice?: number | null;
      /** The share of devices that never get it */
      holdout?: number | null;
      /** Who is billed for it */
      advertiser?: string | null;
      /** Left out, a campaign stays as it is, and a new one is not paused */
      paused?: boolean;
      /** Ignored, so that a reply may be sent back */
      pacer?: unknown;
      /** Ignored too */
      totalSpent?: unknown;
      /** A string stands for {id} */
      messages?: Array<{
        id: string;
        weight?: number;
        /** Any JSON for a webhook, or {title, body, url, icon?} for Web Push */
        content?: unknown;
      }>;
      /** With one, the pacer runs the campaign. A string stands for {url} */
      webhook?: {
        url: string;
        batchSize?: number;
        /** Whether the URL may lead to an address that is not public. Only the admin token can turn it on */
        allowPrivate?: boolean;
        /** Left out, the campaign keeps its secret, or gets a new one that is shown once */
        secret?: string;
      } | null;
    };
    reply: {
      name: string;
      audience: Schemas["Audience"];
      dailyBudget: number;
      pricing: {
        per: "send" | "click";
        amount: number;
        /** The rate assumed before any is seen */
        clickRate?: number;
      };
      /** A rest after this campaign's sends, where it is longer than the policy's */
      restSeconds?: number;
      /** With it, the pacer runs the campaign and sends by Web Push */
      delivery?: "webpush";
      /** Nobody is reserved before then */
      startsAt?: string;
      /** Nobody is reserved or handed out from then on */
      endsAt?: string;
      /** The most that it may spend over all days */
      totalBudget?: number;
      /** The most sends that one device gets, over all days */
      maxPerDevice?: number;
      /** The share of devices that never get it */
      holdout?: number;
      /** Who is billed for it */
      advertiser?: string;
      paused: boolean;
      messages: Array<{
        id: string;
        weight: number;
        /** Any JSON for a webhook, or {title, body, url, icon?} for Web Push */
        content?: unknown;
      }>;
      webhook: {
        url: string;
        batchSize: number;
        /** Whether the URL may lead to an address that is not public. Only the admin token can turn it on */
        allowPrivate?: boolean;
      } | null;
      /** What it has used of its totalBudget, if it has one */
      totalSpent?: number;
      pacer: {
        state: "manual" | "paused" | "running" | "waiting" | "failing" | "ended";
        /** Why it waits or fails, and the fix */
        detail: string | null;
      };
      /** The webhook's secret, only in the reply of the request that made it */
      secret?: string;
    };
  };
  /** A campaign */
  "GET /v1/spaces/{space}/campaigns/{name}": {
    params: {
      space: string;
      name: string;
    };
    reply: {
      name: string;
      audience: Schemas["Audience"];
      dailyBudget: number;
      pricing: {
        per: "send" | "click";
        amount: number;
        /** The rate assumed before any is seen */
        clickRate?: number;
      };
      /** A rest after this campaign's sends, where it is longer than the policy's */
      restSeconds?: number;
      /** With it, the pacer runs the campaign and sends by Web Push */
      delivery?: "webpush";
      /** Nobody is reserved before then */
      startsAt?: string;
      /** Nobody is reserved or handed out from then on */
      endsAt?: string;
      /** The most that it may spend over all days */
      totalBudget?: number;
      /** The most sends that one device gets, over all days */
      maxPerDevice?: number;
      /** The share of devices that never get it */
      holdout?: number;
      /** Who is billed for it */
      advertiser?: string;
      paused: boolean;
      messages: Array<{
        id: string;
        weight: number;
        /** Any JSON for a webhook, or {title, body, url, icon?} for Web Push */
        content?: unknown;
      }>;
      webhook: {
        url: string;
        batchSize: number;
        /** Whether the URL may lead to an address that is not public. Only the admin token can turn it on */
        allowPrivate?: boolean;
      } | null;
      /** What it has used of its totalBudget, if it has one */
      totalSpent?: number;
      pacer: {
        state: "manual" | "paused" | "running" | "waiting" | "failing" | "ended";
        /** Why it waits or fails, and the fix */
        detail: string | null;
      };
    };
  };
  /** Delete a campaign. Its ledgers stay */
  "DELETE /v1/spaces/{space}/campaigns/{name}": {
    params: {
      space: string;
      name: string;
    };
    reply: undefined;
  };
  /** List campaigns */
  "GET /v1/spaces/{space}/campaigns": {
    params: {
      space: string;
    };
    reply: {
      campaigns: Array<{
        name: string;
        audience: Schemas["Audience"];
        dailyBudget: number;
        pricing: {
          per: "send" | "click";
          amount: number;
          /** The rate assumed before any is seen */
          clickRate?: number;
        };
        /** A rest after this campaign's sends, where it is longer than the policy's */
        restSeconds?: number;
        /** With it, the pacer runs the campaign and sends by Web Push */
        delivery?: "webpush";
        /** Nobody is reserved before then */
        startsAt?: string;
        /** Nobody is reserved or handed out from then on */
        endsAt?: string;
        /** The most that it may spend over all days */
        totalBudget?: number;
        /** The most sends that one device gets, over all days */
        maxPerDevice?: number;
        /** The share of devices that never get it */
        holdout?: number;
        /** Who is billed for it */
        advertiser?: string;
        paused: boolean;
        messages: Array<{
          id: string;
          weight: number;
          /** Any JSON for a webhook, or {title, body, url, icon?} for Web Push */
          content?: unknown;
        }>;
        webhook: {
          url: string;
          batchSize: number;
          /** Whether the URL may lead to an address that is not public. Only the admin token can turn it on */
          allowPrivate?: boolean;
        } | null;
        /** What it has used of its totalBudget, if it has one */
        totalSpent?: number;
        pacer: {
          state: "manual" | "paused" | "running" | "waiting" | "failing" | "ended";
          /** Why it waits or fails, and the fix */
          detail: string | null;
        };
      }>;
    };
  };
  /** Make or replace a publisher: a site's subscribers, and what they are expected to earn in a day */
  "PUT /v1/spaces/{space}/publishers/{name}": {
    params: {
      space: string;
      name: string;
    };
    body: {
      /** If given, the name in the path */
      name?: string;
      audience: Schemas["Audience"];
      dailyCapacity: number;
      /** The sites from which browsers may subscribe */
      origins?: Array<string> | null;
      /** The least time between two sends to one of its subscribers */
      restSeconds?: number | null;
      /** In upper or lower case */
      blockedAdvertisers?: Array<string> | null;
      /** Its part of what its sends are charged. Left out, all of it */
      revenueShare?: number | null;
    };
    reply: {
      name: string;
      audience: Schemas["Audience"];
      dailyCapacity: number;
      /** The sites from which browsers may subscribe */
      origins?: Array<string>;
      /** The least time between two sends to one of its subscribers */
      restSeconds?: number;
      /** In upper or lower case */
      blockedAdvertisers?: Array<string>;
      /** Its part of what its sends are charged. Left out, all of it */
      revenueShare?: number;
    };
  };
  /** Replace the given fields of a publisher, and keep the others */
  "PATCH /v1/spaces/{space}/publishers/{name}": {
    params: {
      space: string;
      name: string;
    };
    body: {
      /** If given, the name in the path */
      name?: string;
      audience?: Schemas["Audience"];
      dailyCapacity?: number;
      /** The sites from which browsers may subscribe */
      origins?: Array<string> | null;
      /** The least time between two sends to one of its subscribers */
      restSeconds?: number | null;
      /** In upper or lower case */
      blockedAdvertisers?: Array<string> | null;
      /** Its part of what its sends are charged. Left out, all of it */
      revenueShare?: number | null;
    };
    reply: {
      name: string;
      audience: Schemas["Audience"];
      dailyCapacity: number;
      /** The sites from which browsers may subscribe */
      origins?: Array<string>;
      /** The least time between two sends to one of its subscribers */
      restSeconds?: number;
      /** In upper or lower case */
      blockedAdvertisers?: Array<string>;
      /** Its part of what its sends are charged. Left out, all of it */
      revenueShare?: number;
    };
  };
  /** A publisher */
  "GET /v1/spaces/{space}/publishers/{name}": {
    params: {
      space: string;
      name: string;
    };
    reply: {
      name: string;
      audience: Schemas["Audience"];
      dailyCapacity: number;
      /** The sites from which browsers may subscribe */
      origins?: Array<string>;
      /** The least time between two sends to one of its subscribers */
      restSeconds?: number;
      /** In upper or lower case */
      blockedAdvertisers?: Array<string>;
      /** Its part of what its sends are charged. Left out, all of it */
      revenueShare?: number;
    };
  };
  /** Delete a publisher. Its earnings stay */
  "DELETE /v1/spaces/{space}/publishers/{name}": {
    params: {
      space: string;
      name: string;
    };
    reply: undefined;
  };
  /** List publishers */
  "GET /v1/spaces/{space}/publishers": {
    params: {
      space: string;
    };
    reply: {
      publishers: Array<{
        name: string;
        audience: Schemas["Audience"];
        dailyCapacity: number;
        /** The sites from which browsers may subscribe */
        origins?: Array<string>;
        /** The least time between two sends to one of its subscribers */
        restSeconds?: number;
        /** In upper or lower case */
        blockedAdvertisers?: Array<string>;
        /** Its part of what its sends are charged. Left out, all of it */
        revenueShare?: number;
      }>;
    };
  };
  /** A day's spend, reach and revenue against their targets, or the results of any days */
  "GET /v1/spaces/{space}/kpis": {
    params: {
      space: string;
    };
    query?: {
      /** The day whose KPIs are wanted, in the space's time zone. Left out, today */
      day?: string;
      /** The first day of the results. Left out, the same as `to` */
      from?: string;
      /** Their last day. Left out, today */
      to?: string;
      /** Left out, each row covers all the days */
      step?: "hour" | "day";
      /** The one table that is wanted. Left out, all of them, or for CSV `campaign` */
      by?: "campaign" | "message" | "advertiser" | "publisher" | "period";
      /** In CSV, money is in whole units with six decimals */
      format?: "json" | "csv";
    };
    reply: Schemas["Kpis"] | Schemas["Results"] | Response;
  };
  /** Set up Web Push, or change its settings */
  "PUT /v1/spaces/{space}/push": {
    params: {
      space: string;
    };
    body: {
      subject: string;
      /** An existing VAPID pair. Left out, the space keeps its own, or gets a new one */
      keys?: {
        publicKey: string;
        privateKey: string;
      };
      /** Allows other keys, which ends every subscription */
      replaceKeys?: boolean;
      /** Replaces the list of known push services. `https://*.push.example` stands for every host under that */
      endpointOrigins?: Array<string>;
      /** Where browsers reach this service. Left out, it stays, or is where this request was sent */
      serviceUrl?: string;
      /** How long a push service keeps a message for a device that is offline */
      ttlSeconds?: number;
    };
    reply: {
      publicKey: string;
      subject: string;
      endpointOrigins: Array<string>;
      serviceUrl: string;
      ttlSeconds: number;
    };
  };
  /** The settings of Web Push, and how many subscriptions there are */
  "GET /v1/spaces/{space}/push": {
    params: {
      space: string;
    };
    reply: {
      publicKey: string;
      subject: string;
      endpointOrigins: Array<string>;
      serviceUrl: string;
      ttlSeconds: number;
      subscriptions: number;
      storedBytes: number;
    };
  };
  /** Store or renew a browser's subscription */
  "POST /v1/spaces/{space}/subscriptions": {
    params: {
      space: string;
    };
    body: {
      subscription: {
        endpoint: string;
        keys: {
          p256dh: string;
          auth: string;
        };
      };
      /** Left out, the device gets a new ID. It needs a token */
      id?: string | number;
      /** From a page, it may be left out if only one publisher has the origin */
      publisher?: string;
      /** Such as Europe/Berlin */
      timeZone?: string;
      /** The subscription that this one renews, whose device it keeps */
      replaces?: {
        endpoint: string;
        keys: {
          p256dh: string;
          auth: string;
        };
      };
    };
    reply: {
      id: string;
    };
  };
  /** Remove a subscription. The device stays */
  "POST /v1/spaces/{space}/subscriptions/remove": {
    params: {
      space: string;
    };
    body: {
      subscription?: {
        endpoint: string;
        keys: {
          p256dh: string;
          auth: string;
        };
      };
      /** Left out, the device gets a new ID. It needs a token */
      id?: string | number;
    };
    reply: {
      removed: boolean;
    };
  };
  /** Import a table of subscriptions */
  "POST /v1/spaces/{space}/subscriptions/import": {
    params: {
      space: string;
    };
    query?: {
      /** For the rows that name none */
      publisher?: string;
      /** Gives the devices new IDs, for a table whose `id` is only its row's number */
      ignoreIds?: boolean;
    };
    /** CSV, NDJSON or a JSON list, with endpoint, p256dh and auth, and optionally id, publisher and timeZone */
    upload: string | Uint8Array | Blob;
    reply: {
      accepted: number;
      rejected: number;
      errors: Array<{
        line: number;
        reason: string;
      }>;
    };
  };
  /** The script that a publisher's page loads */
  "GET /push/{space}/sdk.js": {
    params: {
      space: string;
    };
    reply: Response;
  };
  /** The script that a publisher's service worker imports */
  "GET /push/{space}/sw.js": {
    params: {
      space: string;
    };
    reply: Response;
  };
  /** Count a notification's click, and redirect to its URL */
  "GET /push/{space}/click": {
    params: {
      space: string;
    };
    query: {
      to: string;
      key: string;
      id: string;
      device?: number | null;
      signature: string;
    };
    reply: Response;
  };
  /** Count a notification's click */
  "POST /push/{space}/click": {
    params: {
      space: string;
    };
    query: {
      to: string;
      key: string;
      id: string;
      device?: number | null;
      signature: string;
    };
    reply: undefined;
  };
  /** List what a backup file that is begun now will hold */
  "GET /v1/backup": {
    query?: {
      /** Left out, the whole deployment */
      space?: string;
    };
    reply: {
      id: string;
      /** The backup file holds every write that was acknowledged before then */
      time: string;
      release: string;
      /** In the order in which they are restored */
      items: Array<Schemas["BackupItem"]>;
    };
  };
  /** Read one page of an item. It may hold secrets */
  "POST /v1/backup/pages": {
    body: {
      /** The `id` from GET /v1/backup */
      file: string;
      item: Schemas["BackupItem"];
      page: number;
      /** The `next` in the head of the page before */
      cursor?: unknown;
    };
    reply: Response;
  };
  /** Begin to restore a backup file, or go on with a restore that was cut off */
  "POST /v1/restores": {
    body: {
      /** The backup file's `id` */
      file: string;
      release: string;
      /** Those of the backup file's items that are wanted */
      items: Array<Schemas["BackupItem"]>;
      /** A new name for the one space among them */
      as?: string;
      /** Every space that is smaller grows to this */
      capacity?: number;
      /** With false, you vouch that the spaces have not changed since */
      hold?: boolean;
      /** Allows overwriting anything but a space */
      overwrite?: boolean;
      dryRun?: boolean;
    };
    reply: {
      id: string;
      items: Array<{
        /** How many have come */
        pages: number;
        outcome?: {
          /** How many domains or tokens were restored */
          count?: number;
          capacity?: number;
          /** Whether the space hands nobody out until DELETE /restore-hold */
          held?: boolean;
          /** Whether the space took its later opt-outs and rests from the old one */
          caughtUp?: boolean;
          /** Where the clicks on the space's Web Push messages lead */
          serviceUrl?: string;
          /** Until when a rest or a cap that began now could last */
          restsEnd?: string;
        };
      }>;
    };
  };
  /** Send an item's next page */
  "POST /v1/restores/{restore}/pages": {
    params: {
      restore: string;
    };
    /** One page, as POST /v1/backup/pages gave it */
    upload: string | Uint8Array | Blob;
    reply: undefined;
  };
  /** Put an item into use, once its pages have come. Repeat this until the reply has an outcome */
  "POST /v1/restores/{restore}/finish": {
    params: {
      restore: string;
    };
    body: Schemas["BackupItem"];
    reply: {
      progress?: string;
      outcome?: {
        /** How many domains or tokens were restored */
        count?: number;
        capacity?: number;
        /** Whether the space hands nobody out until DELETE /restore-hold */
        held?: boolean;
        /** Whether the space took its later opt-outs and rests from the old one */
        caughtUp?: boolean;
        /** Where the clicks on the space's Web Push messages lead */
        serviceUrl?: string;
        /** Until when a rest or a cap that began now could last */
        restsEnd?: string;
      };
    };
  };
  /** Forget a restore's progress. The items that it finished stay */
  "DELETE /v1/restores/{restore}": {
    params: {
      restore: string;
    };
    reply: undefined;
  };
}
