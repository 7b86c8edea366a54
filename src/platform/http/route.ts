import { z } from "@hono/zod-openapi";
import { Access, bearerToken, type Scope } from "../auth/access.ts";
import { type JsonOptions, readJson } from "./json-body.ts";
import { Problem } from "./problem.ts";
import { RequestMemory } from "./request-memory.ts";

/** A validation error may quote its input, such as every unknown name. */
const MAX_ISSUE_LENGTH = 1000;

type Shape = Record<string, z.ZodType>;

/** A route, declared once. Access checks, validation and the OpenAPI document all follow from it. */
interface Declaration<Params extends Shape, Query extends Shape, Body extends z.ZodType, Reply extends z.ZodType>
  extends JsonOptions {
  method: "get" | "post" | "put" | "patch" | "delete";
  /** A `{domain}` or `{space}` that the token may not see is 404 before the handler runs. */
  path: string;
  summary: string;
  description?: string;
  /** Who may call: anyone, only the admin, or a token with any of these scopes. */
  access: "public" | "admin" | readonly Scope[];
  /** Lets a web page call it with no token. The handler then gets `Access.anonymous`, and must check the `Origin`. */
  openToPages?: boolean;
  /** Finds the token, for senders that cannot put it in `Authorization`. */
  credentials?: (request: Request) => string | undefined;
  /** Rewrites a problem document, for senders that cannot read one. */
  reformatProblem?: (problem: Response, request: Request) => Promise<Response>;
  params?: Params;
  query?: Query;
  /** Lets the query have other parameters, which may repeat and reach the handler unchecked. These are the known ones. */
  filters?: Shape;
  /** A JSON body, whatever the content type says. An empty body reads as `{}`. Use `z.strictObject`. */
  body?: Body;
  /** Describes a body that the handler streams from `request` itself. */
  upload?: string;
  /** The JSON reply. With neither this nor `download`, the reply is 204. */
  reply?: Reply;
  /** The media type of a Response that the handler builds itself. */
  download?: string;
}

interface Call<Params, Query, Body> {
  env: Env;
  request: Request;
  access: Access;
  params: Params;
  query: Query;
  body: Body;
}

export interface Route extends Declaration<Shape, Shape, z.ZodType, z.ZodType> {
  credentials: (request: Request) => string | undefined;
  respond(call: Call<Record<string, string>, Record<string, string[]>, undefined>): Promise<Response>;
}

/** Says "it is required" of a missing field, where Zod would say "received undefined". A schema's own hint is kept. */
function messageOf({ code, input, path, message }: z.core.$ZodIssue): string {
  if (input !== undefined || code === "custom" || path.length === 0) return message;
  if (message.startsWith("Invalid input")) return "it is required";
  return `it is required (${message.replace("Invalid option: ", "")})`;
}

/** Parses `input`, or throws a 400 that names each wrong field. */
export function validate<Schema extends z.ZodType>(schema: Schema, input: unknown, what: string): z.output<Schema> {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, 5).map((issue) => {
    const [path, message] = [issue.path, messageOf(issue)];
    return (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message).slice(0, MAX_ISSUE_LENGTH);
  });
  throw new Problem(400, `Invalid ${what}. ${[...new Set(issues)].join("; ")}`);
}

function singleValues(query: [string, string[]][]): Record<string, string> {
  return Object.fromEntries(
    query.map(([name, values]) => {
      if (values.length > 1) throw new Problem(400, `The query parameter ${name} is given twice. Give it once.`);
      return [name, values[0]];
    }),
  );
}

function checkVisible(access: Access, { domain, space }: { domain?: string; space?: string }): void {
  // A pattern stands for those of its domains that the token may see.
  if (domain !== undefined && !domain.startsWith("*") && !access.seesDomain(domain)) throw notFound("domain", domain);
  if (space !== undefined && !access.seesSpace(space)) throw notFound("space", space);
}

/** The same answer whether a thing does not exist or belongs to someone else. */
export function notFound(kind: string, name: string): Problem {
  return new Problem(404, `There is no ${kind} ${JSON.stringify(name)} that this token may see. Check the name.`);
}

export function defineRoute<
  Params extends Shape = Record<never, never>,
  Query extends Shape = Record<never, never>,
  Body extends z.ZodType = z.ZodUndefined,
  Reply extends z.ZodType = z.ZodVoid,
>(
  declaration: Declaration<Params, Query, Body, Reply>,
  handler: (
    call: Call<z.output<z.ZodObject<Params>>, z.output<z.ZodObject<Query>>, z.output<Body>> & {
      memory: RequestMemory;
      filters: Record<string, string[]>;
    },
  ) => Promise<NoInfer<z.input<Reply>> | Response>,
): Route {
  const paramsSchema = z.object(declaration.params as Params);
  const querySchema = z.strictObject((declaration.query ?? {}) as Query);
  return {
    credentials: bearerToken,
    ...declaration,
    async respond({ env, request, access, ...raw }) {
      const params = validate(paramsSchema, raw.params, "path");
      if (access !== Access.anonymous) checkVisible(access, params);
      const { plain = [], other = [] } = Object.groupBy(Object.entries(raw.query), ([name]) =>
        declaration.filters && !Object.hasOwn(querySchema.shape, name) ? "other" : "plain",
      );
      const [query, filters] = [validate(querySchema, singleValues(plain), "query"), Object.fromEntries(other)];
      const memory = new RequestMemory(access.tokenId);
      try {
        if (declaration.body || declaration.upload) await memory.holdHead(request);
        const body =
          declaration.body && validate(declaration.body, await readJson(request, memory, declaration), "body");
        const reply = await handler({
          env,
          request,
          access,
          memory,
          params,
          query,
          filters,
          body: body as z.output<Body>,
        });
        if (reply instanceof Response) return reply;
        return reply === undefined ? new Response(null, { status: 204 }) : Response.json(reply);
      } finally {
        memory.release();
      }
    },
  };
}
