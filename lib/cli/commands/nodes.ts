import type { Command } from "commander";
import { CAPABILITIES } from "../../model/agent-protocol.js";
import type { NodeReport } from "../../model/capacity-report.js";
import { plural } from "../../model/units.js";
import { readCapacity } from "../capacity.js";
import { type CommonFlags, command } from "../command.js";
import { answer } from "../output.js";
import { loadColumns } from "../report/load.js";
import { withScheduler } from "../scheduler.js";
import { table } from "../table.js";
import { lines, paint, paragraphs, wrap } from "../text.js";

export function nodesCommand(): Command {
  return command("nodes", "Show nodes and their load, or drain one", "drover nodes", "drover nodes drain n1")
    .addCommand(
      command("list", "Show nodes and their load", "drover nodes list").action(async (flags: CommonFlags) => {
        const { nodes } = await readCapacity(flags);
        answer(flags, { nodes }, () => render(nodes));
      }),
      { isDefault: true },
    )
    .addCommand(
      draining(
        command("drain", "Let a node finish its attempts and take no more", "drover nodes drain n1"),
        true,
      ),
    )
    .addCommand(
      draining(command("restore", "Let a node take attempts again", "drover nodes restore n1"), false),
    );
}

function draining(change: Command, draining: boolean): Command {
  return change.argument("<node>", "its name").action(async (node: string, flags: CommonFlags) => {
    const report = await withScheduler(flags, "look", ({ client }) =>
      client.call("drainNode", { node, draining }),
    );
    answer(flags, report, () =>
      draining
        ? `Node ${node} takes no more attempts, and has ${plural(report.attempts, "attempt")} to finish.`
        : `Node ${node} is restored, and is ${report.state}.`,
    );
  });
}

/** An older scheduler reports no capabilities, whatever its agents have. */
function describeOutdated(name: string, capabilities: string[] | undefined): string | undefined {
  const missing = CAPABILITIES.filter((capability) => capabilities?.includes(capability) === false);
  return missing.length > 0
    ? wrap(`runs an older agent, which lacks ${missing.join(" and ")}`, `${name}: `)
    : undefined;
}

function render(nodes: NodeReport[]): string {
  if (nodes.length === 0) return "No node has joined. `drover serve` or `drover agent` starts one.";
  return paragraphs(
    table(nodes, [
      { title: "NODE", cell: ({ name }) => name },
      { title: "CLUSTER", cell: ({ cluster }) => cluster },
      {
        title: "STATE",
        cell: ({ state }) => paint(state === "up" ? "green" : "yellow", state),
        overflow: "keep",
      },
      { title: "RUNNING", cell: ({ attempts }) => attempts },
      ...loadColumns<NodeReport>(),
      { title: "TAGS", cell: ({ tags }) => tags.join(" "), overflow: "wrap" },
    ]),
    lines(
      ...nodes.flatMap(({ name, reason, reservation, capabilities }) => [
        reason && wrap(reason, `${name}: `),
        describeOutdated(name, capabilities),
        reservation && wrap(`reserved for ${reservation.user}, in class ${reservation.class}`, `${name}: `),
      ]),
    ),
  );
}
