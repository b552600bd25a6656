import { describe, expect, it } from "vitest";
import { diverseSample, type ReportView, renderReport } from "../../lib/cli/report/job-report.js";
import { consoleLink } from "../../lib/cli/report/print-report.js";
import { progressLine } from "../../lib/cli/report/progress.js";
import { forTerminal, widthOf } from "../../lib/cli/text.js";
import { aGroupReport, aJobReport, anAttemptReport, aTaskReport } from "../support/reports.js";

function render(view: Partial<ReportView>, state = ".drover") {
  const whole = { job: aJobReport(), sample: [], complete: true, failures: [], listed: [], now: 0, ...view };
  return forTerminal(renderReport(whole, { state }), false);
}

const unwrapped = (text: string) => text.replace(/\s+/g, " ");
const grown = aTaskReport({
  attempts: [
    anAttemptReport({ cause: "out-of-memory" }),
    anAttemptReport({
      number: 2,
      memoryMiB: 1024,
      sizeReason: "doubled",
      cluster: "big",
      rationale: "it fits",
    }),
  ],
});

describe("the report", () => {
  it("opens with the outcome and the groups", () => {
    expect(render({}).split("\n").slice(0, 5)).toEqual([
      "reads succeeded in 1m 30s: 1 succeeded",
      "job j1, user ada, class normal",
      "",
      "GROUP  TASKS  REQUEST         STATE",
      "align      1  1 cpu, 512 MiB  1 succeeded",
    ]);
  });

  it("tells of a kill, the growth and the move, each with its reason", () => {
    expect(render({ sample: [grown] })).toContain(
      [
        "  align:0 succeeded",
        "     1  1 cpu, 512 MiB on lab/n1: out-of-memory after 2s",
        "     2  1 cpu, 1 GiB on big/n1: success after 2s",
        "        size: doubled",
        "        moved to big: it fits",
      ].join("\n"),
    );
  });

  it("gives a straggler's baseline, threshold and outcome, and says when interventions stopped", () => {
    const evidence = { baselineMs: 1000, thresholdMs: 2500, action: "restart" } as const;
    const text = render({
      job: aJobReport({
        groups: [aGroupReport({ stragglers: { ...evidence, interventions: 1, stopped: "no gain" } })],
      }),
      sample: [
        aTaskReport({ interventions: [{ ...evidence, attempt: 1, runtimeMs: 3000, outcome: "faster" }] }),
      ],
    });
    expect(unwrapped(text)).toContain(
      "restarted at 3s, past the threshold of 2.5s (baseline 1s): that was faster",
    );
    expect(text).toContain("align: no gain");
  });

  it.each([
    [4, "learned sizes saved 60% of the memory (4 GiB-hours held, for 10 requested)"],
    [15, "learned sizes and retries held 50% more memory than was requested"],
  ])("is truthful about learned sizes that held %d GiB-hours of 10", (allocatedGiBHours, sentence) => {
    const memory = { requestedGiBHours: 10, allocatedGiBHours, usedGiBHours: 3 };
    const job = aJobReport({ groups: [aGroupReport({ sizing: "learned", memory })] });
    expect(unwrapped(render({ job }))).toContain(sentence);
  });

  it("gives the saving of all groups in one line, and only if it matters", () => {
    const savings = (requestedGiBHours: number, fraction: number) => {
      const memory = { requestedGiBHours, allocatedGiBHours: requestedGiBHours * fraction, usedGiBHours: 0 };
      const groups = Array.from({ length: 8 }, () => aGroupReport({ sizing: "learned", memory }));
      return render({ job: aJobReport({ groups }) }).match(/.*learned sizes \w+ \S+/g);
    };
    expect(savings(1, 0.25)).toEqual(["  - 8 groups: learned sizes saved 75%"]);
    expect(savings(1, 0.97)).toBeNull();
    expect(savings(0.02 / 3600, 0.05)).toBeNull();
  });

  it("shows a failure's reason and output, and commands that can be pasted", () => {
    const task = aTaskReport({ group: "it's", state: "failed", reason: "exit 3 is not retried" });
    const job = aJobReport({ state: "failed", counts: { failed: 1 } });
    const text = render({ job, failures: [{ task, lastLines: ["no such file"] }] }, "my state");
    expect(text).toContain("    exit 3 is not retried\n    | no such file");
    expect(text).toContain(`drover logs j1 'it'\\''s:0' --state 'my state'`);
    expect(text).toContain("drover retry j1 --state 'my state'");
  });

  it("stays short and within 80 columns for a huge job", () => {
    const groups = Array.from({ length: 5000 }, (_, at) =>
      aGroupReport({
        name: `${"long-".repeat(20)}${at}`,
        tasks: 20,
        counts:
          at === 4321 ? { failed: 7, succeeded: 13 } : { succeeded: 10, running: 5, waiting: 3, blocked: 2 },
      }),
    );
    const sample = Array.from({ length: 500 }, (_, index) => ({ ...grown, index, item: "東京".repeat(90) }));
    const lines = render({ job: aJobReport({ groups }), sample, complete: false }).split("\n");
    expect(lines.length).toBeLessThan(130);
    expect(Math.max(...lines.map(widthOf))).toBeLessThanOrEqual(80);
    expect(lines.join("\n")).toContain("7 failed");
  });

  it("shows users' terminal escapes as text", () => {
    const hostile = "\x1b]0;x\x07\x9b2J\r";
    const attempts = [
      anAttemptReport({ detail: hostile }),
      anAttemptReport({ cluster: hostile, rationale: hostile }),
    ];
    const task = aTaskReport({ group: hostile, item: hostile, reason: hostile, attempts });
    const job = aJobReport({ name: hostile, warnings: [hostile], groups: [aGroupReport({ name: hostile })] });
    const text = render({ job, sample: [task], listed: [task], failures: [{ task, lastLines: [hostile] }] });
    expect(text.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
    expect(text).toContain("\\x1b]0;x\\x07\\x9b2J\\x0d succeeded");
  });

  it("shows one task with each pattern of attempts before a second with any", () => {
    const rare = aTaskReport({ index: 9, attempts: [anAttemptReport({ cause: "straggler" })] });
    const tasks = [0, 1, 2, 3].map((index) => ({ ...grown, index }));
    expect(diverseSample([...tasks, rare], 3).map(({ index }) => index)).toEqual([0, 1, 9]);
  });
});

it("estimates the time left only once it has seen a rate", () => {
  const line = (ended: number) =>
    forTerminal(progressLine({ succeeded: 10, running: 4, waiting: 26 }, ended, 20), false);
  expect(line(10)).toBe("10/40 done, about 1m left, 4 running, 26 waiting");
  expect(line(1)).toBe("10/40 done, 4 running, 26 waiting");
});

it("links to an execution in its own region's console", () => {
  const { executionArn } = aJobReport();
  expect(consoleLink(executionArn)).toBe(
    `https://console.aws.amazon.com/states/home?region=eu-west-1#/v2/executions/details/${executionArn}`,
  );
});
