import { type Command, Option } from "commander";
import type { DroverClient } from "../../client/client.js";
import { span, tally } from "../../client/wording.js";
import { type JobState, type JobSummary, jobStateSchema } from "../../model/report.js";
import { type CommonFlags, command, wholeNumber } from "../command.js";
import { answer } from "../output.js";
import { paintState } from "../report/words.js";
import { withScheduler } from "../scheduler.js";
import { table } from "../table.js";

interface Flags extends CommonFlags {
  user?: string;
  only?: JobState;
  limit: number;
}

export function jobsCommand(): Command {
  return command("jobs", "List jobs, newest first", "drover jobs --only failed")
    .option("--user <name>", "only this user's")
    .addOption(new Option("--only <state>", "only those in this state").choices(jobStateSchema.options))
    .option("--limit <count>", "how many at most", wholeNumber(1), 50)
    .action(async (flags: Flags) => {
      const jobs = await withScheduler(flags, "look", ({ client }) => listJobs(client, flags));
      answer(flags, { jobs }, () => render(jobs, Date.now()));
    });
}

async function listJobs(client: DroverClient, { user, only, limit }: Flags): Promise<JobSummary[]> {
  const jobs: JobSummary[] = [];
  let after: string | undefined;
  do {
    const page = await client.call("jobs", { user, state: only, limit: Math.min(limit, 100), after });
    jobs.push(...page.jobs);
    after = page.next;
  } while (after !== undefined && jobs.length < limit);
  return jobs.slice(0, limit);
}

function render(jobs: JobSummary[], now: number): string {
  if (jobs.length === 0) return "No jobs. `drover run FILE` starts one.";
  return table(jobs, [
    { title: "JOB", cell: ({ id }) => id, overflow: "keep" },
    { title: "NAME", cell: ({ name }) => name },
    { title: "USER", cell: ({ user }) => user },
    { title: "STATE", cell: ({ state }) => paintState(state), overflow: "keep" },
    {
      title: "DONE",
      cell: ({ counts }) => `${tally(counts).ended}/${tally(counts).total}`,
      align: "right",
      overflow: "keep",
    },
    {
      title: "AGE",
      cell: ({ submittedAt }) => span(submittedAt, undefined, now),
      align: "right",
      overflow: "keep",
    },
    {
      title: "TOOK",
      cell: ({ submittedAt, endedAt }) => endedAt && span(submittedAt, endedAt, now),
      align: "right",
      overflow: "keep",
    },
  ]);
}
