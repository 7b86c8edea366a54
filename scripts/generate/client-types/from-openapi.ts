// Turns an OpenAPI document into TypeScript. It knows the part of JSON Schema that the routes' declarations produce.

const indent = (text: string) => text.replace(/^/gm, "  ");
const block = (members: string[]) =>
  members.length > 0 ? `{\n${indent(members.join("\n"))}\n}` : "Record<never, never>";
const union = (types: string[]) => [...new Set(types)].join(" | ");

function member(name: string, type: string, isRequired = true, description?: string): string {
  const comment = description ? `/** ${description.replaceAll("*/", "* /")} */\n` : "";
  return `${comment}${/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name)}${isRequired ? "" : "?"}: ${type};`;
}

/** A field with a default may be left out of a request, and is always there in a reply. */
function objectType({ properties, required = [], additionalProperties }, isReply: boolean): string {
  if (!properties) return `Record<string, ${typeOf(additionalProperties, isReply)}>`;
  return block(
    Object.entries(properties).map(([name, field]) => {
      const isRequired = required.includes(name) || (isReply && "default" in field);
      return member(name, typeOf(field, isReply), isRequired, field.description);
    }),
  );
}

function typeOf(schema, isReply: boolean): string {
  if (!schema || schema === true) return "unknown";
  const each = (schemas) => schemas.map((part) => typeOf(part, isReply));
  // A flag is text in a query, and the client spells it.
  if (schema.type === "string" && /^(true|false)$/.test(schema.default)) return "boolean";
  if (schema.$ref) return `Schemas["${schema.$ref.split("/").at(-1)}"]`;
  if (schema.enum || "const" in schema) return union((schema.enum ?? [schema.const]).map((v) => JSON.stringify(v)));
  if (schema.anyOf || schema.oneOf) return union(each(schema.anyOf ?? schema.oneOf));
  if (schema.allOf) return `(${each(schema.allOf).join(") & (")})`;
  if (Array.isArray(schema.type)) return union(each(schema.type.map((type) => ({ ...schema, type }))));
  if (schema.prefixItems) return `[${each(schema.prefixItems).join(", ")}]`;
  if (schema.type === "array") return `Array<${typeOf(schema.items, isReply)}>`;
  if (schema.type === "object") return objectType(schema, isReply);
  return schema.type === "integer" ? "number" : (schema.type ?? "unknown");
}

function operationType({ parameters = [], requestBody, responses }): string {
  const members = [];
  for (const [name, place] of Object.entries({ params: "path", query: "query" })) {
    const found = parameters.filter((parameter) => parameter.in === place);
    const fields = found.map((each) => member(each.name, typeOf(each.schema, false), each.required, each.description));
    const isRequired = found.some((parameter) => parameter.required);
    if (found.length > 0) members.push(member(name, block(fields), isRequired));
  }
  const body = requestBody?.content["application/json"]?.schema;
  if (body) members.push(member("body", typeOf(body, false)));
  else if (requestBody) members.push(member("upload", "string | Uint8Array | Blob", true, requestBody.description));
  const content = responses[200]?.content;
  const json = content?.["application/json"]?.schema;
  const isDownload = Object.values(content ?? {}).some(({ schema }) => schema.format === "binary");
  const replies = [
    ...(json && json.format !== "binary" ? [typeOf(json, true)] : []),
    ...(isDownload ? ["Response"] : []),
  ];
  return block([...members, member("reply", union(replies) || "undefined")]);
}

export function clientTypes({ paths, components }): string {
  const schemas = Object.entries(components.schemas).map(([name, schema]) =>
    member(name, typeOf(schema, false), true, schema.description),
  );
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) =>
      member(`${method.toUpperCase()} ${path}`, operationType(operation), true, operation.summary),
    ),
  );
  return `// Written by \`npm run generate\` from the routes' declarations. Do not edit.

export interface Schemas ${block(schemas)}

export interface Operations ${block(operations)}
`;
}
