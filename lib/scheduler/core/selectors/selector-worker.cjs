// @ts-check
// Runs selector scripts in QuickJS. It is plain JavaScript, so that a worker thread can load it bundled or not.
const { workerData } = require("node:worker_threads");
const { newQuickJSWASMModuleFromVariant, newVariant, Scope } = require("quickjs-emscripten-core");
const { default: variant } = require("@jitl/quickjs-singlefile-cjs-release-sync");

/** @import { QuickJSContext, QuickJSWASMModule } from "quickjs-emscripten-core" */
/** @import { ScriptEnd, ScriptReply, ScriptRequest } from "./protocol.js" */

const MEMORY_LIMIT_MIB = 64;
const PAGES_IN_A_MIB = 16;
/** The engine's build asks for this much at the start. */
const INITIAL_MIB = 16;
const STACK_LIMIT_BYTES = 256 * 1024;
const OUT_OF_MEMORY = `ran out of its ${MEMORY_LIMIT_MIB} MiB of memory`;

const REQUIRE_SELECT = `if (typeof select !== "function") throw "defines no function named select"`;
const CALL_SELECT = `(argument) => {
  const result = select(JSON.parse(argument));
  if (result instanceof Promise) throw "select must return its answer, not a promise";
  return JSON.stringify(result);
}`;

/** @type {(thrown: unknown, name: string) => ScriptEnd} */
function describeThrown(thrown, script) {
  // With no memory left for an error object, the engine throws null.
  if (thrown === null) return { outcome: "error", message: `threw null, or ${OUT_OF_MEMORY}` };
  const { name = "Error", message, stack = "" } = Object(thrown);
  if (message === undefined) {
    return {
      outcome: "error",
      message: typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown),
    };
  }
  const place = String(stack).split(`${script}:`)[1] ?? "";
  const [line, column] = /^(\d+):(\d+)/.exec(place)?.slice(1).map(Number) ?? [];
  const exhausted = name === "InternalError" && message === "out of memory";
  return { outcome: "error", message: exhausted ? OUT_OF_MEMORY : `${name}: ${message}`, line, column };
}

/** @type {(context: QuickJSContext, scope: Scope, request: ScriptRequest) => ScriptEnd} */
function evaluate(context, scope, { name, source, argument }) {
  /** @type {(code: string, file?: string) => ReturnType<QuickJSContext["evalCode"]>} */
  const run = (code, file = "<drover>") => scope.manage(context.evalCode(code, file, { type: "global" }));

  let result = run(source, name);
  if (!result.error) result = run(REQUIRE_SELECT);
  if (!result.error && argument !== undefined) {
    const text = scope.manage(context.newString(argument));
    result = scope.manage(context.callFunction(run(CALL_SELECT).unwrap(), context.undefined, text));
  }
  if (result.error) return describeThrown(context.dump(result.error), name);
  const answered = context.typeof(result.value) === "string";
  return { outcome: "returned", json: answered ? context.getString(result.value) : undefined };
}

/** @type {(engine: QuickJSWASMModule, memory: { buffer: ArrayBuffer }, request: ScriptRequest) => ScriptReply} */
function answer(engine, memory, request) {
  const startedAt = performance.now();
  /** @type {ScriptEnd | undefined} */
  let end;
  // The engine is replaced after heavy use, because its memory never shrinks, and running out of memory can leak.
  let spoiled = false;
  try {
    // Each call gets a new runtime, so that nothing is carried from one call to the next.
    Scope.withScope((scope) => {
      const runtime = scope.manage(engine.newRuntime({ maxStackSizeBytes: STACK_LIMIT_BYTES }));
      end = evaluate(scope.manage(runtime.newContext()), scope, request);
    });
    spoiled = memory.buffer.byteLength > (MEMORY_LIMIT_MIB / 2) * 2 ** 20;
  } catch (error) {
    spoiled = true;
    end ??= { outcome: "error", message: `stopped the script engine (${error})` };
  }
  return { end: /** @type {ScriptEnd} */ (end), milliseconds: performance.now() - startedAt, spoiled };
}

async function serve() {
  // QuickJS's own memory limit lets large allocations through. So the limit is set on its WebAssembly memory.
  // @ts-expect-error Only the DOM's type library declares WebAssembly.
  const wasmMemory = new WebAssembly.Memory({
    initial: INITIAL_MIB * PAGES_IN_A_MIB,
    maximum: MEMORY_LIMIT_MIB * PAGES_IN_A_MIB,
  });
  const engine = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory }));
  // The engine is compiled when it is first used. This call keeps that time from being charged to the first script.
  answer(engine, wasmMemory, { name: "warm-up", source: "function select(x) { return x }", argument: "{}" });

  /** @type {import("node:worker_threads").MessagePort} */
  const port = workerData;
  port.on("message", (request) => port.postMessage(answer(engine, wasmMemory, request)));
  port.postMessage("ready");
}

serve();
