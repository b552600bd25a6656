import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, request, type Server } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { GetFunctionCommand, LambdaClient, ListFunctionsCommand } from "@aws-sdk/client-lambda";
import { ROOT } from "../checks.js";

type Handler = (event: unknown, context: object) => Promise<unknown>;

interface Reply {
  status: number;
  headers?: IncomingMessage["headers"];
  body?: string | Buffer;
}

export const API_PATH = "/prod";

/**
 * Sits in front of moto, and does two things that moto cannot do without Docker, or at all. It runs a
 * deployed function's bundle with the environment that the deploy gave it, and it turns an API request into a
 * proxy event.
 */
export class Gateway {
  /** This collects the errors that handlers have thrown. */
  readonly failures: string[] = [];
  private readonly handlers = new Map<string, Promise<Handler>>();
  private readonly server: Server;
  private lastCall: Promise<unknown> = Promise.resolve();

  constructor(private readonly motoPort: number) {
    this.server = createServer(async (incoming, outgoing) => {
      const reply = await this.serve(incoming).catch(
        (error): Reply => ({ status: 502, body: String(error) }),
      );
      outgoing.writeHead(reply.status, reply.headers).end(reply.body);
    });
  }

  async listen(): Promise<number> {
    await once(this.server.listen(0, "127.0.0.1").unref(), "listening");
    return (this.server.address() as AddressInfo).port;
  }

  private async serve(incoming: IncomingMessage): Promise<Reply> {
    const body = await buffer(incoming);
    const url = new URL(incoming.url ?? "/", "http://127.0.0.1");
    const name = /^\/2015-03-31\/functions\/([^/]+)\/invocations$/.exec(url.pathname)?.[1];
    if (name) {
      const invocation = this.invoke(decodeURIComponent(name), JSON.parse(body.toString() || "{}"));
      return incoming.headers["x-amz-invocation-type"] === "Event" ? { status: 202 } : invocation;
    }
    if (url.pathname.startsWith(`${API_PATH}/`)) return this.callApi(incoming.method, url, body.toString());
    // CloudFormation takes a custom resource's answer as a PUT, but moto takes it as a POST.
    if (url.pathname.endsWith("/cfnresponse")) {
      incoming.method = "POST";
      incoming.headers["content-type"] = "application/json";
    }
    // Sending one call at a time makes moto's conditional writes atomic.
    const reply = this.lastCall.then(() => this.forward(incoming, body));
    this.lastCall = reply.catch(() => {});
    return reply;
  }

  private async forward({ method, url: path, headers }: IncomingMessage, body: Buffer): Promise<Reply> {
    const outgoing = request({ host: "127.0.0.1", port: this.motoPort, method, path, headers, agent: false });
    const [reply] = (await once(outgoing.end(body), "response")) as [IncomingMessage];
    return { status: reply.statusCode ?? 502, headers: reply.headers, body: await buffer(reply) };
  }

  private async invoke(name: string, event: unknown): Promise<Reply> {
    const headers = { "content-type": "application/json" };
    try {
      const handler = this.handlers.get(name) ?? load(name);
      this.handlers.set(name, handler);
      const context = {
        functionName: name,
        awsRequestId: randomUUID(),
        getRemainingTimeInMillis: () => 60_000,
      };
      return { status: 200, headers, body: JSON.stringify((await (await handler)(event, context)) ?? null) };
    } catch (error) {
      this.failures.push(`${name}: ${error}`);
      const body = JSON.stringify({ errorType: "Error", errorMessage: String(error) });
      return { status: 200, headers: { ...headers, "x-amz-function-error": "Unhandled" }, body };
    }
  }

  private apiName?: Promise<string>;

  private async callApi(httpMethod: string | undefined, url: URL, body: string): Promise<Reply> {
    this.apiName ??= findApi();
    const reply = await this.invoke(await this.apiName, {
      httpMethod,
      path: url.pathname.slice(API_PATH.length),
      queryStringParameters: Object.fromEntries(url.searchParams),
      body,
      requestContext: { identity: { userArn: "arn:aws:iam::123456789012:user/check" } },
    });
    const { statusCode = 502, ...answer } = JSON.parse(String(reply.body));
    return { status: statusCode, headers: answer.headers, body: answer.body };
  }
}

const bundleOf = (description = ""): string => description.replace("Drover's ", "");

async function findApi(): Promise<string> {
  const { Functions = [] } = await new LambdaClient({}).send(new ListFunctionsCommand({}));
  return Functions.find(({ Description }) => bundleOf(Description) === "api")?.FunctionName ?? "api";
}

/** A bundle reads its environment as it loads, so all can share this process. */
async function load(FunctionName: string): Promise<Handler> {
  const { Configuration } = await new LambdaClient({}).send(new GetFunctionCommand({ FunctionName }));
  Object.assign(process.env, Configuration?.Environment?.Variables, { POWERTOOLS_METRICS_DISABLED: "true" });
  const file = join(ROOT, "dist/functions", bundleOf(Configuration?.Description), "index.cjs");
  return createRequire(import.meta.url)(file).handler;
}
