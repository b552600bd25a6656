import { arnOf } from "../account.js";

type Input = Record<string, unknown>;

/** Returns the ARN of a resource that a call may give by name. */
function named(service: string, kind: string, value: unknown): string {
  return String(value).startsWith("arn:") ? String(value) : arnOf(service, `${kind}/${value}`);
}

const ecsTask = ({ cluster = "default" }: Input, task: unknown): string =>
  named("ecs", `task/${String(cluster).split("/").at(-1)}`, task);
const withRevision = (arn: string): string => (/:\d+$/.test(arn) ? arn : `${arn}:1`);
const batchJob = ({ jobId }: Input): string[] => [named("batch", "job", jobId)];
const logStream = ({ logGroupName, logStreamName = "" }: Input): string[] => [
  arnOf("logs", `log-group:${logGroupName}:log-stream:${logStreamName}`),
];

/** IAM judges each call by these resources. A call that is not listed needs `*`. */
const RESOURCES = new Map<string, (input: Input) => string[]>([
  ["ecs:runtask", ({ taskDefinition }) => [withRevision(named("ecs", "task-definition", taskDefinition))]],
  ["ecs:registertaskdefinition", ({ family }) => [named("ecs", "task-definition", `${family}:*`)]],
  ["ecs:stoptask", (input) => [ecsTask(input, input.task)]],
  ["ecs:describetasks", (input) => [input.tasks].flat().map((task) => ecsTask(input, task))],
  [
    "batch:submitjob",
    ({ jobQueue, jobDefinition }) => [
      named("batch", "job-queue", jobQueue),
      named("batch", "job-definition", jobDefinition),
    ],
  ],
  [
    "batch:registerjobdefinition",
    ({ jobDefinitionName }) => [named("batch", "job-definition", jobDefinitionName)],
  ],
  ["batch:terminatejob", batchJob],
  ["batch:canceljob", batchJob],
  [
    "events:putevents",
    ({ Entries }) =>
      [Entries]
        .flat()
        .map((entry) =>
          named("events", "event-bus", (entry as Input | undefined)?.EventBusName ?? "default"),
        ),
  ],
  ["logs:getlogevents", logStream],
  ["logs:filterlogevents", logStream],
  ["logs:describelogstreams", logStream],
  ["logs:createlogstream", logStream],
  ["logs:putlogevents", logStream],
]);

/**
 * Returns the permissions that a call to ECS, Batch, EventBridge or CloudWatch Logs needs, including
 * `iam:PassRole` for each role that it names.
 */
export function permissionsFor(action: string, input: Input): [action: string, resource: string][] {
  const resources = RESOURCES.get(action.toLowerCase())?.(input) ?? ["*"];
  const roles = [input, input.overrides, input.containerProperties]
    .flatMap((part) => Object.entries(part ?? {}))
    .filter(([key]) => key.endsWith("RoleArn"));
  return [
    ...resources.map((resource): [string, string] => [action, resource]),
    ...roles.map(([, role]): [string, string] => ["iam:PassRole", String(role)]),
  ];
}
