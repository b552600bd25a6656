import { randomUUID } from "node:crypto";
import { z } from "zod";
import { ACCOUNT, arnOf } from "../account.js";
import { ServiceError } from "../errors.js";
import { authorize, type Caller } from "../http/guard.js";
import { type Request, type Response, textOf } from "../http/messages.js";
import type { Functions } from "../lambda/functions.js";
import type { Result } from "../lambda/protocol.js";
import type { Route } from "../template/routes.js";

export const STAGE = "prod";
const API_ID = "embedded";
const INTEGRATION_TIMEOUT_MS = 29_000;

const proxyResultSchema = z.object({
  statusCode: z.int().min(200).max(599),
  headers: z.record(z.string(), z.coerce.string()).default({}),
  body: z.string().nullish(),
  isBase64Encoded: z.boolean().optional(),
});

/** Serves the REST API, by turning each request into a proxy event for its route's function. */
export class ApiGateway {
  requests = 0;

  constructor(
    private readonly routes: Route[],
    private readonly functions: Functions,
  ) {}

  async handle(request: Request, caller: Caller): Promise<Response> {
    const [, stage, ...segments] = request.path.split("/");
    const path = `/${segments.join("/")}`;
    const route = this.routes.find(
      ({ method, pattern }) => [request.method, "ANY"].includes(method) && pattern.test(path),
    );
    if (stage !== STAGE || !route) {
      // This is what API Gateway itself answers for a route that it does not have.
      throw new ServiceError(
        "MissingAuthenticationTokenException",
        `There is no route for ${request.method} ${request.path}.`,
        403,
      );
    }
    authorize(
      caller,
      "execute-api:Invoke",
      arnOf("execute-api", `${API_ID}/${STAGE}/${request.method}${path}`),
    );
    this.requests++;
    const event = JSON.stringify(proxyEvent(request, path, route, caller));
    return responseFor(
      await withinTimeout(this.functions.invoke(this.functions.find(route.functionArn), event)),
    );
  }
}

function proxyEvent(request: Request, path: string, route: Route, caller: Caller): object {
  const { method: httpMethod, query } = request;
  const { authorization: _, ...headers } = request.headers;
  const valuesOf = (wanted: string): string[] =>
    query.filter(([name]) => name === wanted).map(([, value]) => value);
  return {
    resource: route.resource,
    path,
    httpMethod,
    headers,
    multiValueHeaders: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value]])),
    queryStringParameters: query.length > 0 ? Object.fromEntries(query) : null,
    multiValueQueryStringParameters:
      query.length > 0 ? Object.fromEntries(query.map(([name]) => [name, valuesOf(name)])) : null,
    pathParameters: route.pattern.exec(path)?.groups ?? null,
    stageVariables: null,
    requestContext: {
      accountId: ACCOUNT,
      apiId: API_ID,
      stage: STAGE,
      httpMethod,
      path: request.path,
      resourcePath: route.resource,
      protocol: "HTTP/1.1",
      requestId: randomUUID(),
      requestTimeEpoch: Date.now(),
      identity: {
        accountId: ACCOUNT,
        accessKey: caller.credentials.accessKeyId,
        userArn: caller.arn,
        sourceIp: "127.0.0.1",
        userAgent: headers["user-agent"] ?? null,
      },
    },
    body: textOf(request) || null,
    isBase64Encoded: false,
  };
}

function withinTimeout(invocation: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timeOut = (): void =>
      reject(new ServiceError("IntegrationTimeoutException", "Endpoint request timed out", 504));
    const timer = setTimeout(timeOut, INTEGRATION_TIMEOUT_MS);
    invocation.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function responseFor({ payload, errorType }: Result): Response {
  const { data } = proxyResultSchema.safeParse(errorType ? undefined : JSON.parse(payload));
  if (!data) {
    const message = "Internal server error. The cause is in functions.log, in the state folder.";
    throw new ServiceError("InternalServerErrorException", message, 502);
  }
  const given = Object.entries(data.headers).map(([name, value]) => [name.toLowerCase(), value]);
  const body = data.body ?? "";
  return {
    status: data.statusCode,
    headers: { "content-type": "application/json", ...Object.fromEntries(given) },
    body: data.isBase64Encoded ? Buffer.from(body, "base64") : body,
  };
}
