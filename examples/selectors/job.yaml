name: selectors
defaults:
  resources: { cpus: 1, memory: 128 MB }
groups:
  - name: align # goes where its data is
    command: echo "aligned on $DROVER_NODE"
  - name: summarize # goes to the cheapest cluster with free capacity
    command: echo "summarized on $DROVER_NODE"
    dependsOn: [align]
  - name: plot # too large for the lab, so the next cheapest
    command: echo "plotted on $DROVER_NODE"
    resources: { cpus: 2 }
    dependsOn: [summarize]
