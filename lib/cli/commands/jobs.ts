import { type Command, Option } from "commander";
import type { DroverClient } from "../../client/client.js";
import { span, successes } from "../../client/wording.js";
import { isFinal, type JobState, type JobSummary, jobStateSchema } from "../../model/report.js";
import { type CommonFlags, command, pointInTime, TIME_HELP, wholeNumber } from "../command.js";
import { answer } from "../output.js";
import { paintState } from "../report/words.js";
import { describePlace, noteIfPaused, withScheduler } from "../scheduler.js";
import { table } from "../table.js";
import { lines, localTime, paint } from "../text.js";

interface Flags extends CommonFlags {
  user?: string;
  only?: JobState;
  name?: string;
  since?: string;
  limit: number;
}

export function jobsCommand(): Command {
  return command(
    "jobs",
    "List jobs, newest first",
    "drover jobs --only failed",
    "drover jobs --name align --since 7d",
  )
    .option("--user <name>", "only this user's")
    .addOption(new Option("--only <state>", "only those in this state").choices(jobStateSchema.options))
    .option("--name <text>", "only those with this text in their name")
    .option("--since <time>", `only those submitted since ${TIME_HELP}`, pointInTime)
    .option("--limit <count>", "how many at most", wholeNumber(1), 50)
    .action((flags: Flags) =>
      withScheduler(flags, "look", async (scheduler) => {
        const jobs = await listJobs(scheduler.client, flags);
        answer(flags, { jobs }, () =>
          jobs.length > 0 ? render(jobs, scheduler.kind === "passive") : noJobs(flags),
        );
        if (jobs.some(({ state }) => !isFinal(state))) noteIfPaused(scheduler, flags);
      }),
    );
}

async function listJobs(
  client: DroverClient,
  { user, only, name, since, limit }: Flags,
): Promise<JobSummary[]> {
  const jobs: JobSummary[] = [];
  let after: string | undefined;
  do {
    const page = await client.call("jobs", {
      user,
      state: only,
      name,
      since,
      limit: Math.min(limit, 100),
      after,
    });
    jobs.push(...page.jobs);
    after = page.next;
  } while (after !== undefined && jobs.length < limit);
  return jobs.slice(0, limit);
}

function noJobs(flags: Flags): string {
  const { user, only, name, since } = flags;
  return (user ?? only ?? name ?? since) === undefined
    ? lines(
        `No jobs ${describePlace(flags)}.`,
        "`drover run FILE` starts one. --state, --stack or --endpoint looks somewhere else.",
      )
    : `No job matches ${describePlace(flags)}.`;
}

function render(jobs: JobSummary[], isPaused: boolean): string {
  const now = Date.now();
  const hasOneUser = new Set(jobs.map(({ user }) => user)).size === 1;
  const stateOf = ({ state, held }: JobSummary): string => {
    if (isFinal(state) || !(held || isPaused)) return paintState(state);
    return paint("yellow", held ? "held" : "paused");
  };
  return table(jobs, [
    { title: "JOB", cell: ({ id }) => id, overflow: "keep" },
    { title: "NAME", cell: ({ name }) => name },
    { title: "USER", cell: ({ user }) => (hasOneUser ? "" : user) },
    { title: "STATE", cell: stateOf, overflow: "keep" },
    {
      title: "SUCCEEDED",
      cell: ({ counts }) => successes(counts),
      align: "right",
      overflow: "keep",
    },
    { title: "SUBMITTED", cell: ({ submittedAt }) => localTime(submittedAt), overflow: "keep" },
    {
      title: "TOOK",
      cell: ({ submittedAt, endedAt }) => endedAt && span(submittedAt, endedAt, now),
      align: "right",
      overflow: "keep",
    },
  ]);
}
