import type { Volume } from "../model/config.js";
import type { PlatformSettings } from "../model/platforms.js";
import type { LaunchAnswer, LaunchRequest } from "./backend.js";
import { classifyLaunchError } from "./calls.js";
import { definitionName, LOG_PREFIX } from "./names.js";
import { encodeAssignment } from "./wrapper.js";

/** These fields of a container's definition are the same for ECS and Batch. */
interface Container {
  image: string;
  secrets: { name: string; valueFrom: string }[];
  mountPoints: { sourceVolume: string; containerPath: string; readOnly: boolean }[];
  repositoryCredentials?: { credentialsParameter: string };
  logConfiguration: { logDriver: "awslogs"; options: Record<string, string> };
}

interface VolumeDefinition {
  name: string;
  host?: { sourcePath: string };
  efsVolumeConfiguration?: {
    fileSystemId: string;
    transitEncryption: "ENABLED";
    authorizationConfig: { iam: "ENABLED" };
  };
}

export function containerOf({ assignment, cluster }: LaunchRequest, settings: PlatformSettings): Container {
  const { backend, volumes } = cluster;
  if (backend.type === "agents") throw new TypeError(`cluster ${cluster.name} has nodes of its own`);
  const { image, registryCredentials } = backend;
  return {
    image: assignment.image ?? image,
    secrets: assignment.secrets
      .flatMap(({ variable, from }) => ("arn" in from ? { name: variable, valueFrom: from.arn } : []))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
    mountPoints: volumes.map(({ mountPath, readOnly }, at) => ({
      sourceVolume: `volume${at}`,
      containerPath: mountPath,
      readOnly,
    })),
    repositoryCredentials: registryCredentials ? { credentialsParameter: registryCredentials } : undefined,
    logConfiguration: {
      logDriver: "awslogs",
      options: {
        "awslogs-group": settings.TASK_LOG_GROUP,
        "awslogs-region": settings.AWS_REGION,
        "awslogs-stream-prefix": LOG_PREFIX,
        // The non-blocking mode drops lines under load, and the closing line must arrive.
        mode: "blocking",
      },
    },
  };
}

export function volumesOf(volumes: Volume[]): VolumeDefinition[] {
  return volumes.map((volume, at) => ({
    name: `volume${at}`,
    ...("hostPath" in volume
      ? { host: { sourcePath: volume.hostPath } }
      : {
          efsVolumeConfiguration: {
            fileSystemId: volume.efs,
            transitEncryption: "ENABLED",
            authorizationConfig: { iam: "ENABLED" },
          },
        }),
  }));
}

export function environmentOf({ assignment }: LaunchRequest): { name: string; value: string }[] {
  return Object.entries(encodeAssignment(assignment)).map(([name, value]) => ({ name, value }));
}

/** Both methods return the definition's ARN. */
interface Registry<Definition> {
  find(name: string): Promise<string | undefined>;
  register(name: string, definition: Definition): Promise<string | undefined>;
}

/** Registers each ECS task definition or Batch job definition once, and remembers its ARN. */
export class Definitions<Definition extends object> {
  private readonly arns = new Map<string, Promise<string | undefined>>();

  constructor(
    private readonly prefix: string,
    private readonly registry: Registry<Definition>,
  ) {}

  async launchWith(
    definition: Definition,
    { mayRegister }: LaunchRequest,
    start: (arn: string) => Promise<LaunchAnswer>,
  ): Promise<LaunchAnswer> {
    const name = definitionName(this.prefix, definition);
    const obtain = async (): Promise<string | undefined> =>
      (await this.registry.find(name)) ??
      ((await mayRegister(name)) ? this.registry.register(name, definition) : undefined);
    const known = this.arns.get(name) ?? obtain();
    this.arns.set(name, known);

    const forget = (): void => void this.arns.delete(name);
    let arn: string | undefined;
    try {
      arn = await known;
    } catch (error) {
      forget();
      return classifyLaunchError(error);
    }
    const answer = arn ? await start(arn).catch(classifyLaunchError) : BEING_REGISTERED;
    // A refusal may mean that somebody has deregistered the definition, so it is looked up again next time.
    if (!arn || answer.outcome === "refused") forget();
    return answer;
  }
}

const BEING_REGISTERED: LaunchAnswer = { outcome: "throttled", reason: "its definition is being registered" };
