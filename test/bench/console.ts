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

/** Opens a big job's page in a new browser profile each time, against the real runtime and its API. */
export async function consolePage({ repeats }: Sizes): Promise<Findings> {
  const name = `Console: a ${count(TASKS)}-task job's page is usable`;
  if (!CHROMIUM) return withoutChromium(name);
  return inSandbox(async (box) => {
    progress("Seeding the table");
    const { id, failed } = await seedJob(box, TASKS);
    const url = new URL((await startConsoleIn(box)).url);
    url.pathname = `/jobs/${id}`;
    const visits = await repeated(repeats, (browser) => visit(browser, url.href, failed));
    return {
      figures: [
        { name, ...summary(visits.map(({ usable }) => usable)), target: { atMost: 2 } },
        { name: "Console: its charts hold every task", ...summary(visits.map(({ whole }) => whole)) },
      ],
    };
  });
}

export async function consoleSearch({ repeats }: Sizes): Promise<Findings> {
  const name = `Console: the list finds the oldest of ${count(JOBS)} jobs`;
  if (!CHROMIUM) return withoutChromium(name);
  return inSandbox(async (box) => {
    progress("Seeding the table");
    const oldest = await seedJobs(box, JOBS);
    const { url } = await startConsoleIn(box);
    const seconds = await repeated(repeats, (browser) => search(browser, url, oldest));
    return { figures: [{ name, ...summary(seconds), target: { atMost: 2 } }] };
  });
}

function withoutChromium(name: string): Findings {
  return { figures: [{ name, unit: "s", note: "Chromium is not installed" }] };
}

async function repeated<Result>(repeats: number, measure: (browser: Browser) => Promise<Result>) {
  const browser = await launchChromium();
  const results: Result[] = [];
  try {
    while (results.length <= repeats) results.push(await measure(browser));
  } finally {
    await browser.close();
  }
  return results;
}

function summary(seconds: number[]) {
  return {
    value: seconds.toSorted((a, b) => a - b)[Math.floor(seconds.length / 2)],
    unit: "s",
    note: `median of ${seconds.map(rounded).join(", ")}; the table was seeded`,
  };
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
