import { expect, it, vi } from "vitest";
import { initialProgress } from "../../lib/policy/progress/progress.js";
import { openStore } from "../../lib/store/store.js";
import { MemoryTable } from "../faults/world/memory-table.js";
import { aGroup, aJob } from "../support/builders.js";

it("keeps in its cache several jobs whose defaults repeat a long script in every group", async () => {
  const table = new MemoryTable();
  const { jobs } = openStore(table, 90, () => 1);
  const [command, SCRIPT] = ["x", "y"].map((letter) => letter.repeat(20_000));
  const groups = Array.from({ length: 500 }, (_, at) =>
    aGroup({ name: `g${at}`, command, env: { SCRIPT, AT: `${at}` } }),
  );
  const spec = aJob({ groups });
  for (const id of ["a", "b"]) {
    await jobs.putAdmitted(id, "digest", { spec, warnings: [], configVersion: 0 });
    await jobs.create({ id, digest: "digest", progress: initialProgress(spec) });
  }

  const query = vi.spyOn(table, "query");
  for (const id of ["a", "b", "a", "b"]) expect((await jobs.spec(id)).groups[7]).toMatchObject(groups[7]);
  expect(query).toHaveBeenCalledTimes(2);
});
