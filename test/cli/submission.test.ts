import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { sandbox } from "../support/drover.js";

describe("with no runtime up, a job", () => {
  it.each(["run", "submit"])("that is bad is refused by %s before a state folder is made", async (verb) => {
    const box = sandbox();
    box.write("job.yaml", "groups:\n  - name: a\n    command: x\n    dependsOn: [b]\n");
    const { status, stderr } = await box.drover(verb, "job.yaml");
    expect([status, existsSync(box.stateDir)]).toEqual([2, false]);
    expect(stderr).toContain("job.yaml:4:17: groups[0].dependsOn[0]");
  });

  it("is judged by the stored configuration, and a refusal resumes no earlier work", async () => {
    const box = sandbox();
    box.write("site.yaml", { presets: [{ withName: "a", command: "touch ran" }] });
    await box.submit({ groups: [{ name: "a" }] }, "--config", "site.yaml");
    await box.submit({ groups: [{ name: "a" }] });
    const refused = await box.run({ groups: [{ name: "b" }] });
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("command: is required") });
    expect(existsSync(join(box.folder, "ran"))).toBe(false);
  });
});
