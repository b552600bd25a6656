import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import type { SelectorCall } from "../../../lib/model/attempt.js";
import type { Selector } from "../../../lib/model/config.js";
import {
  checkScripts,
  runSelectors,
  type SelectorInput,
} from "../../../lib/scheduler/core/selectors/chain.js";
import { aCluster, aNode, anAttempt, aSize, summarized } from "../../support/builders.js";

const script = (source: string, overrides = {}): Selector => ({
  script: "pick.js",
  source,
  timeoutSeconds: 30,
  properties: {},
  ...overrides,
});
const selecting = (body: string, overrides = {}) => script(`function select(input) { ${body} }`, overrides);
const LOOP = selecting("for (;;);", { timeoutSeconds: 0.2 });

async function run(selectors: Selector[], overrides: Partial<SelectorInput> = {}) {
  const timed: (SelectorCall & { milliseconds: number })[] = [];
  const result = await runSelectors(
    {
      job: { id: "j1", name: "align", user: "ada", class: "normal" },
      task: { group: "align", index: 3, attempt: 1, size: aSize(), earlier: [] },
      candidates: [aCluster({ name: "lab" }), aCluster({ name: "spot" })],
      nodes: summarized([aNode({ cluster: "spot" })]),
      selectors,
      ...overrides,
    },
    { random: () => 0, timed: (call, milliseconds) => timed.push({ ...call, milliseconds }) },
  );
  return { ...result, timed };
}

describe("the selector chain", () => {
  it("ends with most-free, which leaves the dispatcher free to use another candidate", async () => {
    expect(await run([])).toMatchObject({
      cluster: "spot",
      byLoad: true,
      declined: [],
      timed: [{ selector: "most-free", outcome: "selected", cluster: "spot" }],
    });
  });

  it("stops at the first pick, and keeps the script's rationale as it was returned", async () => {
    const result = await run([
      selecting(`return { cluster: "lab", rationale: " <b>naïve</b> 🐑\\n" }`),
      LOOP,
    ]);
    expect(result).toMatchObject({
      cluster: "lab",
      rationale: " <b>naïve</b> 🐑\n",
      byLoad: false,
      declined: [],
    });
    expect(result.timed).toHaveLength(1);
  });

  it.each([
    ["a candidate", `return { cluster: "lab" }`, "selected"],
    ["an empty result", "return {}", "no-preference"],
    ["a cluster that is no candidate", `return { cluster: "mars" }`, "not-a-candidate"],
    ["a string", `return "lab"`, "error"],
    ["a thrown error", `throw new Error("no")`, "error"],
    ["nothing", "", "no-preference"],
    ["null", "return null", "no-preference"],
    ["a cluster in place of its name", "return { cluster: input.clusters[0] }", "error"],
    ["a promise", `return Promise.resolve({ cluster: "lab" })`, "error"],
    ["a cycle", "const a = {}; a.a = a; return a", "error"],
    ["text that is not JSON", `JSON.stringify = () => "{"`, "error"],
    ["endless recursion", "return select(input)", "error"],
    ["an error that throws when read", "throw { get message() { throw 1 } }", "error"],
  ])("judges an answer that is %s", async (_, body, outcome) => {
    const { timed, cluster } = await run([selecting(body)]);
    expect(timed[0]?.outcome).toBe(outcome);
    expect(cluster).toBe(outcome === "selected" ? "lab" : "spot");
  });

  it.each([
    ["error", selecting("throw new Error('no')")],
    ["timeout", LOOP],
  ])(
    "asks on after a script's %s, even with one candidate, and times both calls",
    async (outcome, failing) => {
      const result = await run([failing, { builtin: "random" }], { candidates: [aCluster({ name: "K1" })] });
      expect(result).toMatchObject({
        cluster: "K1",
        byLoad: false,
        declined: [{ selector: "pick.js", outcome }],
        timed: [{ outcome }, { selector: "random", outcome: "selected", cluster: "K1" }],
      });
    },
  );

  it("gives an empty result a default rationale, and times it with no cluster", async () => {
    const { declined, timed } = await run([selecting("return {}")]);
    const call = { selector: "pick.js", outcome: "no-preference", detail: "the script had no preference" };
    expect(declined).toEqual([call]);
    expect(timed[0]).toEqual({ ...call, milliseconds: expect.any(Number) });
  });

  it("still places a task when its scripts loop, allocate, throw and name an unknown cluster", async () => {
    const result = await run([
      LOOP,
      selecting("const all = []; for (;;) all.push(new Uint8Array(1 << 20).fill(1));"),
      selecting("\n throw new TypeError('no luck')"),
      selecting(`return { cluster: "mars" }`),
    ]);
    expect(result.cluster).toBe("spot");
    expect(result.declined).toMatchObject([
      { outcome: "timeout", detail: "gave no answer within 200ms" },
      { outcome: "error", detail: expect.stringContaining("64 MiB") },
      { outcome: "error", detail: "line 2: TypeError: no luck" },
      { outcome: "not-a-candidate", cluster: "mars", detail: "the candidates were lab, spot" },
    ]);
  });

  it("shows a script the job, the task, the candidates' load and its properties", async () => {
    const { rationale } = await run(
      [
        selecting(
          `const { job, task, clusters, properties } = input;
           const seen = [job, task.index, task.memoryMiB, task.earlier[0].cause, clusters[1].load.room, properties];
           return { cluster: "lab", rationale: JSON.stringify(seen) }`,
          { properties: { budget: 3 } },
        ),
      ],
      {
        task: { group: "g", index: 3, attempt: 2, size: aSize(), earlier: [anAttempt({ cause: "timeout" })] },
      },
    );
    const job = { id: "j1", name: "align", user: "ada", class: "normal" };
    expect(JSON.parse(rationale)).toEqual([job, 3, 512, "timeout", 8, { budget: 3 }]);
  });

  it("bounds a rationale without splitting a character", async () => {
    const { rationale } = await run([selecting(`return { cluster: "lab", rationale: "🐑".repeat(1e5) }`)]);
    expect(rationale).toBe(`${"🐑".repeat(249)}…`);
  });
});

