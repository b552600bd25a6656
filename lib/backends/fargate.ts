import {
  ConflictException,
  DescribeTaskDefinitionCommand,
  DescribeTasksCommand,
  ECSClient,
  ListTasksCommand,
  RegisterTaskDefinitionCommand,
  type RegisterTaskDefinitionRequest,
  RunTaskCommand,
  type RunTaskRequest,
  StopTaskCommand,
} from "@aws-sdk/client-ecs";
import type { PlatformSettings } from "../model/platforms.js";
import type { ContainerStatus, LaunchAnswer, LaunchRequest, Platform } from "./backend.js";
import { inBatches, isError, isThrottling, ONE_TRY, withTimeout } from "./calls.js";
import { handleOf, parseEcsTask } from "./container-status.js";
import { containerOf, Definitions, environmentOf, volumesOf } from "./definitions.js";
import { CONTAINER, launchName } from "./names.js";
import { TaskLogs } from "./task-logs.js";
import { WRAPPER_COMMAND } from "./wrapper.js";

type TaskDefinition = Omit<RegisterTaskDefinitionRequest, "family">;

const INCLUDED_DISK_GIB = 20;
/** Fargate allows this range for the time from SIGTERM to SIGKILL when a task is stopped. */
const STOP_TIMEOUT_SECONDS = { least: 2, most: 120 };
const LONGEST_REASON = 255;

export class Fargate extends TaskLogs implements Platform {
  private readonly ecs = new ECSClient({});
  private readonly once = new ECSClient(ONE_TRY);
  private readonly definitions: Definitions<TaskDefinition>;

  constructor(private readonly settings: PlatformSettings) {
    super(settings.TASK_LOG_GROUP);
    this.definitions = new Definitions(settings.PLATFORM_PREFIX, {
      find: (family) => this.findDefinition(family),
      register: async (family, definition) => {
        const command = new RegisterTaskDefinitionCommand({ family, ...definition });
        return (await this.ecs.send(command, withTimeout())).taskDefinition?.taskDefinitionArn;
      },
    });
  }

  launch(request: LaunchRequest): Promise<LaunchAnswer> {
    return this.definitions.launchWith(this.definitionFor(request), request, async (taskDefinition) => {
      try {
        const command = new RunTaskCommand({ taskDefinition, ...this.taskFor(request) });
        const { tasks = [], failures = [] } = await this.once.send(command, withTimeout());
        const arn = tasks[0]?.taskArn;
        if (arn) return { outcome: "launched", handle: handleOf(arn) };
        return { outcome: "full", reason: failures[0]?.reason ?? "ECS started no task, and gave no reason" };
      } catch (error) {
        // A conflict means that an earlier try with this token succeeded, and that the configuration has changed
        // since.
        const [earlier] = error instanceof ConflictException ? (error.resourceIds ?? []) : [];
        if (!earlier) throw error;
        return { outcome: "launched", handle: handleOf(earlier) };
      }
    });
  }

  /** ECS lists only live tasks. A stopped task is found through its client token when the launch is tried again. */
  async find(attemptId: string): Promise<string[]> {
    const { ECS_CLUSTER: cluster, PLATFORM_PREFIX } = this.settings;
    const startedBy = launchName(PLATFORM_PREFIX, attemptId);
    const handles: string[] = [];
    let nextToken: string | undefined;
    do {
      const page = await this.ecs.send(new ListTasksCommand({ cluster, startedBy, nextToken }));
      handles.push(...(page.taskArns ?? []).map(handleOf));
      nextToken = page.nextToken;
    } while (nextToken);
    return handles;
  }

  inspect(handles: string[]): Promise<ContainerStatus[]> {
    return inBatches(handles, async (tasks) => {
      const command = new DescribeTasksCommand({ cluster: this.settings.ECS_CLUSTER, tasks });
      return ((await this.ecs.send(command)).tasks ?? []).map((task) => this.readEvent(task));
    });
  }

  async stop(task: string, reason: string): Promise<void> {
    const request = { cluster: this.settings.ECS_CLUSTER, task, reason: reason.slice(0, LONGEST_REASON) };
    await this.once.send(new StopTaskCommand(request), withTimeout());
  }

  readEvent(detail: unknown): ContainerStatus {
    return parseEcsTask(this.settings.PLATFORM_PREFIX, detail);
  }

  /** ECS reports an unknown family with its general ClientException. */
  private async findDefinition(taskDefinition: string): Promise<string | undefined> {
    try {
      const found = await this.ecs.send(new DescribeTaskDefinitionCommand({ taskDefinition }), withTimeout());
      return found.taskDefinition?.taskDefinitionArn;
    } catch (error) {
      if (isError(error, "ClientException") && !isThrottling(error)) return undefined;
      throw error;
    }
  }

  /** The definition has the smallest size and no limit on the container, because each launch overrides the size. */
  private definitionFor(request: LaunchRequest): TaskDefinition {
    const { EXECUTION_ROLE_ARN, TASK_ROLE_ARN } = this.settings;
    const [entryPoint, command] = [WRAPPER_COMMAND.slice(0, -1), WRAPPER_COMMAND.slice(-1)];
    const { graceSeconds } = request.assignment;
    const { least, most } = STOP_TIMEOUT_SECONDS;
    const stopTimeout =
      graceSeconds === undefined ? undefined : Math.min(most, Math.max(least, Math.ceil(graceSeconds)));
    return {
      requiresCompatibilities: ["FARGATE"],
      networkMode: "awsvpc",
      cpu: "256",
      memory: "512",
      executionRoleArn: EXECUTION_ROLE_ARN,
      taskRoleArn: request.role ?? TASK_ROLE_ARN,
      volumes: volumesOf(request.cluster.volumes),
      containerDefinitions: [
        {
          name: CONTAINER,
          essential: true,
          entryPoint,
          command,
          stopTimeout,
          ...containerOf(request, this.settings),
        },
      ],
    };
  }

  private taskFor(request: LaunchRequest): Omit<RunTaskRequest, "taskDefinition"> {
    const { ECS_CLUSTER, PLATFORM_PREFIX, SUBNETS, SECURITY_GROUP, PUBLIC_IP } = this.settings;
    const { assignment, cluster, refusals } = request;
    const { cpus, memoryMiB, diskMiB } = assignment.size;
    const sizeInGiB = Math.ceil(diskMiB / 1024);
    const isSpot = cluster.backend.type === "fargate" && cluster.backend.spot;
    return {
      cluster: ECS_CLUSTER,
      // ECS may replay a refusal for a token that it has seen, so the try after a refusal uses a new token.
      clientToken: `${assignment.id}-${refusals}`,
      startedBy: launchName(PLATFORM_PREFIX, assignment.id),
      capacityProviderStrategy: [{ capacityProvider: isSpot ? "FARGATE_SPOT" : "FARGATE", weight: 1 }],
      networkConfiguration: {
        awsvpcConfiguration: {
          subnets: SUBNETS,
          securityGroups: [SECURITY_GROUP],
          assignPublicIp: PUBLIC_IP,
        },
      },
      overrides: {
        cpu: String(cpus * 1024),
        memory: String(memoryMiB),
        ephemeralStorage: sizeInGiB > INCLUDED_DISK_GIB ? { sizeInGiB } : undefined,
        containerOverrides: [{ name: CONTAINER, memory: memoryMiB, environment: environmentOf(request) }],
      },
    };
  }
}
