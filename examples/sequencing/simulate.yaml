# Make a small random genome, and reads of three samples with mutations of their own. wgsim comes with samtools.
name: simulate

groups:
  - name: genome
    outputs: [data/genome.fa]
    command: |
      awk 'BEGIN {
        srand(1)
        for (c = 1; c <= 3; c++) {
          print ">chr" c
          for (i = 1; i <= 12000; i++) printf "%s%s", substr("ACGT", int(rand() * 4) + 1, 1), (i % 60 ? "" : "\n")
        }
      }' >data/genome.fa

  # The seed decides a sample's mutations, so its lanes share one and differ in the length of their reads.
  - name: reads
    dependsOn: [genome]
    items:
      - { value: tumour, env: { SEED: 1 } }
      - { value: normal, env: { SEED: 2 } }
      - { value: control, env: { SEED: 3 } }
    matrix: { LANE: [1, 2] }
    inputs: [data/genome.fa]
    outputs: ["data/$DROVER_ITEM.${LANE}_1.fq", "data/$DROVER_ITEM.${LANE}_2.fq"]
    command: |
      reads="data/$DROVER_ITEM.$LANE" length=$((90 + 10 * LANE))
      wgsim -S "$SEED" -N 2000 -1 "$length" -2 "$length" -e 0.002 data/genome.fa "${reads}_1.fq" "${reads}_2.fq"
