/** @module-tag long */
import { describe, expect, it } from "vitest";
import { node } from "../support/served.js";
import { awaiting, column, eventually, panel, press, stateIs, withConsole } from "./browsing.js";
import { CHROMIUM } from "./chromium.js";

describe.skipIf(!CHROMIUM)("files and reuse in the console", () => {
  const drover = withConsole({ localNodes: [node("n1", 2)] });

  it("shows a group before and after it gets its tasks, then what is reused, what changed, and each task's files", async () => {
    const { box } = drover;
    for (const name of ["a", "b"]) box.write(`data/${name}`, `reads of ${name}`);
    const groups = [
      {
        name: "split",
        command: `${awaiting(`${box.folder}/go`)}; printf 'a\\nb\\n' >parts.txt`,
        outputs: ["parts.txt"],
      },
      {
        name: "work",
        itemsFrom: { group: "split", file: "parts.txt" },
        command: 'wc -c <"data/$DROVER_ITEM" >"out/$DROVER_ITEM"',
        inputs: ["data/$DROVER_ITEM"],
        outputs: ["out/$DROVER_ITEM"],
      },
    ];
    const first = await drover.start({ groups });
    const page = await drover.open(`/jobs/${first}`);
    const tallies = () => page.locator(".graph a .quiet").allTextContents();
    const tasks = panel(page, "Tasks");
    await eventually(tallies).toEqual(["0/1", "?"]);
    await tasks.getByText("will come from the output of split").waitFor();
    box.write("go", "");
    await eventually(tallies).toEqual(["1/1", "2/2"]);
    await eventually(() => column(tasks, "Item")).toEqual(["", "a", "b"]);

    box.write("data/b", "other reads of b");
    const { id } = await drover.run({ groups });
    await page.goto(new URL(`/jobs/${id}`, page.url()).href);
    await page.getByText("3 succeeded (2 reused)").waitFor();
    await panel(page, "What Drover did").getByText("work: the input data/b changed").waitFor();
    await tasks.getByRole("link", { name: "work:1" }).click();
    await page.locator(".facts").getByText("the input data/b changed").waitFor();
    expect(await column(panel(page, "Inputs"), "Size")).toEqual(["16 bytes"]);

    await page.goBack();
    await press(page, "reused");
    await eventually(() => column(tasks, "Task")).toEqual(["split:0", "work:0"]);
    await tasks.getByRole("link", { name: "work:0" }).click();
    await eventually(() => column(panel(page, "Inputs"), "Path")).toEqual(["data/a"]);
    expect(await column(panel(page, "Outputs"), "Path")).toEqual(["out/a"]);
    await page.getByRole("link", { name: `job ${first}` }).click();
    await stateIs(page, "succeeded");
    expect(page.url()).toContain(first);
  });
});
