import type { Browser, Page } from "playwright-core";
import { count } from "../../lib/client/wording.js";
import { CHROMIUM, launchChromium } from "../console/chromium.js";
import { startConsoleIn } from "../console/support.js";
import { until } from "../support/drover.js";
import { seedJob, seedJobs } from "./console-seed.js";
import { type Findings, progress, rounded } from "./figures.js";
import { inSandbox, secondsFor } from "./sandboxes.js";
import type { Sizes } from "./sizes.js";

const TASKS = 10_000;
const JOBS = 10_000;

/** Opens a big job's page, and searches a long list of jobs, in a new browser profile each time, against the real runtime and its API. */
export async function consolePage({ repeats }: Sizes): Promise<Findings> {
  const name = `Console: a ${count(TASKS)}-task job's page is usable`;
  if (!CHROMIUM) return { figures: [{ name, unit: "s", note: "Chromium is not installed" }] };
  return inSandbox(async (box) => {
    progress("Seeding the table");
    const { id, failed } = await seedJob(box, TASKS);
    const oldest = await seedJobs(box, JOBS);
    const { url: list } = await startConsoleIn(box);
    const url = new URL(list);
    url.pathname = `/jobs/${id}`;
    const browser = await launchChromium();
    const visits = [];
    const searches: number[] = [];
    try {
      for (let visited = 0; visited <= repeats; visited++)
        visits.push(await visit(browser, url.href, failed));
      while (searches.length <= repeats) searches.push(await search(browser, list, oldest));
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
        {
          name: `Console: the list finds the oldest of ${count(JOBS)} jobs`,
          ...summary(searches),
          target: { atMost: 2 },
        },
      ],
    };
  });
}

/** The driver's own waits back off by up to half a second, or need the `eval` that the page forbids. */
function shows(page: Page, condition: string) {
  return until(() => page.evaluate(condition), 300_000);
}

/** The time runs from typing the name until the list holds that job alone. */
async function search(browser: Browser, url: string, name: string) {
  const page = await browser.newPage();
  await page.goto(url);
  await shows(page, `document.querySelectorAll("tbody tr").length === 100`);
  const seconds = await secondsFor(async () => {
    await page.getByRole("searchbox").fill(name);
    await shows(page, `document.querySelector("tbody > tr:only-child a")?.textContent === "${name}"`);
  });
  await page.close();
  return seconds;
}

/** The page is usable once its charts are drawn, and a press on the filter has listed every failed task. */
async function visit(browser: Browser, url: string, failed: number) {
  const page = await browser.newPage();
  const usable = await secondsFor(async () => {
    await page.goto(url, { waitUntil: "commit" });
    await shows(page, `document.querySelectorAll("canvas").length === 3`);
    await page.evaluate(`document.querySelector(".choice button:nth-child(2)").click()`);
    await shows(page, `document.querySelectorAll("tbody tr").length === ${failed}`);
  });
  const rest = await secondsFor(() =>
    shows(page, `document.querySelector("#tasks > footer")?.textContent === "${failed} tasks"`),
  );
  await page.close();
  return { usable, whole: usable + rest };
}
