import type { VNode } from "preact";
import { count, describeUnplaced, percent } from "../../../client/wording.js";
import type { ClusterReport, LicenseReport, NodeReport, Shares } from "../../../model/capacity-report.js";
import { describeSize, type Resources } from "../../../model/resources.js";
import { formatMiB } from "../../../model/units.js";
import { call } from "../data/api.js";
import { useLive } from "../data/live.js";
import { useTitle } from "../location.js";
import { Meter, State } from "../parts/marks.js";
import { Empty, Panel, Pending } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { Name } from "../parts/text.js";

/** A row describes a class, or one user of the class that `within` names. */
type ShareRow = Shares[number]["users"][number] & { within?: string };
type Loaded = { capacity: Resources; booked: Resources };

const WORK: Column<{ running: number; waiting: number }>[] = [
  { title: "Running", class: "number", cell: ({ running }) => count(running) },
  { title: "Waiting", class: "number", cell: ({ waiting }) => count(waiting) },
];
const TAGS: Column<{ tags: string[] }> = {
  title: "Tags",
  class: "grow",
  cell: ({ tags }) => (
    <span class="list">
      {tags.map((tag) => (
        <span key={tag} class="tag">
          {tag}
        </span>
      ))}
    </span>
  ),
};
const SHARES: Column<ShareRow>[] = [
  {
    title: "Class and user",
    cell: ({ name, within }) =>
      within === undefined ? (
        <strong>
          <Name text={name} />
        </strong>
      ) : (
        <span class="indented">
          <Name text={name} />
        </span>
      ),
  },
  {
    title: "Share",
    class: "grow",
    cell: ({ share, due }) => (
      <Meter fraction={share} mark={due}>
        {percent(share)}
      </Meter>
    ),
  },
  { title: "Due", class: "number", cell: ({ due }) => percent(due) },
  { title: "Holds", cell: ({ held }) => describeSize(held) },
  ...WORK,
];

const LICENSES: Column<LicenseReport>[] = [
  nameColumn("Licence"),
  {
    title: "In use",
    class: "load",
    cell: ({ held, total }) => <Meter fraction={held / total}>{`${count(held)} of ${count(total)}`}</Meter>,
  },
  { title: "Free", class: "grow", cell: ({ held, total }) => count(Math.max(0, total - held)) },
];

export function CapacityView(): VNode {
  useTitle("Capacity");
  const { value, refusal } = useLive("", () => call("capacity", {}));
  if (!value) return <Pending refusal={refusal} />;
  const { clusters, nodes, shares, licenses = [] } = value;
  const shareRows = shares.flatMap((own): ShareRow[] => [
    own,
    ...own.users.map((user) => ({ ...user, within: own.name })),
  ]);
  return (
    <>
      <div class="heading">
        <h1>Capacity</h1>
      </div>
      <Panel
        title="Shares"
        aside={
          <p class="legend">
            <State tone="running">share of all capacity</State>
            <span class="state tick">due</span>
          </p>
        }
      >
        {shareRows.length > 0 ? (
          <Table
            cards
            columns={SHARES}
            rows={shareRows}
            keyOf={({ within, name }) => JSON.stringify([within, name])}
          />
        ) : (
          <Empty>No class has work.</Empty>
        )}
      </Panel>
      <Panel title="Clusters" aside={<span class="quiet">{describeUnplaced(clusters, shares)}</span>}>
        <Table cards columns={clusterColumns(clusters)} rows={clusters} keyOf={({ name }) => name} />
      </Panel>
      {licenses.length > 0 && (
        <Panel title="Licences">
          <Table cards columns={LICENSES} rows={licenses} keyOf={({ name }) => name} />
        </Panel>
      )}
      <Panel title="Nodes">
        {nodes.length > 0 ? (
          <Table cards columns={nodeColumns(nodes)} rows={nodes} keyOf={({ name }) => name} />
        ) : (
          <Empty>
            No node has joined. <code>drover agent</code> joins a machine to a cluster.
          </Empty>
        )}
      </Panel>
    </>
  );
}

function clusterColumns(clusters: ClusterReport[]): Column<ClusterReport>[] {
  const stateOf = ({ status, draining, backend, nodes }: ClusterReport): string => {
    if (status !== "UP") return status.toLowerCase().replaceAll("_", "-");
    if (draining) return "draining";
    return backend === "agents" && nodes === 0 ? "no-nodes" : "up";
  };
  return [
    nameColumn("Cluster"),
    { title: "State", cell: (cluster) => <State tone={stateOf(cluster)} /> },
    ...loadColumns(clusters),
    { title: "Backend", cell: ({ backend }) => backend },
    TAGS,
    { title: "Nodes", class: "number", cell: ({ nodes }) => count(nodes) },
    ...WORK,
  ];
}

function nodeColumns(nodes: NodeReport[]): Column<NodeReport>[] {
  return [
    nameColumn("Node"),
    {
      title: "State",
      cell: ({ state, reason, reservation }) => (
        <>
          <State tone={state} />
          {reason && <p class="quiet remark">{reason}</p>}
          {reservation && (
            <p class="quiet remark">
              reserved by {reservation.user} in {reservation.class}
            </p>
          )}
        </>
      ),
    },
    ...loadColumns(nodes),
    { title: "Cluster", cell: ({ cluster }) => <Name text={cluster} /> },
    TAGS,
    { title: "Attempts", class: "number", cell: ({ attempts }) => count(attempts) },
  ];
}

function nameColumn(title: string): Column<{ name: string }> {
  return {
    title,
    cell: ({ name }) => (
      <strong>
        <Name text={name} />
      </strong>
    ),
  };
}

function loadColumns(rows: Loaded[]): Column<Loaded>[] {
  const column = (
    title: string,
    key: keyof Resources,
    format: (amount: number) => string,
  ): Column<Loaded> => ({
    title,
    class: "load",
    cell: ({ booked, capacity }) =>
      capacity[key] > 0 ? (
        <Meter
          fraction={booked[key] / capacity[key]}
        >{`${format(booked[key])} of ${format(capacity[key])}`}</Meter>
      ) : (
        format(booked[key])
      ),
  });
  const hasGpus = rows.some(({ capacity }) => capacity.gpus > 0);
  return [
    column("Cpus", "cpus", count),
    column("Memory", "memoryMiB", formatMiB),
    ...(hasGpus ? [column("GPUs", "gpus", count)] : []),
  ];
}
