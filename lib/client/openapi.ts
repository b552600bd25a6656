import { z } from "zod";
import { API_VERSION, API_VERSION_HEADER } from "../model/api-version.js";
import { type Route, refusalSchema } from "../model/route.js";
import { ROUTES } from "../model/routes.js";

type JsonSchema = z.core.JSONSchema.BaseSchema;

const DESCRIPTION =
  `Send the header \`${API_VERSION_HEADER}: ${API_VERSION}\` if your client accepts causes and reason codes that ` +
  "it does not know. Without the header, a value added since version 1 is replaced by the nearest older one. " +
  "A reply that would pass 6 MB holds the first entries of its lists and a number `next`, which `offset` takes. " +
  "A body for /jobs or /plan that would pass 6 MB can be sent as { gzip: its gzip in base64 }.";

const REFUSALS = {
  400: "The input is invalid",
  403: "The caller may not do this",
  404: "There is no such thing",
  409: "The request conflicts with the current state",
};

/** Describes the REST API in OpenAPI 3.1, from the schemas that the API itself checks against. */
export function openApiDocument(version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [name, route] of Object.entries<Route>(ROUTES)) {
    for (const role of route.role === "user" ? ["user", "admin"] : [route.role]) {
      const path = `/${role}${route.path}`;
      const operationId = role === route.role ? name : `${name}AsAdmin`;
      paths[path] = {
        ...paths[path],
        [route.method.toLowerCase()]: { operationId, tags: [role], ...operation(route) },
      };
    }
  }
  const refusals = Object.entries(REFUSALS).map(([status, description]) => [
    status,
    { description, ...asJson({ $ref: "#/components/schemas/Refusal" }) },
  ]);
  return {
    openapi: "3.1.0",
    info: { title: "Drover", version, description: DESCRIPTION },
    paths,
    security: [{ sigv4: [] }],
    components: {
      schemas: { Refusal: jsonSchema(refusalSchema) },
      responses: Object.fromEntries(refusals),
      securitySchemes: {
        sigv4: {
          type: "apiKey",
          in: "header",
          name: "Authorization",
          description: "AWS Signature Version 4, for the service execute-api",
          "x-amazon-apigateway-authtype": "awsSigv4",
        },
      },
    },
  };
}

function operation({ method, path, summary, request, response }: Route): object {
  const { properties = {}, required = [], ...rest } = jsonSchema(request);
  const inPath = (name: string): boolean => path.includes(`{${name}}`);
  const fields = Object.entries(properties);
  const body = method === "GET" ? [] : fields.filter(([name]) => !inPath(name));
  const bodySchema = {
    ...rest,
    properties: Object.fromEntries(body),
    required: required.filter((name) => !inPath(name)),
  };
  const refusals = Object.keys(REFUSALS).map((status) => [
    status,
    { $ref: `#/components/responses/${status}` },
  ]);
  return {
    summary,
    parameters: fields
      .filter(([name]) => method === "GET" || inPath(name))
      .map(([name, schema]) => ({
        name,
        in: inPath(name) ? "path" : "query",
        required: required.includes(name),
        schema,
      })),
    ...(body.length > 0 && { requestBody: { required: true, ...asJson(bodySchema) } }),
    responses: {
      200: { description: "Done", ...asJson(jsonSchema(response)) },
      ...Object.fromEntries(refusals),
    },
  };
}

/** Every schema is described as an input, so that a reply may have fields that later versions add. */
function jsonSchema(schema: z.ZodType): JsonSchema {
  const { $schema: _, ...described } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return described;
}

function asJson(schema: object): object {
  return { content: { "application/json": { schema } } };
}
