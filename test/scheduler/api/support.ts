import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { DroverClient } from "../../../lib/client/client.js";
import { MAX_PAYLOAD_BYTES } from "../../../lib/embedded/lambda/protocol.js";
import { serve } from "../../../lib/scheduler/api/router.js";
import { World } from "../../faults/world/world.js";

export const payloadBytes = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** Serves the real API over a table in memory, within Lambda's limits. No execution runs, and `started` lists them. */
export async function api() {
  const world = new World(1);
  const started: object[] = [];
  const send = async ({ input }) => {
    started.push(input);
    return {};
  };
  const services = world.servicesOver(
    world.table,
    { send },
    async () => {},
    async () => {},
  );
  const calls: string[] = [];
  const caller = { userArn: "arn:aws:iam::000000000000:user/ada" };
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, "http://api");
    calls.push(request.url!);
    const event = {
      httpMethod: request.method!,
      path: pathname,
      headers: request.headers,
      queryStringParameters: Object.fromEntries(searchParams),
      body: await text(request),
      requestContext: { identity: caller },
    };
    try {
      expect(payloadBytes(event), "the request").toBeLessThanOrEqual(MAX_PAYLOAD_BYTES);
      const reply = await serve(services, event);
      expect(payloadBytes(reply), "the reply").toBeLessThanOrEqual(MAX_PAYLOAD_BYTES);
      response.writeHead(reply.statusCode).end(reply.body);
    } catch (error) {
      // A client does not repeat a call that gets this status.
      response.writeHead(418).end(JSON.stringify({ message: String(error.stack) }));
    }
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = new DroverClient({
    endpoint,
    credentials: { accessKeyId: "key", secretAccessKey: "secret" },
  });
  return { client, endpoint, calls, caller, services, started, table: world.table };
}

export const joining = (node: string, more = {}) => ({
  node,
  cluster: "local",
  boot: "first",
  capacity: { cpus: 96, memoryMiB: 2 ** 20, gpus: 0, diskMiB: 0 },
  tags: [],
  callEverySeconds: 20,
  ended: [],
  logs: [],
  ...more,
});

export const syncing = (node: string, more = {}) => ({
  node,
  boot: "first",
  running: [],
  reported: [],
  ended: [],
  logs: [],
  ...more,
});
