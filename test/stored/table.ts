import { DynamoDB, paginateScan } from "@aws-sdk/client-dynamodb";
import { startRuntime } from "../../lib/embedded/runtime.js";

/** This is an item as DynamoDB exports it, with binary values in base64. */
export type Exported = Record<string, { S?: string; N?: string; B?: string }>;

/** Opens a state folder's table. Nothing runs, and nothing expires. */
async function withTable<Result>(
  stateDir: string,
  use: (client: DynamoDB, TableName: string) => Promise<Result>,
) {
  const runtime = await startRuntime({ stateDir, passive: true });
  const { url: endpoint, region, accessKeyId, secretAccessKey } = runtime.connection;
  const client = new DynamoDB({ endpoint, region, credentials: { accessKeyId, secretAccessKey } });
  try {
    const { TableNames: [name] = [] } = await client.listTables();
    return await use(client, name);
  } finally {
    client.destroy();
    await runtime.close();
  }
}

export function exportTable(stateDir: string): Promise<Exported[]> {
  return withTable(stateDir, async (client, TableName) => {
    const items = [];
    for await (const { Items = [] } of paginateScan({ client }, { TableName })) items.push(...Items);
    const text = JSON.stringify(items, (_, value) =>
      value?.B instanceof Uint8Array ? { B: Buffer.from(value.B).toString("base64") } : value,
    );
    return JSON.parse(text);
  });
}

export function importTable(stateDir: string, items: Exported[]) {
  return withTable(stateDir, async (client, TableName) => {
    for (const item of items) {
      const Item = JSON.parse(JSON.stringify(item), (key, value) =>
        key === "B" ? Buffer.from(value, "base64") : value,
      );
      await client.putItem({ TableName, Item });
    }
  });
}
