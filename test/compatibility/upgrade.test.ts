/** @module-tag long */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { DROVER, sandbox, until } from "../support/drover.js";
import { hasRelease, release } from "../support/release.js";

const CONFIG = { clusters: [{ name: "lab", backend: { type: "agents" } }], localNodes: [] };
const GATED = 'echo "$DROVER_GROUP $DROVER_ITEM" >> ran; until [ -e go ]; do sleep 0.1; done';

it.skipIf(!hasRelease).each(["SIGTERM", "SIGKILL"] as const)(
  "finishes the work that the first release had in flight at a %s, and runs nothing twice",
  async (signal) => {
    const box = sandbox(CONFIG);
    box.program = (await release()).program;
    const old = await box.serve();
    const agent = box.start("agent", "--cluster", "lab", "--cpus", "2", "--name", "n1");
    const submit = (...groups: object[]) => box.submit({ groups });
    const dependsOn = [{ group: "grid", mode: "match", keys: ["A"] }];
    const items = Array.from({ length: 12 }, (_, at) => ({ value: `${at}`, env: { PAD: "x".repeat(9000) } }));
    const jobs = [
      await submit(
        { name: "grid", command: GATED.replace("$DROVER_ITEM", "$A$B"), matrix: { A: [1, 2], B: [1, 2, 3] } },
        { name: "row", command: GATED.replace("$DROVER_ITEM", "$A"), matrix: { A: [1, 2] }, dependsOn },
      ),
      await submit({
        name: "long-items",
        command: GATED,
        items,
        stragglerHandling: { type: "quantile-deviation", parameters: { quantile: 0.9, multiplier: 1000 } },
      }),
    ];
    for (let at = 0; at < 10; at++)
      jobs.push(await submit({ name: "queued", command: GATED, items: [`${at}`] }));
    await until(() => existsSync(join(box.folder, "ran")) && box.read("ran").split("\n").length === 3);
    await old.stop(signal);

    box.program = DROVER;
    const { client } = await box.serve();
    box.write("go", "");
    for (const job of jobs) expect((await client.wait(job)).state, agent.output.stderr).toBe("succeeded");
    const ran = box.read("ran").trim().split("\n");
    expect([ran.length, new Set(ran).size]).toEqual([30, 30]);
    await until(async () => (await client.call("health", {})).activeJobs === 0);
  },
);
