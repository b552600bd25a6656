// `npm run faults` makes a long run of seeds. With `--seed N`, it replays one seed with a trace.
import { parseArgs } from "node:util";
import "../support/setup.js";
import { FEATURES, type Feature } from "./features/features.js";
import { simulate } from "./simulation.js";

const { values } = parseArgs({
  options: {
    seeds: { type: "string", default: "2000" },
    from: { type: "string", default: "1" },
    seed: { type: "string" },
    with: { type: "string", multiple: true },
    calm: { type: "boolean", default: false },
    bail: { type: "boolean", default: false },
  },
});

function wholeNumber(flag: "seeds" | "from" | "seed"): number {
  if (/^[1-9]\d{0,8}$/.test(values[flag] ?? "")) return Number(values[flag]);
  console.error(`--${flag} takes a whole number from 1, not ${JSON.stringify(values[flag])}`);
  process.exit(2);
}

const features = values.with?.filter((name) => name !== "none") as Feature[] | undefined;
const unknown = features?.find((feature) => !FEATURES.includes(feature));
if (unknown !== undefined) {
  console.error(`--with takes none or one of ${FEATURES.join(", ")}, not ${JSON.stringify(unknown)}`);
  process.exit(2);
}

const isReplay = values.seed !== undefined;
const [first, count] = isReplay ? [wholeNumber("seed"), 1] : [wholeNumber("from"), wholeNumber("seeds")];
const tally = new Map<string, number>();
let [seeds, violations] = [0, 0];

for (let seed = first; seed < first + count && !(values.bail && violations > 0); seed++) {
  try {
    const met = await simulate(seed, {
      calm: values.calm,
      features,
      trace: isReplay ? console.log : undefined,
    });
    for (const [what, times] of met) tally.set(what, (tally.get(what) ?? 0) + times);
  } catch (error) {
    violations++;
    console.log(`Seed ${seed}:`, isReplay ? error : String(error));
  }
  if (++seeds % 100 === 0) console.error(`${seeds} seeds`);
}

if (!isReplay)
  for (const [what, times] of [...tally].sort()) console.log(`${String(times).padStart(9)}  ${what}`);
const { user, system } = process.cpuUsage();
console.log(
  `Seeds: ${seeds}. Violations: ${violations}. Processor time: ${((user + system) / 1e6).toFixed(1)} s.`,
);
process.exitCode = violations > 0 ? 1 : 0;
