import { readdirSync } from "node:fs";
import { join } from "node:path";

/** These are the paths of the README and of every page under `docs`. */
export const manualPages = [
  "README.md",
  ...readdirSync("docs", { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join("docs", name)),
];
