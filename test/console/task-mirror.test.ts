import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { TaskMirror } from "../../lib/console/page/data/task-mirror.js";
import type { JobReport, TaskReport } from "../../lib/model/report.js";
import { aGroupReport, aJobReport, anAttemptReport, aTaskReport } from "../support/reports.js";

/** Fakes a job with two groups of `each` tasks, whose pages are cut at `pageTasks`. */
function scheduler(each: number, pageTasks = 2000) {
  const groups = ["a", "b"].map((name) => aGroupReport({ name, tasks: each }));
  const tasks = groups.flatMap(({ name }) =>
    Array.from({ length: each }, (_, index) => aTaskReport({ group: name, index })),
  );
  const revisions = tasks.map(() => 0);
  const served = { tasks: 0, calls: 0 };
  const call = async (route: string, { which = "all", offset = 0, limit = 0 }) => {
    served.calls++;
    if (route === "revisions")
      return { runs: revisions.map((revision) => ({ revision: String(revision), tasks: 1 })) };
    const chosen = tasks.filter(
      ({ state }) => which === "all" || state === (which === "open" ? "running" : "failed"),
    );
    const page = chosen.slice(offset, offset + Math.min(limit, pageTasks));
    served.tasks += page.length;
    return { tasks: page };
  };
  const mirror = new TaskMirror(call as never);
  const change = (at: number, changes: Partial<TaskReport>, revised = true) => {
    tasks[at] = { ...tasks[at]!, ...changes };
    if (revised) revisions[at]!++;
  };
  const catchUp = async (job: JobReport) => {
    for (;;) {
      const mirrored = await mirror.step(job);
      if (mirrored.behind === 0) return mirrored.tasks;
    }
  };
  return {
    tasks,
    served,
    mirror,
    change,
    catchUp,
    live: aJobReport({ state: "running", groups }),
    ended: aJobReport({ groups }),
  };
}

describe("the page's copy of a job's tasks", () => {
  it("has a big job's failed tasks after its first, short step", async () => {
    const { mirror, change, ended, served } = scheduler(5000);
    change(9000, { state: "failed" });
    expect((await mirror.step(ended)).tasks.at(-1)).toMatchObject({
      group: "b",
      index: 4000,
      state: "failed",
    });
    expect(served.tasks).toBeLessThan(500);
  });

  it("reads again only what is open or has changed", async () => {
    const { catchUp, change, live, served, tasks } = scheduler(5000);
    change(7000, { state: "running" });
    await catchUp(live);
    served.tasks = 0;
    change(12, { state: "failed" });
    change(7000, { attempts: [] }, false);
    expect(await catchUp(live)).toEqual(tasks);
    expect(served.tasks).toBe(2);
  });

  it("asks nothing more about a job that has ended, once its last copy has stopped", async () => {
    const { catchUp, change, ended, served, tasks } = scheduler(5);
    change(3, { attempts: [anAttemptReport({ cause: undefined })] });
    await catchUp(ended);
    change(3, { attempts: [anAttemptReport({ cause: "superseded" })] }, false);
    expect(await catchUp(ended)).toEqual(tasks);
    served.calls = 0;
    await catchUp(ended);
    expect(served.calls).toBe(0);
  });

  it("comes to equal the scheduler's, whatever changes between steps and however pages are cut", async () => {
    const rounds = fc.array(fc.array(fc.nat(599), { maxLength: 30 }), { maxLength: 5 });
    await fc.assert(
      fc.asyncProperty(rounds, fc.integer({ min: 20, max: 700 }), async (changes, pageTasks) => {
        const { mirror, catchUp, change, live, tasks } = scheduler(300, pageTasks);
        for (const [round, positions] of changes.entries()) {
          await mirror.step(live);
          for (const at of positions) change(at, { reason: `round ${round}` });
        }
        expect(await catchUp(live)).toEqual(tasks);
      }),
      { numRuns: 25 },
    );
  });
});
