import pMap from "p-map";
import { count } from "../../lib/client/wording.js";
import type { Sandbox } from "../support/drover.js";
import { type Figure, type Findings, progress, rounded } from "./figures.js";
import { inSandbox, secondsFor, storeOf } from "./sandboxes.js";
import type { Sizes } from "./sizes.js";

const DAY_MS = 86_400_000;

/** Times the whole `drover usage` process. The records are written as the ends of one-task jobs would leave them. */
export function usage({ accounted, repeats }: Sizes): Promise<Findings> {
  return inSandbox(async (box) => {
    const { connection, stop } = await box.serve();
    const { usageRecords } = storeOf(connection);
    progress("Seeding the table");
    const jobs = Array.from({ length: accounted }, (_, at) => ({
      id: at.toString(16).padStart(16, "0"),
      name: `sample-${at}`,
      user: `user-${at % 20}`,
      class: "normal",
      usage: {
        endedAt: Date.now() - Math.round((29 * DAY_MS * at) / accounted),
        clusters: [["local", [1, 1, 60_000 + at, 512 * (60_000 + at), 0]]],
      },
    }));
    await pMap(jobs, (job) => usageRecords.copyFrom(job), { concurrency: 64 });

    const timed = async (when: string): Promise<Figure> => {
      const seconds: number[] = [];
      for (let run = 0; run < repeats; run++)
        seconds.push(await secondsFor(() => checkUsage(box, accounted)));
      return {
        name: `Usage of ${count(accounted)} jobs, ${when}`,
        value: seconds.toSorted((a, b) => a - b)[Math.floor(repeats / 2)],
        unit: "s",
        target: { atMost: 2 },
        note: `median of ${seconds.map(rounded).join(", ")}; the table was seeded`,
      };
    };
    const served = await timed("with serve up");
    await stop();
    return { figures: [served, await timed("with no runtime up")] };
  });
}

async function checkUsage(box: Sandbox, jobs: number): Promise<void> {
  const tasks = (await box.json("usage")).json.usage.reduce((sum, row) => sum + row.tasks, 0);
  if (tasks !== jobs) throw new Error(`The usage of ${jobs} one-task jobs counted ${tasks} tasks.`);
}
