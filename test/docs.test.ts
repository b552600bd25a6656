import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { manualPages } from "./support/manual.js";

const proseOf = (page: string) => readFileSync(page, "utf8").replace(/^```[\s\S]*?^```/gm, "");

/** Returns the anchors that GitHub makes from a page's headings. */
function anchorsOf(page: string): string[] {
  const headings = proseOf(page).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function linksOf(page: string) {
  const links = proseOf(page).match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
  return links.map((link) => {
    const [path, anchor] = link.split("#");
    return { link, file: path ? join(dirname(page), path) : page, anchor };
  });
}

it.each(manualPages)("has no broken link in %s", (page) => {
  const broken = linksOf(page).filter(
    ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)),
  );
  expect(broken.map(({ link }) => link)).toEqual([]);
});

it.each(manualPages)("names only paths that exist in %s", (page) => {
  const paths = proseOf(page).match(/(?<=`)(bin|docs|examples|functions|lib|scripts|test)\/[\w./-]+(?=`)/g);
  expect((paths ?? []).filter((path) => !path.endsWith("format-F-T") && !existsSync(path))).toEqual([]);
});

it("lists every page in the index", () => {
  const listed = ["README.md", "docs/README.md", ...linksOf("docs/README.md").map(({ file }) => file)];
  expect(manualPages.filter((page) => !listed.includes(page))).toEqual([]);
});
