import { expect, it } from "vitest";
import { OutputTail } from "../../lib/cli/report/output-tail.js";

const piece = (text: string | Buffer, cutBytes = 0) => ({
  cutBytes,
  data: Buffer.from(text).toString("base64"),
});
const redraws = (draw: (step: number) => string) =>
  Array.from({ length: 3000 }, (_, at) => draw(at + 1)).join("");

function shown(...pieces: ReturnType<typeof piece>[]) {
  const tail = new OutputTail();
  for (const one of pieces) tail.append(one);
  return tail.last(8);
}

it.each<[string, (step: number) => string, string[]]>([
  ["a carriage return before each state", (step) => `\rstep ${step}`, ["step 3000"]],
  ["a carriage return after each state", (step) => `step ${step}\r`, ["step 3000"]],
  ["escapes and colours", (step) => `\x1b[2K\x1b[1G\x1b[32mstep ${step}\x1b[0m`, ["step 3000"]],
  ["backspaces", (step) => `${step > 1 ? "\b\b\b\b" : "step "}${String(step).padStart(4)}`, ["step 3000"]],
  ["two bars", (step) => `${step > 1 ? "\x1b[2A" : ""}a ${step}\nb ${step}\n`, ["a 3000", "b 3000"]],
  ["a line for each state", (step) => `copying: ${Math.floor(step / 30)}% [##]\n`, ["copying: 100% [##]"]],
])("keeps an error above a progress bar that uses %s", (_, draw, last) => {
  expect(shown(piece(`error: no reads\n${redraws(draw)}`))).toEqual(["error: no reads", ...last]);
});

it("keeps ordinary lines, whatever their line ends", () => {
  expect(shown(piece("row 1\r\nrow 2\n\nrow 3"))).toEqual(["row 1", "row 2", "row 3"]);
  expect(shown(piece(redraws((step) => `row ${step}\n`)))).toHaveLength(8);
});

it("keeps an error that quotes a carriage return", () => {
  expect(shown(piece("set: pipefail\r: invalid option\n"))).toEqual(["set: pipefail\r: invalid option"]);
});

it("joins a character that two pieces split, and marks a cut", () => {
  const bytes = Buffer.from("é\n");
  expect(shown(piece(bytes.subarray(0, 1)), piece(bytes.subarray(1)), piece("9%\r10%", 5))).toEqual([
    "é",
    "[drover: 5 bytes cut here]",
    "10%",
  ]);
});
