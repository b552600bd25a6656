import type { Command } from "commander";
import { describeUnplaced, percent } from "../../client/wording.js";
import type { ClusterReport, Shares } from "../../model/capacity-report.js";
import { plural } from "../../model/units.js";
import { readCapacity } from "../capacity.js";
import { type CommonFlags, command } from "../command.js";
import { answer } from "../output.js";
import { loadColumns } from "../report/load.js";
import { withScheduler } from "../scheduler.js";
import { table } from "../table.js";
import { lines, oneLine, paint, paragraphs, wrap } from "../text.js";

export function clustersCommand(): Command {
  return command(
    "clusters",
    "Show clusters, load and shares, or drain one",
    "drover clusters",
    "drover clusters drain lab",
  )
    .addCommand(
      command("list", "Show clusters, load and shares", "drover clusters list").action(
        async (flags: CommonFlags) => {
          const { clusters, shares } = await readCapacity(flags);
          answer(flags, { clusters, shares }, () =>
            paragraphs(
              render(clusters),
              describeUnplaced(clusters, shares),
              shares.length > 0 && renderShares(shares),
            ),
          );
        },
      ),
      { isDefault: true },
    )
    .addCommand(
      draining(
        command("drain", "Let a cluster finish its attempts and take no more", "drover clusters drain lab"),
        true,
      ),
    )
    .addCommand(
      draining(command("restore", "Let a cluster take attempts again", "drover clusters restore lab"), false),
    );
}

function draining(change: Command, draining: boolean): Command {
  return change.argument("<cluster>", "its name").action(async (cluster: string, flags: CommonFlags) => {
    const report = await withScheduler(flags, "look", ({ client }) =>
      client.call("drainCluster", { cluster, draining }),
    );
    answer(flags, report, () =>
      draining
        ? `Cluster ${cluster} takes no more attempts, and has ${plural(report.running, "attempt")} to finish.`
        : `Cluster ${cluster} is restored, and is ${report.status}.`,
    );
  });
}

function render(clusters: ClusterReport[]): string {
  const stateOf = ({ status, draining }: ClusterReport): string =>
    draining ? paint("yellow", "draining") : paint(status === "UP" ? "green" : "yellow", status);
  return paragraphs(
    table(clusters, [
      { title: "CLUSTER", cell: ({ name }) => name },
      { title: "STATUS", cell: stateOf, overflow: "keep" },
      {
        title: "BACKEND",
        cell: ({ backend, nodes }) => (backend === "agents" ? plural(nodes, "node") : backend),
        overflow: "keep",
      },
      { title: "RUNNING", cell: ({ running }) => running },
      { title: "WAITING", cell: ({ waiting }) => waiting },
      ...loadColumns<ClusterReport>(),
    ]),
    lines(
      ...clusters.map(
        ({ name, tags }) => tags.length > 0 && wrap(oneLine(`${name} has tags ${tags.join(", ")}`)),
      ),
    ),
  );
}

function renderShares(shares: Shares): string {
  const rows = shares.flatMap(({ users, ...whole }) => [
    whole,
    ...users.map((user) => ({ ...user, name: `  ${user.name}` })),
  ]);
  return table(rows, [
    { title: "CLASS AND USER", cell: ({ name }) => name },
    { title: "SHARE", cell: ({ share }) => percent(share), align: "right" },
    { title: "DUE", cell: ({ due }) => percent(due), align: "right" },
    { title: "RUNNING", cell: ({ running }) => running },
    { title: "WAITING", cell: ({ waiting }) => waiting },
  ]);
}
