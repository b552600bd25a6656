import { readFile } from "node:fs/promises";
import { get } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { signerFor } from "./http/signature.js";

export const CONNECTION_FILE = "connection.json";

/** A request signed for this service is answered with the runtime's `instance`. */
export const PROBE_SERVICE = "drover";
const PROBE_TIMEOUT_MS = 10_000;

const connectionSchema = z.object({
  /** This is the endpoint for Step Functions, Lambda and DynamoDB calls. */
  url: z.string().regex(/^http:\/\/127\.0\.0\.1:\d+$/),
  /** This is the root of the REST API, with no slash at the end. */
  apiUrl: z.string(),
  region: z.string(),
  accessKeyId: z.string(),
  secretAccessKey: z.string(),
  jobMachineArn: z.string(),
  taskMachineArn: z.string(),
});
export type Connection = z.infer<typeof connectionSchema>;

/**
 * A runtime belongs to a `serve`, or to another `command` that ends with its own work. One that Drover left in the
 * `background` ends when no job is active, and gives way to a `serve`. A `console`'s gives way too.
 */
const ownerSchema = z.enum(["serve", "command", "background", "console"]);
export type RuntimeOwner = z.infer<typeof ownerSchema>;

const connectionFileSchema = connectionSchema.extend({
  pid: z.int().positive(),
  instance: z.string(),
  owner: ownerSchema.optional(),
});
export type ConnectionFile = z.infer<typeof connectionFileSchema>;

/** Returns the runtime that a state folder's connection file names, if it still answers. It takes no lock. */
export async function findRuntime(
  stateDir: string,
  onProbe?: (pid: number) => void,
): Promise<ConnectionFile | undefined> {
  try {
    const file = await readFile(join(stateDir, CONNECTION_FILE), "utf8");
    const stored = connectionFileSchema.parse(JSON.parse(file));
    onProbe?.(stored.pid);
    // The file outlives a runtime that was killed, and some other program may have its port by now.
    return (await probe(stored)) === stored.instance ? stored : undefined;
  } catch {
    return undefined;
  }
}

function probe(connection: Connection): Promise<string> {
  const request = {
    method: "GET",
    path: "/",
    query: [],
    headers: { host: new URL(connection.url).host },
    body: "",
  };
  const headers = signerFor(connection, connection.region)(request, PROBE_SERVICE);
  const options = { headers, agent: false, signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) };
  return new Promise((resolve, reject) => {
    get(connection.url, options, (response) => resolve(text(response))).on("error", reject);
  });
}
