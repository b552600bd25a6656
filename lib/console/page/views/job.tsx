import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { span } from "../../../client/wording.js";
import { ON_END_NAME } from "../../../model/job.js";
import type { GroupReport, JobReport } from "../../../model/report.js";
import { Graph } from "../charts/graph.js";
import { call } from "../data/api.js";
import { useLive } from "../data/live.js";
import { TaskMirror } from "../data/task-mirror.js";
import { groupPath, jobPath, navigate, taskPath, useLocation, useTitle } from "../location.js";
import { JobControl } from "../parts/job-control.js";
import { CountList, JobStatus, Progress, State } from "../parts/marks.js";
import { Facts, Missing, Panel, Pending } from "../parts/panel.js";
import { Message } from "../parts/text.js";
import { moment, sentence } from "../words.js";
import { JobCharts } from "./job-charts.js";
import { JobExplanations } from "./job-explanations.js";
import { JobFailures, useFailures } from "./job-failures.js";
import { JobTasks } from "./job-tasks.js";

export function JobView({ id }: { id: string }): VNode {
  const { value: job, refusal } = useLive(id, () => call("job", { job: id }));
  useTitle(job?.name ?? id);
  return job ? <Job job={job} /> : <Pending refusal={refusal} />;
}

function Job({ job }: { job: JobReport }): VNode {
  const { searchParams } = useLocation();
  const wanted = searchParams.get("group");
  const group = job.groups.find(({ name }) => name === wanted);
  const groups = group ? [group] : job.groups;
  const scope = { job: job.id, group: group?.name };
  const [mirror] = useState(() => new TaskMirror(call));
  const { value: mirrored } = useLive(
    job.id,
    () => mirror.step(job),
    ({ behind }) => (behind > 0 ? 0 : undefined),
  );
  const tasks = useMemo(
    () => (mirrored?.tasks ?? []).filter((task) => !group || task.group === group.name),
    [mirrored?.tasks, group?.name],
  );
  const { failures, readMore } = useFailures(job.id, tasks);
  if (wanted !== null && !group) {
    return (
      <Missing back={<a href={jobPath(job.id)}>See the whole job</a>}>The job has no group {wanted}.</Missing>
    );
  }
  return (
    <>
      <div class="heading">
        <h1>{job.name}</h1>
        <JobStatus {...job} />
        <JobControl
          key={group?.name}
          job={job}
          scope={scope}
          subject={group ? `group ${group.name}` : `job ${job.name}`}
          counts={(group ?? job).counts}
        />
      </div>
      <div class="summary">
        <Facts
          inline
          of={{
            Id: <code>{job.id}</code>,
            User: job.user,
            Class: job.class,
            Priority: job.priority?.toString(),
            After: job.after?.map((id) => (
              <a key={id} href={jobPath(id)}>
                {id}{" "}
              </a>
            )),
            Submitted: moment(job.submittedAt),
            Time: span(job.submittedAt, job.endedAt, Date.now()),
            [ON_END_NAME]: job.onEnd && (
              <a href={taskPath(job.id, { group: ON_END_NAME, index: 0 })}>
                <State tone={job.onEnd.state} />
              </a>
            ),
            "Job file": <a href={`${jobPath(job.id)}/file`}>as submitted</a>,
          }}
        />
        <CountList counts={job.counts} cached={job.cached} />
      </div>
      <Progress counts={job.counts} />
      {job.reason && (failures.length === 0 || job.stopped) && (
        <p class={`callout tone-${job.state}`}>{sentence(job.reason)}</p>
      )}
      {job.warnings.map((warning) => (
        <p key={warning} class="callout tone-warning">
          <Message text={warning} />
        </p>
      ))}
      {failures.length > 0 && <JobFailures job={job.id} failures={failures} readMore={readMore} />}
      <div class="pair">
        <Panel title="Groups" aside={<GroupChoice job={job} chosen={group} />}>
          <Graph job={job} chosen={group?.name} />
        </Panel>
        <JobExplanations scope={scope} groups={groups} />
      </div>
      <JobCharts key={group?.name} job={job} groups={groups} tasks={tasks} />
      <JobTasks
        job={job}
        tasks={tasks}
        failures={failures}
        total={groups.reduce((sum, one) => sum + one.tasks, 0)}
      />
    </>
  );
}

function GroupChoice({ job, chosen }: { job: JobReport; chosen?: GroupReport }): VNode {
  return (
    <select
      aria-label="Group"
      value={chosen?.name ?? ""}
      onChange={({ currentTarget }) => navigate(groupPath(currentTarget.value))}
    >
      <option value="">All groups</option>
      {job.groups.map(({ name }) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}
