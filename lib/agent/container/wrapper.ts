import { MIB } from "../../model/units.js";
import { CgroupUsage, MEMORY_FILES } from "../cgroup-files.js";
import type { MemoryUsage } from "../sandbox.js";

const TAG = "drover-reading";
const FILES = [...new Set([MEMORY_FILES[1], MEMORY_FILES[2]].flatMap(Object.values))];

/**
 * This script is a container's first process, and the image's /bin/sh runs it. The engines keep no peak and
 * miss memory kills, and the cgroup is removed with the container, so the script reads the cgroup from inside.
 * The command's stderr is merged into its stdout, which leaves stderr free for the readings. $1 is `default`
 * when $2 is a command for the default shell.
 */
export const WRAPPER = `
drover_read() (
  cd /sys/fs/cgroup/memory || cd /sys/fs/cgroup || exit
  for file in ${FILES.join(" ")}; do
    [ -r $file ] && while read -r line; do
      case $line in [0-9]* | total_rss\\ * | total_shmem\\ * | anon\\ * | shmem\\ * | oom_kill\\ *) echo "${TAG} $file $line" ;; esac
    done <$file
  done
  echo "${TAG} $1"
) 3>&2 2>/dev/null >&3
if [ "$1" != default ]; then shift
elif command -v bash >/dev/null; then set -- bash -e -o pipefail -c "$2"
else set -- /bin/sh -e -c "$2"
fi
trap 'kill -s TERM -1 2>/dev/null' TERM
(exec "$@") 2>&1 &
drover_main=$!
while sleep 0.25 2>/dev/null || sleep 1 2>/dev/null; do drover_read sample; done >/dev/null &
drover_sampler=$!
while wait $drover_main 2>/dev/null; drover_code=$?; kill -0 $drover_main 2>/dev/null; do :; done
kill -s KILL $drover_sampler 2>/dev/null
drover_read last
exit $drover_code
`;

/** Separates the wrapper's readings from whatever else reaches the engine's stderr. */
export class WrapperReadings {
  /** This is true if the wrapper outlived the command, so that no memory kill can have been missed. */
  isComplete = false;
  private readonly usage = new CgroupUsage();
  private files = new Map<string, string>();

  constructor(
    private readonly limitBytes: number,
    private readonly onMemory: (usage: MemoryUsage) => void,
  ) {}

  /** Takes in one line of stderr, and returns true if it was part of a reading. */
  take(line: string): boolean {
    const [tag, file = "", ...words] = line.split(" ");
    if (tag !== TAG) return false;
    if (FILES.includes(file)) this.files.set(file, `${words.join(" ")}\n${this.soFar(file, words)}`);
    else this.finishReading(file === "last");
    return true;
  }

  /**
   * Returns the earlier text to keep. A file of one number is replaced, and a file of named lines grows up to
   * a limit.
   */
  private soFar(file: string, words: readonly string[]): string {
    return words.length > 1 ? (this.files.get(file) ?? "").slice(0, 1000) : "";
  }

  private finishReading(isLast: boolean): void {
    const { files, usage } = this;
    this.files = new Map();
    const read = (file: string): string => files.get(file) ?? "";
    // Another limit means that the container sees some other cgroup than its own.
    const version = ([1, 2] as const).find(
      (each) => Number(read(MEMORY_FILES[each].limit)) === this.limitBytes,
    );
    if (!version) return;
    usage.add(version, read);
    this.isComplete ||= isLast;
    this.onMemory({ peakMiB: usage.peakBytes / MIB, exceeded: usage.killed });
  }
}
