import type { Browser } from "playwright-core";
import { count } from "../../lib/client/wording.js";
import { CHROMIUM, launchChromium } from "../console/chromium.js";
import { startConsoleIn } from "../console/support.js";
import { until } from "../support/drover.js";
import { seedJob } from "./console-seed.js";
import { type Findings, progress, rounded } from "./figures.js";
import { inSandbox, secondsFor } from "./sandboxes.js";
import type { Sizes } from "./sizes.js";

const TASKS = 10_000;

/** Opens a big job's page in a new browser profile each time, against the real runtime and its API. */
export async function consolePage({ repeats }: Sizes): Promise<Findings> {
  const name = `Console: a ${count(TASKS)}-task job's page is usable`;
  if (!CHROMIUM) return { figures: [{ name, unit: "s", note: "Chromium is not installed" }] };
  return inSandbox(async (box) => {
    progress("Seeding the table");
    const { id, failed } = await seedJob(box, TASKS);
    const url = new URL((await startConsoleIn(box)).url);
    url.pathname = `/jobs/${id}`;
    const browser = await launchChromium();
    const visits = [];
    try {
      for (let visited = 0; visited <= repeats; visited++)
        visits.push(await visit(browser, url.href, failed));
    } finally {
      await browser.close();
    }
    const summary = (seconds: number[]) => ({
      value: seconds.toSorted((a, b) => a - b)[Math.floor(seconds.length / 2)],
      unit: "s",
      note: `median of ${seconds.map(rounded).join(", ")}; the table was seeded`,
    });
    return {
      figures: [
        { name, ...summary(visits.map(({ usable }) => usable)), target: { atMost: 2 } },
        { name: "Console: its charts hold every task", ...summary(visits.map(({ whole }) => whole)) },
      ],
    };
  });
}

/** The page is usable once its charts are drawn, and a press on the filter has listed every failed task. */
async function visit(browser: Browser, url: string, failed: number) {
  const page = await browser.newPage();
  // The driver's own waits back off by up to half a second, or need the `eval` that the page forbids.
  const shows = (condition: string) => until(() => page.evaluate(condition), 300_000);
  const usable = await secondsFor(async () => {
    await page.goto(url, { waitUntil: "commit" });
    await shows(`document.querySelectorAll("canvas").length === 3`);
    await page.evaluate(`document.querySelector(".choice button:nth-child(2)").click()`);
    await shows(`document.querySelectorAll("tbody tr").length === ${failed}`);
  });
  const rest = await secondsFor(() =>
    shows(`document.querySelector(".panel > footer")?.textContent === "${failed} tasks"`),
  );
  await page.close();
  return { usable, whole: usable + rest };
}
