import { expect, it } from "vitest";
import { ConflictError, ForbiddenError } from "../../../lib/model/errors.js";
import { api, joining, syncing } from "./support.js";

const role = (name: string) => `arn:aws:sts::000000000000:assumed-role/${name}`;

async function joinedAs(name: string) {
  const { client, caller } = await api();
  const as = (other: string) => {
    caller.userArn = role(other);
    return client;
  };
  await as(name).call("join", joining("n1"));
  return as;
}

it("keeps hearing an agent whose role session is renewed under another name", async () => {
  const as = await joinedAs("agents/pod-1f3a");
  expect(await as("agents/pod-9c2e").call("sync", syncing("n1"))).toMatchObject({ booked: [] });
  expect(await as("agents/pod-77b0").call("join", joining("n1"))).toEqual({ containers: false });
});

it("refuses a sync from another role, or from another start of the agent", async () => {
  const as = await joinedAs("agents/i-01");
  await expect(as("others/i-01").call("sync", syncing("n1"))).rejects.toThrow(ConflictError);
  await expect(as("agents/i-01").call("sync", syncing("n1", { boot: "second" }))).rejects.toThrow(
    ConflictError,
  );
});

it.each(["aws-sdk-js", "aws-sdk-js-session", "botocore-session"])(
  "lets an agent start again after a crash, with a new session that was named %s-TIME",
  async (prefix) => {
    const as = await joinedAs(`agents/${prefix}-1798276000000`);
    const again = joining("n1", { boot: "second" });
    await expect(as(`others/${prefix}-1798276000000`).call("join", again)).rejects.toThrow(ForbiddenError);
    expect(await as(`agents/${prefix}-1798279600000`).call("join", again)).toEqual({ containers: false });
  },
);

it("keeps a machine from taking the node of another that has the same role", async () => {
  const as = await joinedAs("agents/host-1");
  await expect(as("agents/host-2").call("join", joining("n1", { boot: "second" }))).rejects.toThrow(
    ForbiddenError,
  );
});
