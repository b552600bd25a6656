const JOB = `# A job is a set of groups. A group runs one command, as one task or as many.
# Try it:  drover plan job.yaml   then   drover run job.yaml
name: hello

groups:
  - name: greet
    # One task for each item. Other ways to make tasks: count, itemsFrom, matrix.
    items: [Ada, Grace, Edsger]
    # It runs in this file's folder, and may run twice, so make it safe to repeat.
    command: echo "Hello, $DROVER_ITEM, from task $DROVER_INDEX on $DROVER_NODE"
    resources: { cpus: 1, memory: 128 MB, time: 5m }
    # A task that runs out of memory comes back with twice as much.
    retry: { attempts: 3 }
    # Take the memory from what finished tasks really used:
    # sizing: learned
    # Run a copy of any task that takes 2.5 times the median:
    # stragglerHandling:
    #   type: quantile-deviation
    #   parameters: { quantile: 0.5, multiplier: 2.5 }
    #   action: speculate

  - name: finish
    # It starts when every task of greet has succeeded.
    dependsOn: [greet]
    # JSON written to this file appears in the report.
    command: |
      echo '{"greeted": 3}' > "$DROVER_OUTPUT"
`;

const CONFIG = `# Where tasks run, and how people share it. Every key is optional.
# A running \`drover serve\` rereads this file when it changes.

# A cluster is somewhere to run. A job's placement.criteria match its name and tags.
clusters:
  - name: local
    backend: { type: agents } # add \`containers: true\` to run images with Docker or Podman

# The nodes on this machine. By default there is one, of the machine's size.
# localNodes:
#   - { name: n1, cluster: local, cpus: 2, memory: 4 GB }

# No attempt is given more than this, however often it grows.
# limits:
#   max: { memory: 8 GB, time: 12h }

# Defaults for the groups whose names match.
# presets:
#   - { withName: "sort|merge", resources: { memory: 2 GB } }

# Take capacity back from a user who is over their share.
# preemption: { enabled: true, minRuntime: 1m }
`;

/** Each file starts with the line that gives editors completion, from the schemas beside the built command. */
export function starterFiles(): Record<string, string> {
  const schema = (name: string): string =>
    `# yaml-language-server: $schema=${new URL(`./schemas/${name}.json`, import.meta.url)}\n`;
  return { "job.yaml": schema("job") + JOB, "drover.yaml": schema("config") + CONFIG };
}
