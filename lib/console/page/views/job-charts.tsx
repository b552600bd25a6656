import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { GroupReport, JobReport, TaskReport } from "../../../model/report.js";
import { Chart } from "../charts/chart.js";
import { memory, runTimes, spansOf, timeline } from "../charts/figures.js";
import { State } from "../parts/marks.js";
import { Empty, Panel } from "../parts/panel.js";

interface JobChartsProps {
  job: JobReport;
  groups: GroupReport[];
  tasks: TaskReport[];
}

export function JobCharts({ job, groups, tasks }: JobChartsProps): VNode {
  // The groups are left out of the dependencies, because they change only when their tasks do.
  const figures = useMemo(() => {
    const spans = spansOf(tasks, job.submittedAt, Date.now());
    if (spans.length === 0) return undefined;
    return { nodes: timeline(spans), times: runTimes(spans, groups), sizes: memory(spans, groups) };
  }, [tasks, job.state]);
  if (!figures) {
    return (
      <Panel title="Timeline">
        <Empty>
          {tasks.length > 0 || groups.every((group) => group.tasks === 0)
            ? "No attempt has started."
            : "Loading…"}
        </Empty>
      </Panel>
    );
  }
  const { nodes, times, sizes } = figures;
  const causes = [...new Set(nodes.marks.map(({ tone }) => tone))].sort();
  return (
    <>
      <Panel
        title="Timeline"
        aside={
          <p class="legend">
            {causes.map((cause) => (
              <State key={cause} tone={cause} />
            ))}
          </p>
        }
      >
        <Chart job={job.id} title="Timeline" figure={nodes} />
      </Panel>
      <div class="pair">
        <Panel
          title="Run times"
          aside={
            <p class="legend">
              {times.rules.length > 0 ? (
                <span class="state rule tone-straggler">straggler threshold</span>
              ) : (
                "no straggler threshold"
              )}
            </p>
          }
        >
          <Chart job={job.id} title="Run times" figure={times} />
        </Panel>
        <Panel
          title="Memory"
          aside={
            <p class="legend">
              <span class="state rule tone-requested">requested</span>
              <State tone="given" />
              <State tone="used" />
              {causes.includes("out-of-memory") && <State tone="out-of-memory" />}
            </p>
          }
        >
          <Chart job={job.id} title="Memory" figure={sizes} />
        </Panel>
      </div>
    </>
  );
}
