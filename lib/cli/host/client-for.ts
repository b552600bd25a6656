import { DroverClient } from "../../client/client.js";
import type { Connection } from "../../embedded/connection.js";

export function clientFor({ apiUrl, region, accessKeyId, secretAccessKey }: Connection): DroverClient {
  return new DroverClient({ endpoint: apiUrl, region, credentials: { accessKeyId, secretAccessKey } });
}
