import type { VNode } from "preact";
import { describeIntervention, span } from "../../../client/wording.js";
import { NotFoundError } from "../../../model/errors.js";
import { type AttemptReport, isFinal, type JobReport, type TaskReport } from "../../../model/report.js";
import { describeSize } from "../../../model/resources.js";
import { formatMiB } from "../../../model/units.js";
import { call } from "../data/api.js";
import { useLive } from "../data/live.js";
import { jobPath, setQuery, useLocation, useTitle } from "../location.js";
import { JobControl, type Scope } from "../parts/job-control.js";
import { Meter, State } from "../parts/marks.js";
import { Empty, Facts, Panel, Pending } from "../parts/panel.js";
import { ReasonList, useReasons } from "../parts/waiting.js";
import { describeCause, moment, nameOf, placeOf, sentence, toneOf } from "../words.js";
import { TaskExecutions } from "./task-executions.js";
import { TaskLog } from "./task-log.js";

export function TaskView(scope: Required<Scope>): VNode {
  useTitle(nameOf(scope));
  const { value, refusal } = useLive(nameOf(scope), () => readTask(scope));
  const reasons = useReasons(scope, value?.task.state === "waiting" || value?.task.state === "blocked");
  const { searchParams } = useLocation();
  if (!value) return <Pending refusal={refusal} />;

  const { job, task } = value;
  const { attempts, state } = task;
  const requested = job.groups.find(({ name }) => name === task.group)?.requested;
  const shown =
    attempts.find(({ number }) => String(number) === searchParams.get("attempt")) ??
    attempts.find(({ cause }) => cause === "success") ??
    attempts.at(-1);
  return (
    <>
      <div class="heading">
        <h1>
          <a href={jobPath(job.id)}>{job.name}</a> <span class="quiet">/</span> {nameOf(task)}
        </h1>
        <State tone={state} />
        <JobControl scope={scope} subject={nameOf(task)} counts={{ [state]: 1 }} />
      </div>
      <Facts
        inline
        of={{
          Group: <a href={jobPath(job.id, task.group)}>{task.group}</a>,
          Item: task.item,
          Variables: Object.entries(task.env ?? {})
            .map((pair) => pair.join("="))
            .join(" "),
          Requested: requested && describeSize(requested),
          Output: task.output !== undefined && <code>{JSON.stringify(task.output)}</code>,
        }}
      />
      {task.reason && <p class={`callout tone-${state}`}>{sentence(task.reason)}</p>}
      {reasons.waiting.length > 0 && (
        <Panel title="Why it waits">
          <ReasonList scope={scope} reasons={reasons} />
        </Panel>
      )}
      <div class="pair loose">
        <Panel title="Attempts">
          {attempts.length === 0 && <Empty>It has had no attempt.</Empty>}
          {attempts.map((attempt) => (
            <Attempt key={attempt.number} task={task} attempt={attempt} isShown={attempt === shown} />
          ))}
        </Panel>
        {shown && <TaskLog key={shown.number} scope={scope} attempt={shown.number} />}
      </div>
      <TaskExecutions
        scope={scope}
        changes={JSON.stringify([state, attempts.map(toneOf)])}
        hasEnded={isFinal(state)}
      />
    </>
  );
}

async function readTask(scope: Required<Scope>): Promise<{ job: JobReport; task: TaskReport }> {
  const [job, { tasks }] = await Promise.all([call("job", { job: scope.job }), call("tasks", scope)]);
  if (!tasks[0]) throw new NotFoundError(`The job has no task ${nameOf(scope)}.`);
  return { job, task: tasks[0] };
}

function Attempt({
  task,
  attempt,
  isShown,
}: {
  task: TaskReport;
  attempt: AttemptReport;
  isShown: boolean;
}): VNode {
  const { number, startedAt, endedAt, peakMiB, memoryMiB, cause, selectors = [] } = attempt;
  const interventions = (task.interventions ?? []).filter((made) => made.attempt === number);
  const passed = selectors.filter(({ outcome }) => outcome !== "selected");
  return (
    <article class="attempt" aria-label={`Attempt ${number}`}>
      <header>
        <h3>Attempt {number}</h3>
        <span class={`tag tone-${toneOf(attempt)}`}>{describeCause(attempt)}</span>
        {attempt.speculative && <span class="tag">copy</span>}
        {cause !== "success" && attempt.charged === false && <span class="tag">not charged</span>}
        <span class="quiet">
          {startedAt && `${span(startedAt, endedAt, Date.now())} from ${moment(startedAt)}`}
        </span>
        <button
          type="button"
          aria-label={`Log of attempt ${number}`}
          aria-pressed={isShown}
          onClick={() => setQuery({ attempt: String(number) })}
        >
          Log
        </button>
      </header>
      <Facts
        of={{
          Cause: !(cause === "straggler" && interventions.length > 0) && attempt.detail,
          Straggler: interventions.map(describeIntervention).join("; "),
          Size: <WithReason reason={attempt.sizeReason}>{describeSize(attempt)}</WithReason>,
          Cluster: <WithReason reason={attempt.rationale}>{placeOf(attempt)}</WithReason>,
          Selectors: passed
            .map(({ selector, outcome, detail }) => `${selector}: ${outcome}${detail ? ` (${detail})` : ""}`)
            .join("; "),
          Peak: peakMiB !== undefined && (
            <Meter fraction={peakMiB / memoryMiB}>{`${formatMiB(peakMiB)} of ${formatMiB(memoryMiB)}`}</Meter>
          ),
        }}
      />
    </article>
  );
}

function WithReason({ reason, children }: { reason: string; children: string }): VNode {
  return (
    <span>
      {children} <span class="quiet">· {reason}</span>
    </span>
  );
}
