import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import {
  compareSettings,
  recommend,
  type StragglerSetting,
  trySetting,
} from "../../lib/simulate/stragglers.js";
import { readDurations } from "../../lib/simulate/stragglers-file.js";

const SPECULATE: StragglerSetting = {
  quantile: 0.5,
  multiplier: 2,
  action: "speculate",
  minRuntimeSeconds: 0,
};
const RESTART: StragglerSetting = { ...SPECULATE, action: "restart" };

const task = (seconds: number, copySeconds = seconds, work?: number) => ({
  runtimeMs: seconds * 1000,
  copyRuntimeMs: copySeconds * 1000,
  work,
});
const usual = (count: number) => Array.from({ length: count }, () => task(10, 10, 1));

describe("a replay", () => {
  // The group has three tasks of 10 s and one of 100 s, which is found to be a straggler at 20.001 s.
  it.each([
    ["a copy that wins", SPECULATE, task(100, 10), 30.001, 70.001],
    ["a copy that loses", SPECULATE, task(100), 100, 209.999],
    ["a restart that helps", RESTART, task(100, 10), 30.001, 60.001],
    ["a restart that does not, once", RESTART, task(100), 120.001, 150.001],
    ["nothing for a task whose size explains it", SPECULATE, task(100, 10, 5), 100, 130],
    ["a later copy for a larger task", SPECULATE, task(100, 10, 2), 50.001, 90.001],
    [
      "a later copy under a minimum run time",
      { ...SPECULATE, minRuntimeSeconds: 50 },
      task(100, 10),
      60.001,
      100.001,
    ],
  ])("charges %s", (_, setting, slow, time, work) => {
    const { timeRatio, workRatio } = trySetting([[...usual(3), slow]], setting);
    expect(timeRatio).toBeCloseTo(time / 100, 9);
    expect(workRatio).toBeCloseTo(work / 130, 9);
  });

  it("makes a straggler wait for its copy while the cap is reached", () => {
    const trial = trySetting([[...usual(8), task(100, 10), task(100, 10)]], SPECULATE);
    expect(trial).toMatchObject({ timeRatio: 0.40001, interventions: 2 });
  });

  it("does not foresee which of two equal stragglers is the longer", () => {
    const [short, long] = [task(40), task(100, 10)];
    expect(trySetting([[long, short, ...usual(8)]], SPECULATE).timeRatio).toBe(0.4);
    expect(trySetting([[short, long, ...usual(8)]], SPECULATE).timeRatio).toBe(0.5);
  });

  it("stops copying when copies keep losing", () => {
    const long = [30, 40, 50, 60, 70, 80].map((seconds) => task(seconds));
    expect(trySetting([[...long, ...usual(10)]], SPECULATE)).toMatchObject({
      timeRatio: 1,
      interventions: 3,
    });
  });

  it("changes nothing for groups of one task, or of tasks that take no time", () => {
    expect(trySetting([[task(9)], [task(50, 1)]], RESTART)).toMatchObject({ timeRatio: 1, workRatio: 1 });
    expect(trySetting([[task(0), task(0)]], RESTART)).toMatchObject({ timeRatio: 1, workRatio: 1 });
  });
});

describe("the recommendation", () => {
  const recommended = (slow: ReturnType<typeof task>) =>
    recommend(compareSettings([[...usual(19), slow]], ["speculate"], 0));

  it("is the setting that gains most when the node is slow", () => {
    expect(recommended(task(100, 10))).toMatchObject({ action: "speculate", multiplier: 1.1 });
  });

  it("is none when the data is slow", () => {
    expect(recommended(task(100))).toBeUndefined();
  });
});

const DURATIONS = "../shared/data/durations";

describe.skipIf(!existsSync(DURATIONS))("speculating at 0.5 and 1.3 on recorded history", () => {
  it.each([
    ["hadoop.csv", 0.82, 1.02],
    ["nf-core-reruns.csv", 1, 1.01],
  ])("takes %s at most %d of the time for %d of the work", async (file, time, work) => {
    const trial = trySetting(await readDurations(`${DURATIONS}/${file}`), { ...SPECULATE, multiplier: 1.3 });
    expect(trial.timeRatio).toBeLessThanOrEqual(time);
    expect(trial.workRatio).toBeLessThanOrEqual(work);
  });
});
