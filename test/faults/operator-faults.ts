import { CALL_FAULTS, INVOCATION_FAULTS, VIEW_FAULTS } from "./world/fault-injector.js";
import { MACHINE_ARNS } from "./world/stack.js";
import type { World } from "./world/world.js";

const FOCUSES = [
  /admit|run-tasks|summarize|submit|<(job entry|active job|backlogged job)>/,
  /put <(job|spec)>|retry|cancel|skip/,
  /await-capacity|<waiter>|SendTask/,
  /run[/ ]|<task>/,
  /settle|<notice>/,
  /sweeper/,
  /join|update <ledger>/,
  /StartExecution/,
  /platform-event|Task$|Job$|reserve/,
];

function abortOne({ stepFunctions, random }: World, machineArn: string): string | undefined {
  const execution = random.pick(stepFunctions.running(machineArn));
  if (execution) stepFunctions.abort(execution);
  return execution?.name;
}

function onNode({ nodes, random }: World, act: (node: World["nodes"][number]) => void): string | undefined {
  const node = random.pick(nodes.filter(({ boot }) => boot));
  if (node) act(node);
  return node?.name;
}

/** These faults hit executions and machines. Each returns its target, if there was one. */
export const OPERATOR_FAULTS: Record<string, { most: number; inject(world: World): string | undefined }> = {
  "aborted task execution": { most: 12, inject: (world) => abortOne(world, MACHINE_ARNS.task) },
  "aborted job execution": { most: 1, inject: (world) => abortOne(world, MACHINE_ARNS.job) },
  "node cut off": {
    most: 2,
    inject: (world) => onNode(world, (node) => node.cutOff(world.random.between(5000, 240_000))),
  },
  "agent restarted": {
    most: 3,
    inject: (world) =>
      onNode(world, (node) =>
        node.crash(world.random.scale(50, 200_000), { losesJournal: world.random.chance(0.4) }),
      ),
  },
  "agent leaving": { most: 2, inject: (world) => onNode(world, (node) => node.leave()) },
  "container interrupted": {
    most: 3,
    inject({ platforms, random }) {
      const process = random.pick([...platforms.running.values()]);
      process?.interrupt({ observed: "interrupted" });
      return process?.id;
    },
  },
  outage: {
    most: 1,
    inject({ faults, clock, random }) {
      // The longest outages outlast a state's retries, so that executions fail.
      const ms = random.chance(0.08) ? 420_000 : random.scale(1000, 40_000);
      faults.throttle(/./, clock.now() + ms);
      return `${ms} ms`;
    },
  },
};

/** Each run has its own few kinds of fault, since some bugs show only while other faults keep out of the way. */
export async function injectFaults(world: World, ms: number): Promise<void> {
  const { random, faults, clock } = world;
  const until = clock.now() + ms;
  const share = random.pick([0.25, 0.5, 0.9]);
  const baseRate = random.pick([0.003, 0.01, 0.03]);
  faults.focus = random.pick(FOCUSES);
  for (const [kinds, rate] of [
    [CALL_FAULTS, baseRate],
    [INVOCATION_FAULTS, 3 * baseRate],
    [VIEW_FAULTS, 0.3],
  ] as const) {
    for (const fault of kinds) if (random.chance(share)) faults.rates[fault] = rate;
  }
  for (const [name, { most, inject }] of Object.entries(OPERATOR_FAULTS)) {
    for (let left = random.chance(share / 1.5) ? random.between(1, most) : 0; left > 0; left--) {
      clock.after(random.between(0, ms / 2), async () => {
        // An idle deployment has nothing to lose.
        while (clock.now() < until && world.processes().length === 0) await clock.sleep(700);
        const target = inject(world);
        if (target) world.met(name, target);
      });
    }
  }
  await clock.sleep(ms);
  await clock.sleep(faults.throttledUntil - clock.now());
  faults.rates = {};
}
