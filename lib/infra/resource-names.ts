import { ArnFormat, Names, Stack } from "aws-cdk-lib";
import type { Construct } from "constructs";

export type Machine = "Job" | "Task" | "Timer";

/** The machines and functions refer to each other. Deriving their names in advance avoids a dependency cycle. */
export class ResourceNames {
  /** This name is unique in an account and Region. */
  readonly deployment: string;
  readonly dispatcher: string;
  readonly resolver: string;
  private readonly stack: Stack;

  constructor(scope: Construct) {
    this.stack = Stack.of(scope);
    this.deployment = Names.uniqueResourceName(scope, { maxLength: 40 });
    this.dispatcher = `${this.deployment}-dispatcher`;
    this.resolver = `${this.deployment}-resolver`;
  }

  machine(machine: Machine): string {
    return `${this.deployment}-${machine}`;
  }

  machineArn(machine: Machine): string {
    return this.arn("states", "stateMachine", this.machine(machine));
  }

  executionsArn(machine: Machine): string {
    return this.arn("states", "execution", `${this.machine(machine)}:*`);
  }

  functionArn(handler: "dispatcher" | "resolver"): string {
    return this.arn("lambda", "function", this[handler]);
  }

  defaultBusArn(): string {
    return this.stack.formatArn({ service: "events", resource: "event-bus", resourceName: "default" });
  }

  private arn(service: string, resource: string, resourceName: string): string {
    return this.stack.formatArn({
      service,
      resource,
      resourceName,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
  }
}
