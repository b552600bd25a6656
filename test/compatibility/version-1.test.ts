import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { ROUTES } from "../../lib/model/routes.js";
import { FOR_VERSION_1, forVersion1 } from "../../lib/scheduler/api/version-1.js";
import { aGroupReport, aJobReport, anAttemptReport, aTaskReport } from "../support/reports.js";

vi.mock("../../lib/model/attempt.js", async (original) => ({
  ...(await original()),
  ADDED_CAUSES: { "disk-full": "exit" },
}));

it("rewrites the reply of every route that can carry a cause or a reason code", () => {
  const carriers = Object.entries(ROUTES).filter(([, { response }]) =>
    /"(node-lost|no-room)"/.test(JSON.stringify(z.toJSONSchema(response, { unrepresentable: "any" }))),
  );
  expect(Object.keys(FOR_VERSION_1).sort()).toEqual(carriers.map(([name]) => name).sort());
});

describe("a caller of version 1", () => {
  it("gets the nearest reason code, with the true one in the message", () => {
    const row = { group: "g", index: 0, tasks: 1, numbers: {}, message: "It waits.", remedy: "" };
    const waiting = [
      { ...row, code: "job-isolated" },
      { ...row, code: "quota" },
    ];
    expect(forVersion1("why", { id: "j", state: "waiting", waiting, notes: [] }).waiting).toEqual([
      { ...row, code: "set-aside", message: "job-isolated: It waits." },
      { ...row, code: "quota" },
    ]);
  });

  it("gets an attempt's nearest cause, with the true one in the detail", () => {
    const attempts = [
      anAttemptReport({ cause: "disk-full", detail: "it wrote 9 GB" }),
      anAttemptReport({ cause: "disk-full" }),
      anAttemptReport({ cause: "timeout" }),
      anAttemptReport({ cause: undefined }),
    ];
    const { tasks } = forVersion1("tasks", { tasks: [aTaskReport({ attempts })], total: 1 });
    expect(tasks[0].attempts.map(({ cause, detail }) => [cause, detail])).toEqual([
      ["exit", "disk-full: it wrote 9 GB"],
      ["exit", "disk-full"],
      ["timeout", undefined],
      [undefined, undefined],
    ]);
  });

  it("gets counts that still add up, and a warning with the true cause", () => {
    const groups = [
      aGroupReport({ name: "a", causes: { success: 1 } }),
      aGroupReport({ name: "b", causes: { "disk-full": 2, exit: 1 } }),
      aGroupReport({ name: "c", causes: { "disk-full": 4 } }),
    ];
    const job = forVersion1("job", aJobReport({ groups, warnings: ["earlier"] }));
    expect(job.groups.map(({ causes }) => causes)).toEqual([{ success: 1 }, { exit: 3 }, { exit: 4 }]);
    expect(job.warnings).toEqual([
      "earlier",
      "6 attempts of b and 1 other group ended as disk-full, which this report counts as exit",
    ]);
  });
});
