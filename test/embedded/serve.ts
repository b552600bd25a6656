// Runs a runtime in a process of its own, for tests to kill. It prints its connection, and later any failure.
import { startRuntime } from "../../lib/embedded/runtime.js";

// Past a file size limit, a write then fails as it does on a full disk.
process.on("SIGXFSZ", () => {});
const runtime = await startRuntime(JSON.parse(process.argv[2]!));
console.log(JSON.stringify(runtime.connection));
console.log((await runtime.failed).message);
