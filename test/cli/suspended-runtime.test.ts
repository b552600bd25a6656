/** @module-tag long */
import { expect, it, onTestFinished } from "vitest";
import { sandbox, until } from "../support/drover.js";

it("says that it is still waiting for a suspended runtime, and goes on when that resumes", async () => {
  const box = sandbox();
  const { child } = await box.serve();
  onTestFinished(() => void child.kill("SIGCONT"));
  const command = "echo up; until [ -e go ]; do sleep 0.1; done";
  const underWay = box.start("run", box.write("job.yaml", { groups: [{ name: "g", command }] }));
  await until(async () => (await box.json("jobs")).json.jobs[0]?.state === "running");

  child.kill("SIGSTOP");
  const commands = [underWay, box.start("jobs")];
  await until(() => commands.every(({ output }) => output.stderr.includes("Still waiting for the runtime")));
  child.kill("SIGCONT");
  box.write("go", "");

  for (const { status, stderr } of await Promise.all(commands.map(({ finished }) => finished))) {
    expect(stderr.replaceAll("\n", " ")).toContain(`kill -CONT ${child.pid}`);
    expect(status).toBe(0);
  }
});
