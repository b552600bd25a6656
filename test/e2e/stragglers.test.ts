/** @module-tag long */
import { describe, expect, it } from "vitest";
import type { TaskReport } from "../../lib/model/report.js";
import { isAlive, sandbox, until } from "../support/drover.js";

function onNodes(...names: string[]) {
  return sandbox({ localNodes: names.map((name) => ({ name, cluster: "local", cpus: 4, memory: "4 GB" })) });
}

function oneSlowTask(action: string, slow: string) {
  const parameters = { quantile: 0.5, multiplier: 2 };
  return {
    groups: [
      {
        name: "work",
        count: 4,
        command: `if [ "$DROVER_INDEX" = 3 ]; then ${slow}; fi`,
        retry: { attempts: 1 },
        stragglerHandling: { type: "quantile-deviation", parameters, action, minRuntime: "1s" },
      },
    ],
  };
}

describe("stragglers, with real processes", () => {
  it.each([
    ["speculate", "superseded"],
    ["restart", "straggler"],
  ])(
    "%s wins on the other node, and the slow attempt ends as %s, uncharged and gone",
    async (action, cause) => {
      const box = onNodes("n1", "n2");
      const slow = `if [ "$DROVER_ATTEMPT" = 1 ]; then echo $$ > slow.pid; exec sleep 600; fi`;
      const { json } = await box.run(oneSlowTask(action, slow));

      const { attempts, interventions }: TaskReport = json.tasks[3];
      expect(json.counts).toEqual({ succeeded: 4 });
      expect(attempts).toMatchObject([{ cause }, { cause: "success", speculative: action === "speculate" }]);
      expect(attempts[1]?.node).not.toBe(attempts[0]?.node);
      expect(interventions).toMatchObject([{ action, attempt: 1, outcome: "faster" }]);
      await until(() => !isAlive(Number(box.read("slow.pid"))));
    },
  );

  it("lets the original go on when its copy fails", async () => {
    const slow = `if [ "$DROVER_ATTEMPT" = 2 ]; then touch failed; exit 1; fi; until [ -e failed ]; do sleep 0.1; done; sleep 2`;
    const { json } = await onNodes("n1", "n2").run(oneSlowTask("speculate", slow));
    expect(json.tasks[3]).toMatchObject({
      state: "succeeded",
      attempts: [{ cause: "success" }, { cause: "exit" }],
    });
  });

  it("has one winner, and runs dependents once, when both copies exit 0 together", async () => {
    const box = onNodes("n1", "n2");
    const slow = `if [ "$DROVER_ATTEMPT" = 2 ]; then touch go; fi; until [ -e go ]; do sleep 0.01; done`;
    const after = { name: "after", command: "echo ran >> after.txt", dependsOn: ["work"] };
    const { json } = await box.run({ groups: [...oneSlowTask("speculate", slow).groups, after] });

    const { attempts }: TaskReport = json.tasks[3];
    expect(attempts.map(({ cause }) => cause).sort()).toEqual(["success", "superseded"]);
    expect(box.read("after.txt")).toBe("ran\n");
  });

  it("finishes 200 tasks although one node of three fails each at once", async () => {
    const group = {
      name: "work",
      count: 200,
      command: `[ "$DROVER_NODE" != bad ]`,
      retry: { exitCodes: [1] },
    };
    const { json } = await onNodes("n1", "bad", "n2").run({ groups: [group] });
    expect(json.counts).toEqual({ succeeded: 200 });
  });
});
