import { dirname, isAbsolute, join, resolve } from "node:path";
import { configFileSchema } from "../model/config-file.js";
import { InputError } from "../model/errors.js";
import { MAX_DOCUMENT_BYTES, MAX_SCRIPT_BYTES, MAX_SELECTORS } from "../model/input-limits.js";
import { isMapping, Problems } from "../model/parse.js";
import { type LoadedFile, parseDocument } from "./document.js";
import { readTextSync } from "./text.js";

/** Reads a configuration, and adds each selector script's text to it as `source`. An empty file is allowed. */
export function readConfigFile(file: string): LoadedFile {
  const loaded = parseDocument(file, readTextSync(file, MAX_DOCUMENT_BYTES));
  const { document = {}, filesRead } = loaded;
  const selectors = isMapping(document) && Array.isArray(document.selectors) ? document.selectors : [];

  const problems = new Problems();
  for (const [at, selector] of selectors.slice(0, MAX_SELECTORS).entries()) {
    if (!isMapping(selector) || typeof selector.script !== "string" || "source" in selector) continue;
    const script = isAbsolute(selector.script) ? selector.script : join(dirname(file), selector.script);
    filesRead.push(resolve(script));
    try {
      selector.source = readTextSync(script, MAX_SCRIPT_BYTES);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.add(["selectors", at, "script"], error.message);
    }
  }
  if (problems.list.length > 0) {
    problems.parse(configFileSchema, document, []);
    throw loaded.locate(new InputError(problems.list));
  }
  return { ...loaded, document };
}
