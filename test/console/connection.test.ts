/** @module-tag long */
import { describe, expect, it } from "vitest";
import { sandbox } from "../support/drover.js";
import { node } from "../support/served.js";
import { column, eventually, panel, stateIs, withBrowser } from "./browsing.js";
import { CHROMIUM } from "./chromium.js";
import { startConsoleIn } from "./support.js";

describe.skipIf(!CHROMIUM)("the console across restarts", () => {
  const open = withBrowser();

  it("waits while serve is stopped, changes no configuration, and lets other commands and serve in", async () => {
    const box = sandbox({ localNodes: [node("wrong", 1)] });
    const prod = box.write("prod.yaml", { localNodes: [node("prod", 1, { disk: "1 GB" })] });
    const first = await box.serve("--config", prod);
    const { version } = await first.client.call("config", {});
    const page = await open((await startConsoleIn(box)).url);
    await page.getByText("No jobs yet").waitFor();

    await first.stop();
    await page.getByRole("alert").getByText("unfinished jobs are paused").waitFor();
    await box.submit({ name: "later", groups: [{ name: "a", command: "true" }] }, "--config", prod);
    await page.getByRole("link", { name: "later" }).click();
    await stateIs(page, "waiting");

    const { client } = await box.serve("--config", prod);
    await stateIs(page, "succeeded");
    await page.getByRole("alert").waitFor({ state: "detached" });
    await eventually(() => column(panel(page, "Tasks"), "Node")).toEqual(["local/prod"]);
    expect((await client.call("config", {})).version).toBe(version);
  });

  it("opens a bookmark after the browser has quit, and ignores an earlier console's secret", async () => {
    const box = sandbox();
    const { client } = await box.serve();
    const { id } = await client.submit({ groups: [{ name: "a", command: "true" }] });
    const earlier = await startConsoleIn(box);
    const first = await open(earlier.url, { mayLogErrors: true });
    await panel(first, "Jobs").getByText(id).waitFor();

    // A browser that quits keeps its sites' storage, and loses its session cookies.
    const { origins } = await first.context().storageState();
    const bookmark = `${earlier.origin}/jobs/${id}/tasks/a:0`;
    const page = await open(bookmark, { storageState: { cookies: [], origins }, mayLogErrors: true });
    await stateIs(page, "succeeded");

    expect((await earlier.stop()).status).toBe(0);
    await page.getByRole("alert").getByText("drover console has stopped").waitFor();
    const later = await startConsoleIn(box, "--port", new URL(earlier.url).port);
    await page.getByRole("alert").getByText("does not have the console's secret").waitFor();
    for (const address of [later.url, earlier.url, bookmark]) {
      await page.goto(address);
      await page.locator("main .state").getByText("succeeded").first().waitFor();
    }
  });
});
