import { readFileSync } from "node:fs";
import { App, Stack } from "aws-cdk-lib";
import { Template } from "aws-cdk-lib/assertions";
import { SubnetType, Vpc } from "aws-cdk-lib/aws-ec2";
import { Role } from "aws-cdk-lib/aws-iam";
import { Code, Function as Lambda, Runtime } from "aws-cdk-lib/aws-lambda";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import { describe, expect, it } from "vitest";
import { allows } from "../../lib/embedded/template/roles.js";
import { loadStack } from "../../lib/embedded/template/stack.js";
import { Platforms } from "../../lib/infra/platforms.js";

describe("the default stack's platforms", () => {
  const template = Template.fromString(readFileSync("dist/template.json", "utf8"));
  const { functions } = loadStack();
  const allowedTo = (action: string, resource: string) =>
    functions
      .filter(({ role }) => allows(role, action, resource))
      .map(({ handlerName }) => handlerName)
      .sort();

  it("have both capacity providers, a public address, no NAT gateway and no inbound rule", () => {
    template.hasResourceProperties("AWS::ECS::ClusterCapacityProviderAssociations", {
      CapacityProviders: ["FARGATE", "FARGATE_SPOT"],
    });
    expect(JSON.stringify(template)).not.toMatch(/NatGateway|SecurityGroupIngress/);
    expect(functions.find(({ handlerName }) => handlerName === "run")!.environment.PUBLIC_IP).toBe("ENABLED");
  });

  it("let only the functions that launch pass a role, and only one under /drover/", () => {
    expect(allowedTo("iam:PassRole", "arn:aws:iam::000000000000:role/drover/genomics")).toEqual([
      "run",
      "sweeper",
    ]);
    expect(allowedTo("iam:PassRole", "arn:aws:iam::000000000000:role/Admin")).toEqual([]);
  });

  it("let nothing stop a task in another cluster", () => {
    expect(allowedTo("ecs:StopTask", "arn:aws:ecs:us-east-1:000000000000:task/other/1")).toEqual([]);
  });

  it("are not loaded by a function until it needs one", () => {
    for (const { file } of functions) {
      expect(readFileSync(file, "utf8")).not.toMatch(
        /^\S.*require\("@aws-sdk\/client-(ecs|batch|cloudwatch-logs)"\)/m,
      );
    }
  });
});

it.each([
  [undefined, { SUBNETS: "private", PUBLIC_IP: "DISABLED" }],
  [{ subnetType: SubnetType.PUBLIC }, { SUBNETS: "public", PUBLIC_IP: "ENABLED" }],
])("runs tasks in a given VPC's subnets %j, as any role that is given", (vpcSubnets, Variables) => {
  const stack = new Stack(new App());
  const network = {
    vpcId: "vpc-0123abcd",
    availabilityZones: ["a"],
    privateSubnetIds: ["private"],
    publicSubnetIds: ["public"],
  };
  const platforms = new Platforms(stack, "Platforms", {
    prefix: "Drover",
    vpc: Vpc.fromVpcAttributes(stack, "Vpc", network),
    vpcSubnets,
    taskRoles: [Role.fromRoleArn(stack, "Role", "arn:aws:iam::000000000000:role/Genomics")],
    logRetention: RetentionDays.ONE_DAY,
  });
  const code = { code: Code.fromInline("0"), handler: "index.handler", runtime: Runtime.NODEJS_24_X };
  platforms.grant("run", new Lambda(stack, "Run", code));
  const template = Template.fromStack(stack);
  template.resourceCountIs("AWS::EC2::VPC", 0);
  template.hasResourceProperties("AWS::Lambda::Function", {
    Environment: { Variables },
  });
  expect(JSON.stringify(template.findResources("AWS::IAM::Policy"))).toContain("role/Genomics");
});
