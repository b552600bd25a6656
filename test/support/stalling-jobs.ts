// Each of these jobs is legal, and has a shape that is hard on the dispatcher or on the job's own item.
const numbers = (count: number) => Array.from({ length: count }, (_, at) => at);

/** It has 600 one-task groups that each `match` a row of a matrix of 90,000 tasks. */
export function manyMatches(command: string) {
  const dependsOn = [{ group: "grid", mode: "match", keys: ["A"] }];
  const rows = numbers(600).map((at) => ({
    name: `row${at}`,
    command,
    env: { A: `${at % 300}` },
    dependsOn,
  }));
  return { groups: [{ name: "grid", command, matrix: { A: numbers(300), B: numbers(300) } }, ...rows] };
}

/** Each of its groups keeps the run times of its 16 sized items for the straggler rule. */
export function manyRunTimes(command: string, groups: number) {
  const items = (group: number) =>
    numbers(16).map((at) => ({ value: `${at}`, size: 1 + (((group + at) * 7919) % 9973) }));
  const stragglerHandling = { type: "quantile-deviation", parameters: { quantile: 0.9, multiplier: 100 } };
  return {
    groups: numbers(groups).map((at) => ({ name: `g${at}`, command, items: items(at), stragglerHandling })),
  };
}
