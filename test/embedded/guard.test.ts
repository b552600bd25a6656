import { describe, expect, it } from "vitest";
import { permissionsFor } from "../../lib/embedded/services/permissions.js";
import { call, MACHINE, start, task, writeStack } from "./support.js";

describe("the guard", () => {
  it("refuses every request that is not wholly the owner's", async () => {
    const { runtime } = await start({
      ...writeStack({ handlers: { api: "return { statusCode: 200 };" } }),
      passive: true,
    });
    const { connection } = runtime;
    const responses = {
      wrongSecret: await call({ ...connection, secretAccessKey: "guess" }),
      wrongKey: await call({ ...connection, accessKeyId: "constructor" }),
      changedBody: await call(connection, { method: "POST", body: "a", tampered: { body: "b" } }),
      addedTarget: await call(connection, {
        tampered: { headers: { "x-amz-target": "DynamoDB_20120810.Scan" } },
      }),
      stale: await call(connection, { signingDate: new Date(Date.now() - 3_600_000) }),
      otherHost: await call(connection, { headers: { host: "rebound.test" } }),
      otherOrigin: await call(connection, { headers: { origin: "http://page.test" } }),
      unsigned: await fetch(connection.apiUrl),
    };
    for (const [name, { status }] of Object.entries(responses)) expect(status, name).toBe(403);
    expect(runtime.usage().apiRequests).toBe(0);
    expect((await call(connection)).status).toBe(200);
  });
});

describe("roles", () => {
  const allow = (Action: string, Resource: unknown) => ({ Effect: "Allow", Action, Resource });
  const table = { "Fn::GetAtt": ["Table", "Arn"] };
  const tryAll = `
    const calls = [note("a", "b"), sfn().startExecution({ stateMachineArn: process.env.JOB_MACHINE_ARN }), lambda().invoke({ FunctionName: "api" })];
    return (await Promise.all(calls.map((call) => call.then(() => "ok", (error) => error.name)))).join(" ");`;

  it("holds each function to its own role's actions and resources", async () => {
    const roles = {
      writer: [allow("dynamodb:Put*", table), allow("states:StartExecution", `${MACHINE}2`)],
      starter: [
        allow("dynamodb:GetItem", table),
        allow("states:StartExecution", { Ref: "Machine" }),
        allow("lambda:InvokeFunction", "*"),
      ],
    };
    const { runtime } = await start(writeStack({ handlers: { writer: tryAll, starter: tryAll }, roles }));
    expect(await runtime.invoke("writer", {})).toBe("ok AccessDeniedException AccessDeniedException");
    expect(await runtime.invoke("starter", {})).toBe("AccessDeniedException ok ok");
  });

  it("holds a state machine to its role too", async () => {
    const { sfn, closed } = await start(
      writeStack({ handlers: { step: "" }, states: { Step: task("step") }, roles: { Machine: [] } }),
    );
    await sfn.startExecution({ stateMachineArn: MACHINE, name: "a" });
    expect((await closed("a")).cause).toMatch(/not authorized to perform: lambda:InvokeFunction/);
  });

  it("asks for the right to pass each role that a launch names", () => {
    expect(
      permissionsFor("ecs:RunTask", { taskDefinition: "job:3", overrides: { taskRoleArn: "role" } }),
    ).toEqual([
      ["ecs:RunTask", "arn:aws:ecs:us-east-1:000000000000:task-definition/job:3"],
      ["iam:PassRole", "role"],
    ]);
  });
});
