import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { hasCode, ServiceError } from "../errors.js";
import type { Guard } from "./guard.js";
import { errorResponse, type Request, type Response } from "./messages.js";

/** This is DynamoDB's limit, which is the highest. The other services apply lower limits of their own. */
const MAX_BODY_BYTES = 16 * 1024 * 1024;

export interface Server {
  url: string;
  close(): Promise<void>;
}

/**
 * Listens on loopback, refuses any request that a web page could have sent, and passes on the rest once they
 * are whole.
 */
export async function listen(
  port: number,
  guard: Guard,
  handle: (request: Request) => Promise<Response>,
): Promise<Server> {
  // The timeout is longer than any client's idle time, so that none sends on a connection that is just being closed.
  const server = createServer({ keepAliveTimeout: 120_000, noDelay: true }, async (incoming, outgoing) => {
    try {
      const { status, headers, body } = await read(incoming, guard).then(handle).catch(errorResponse);
      outgoing.writeHead(status, { ...headers, "content-length": Buffer.byteLength(body) }).end(body);
    } catch {
      // A function returned a status or a header that HTTP cannot carry.
      outgoing.destroy();
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    throw hasCode(error, "EADDRINUSE") ? new Error(`Port ${port} is in use. Choose another.`) : error;
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close(): Promise<void> {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

async function read(incoming: IncomingMessage, guard: Guard): Promise<Request> {
  const headers = Object.fromEntries(
    Object.entries(incoming.headersDistinct).map(([name, values = []]) => [name, values.join(",")]),
  );
  checkAddressing(headers, incoming.socket.localPort);
  guard.checkHeaders(headers);
  const [path = "/", search = ""] = (incoming.url ?? "/").split(/\?(.*)/s);
  const query = search
    .split("&")
    .filter(Boolean)
    .map((pair): [string, string] => {
      const [name = "", value = ""] = pair.split(/=(.*)/s);
      return [percentDecode(name), percentDecode(value)];
    });
  return { method: incoming.method ?? "GET", path, query, headers, body: await readBody(incoming) };
}

/** A web page can reach loopback, but its request then has the page's own Origin or a foreign Host. */
function checkAddressing({ host = "", origin }: Request["headers"], port: number | undefined): void {
  const own = ["127.0.0.1", "localhost"].map((name) => (port === 80 ? name : `${name}:${port}`));
  if (!own.includes(host)) throw new ServiceError("ForbiddenException", `The Host must be ${own[0]}.`, 403);
  if (origin !== undefined && origin !== `http://${host}`) {
    throw new ServiceError("ForbiddenException", "Requests from other origins are refused.", 403);
  }
}

function readBody(incoming: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    incoming.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
      // The rest is read and dropped, since a client that is cut off in mid-send never sees the reason.
      else
        reject(
          new ServiceError(
            "RequestEntityTooLargeException",
            `A request may be ${MAX_BODY_BYTES} bytes at most.`,
            413,
          ),
        );
    });
    incoming.on("end", () => resolve(Buffer.concat(chunks)));
    incoming.on("error", reject);
  });
}
