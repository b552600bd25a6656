import { execFile, spawnSync } from "node:child_process";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { userInfo } from "node:os";
import { promisify } from "node:util";
import {
  paginateGetExecutionHistory,
  paginateListExecutions,
  paginateListStateMachines,
} from "@aws-sdk/client-sfn";
import { describe, expect, it, onTestFinished } from "vitest";
import { call, executionArn, MACHINE, start, task, tokenTask, writeStack } from "./support.js";

async function all<T>(pages: AsyncIterable<T>) {
  const list: T[] = [];
  for await (const page of pages) list.push(page);
  return list;
}

describe("Step Functions", () => {
  const echo = { handlers: { echo: "return event;" }, states: { Echo: task("echo") } };

  it("pages executions, newest first, by status", async () => {
    const { sfn } = await start(writeStack({ handlers: { ask: "" }, states: { Ask: tokenTask("ask") } }));
    for (const name of "abcde") await sfn.startExecution({ stateMachineArn: MACHINE, name });
    await sfn.stopExecution({ executionArn: executionArn("c") });
    const names = async (statusFilter?: "RUNNING" | "ABORTED") =>
      (
        await all(
          paginateListExecutions({ client: sfn, pageSize: 2 }, { stateMachineArn: MACHINE, statusFilter }),
        )
      ).map((page) => page.executions!.map(({ name }) => name).join(""));
    expect([await names(), await names("RUNNING"), await names("ABORTED")]).toEqual([
      ["ed", "cb", "a"],
      ["ed", "ba"],
      ["c"],
    ]);
    expect(await all(paginateListStateMachines({ client: sfn, pageSize: 1 }, {}))).toHaveLength(1);
    expect((await sfn.describeStateMachine({ stateMachineArn: MACHINE })).definition).toContain(
      '"StartAt":"Ask"',
    );
  });

  it("pages a history either way, with or without its data", async () => {
    const { sfn, closed } = await start(writeStack(echo));
    await sfn.startExecution({ stateMachineArn: MACHINE, name: "a", input: '{"n":1}' });
    await closed("a");
    const events = async (more: object) =>
      (
        await all(
          paginateGetExecutionHistory(
            { client: sfn, pageSize: 3 },
            { executionArn: executionArn("a"), ...more },
          ),
        )
      ).flatMap((page) => page.events!);
    const forward = await events({});
    expect(forward.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5, 6, 7]);
    expect(forward[1]).toMatchObject({
      timestamp: expect.any(Date),
      stateEnteredEventDetails: { name: "Echo", input: '{"n":1}' },
    });
    expect(await events({ reverseOrder: true })).toEqual(forward.toReversed());
    expect((await events({ includeExecutionData: false }))[1]!.stateEnteredEventDetails).toEqual({
      name: "Echo",
    });
  });

  it("refuses with the service's own errors", async () => {
    const { sfn } = await start({ ...writeStack(echo), passive: true });
    const errors = await Promise.all(
      [
        sfn.startExecution({ stateMachineArn: `${MACHINE}2` }),
        sfn.describeExecution({ executionArn: executionArn("none") }),
        sfn.describeExecution({ executionArn: "none" }),
        sfn.listExecutions({ stateMachineArn: MACHINE, nextToken: "junk" }),
        sfn.sendTaskFailure({ taskToken: "t", error: "e".repeat(257) }),
        sfn.deleteStateMachine({ stateMachineArn: MACHINE }),
      ].map((refused) => refused.catch((error) => error.name)),
    );
    expect(errors.join(" ")).toBe(
      "StateMachineDoesNotExist ExecutionDoesNotExist InvalidArn InvalidToken ValidationException UnknownOperationException",
    );
  });

  it.skipIf(spawnSync("sh", ["-c", "command -v aws"]).status !== 0)("serves the AWS CLI", async () => {
    const { runtime, closed } = await start(writeStack(echo));
    const { url, accessKeyId, secretAccessKey } = runtime.connection;
    const env = {
      ...process.env,
      AWS_ENDPOINT_URL: url,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
    };
    const aws = async (...args: string[]) =>
      JSON.parse(
        (
          await promisify(execFile)("aws", ["stepfunctions", ...args], {
            env: { ...env, AWS_DEFAULT_REGION: "us-east-1" },
          })
        ).stdout,
      );
    const started = await aws(
      "start-execution",
      "--state-machine-arn",
      MACHINE,
      "--name",
      "a",
      "--input",
      '"é"',
    );
    await closed("a");
    const { events } = await aws(
      "get-execution-history",
      "--execution-arn",
      started.executionArn,
      "--page-size",
      "2",
    );
    expect(events.at(-1).executionSucceededEventDetails.output).toBe('"é"');
  });
});

