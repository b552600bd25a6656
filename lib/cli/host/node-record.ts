import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { resourcesSchema } from "../../model/resources.js";

const FILE = "local-nodes.json";

const recordSchema = z.object({
  /** The local nodes follow this version of the configuration. */
  version: z.int(),
  /**
   * The machine is measured once, when the runtime starts. Free disk changes by the second, and the nodes
   * should not.
   */
  machine: resourcesSchema,
  /** The runtime itself has drained these nodes, and must restore them even after a crash. */
  retiring: z.array(z.string()),
});
export type NodeRecord = z.infer<typeof recordSchema>;

export async function readNodeRecord(stateDir: string): Promise<NodeRecord | undefined> {
  try {
    return recordSchema.parse(JSON.parse(await readFile(join(stateDir, FILE), "utf8")));
  } catch {
    return undefined;
  }
}

export async function writeNodeRecord(stateDir: string, record: NodeRecord): Promise<void> {
  const path = join(stateDir, FILE);
  await writeFile(`${path}.new`, JSON.stringify(record));
  await rename(`${path}.new`, path);
}