describe("the sandbox", () => {
  it("offers nothing of the host", async () => {
    const { rationale } = await run([
      selecting(`const host = input.constructor.constructor("return globalThis")();
        const names = ["process", "require", "fetch", "std", "os", "setTimeout", "WebAssembly", "Math"];
        return { cluster: "lab", rationale: names.filter((name) => name in host).join() }`),
    ]);
    expect(rationale).toBe("Math");
  });

  it("carries nothing from one call to the next", async () => {
    const counter = selecting(
      `Object.calls = (Object.calls ?? 0) + 1; return { rationale: "" + Object.calls }`,
    );
    expect((await run([counter, counter])).declined.map(({ detail }) => detail)).toEqual(["1", "1"]);
  });

  it("refuses one large allocation, and many small ones", async () => {
    const { declined } = await run([
      selecting(`new Uint8Array(200 << 20).fill(1); return { cluster: "lab" }`),
      selecting("for (let list = null; ; ) list = { list };"),
    ]);
    expect(declined.map(({ detail }) => detail)).toEqual(Array(2).fill(expect.stringContaining("64 MiB")));
  });

  it("stops a script inside a slow built-in", async () => {
    const slow = selecting(`"a".repeat(4e6).indexOf("a".repeat(2e6) + "b")`, { timeoutSeconds: 0.2 });
    expect((await run([slow])).declined).toMatchObject([{ outcome: "timeout" }]);
  });

  it("does not charge a call for the calls ahead of it", async () => {
    const hog = selecting("for (;;);", { timeoutSeconds: 1.2 });
    const quick = selecting(`return { cluster: "lab" }`, { timeoutSeconds: 1 });
    const [, second] = await Promise.all([run([hog]), run([quick])]);
    expect(second.cluster).toBe("lab");
  });

  it("does not charge a call for a main thread that was busy", async () => {
    await run([selecting("")]);
    const pause = "for (const end = Date.now() + 50; Date.now() < end; );";
    const result = run([selecting(`${pause} return { cluster: "lab" }`, { timeoutSeconds: 1 })]);
    setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200));
    expect((await result).cluster).toBe("lab");
  });
});

describe("checkScripts", () => {
  it("accepts any way of defining select, and does not call it", async () => {
    const selectors = [{ builtin: "random" } as const, script("const select = () => { throw 1 }"), LOOP];
    await expect(checkScripts(selectors)).resolves.toBeUndefined();
  });

  it("reports every bad script, with its place and cause", async () => {
    const selectors = [
      script("function select() {\n  return { cluster: ;\n}"),
      { builtin: "random" } as const,
      script("function choose() {}", { script: "other.js" }),
      script("\n\nrequire('fs')"),
    ];
    await expect(checkScripts(selectors)).rejects.toMatchObject({
      name: "InputError",
      problems: [
        {
          path: ["selectors", 0, "script"],
          file: "pick.js",
          line: 2,
          message: expect.stringMatching(/^Syntax/),
        },
        { path: ["selectors", 2, "script"], file: "other.js", message: "defines no function named select" },
        { line: 3, message: "ReferenceError: 'require' is not defined" },
      ],
    });
  });

  it("refuses a script that never finishes loading", async () => {
    await expect(checkScripts([script("for (;;);", { timeoutSeconds: 0.1 })])).rejects.toThrow(
      "still loading",
    );
  });
});

describe("the example scripts", () => {
  const example = (name: string, properties: unknown) =>
    script(readFileSync(`examples/selectors/${name}.js`, "utf8"), { properties });

  it("cheapest-first passes over a cheaper cluster that is full", async () => {
    const selectors = [example("cheapest-first", { pricePerCpuHour: { lab: 0, spot: 0.01 } })];
    expect(await run(selectors)).toMatchObject({ cluster: "spot", byLoad: false });
    const nodes = summarized([aNode({ cluster: "spot" }), aNode({ cluster: "lab" })]);
    expect(await run(selectors, { nodes })).toMatchObject({ cluster: "lab", byLoad: false });
  });

  it("data-locality follows the data, and otherwise has no preference", async () => {
    const selectors = [example("data-locality", { reads: { align: "hg38" } })];
    const candidates = [aCluster({ name: "spot" }), aCluster({ name: "lab", tags: ["data:hg38"] })];
    expect(await run(selectors, { candidates })).toMatchObject({ cluster: "lab", rationale: "holds hg38" });
    expect((await run(selectors)).declined).toMatchObject([{ outcome: "no-preference" }]);
  });
});