describe("DynamoDB", () => {
  const Key = { pk: { S: "p" }, sk: { S: "s" } };

  it("lets exactly as many racing writes through as their condition allows", async () => {
    const { ddb } = await start({ ...writeStack(), passive: true });
    const book = () =>
      ddb.updateItem({
        TableName: "Table",
        Key,
        UpdateExpression: "ADD booked :one",
        ConditionExpression: "attribute_not_exists(booked) OR booked < :most",
        ExpressionAttributeValues: { ":one": { N: "1" }, ":most": { N: "8" } },
      });
    const results = await Promise.all(
      Array.from({ length: 40 }, () =>
        book().then(
          () => "booked",
          (error) => error.name,
        ),
      ),
    );
    expect(results.sort()).toEqual([
      ...Array(32).fill("ConditionalCheckFailedException"),
      ...Array(8).fill("booked"),
    ]);
  });

  it("pages a query backwards over what a batch wrote", async () => {
    const { ddb } = await start({ ...writeStack(), passive: true });
    const puts = ["a1", "b1", "b2", "b3", "c1"].map((sk) => ({
      PutRequest: { Item: { ...Key, sk: { S: sk } } },
    }));
    await ddb.batchWriteItem({ RequestItems: { Table: puts } });
    const query = {
      TableName: "Table",
      KeyConditionExpression: "pk = :p AND begins_with(sk, :b)",
      ExpressionAttributeValues: { ":p": Key.pk, ":b": { S: "b" } },
      ScanIndexForward: false,
      Limit: 2,
    };
    const first = await ddb.query(query);
    const second = await ddb.query({ ...query, ExclusiveStartKey: first.LastEvaluatedKey });
    expect([first, second].map(({ Items }) => Items!.map(({ sk }) => sk!.S))).toEqual([["b3", "b2"], ["b1"]]);
  });

  it("meters by item size, failed conditions included", async () => {
    const { runtime, ddb } = await start({ ...writeStack(), passive: true, meter: true });
    await ddb.putItem({ TableName: "Table", Item: { ...Key, value: { S: "x".repeat(4500) } } });
    await expect(
      ddb.deleteItem({ TableName: "Table", Key, ConditionExpression: "attribute_not_exists(pk)" }),
    ).rejects.toThrow();
    await ddb.getItem({ TableName: "Table", Key, ConsistentRead: true });
    await ddb.getItem({ TableName: "Table", Key: { ...Key, sk: { S: "missing" } } });
    await ddb.scan({ TableName: "Table" });
    expect(runtime.usage().tableUnits).toEqual({ write: 5 + 5, read: 2 + 0.5 + 1 });
  });
});

describe("the REST API", () => {
  const api = `if (event.path === "/fail") throw new Error("broken"); return { statusCode: 201, body: JSON.stringify(event) };`;

  it("turns a request into a proxy event from the OS user", async () => {
    const { runtime } = await start(writeStack({ handlers: { api } }));
    const query = { a: ["2", "1 +é"], "a-b": "" };
    const { status, body } = await call(runtime.connection, {
      method: "POST",
      path: "/prod/jobs/a%3Ab",
      query,
      body: "é",
    });
    expect(status).toBe(201);
    expect(JSON.parse(body)).toMatchObject({
      httpMethod: "POST",
      path: "/jobs/a%3Ab",
      resource: "/{proxy+}",
      multiValueQueryStringParameters: { a: ["2", "1 +é"], "a-b": [""] },
      body: "é",
      requestContext: { identity: { userArn: `arn:aws:iam::000000000000:user/${userInfo().username}` } },
    });
    expect(runtime.usage().apiRequests).toBe(1);
  });

  it("answers 502 for a function's error, and 413 past 6 MB", async () => {
    const { runtime } = await start(writeStack({ handlers: { api } }));
    expect((await call(runtime.connection, { path: "/prod/fail" })).status).toBe(502);
    for (const mebibytes of [6, 17]) {
      expect(
        (await call(runtime.connection, { method: "POST", body: "x".repeat(mebibytes * 2 ** 20) })).status,
      ).toBe(413);
    }
  });
});

describe("other services", () => {
  const putEvents = {
    method: "POST",
    path: "/",
    service: "events",
    headers: { "x-amz-target": "AWSEvents.PutEvents" },
    body: '{"Entries":[{}]}',
  };
  const submitJob = { method: "POST", path: "/v1/submitjob", service: "batch", body: "{}" };

  it("drops events and refuses the rest, unless a stand-in is given", async () => {
    const { connection } = (await start({ ...writeStack(), passive: true })).runtime;
    expect(JSON.parse((await call(connection, putEvents)).body)).toMatchObject({ FailedEntryCount: 0 });
    expect((await call(connection, submitJob)).body).toMatch(/does not serve batch:submitjob/);

    const batch = createServer((request, response) => response.writeHead(429).end(request.url));
    await new Promise<void>((resolve) => batch.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void batch.close());
    const services = { batch: `http://127.0.0.1:${(batch.address() as AddressInfo).port}` };
    const { runtime } = await start({ ...writeStack(), passive: true, services });
    expect(await call(runtime.connection, submitJob)).toEqual({ status: 429, body: "/v1/submitjob" });
  });
});
