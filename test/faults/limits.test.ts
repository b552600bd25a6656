import { describe, expect, it } from "vitest";
import { submissionOf } from "./scenario.js";
import { Instance } from "./world/instance.js";
import { Meter } from "./world/meter.js";
import { RemoteTable } from "./world/remote-table.js";
import { World } from "./world/world.js";

const KB = 1024;
/** The keys, the format and the names of the attributes take 20 bytes. */
const itemOf = (sk: number, bytes: number) => ({ pk: "p", sk: `${100 + sk}`, data: "x".repeat(bytes - 20) });

function onTable(work: (table: RemoteTable, used: Record<string, number>, world: World) => Promise<void>) {
  const world = new World(1);
  const meter = new Meter();
  world.meter = meter;
  return world.run(() => work(new RemoteTable(world, new Instance(world, "api", 1)), meter.byHandler, world));
}

describe("the simulated table", () => {
  it("holds an item of 400 KB, and refuses to let it grow", () =>
    onTable(async (table) => {
      await table.put(itemOf(0, 400 * KB));
      await expect(table.update({ pk: "p", sk: "100" }, { set: [["a", ""]] })).rejects.toThrow("Item size");
    }));

  it("bills a write by the kilobyte, also when it deletes or its condition fails", () =>
    onTable(async (table, used) => {
      const key = { pk: "p", sk: "100" };
      await table.put(itemOf(0, 2 * KB + 1));
      await table.update(key, { set: [["a", 1]], when: [{ path: "pk", exists: false }] });
      await table.delete(key);
      await table.delete(key);
      expect(used["writeUnits:api"]).toBe(3 + 3 + 3 + 1);
    }));

  it("bills a batch by each item, and a query by each page of a megabyte", () =>
    onTable(async (table, used, world) => {
      const items = Array.from({ length: 300 }, (_, sk) => itemOf(sk, 5 * KB));
      for (const item of items) await world.table.put(item);
      await table.getMany(items);
      expect(used["readUnits:api"]).toBe(300 * 2);

      const before = world.storeOperations;
      expect(await table.query({ pk: "p" })).toHaveLength(300);
      expect(world.storeOperations - before).toBe(2);
      expect(used["readUnits:api"]).toBe(300 * 2 + Math.ceil((205 * 5) / 4) + Math.ceil((95 * 5) / 4));
    }));
});

it("fails a run in which a function's payload passes 6 MB", async () => {
  const world = new World(1);
  const run = world.run(() =>
    world.request("ada", "submit", submissionOf({ command: "x".repeat(6 * KB * KB) })),
  );
  await expect(run).rejects.toThrow("past Lambda's limit");
});
