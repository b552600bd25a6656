# Render 600 frames, and then encode them. The renderer is a stand-in that writes a small SVG picture.
#
#   drover run job.yaml
#   drover run job.yaml --rerun frames=200-220    # renders 21 frames, and encodes only if they came out differently
name: render
maxFailures: 10%

defaults:
  resources: { memory: 128 MB }

groups:
  # Every fiftieth frame comes first, for an early look at the whole film.
  - name: frames
    range: "001-600:50, 001-600"
    inputs: [scene.svg]
    outputs: [frames/$DROVER_ITEM.svg]
    command: sed "s/FRAME/$DROVER_ITEM/" scene.svg >"frames/$DROVER_ITEM.svg"
    # Each copy of a task has a private folder, so a slow frame can safely be raced.
    stragglerHandling:
      type: quantile-deviation
      parameters: { quantile: 0.5, multiplier: 2 }
      action: speculate

  - name: encode
    dependsOn: [frames]
    inputs: [frames/]
    outputs: [film.txt]
    command: |
      cat frames/*.svg >film.txt
      echo "{ \"frames\": $(wc -l <film.txt) }" >"$DROVER_OUTPUT"
