/** @module-tag long */
import { describe, expect, it } from "vitest";
import type { Size } from "../../lib/model/resources.js";
import { FORMAT } from "../../lib/store/table.js";
import { type Sandbox, sandbox } from "../support/drover.js";
import { disguise } from "./disguise.js";
import { readFixtures } from "./fixture.js";
import { importTable } from "./table.js";

const HOUR_MS = 3_600_000;
/** This is the memory that the recorded `nextJob` requests. */
const REQUEST_MIB = 1024;

/**
 * Returns an answer without the steps that a plan takes between the learned size and the request. Today's policy
 * computes those, so they are not stored data. The learned size, the request and the steps above it stay.
 */
function lasting(answer: object): object {
  return JSON.parse(JSON.stringify(answer), (key, value) =>
    key === "ladder"
      ? value.filter(({ memoryMiB }: Size, at: number) => at === 0 || memoryMiB >= REQUEST_MIB)
      : value,
  );
}

describe.each(readFixtures())("$name", ({ recordedAt, jobs, nextJob, answers, items, copyTo }) => {
  it.each([
    { form: "state folder", hasExecutions: true, restore: copyTo },
    {
      form: "table export",
      hasExecutions: false,
      restore: (box: Sandbox) => importTable(box.stateDir, items),
    },
  ])(
    "as a $form answers as it did, retries its failed job and finishes the unfinished one",
    async ({ hasExecutions, restore }) => {
      const box = sandbox();
      await restore(box);
      // The clock is put back, so that nothing expires however old the fixture is.
      disguise(box, Date.parse(recordedAt) + HOUR_MS);
      box.write("next.json", nextJob);
      for (const { command, needsExecutions, json } of answers) {
        // A later version may add fields, but may not change the recorded ones.
        if (hasExecutions || !needsExecutions)
          expect(lasting((await box.json(...command)).json), command.join(" ")).toMatchObject(lasting(json));
      }

      const { id, name } = (await box.json("status", jobs.finished)).json;
      const listed = (await box.json("jobs", "--name", name, "--since", "1d")).json.jobs;
      expect(listed).toContainEqual(expect.objectContaining({ id }));
      expect((await box.json("status", name)).json.name).toBe(name);
      box.write("again.yaml", (await box.drover("show", id)).stdout);
      expect(await box.drover("plan", "again.yaml")).toMatchObject({ status: 0 });

      expect(await box.drover("retry", jobs.failed)).toMatchObject({ status: 0 });
      const causes = async (job: string) => {
        const { state, tasks } = (await box.json("wait", job)).json;
        expect(state).toBe("succeeded");
        return tasks.map(({ attempts }) => attempts.map(({ cause }) => cause).join());
      };
      expect(await causes(jobs.unfinished)).toEqual([
        "success",
        "node-lost,success",
        "exit,node-lost,success",
        "success",
      ]);
      expect((await box.json("status", "last")).json.id).toBe(jobs.queued);
      expect(await causes(jobs.queued)).toEqual(["success"]);
      expect(await causes(jobs.failed)).toEqual(["success", "exit,success", "success"]);
    },
  );
});

it("has a fixture of the formats that this version writes", async () => {
  const box = sandbox();
  await importTable(box.stateDir, []);
  const { format } = JSON.parse(box.read(".drover/format.json"));
  expect(readFixtures().map(({ name }) => name)).toContain(`format-${format}-${FORMAT}`);
});
